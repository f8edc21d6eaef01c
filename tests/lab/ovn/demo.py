"""Fills the OVN lab with a router, a trunk, load balancers and VMs that keep booting, and opens
the console on it."""

import itertools
import subprocess
import sys
import threading

from tests.lab.cloud import Cloud
from tests.lab.demo import Scene, keep_booting, say
from tests.system import NEUTOP, sh


def build(cloud):
    if router := cloud.api.find_router("edge-a"):
        return Scene(router, cloud.api.find_network("web"), cloud.api.find_port("web-0"))
    say("making networks, a router, VMs and a trunk")
    web, db = cloud.network("web", "10.0.1.0/24"), cloud.network("db", "10.0.2.0/24")
    router = cloud.router("edge-a", web, db, gateway=True)
    guests = [cloud.plug(port, guest=True, wait=False) for port in cloud.ports("web", web, 4)]
    parent = cloud.port("db-gw-0", web)
    cloud.trunk("db-gw", parent, cloud.ports("db-vlan", db, 12))
    cloud.plug(parent)
    say("making load balancers")
    backends = ",".join(f"{port.fixed_ips[0]['ip_address']}:80" for port in guests)
    for n in range(1, 13):
        attach = (f"-- ls-lb-add neutron-{each.id} shop-{n}" for each in (web, db))
        sh(f"ovn-nbctl lb-add shop-{n} 10.0.9.{n}:80 {backends} {' '.join(attach)}")
    return Scene(router, web, guests[0])


def keep_changing_a_balancer(stop):
    for number in itertools.count():
        sh(f"ovn-nbctl --may-exist lb-add shop-1 10.0.9.1:81 10.0.1.9:{8000 + number % 100}")
        if stop.wait(0.3):
            return


def main():
    scene, stop = build(Cloud()), threading.Event()
    threads = [
        threading.Thread(target=keep_booting, args=(scene, stop)),
        threading.Thread(target=keep_changing_a_balancer, args=(stop,)),
    ]
    for thread in threads:
        thread.start()
    try:
        return subprocess.run([NEUTOP]).returncode
    finally:
        stop.set()
        for thread in threads:
            thread.join()


if __name__ == "__main__":
    sys.exit(main())
