"""Fills the lab with routers, a trunk and VMs that keep booting, and opens the console on it."""

import itertools
import subprocess
import sys
import threading
from dataclasses import dataclass

from tests.lab.cloud import Cloud, guest_of
from tests.system import NEUTOP, neighbours, sh, wait_for


@dataclass
class Scene:
    router: object
    web: object
    guest: object


def say(text):
    print(f"demo: {text}", file=sys.stderr)


def build(cloud):
    if router := cloud.api.find_router("edge-a"):
        return Scene(router, cloud.api.find_network("web"), cloud.api.find_port("web-0"))
    say("making networks and routers")
    web = cloud.network("web", "10.0.1.0/24", "2001:db8:1::/64")
    db, storage = cloud.network("db", "10.0.2.0/24"), cloud.network("storage", "10.0.3.0/24")
    router = cloud.router("edge-a", web, db, gateway=True)
    cloud.router("edge-b", storage)
    say("booting VMs")
    guests = [cloud.plug(port, guest=True, wait=False) for port in cloud.ports("web", web, 4)]
    guests += [cloud.plug(port, wait=False) for port in cloud.ports("nfs", storage, 2)]
    say("booting a VM with a trunk")
    parent, subports = cloud.port("db-gw-0", storage), cloud.ports("db-vlan", db, 12)
    cloud.trunk("db-gw", parent, subports)
    cloud.plug(parent)
    cloud.wait_active(*guests, *subports)
    wait_for(lambda: len(neighbours(f"qrouter-{router.id}")) >= 20, 120, every=1)
    return Scene(router, web, guests[0])


def lose_arp_entries(scene, count=7):
    """As a broker outage does, since the casts that carry them are never acknowledged."""
    namespace = f"qrouter-{scene.router.id}"
    for device, ip in sorted(neighbours(namespace))[2 : 2 + count]:
        sh(f"ip -n {namespace} neigh del {ip} dev {device}")


def send_traffic(scene):
    """Three of the VMs ping their router, each at its own rate."""
    api = Cloud().api
    return [
        subprocess.Popen(
            f"ip netns exec {guest} ping -q -i {gap} -s {size} -w 7200 10.0.1.1".split(),
            stdout=subprocess.DEVNULL,
        )
        for name, gap, size in (("web-0", 0.05, 1200), ("web-2", 0.01, 200), ("web-3", 0.3, 56))
        for guest in [guest_of(api.find_port(name))]
    ]


def keep_booting(scene, stop):
    cloud, running = Cloud(), []
    for number in itertools.count():
        running.append(cloud.plug(cloud.port(f"batch-{number}", scene.web), wait=False))
        done = stop.wait(6)
        while len(running) > (0 if done else 3):
            cloud.delete(running.pop(0))
        if done:
            return


def main():
    scene, stop = build(Cloud()), threading.Event()
    lose_arp_entries(scene)
    booting = threading.Thread(target=keep_booting, args=(scene, stop))
    booting.start()
    traffic = send_traffic(scene)
    try:
        return subprocess.run([NEUTOP]).returncode
    finally:
        for sender in traffic:
            sender.terminate()
        stop.set()
        booting.join()


if __name__ == "__main__":
    sys.exit(main())
