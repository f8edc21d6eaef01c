"""One ``neutop trace`` as a whole command, and again with ten times the ports and flows."""

import os
import sys
import time
from pathlib import Path

from tests.bench.measure import limit, medians, process, report
from tests.lab.cloud import Cloud
from tests.packets.guests import OnlyNode
from tests.packets.site import OVN, Site, trace
from tests.system import NEUTOP, sh, wait_for

NEEDS_LAB = True
COOKIE = 0xBE7C4
SDK = """import openstack, os, sys
assert openstack.connect().network.get(f"/ports?name={sys.argv[1]}").json()["ports"]
os._exit(0)"""


def counts():
    ports = len(sh("ovs-vsctl list-ports br-int").split())
    return ports, len(sh("ovs-ofctl --no-stats dump-flows br-int").splitlines())


def grow(site, ports, flows):
    """Ten times the VMs. Patch ports and flows that match nothing make up the rest."""
    groups = [site.groups[site.peer.id].id]
    for port in site.cloud.ports("more", site.front, 9 * len(site.guests), security_groups=groups):
        site.plug(port)
    site.wait()
    has_ports, has_flows = counts()
    names = [f"bench{number}" for number in range(2 * ((ports - has_ports + 1) // 2))]
    for number, name in enumerate(names):
        settings = f"type=patch options:peer={names[number ^ 1]}"
        sh(f"ovs-vsctl add-port br-int {name} tag=4000 -- set Interface {name} {settings}")
    padding = (
        f"cookie={COOKIE},table={71 + n % 2 * 11},priority=65,reg5={10_000 + n},ip,actions=drop\n"
        for n in range(flows - has_flows)
    )
    sh("ovs-ofctl add-flows br-int -", stdin="".join(padding))
    return names


def is_quiet():
    """The agents work for some seconds after the ports are up, on the same two cores."""

    def idle():
        return float(Path("/proc/uptime").read_text().split()[1])

    before = idle()
    time.sleep(3)
    return idle() - before > 0.85 * 3 * os.cpu_count()


def measure(site):
    wait_for(is_quiet, 120)
    web, db = site.web, site.db
    words = web.id, db.id, "--tcp", 80
    by_name = web.port.name, db.port.name, "--tcp", 80
    assert trace(site.node, *words)["result"] == "delivered"
    router = next(
        port.mac_address
        for port in site.api.ports(device_id=site.edge.id, network_id=site.front.id)
        if ":" not in port.fixed_ips[0]["ip_address"]
    )
    flow = f"in_port={web.tap},tcp,dl_src={web.port.mac_address},dl_dst={router},"
    flow += f"nw_src={web.ip},nw_dst={db.ip},nw_ttl=64,tcp_dst=80"
    commands = {
        "neutop trace": process(NEUTOP, "trace", *words, "--no-api"),
        "neutop trace, with names from the API": process(NEUTOP, "trace", *by_name),
        "openstacksdk, one port by its name": process(sys.executable, "-c", SDK, web.port.name),
        "ovs-appctl ofproto/trace, of one pass": process(
            "ovs-appctl", "ofproto/trace", "br-int", flow
        ),
    }
    if OVN:
        match = f'inport=="{web.id}" && eth.src=={web.port.mac_address} && eth.dst=={router}'
        match += f" && ip4.src=={web.ip} && ip4.dst=={db.ip} && ip.ttl==64 && tcp.dst==80"
        commands["ovn-trace, of the request"] = process("ovn-trace", "--ct=new", "--ct=new", match)
    times = medians(*commands.values(), rounds=15)
    print("{:,} ports and {:,} flows".format(*counts()))
    for name, seconds in zip(commands, times, strict=True):
        print(f"  {name}: {seconds * 1000:.0f} ms")
    print(f"  with the API, {times[1] / times[2]:.2f}x the time of openstacksdk alone")
    return times[:2]


def main():
    site, padding = Site(Cloud(), [OnlyNode()], "bench", 42), []
    try:
        small = measure(site.build())
        padding = grow(site, *(10 * count for count in counts()))
        large = measure(site)
    finally:
        sh(f"ovs-ofctl del-flows br-int cookie={COOKIE}/-1")
        for name in padding:
            sh("ovs-vsctl del-port", name)
        site.remove()
    for name, first, grown in zip(("one trace", "one with the API"), small, large, strict=True):
        limit(name, first, 1, " s")
        report(f"{name} at ten times the size", grown, "at the first size", first, at_most=2)


if __name__ == "__main__":
    main()
