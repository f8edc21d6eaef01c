"""Each part of the netlink client that packs its own messages, beside pyroute2, in CPU time."""

import socket
import statistics
import subprocess
import sys
import time

from pyroute2 import DiagSocket, IPRoute
from pyroute2.netlink.rtnl.marshal import MarshalRtnl

from neutop.node.clients.netlink import namespaces, tables, wire
from neutop.node.clients.netlink.neighbours import NeighbourSocket
from neutop.node.model.kernel import HOST
from tests.bench.measure import report
from tests.system import sh

LINKS, NEIGHBOURS, SEVERAL = 500, 1000, 3
BATCH = [
    ("a0", f"10.1.{n >> 8}.{n & 255}", "fa:16:3e:00:00:01", "PERMANENT") for n in range(NEIGHBOURS)
]
IMPORT = """
import asyncio, json, logging, resource, ssl, time
def rss(): return int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize()
before, began = rss(), time.process_time()
from pyroute2 import IPRoute
print(f"importing pyroute2: {time.process_time() - began:.2f} s, {(rss() - before) / 1e6:.0f} MB")
"""


def compare(what, ours, theirs, repeat=1):
    """Both must give the same answer."""
    assert ours() == theirs(), what
    samples = [], []
    for _ in range(5):
        for action, times in zip((ours, theirs), samples, strict=True):
            began = time.process_time()
            for _ in range(repeat):
                action()
            times.append((time.process_time() - began) / repeat)
    our_time, their_time = map(statistics.median, samples)
    report(what, our_time, "pyroute2", their_time, faster=SEVERAL)


def neighbours_in(messages):
    return [(each.get_attr("NDA_DST"), each.get_attr("NDA_LLADDR")) for each in messages]


def writing(route):
    def theirs():
        index = socket.if_nametoindex("a0")
        for _, ip, mac, _ in BATCH:
            route.neigh("replace", ifindex=index, dst=ip, lladdr=mac, state=0x80)
        return {}

    with NeighbourSocket(HOST) as table:
        compare(f"writing {NEIGHBOURS:,} neighbours", lambda: table.write(BATCH), theirs)


def reading(route, sock):
    compare(
        f"reading {NEIGHBOURS:,} neighbours",
        lambda: sum(entry.state == "PERMANENT" for entry in wire.entries(sock)),
        lambda: len(neighbours_in(n for n in route.get_neighbours() if n["state"] == 0x80)),
    )
    compare(
        f"reading {LINKS} links",
        lambda: [(device.name, device.mtu) for device in wire.devices(sock)],
        lambda: [(n.get_attr("IFLA_IFNAME"), n.get_attr("IFLA_MTU")) for n in route.get_links()],
    )
    compare(
        f"reading {LINKS // 2} addresses",
        lambda: [address.cidr for address in wire.addresses(sock)],
        lambda: [f"{n.get_attr('IFA_ADDRESS')}/{n['prefixlen']}" for n in route.get_addr()],
    )
    events, marshal = [message for _, message in wire.dump(sock, wire.RTM_GETNEIGH)], MarshalRtnl()
    compare(
        f"decoding {NEIGHBOURS:,} neighbour events",
        lambda: [wire.entry(m)[1:3] for data in events for *_, m in wire.messages(data)],
        lambda: neighbours_in(message for data in events for message in marshal.parse(data)),
    )


def polling(route, sock):
    def their_limits():
        limits = (table.get_attr("NDTA_THRESH3") for table in route.get_ntables())
        return [limit for limit in limits if limit]

    def their_ports():
        with namespaces.entered("bench"), DiagSocket() as diag:
            return {
                each["idiag_sport"]
                for family in (socket.AF_INET, socket.AF_INET6)
                for each in diag.get_sock_stats(family=family, states=1 << 10)
            }

    def their_namespace():
        with IPRoute(netns="bench") as inside:
            return len(list(inside.get_links()))

    def our_namespace():
        with wire.open_socket("bench") as inside:
            return len(wire.devices(inside))

    compare(
        "the neighbour tables' limits",
        lambda: [t.limit for t in tables.neighbour_tables()],
        their_limits,
    )
    with namespaces.entered("bench"):
        listener = socket.create_server(("127.0.0.1", 0))
    with listener:
        compare("a namespace's listeners", lambda: tables.listening_ports("bench"), their_ports, 20)
    compare("opening a namespace and reading its links", our_namespace, their_namespace, 5)
    compare(
        "the route to a broker",
        lambda: wire.device_towards(sock, "127.0.0.1"),
        lambda: next(iter(route.route("get", dst="127.0.0.1"))).get_attr("RTA_OIF"),
        50,
    )


def main():
    sh("ip netns add bench")
    sh("ip -n bench link set lo up")
    lines = [f"link add a{n} type veth peer name b{n}" for n in range(LINKS // 2)]
    lines += [f"addr add 10.2.0.{n}/32 dev a{n}" for n in range(LINKS // 2)]
    sh("ip -batch -", stdin="\n".join([*lines, "link set a0 up\n"]))
    with IPRoute() as route, wire.open_socket(HOST) as sock:
        writing(route)
        reading(route, sock)
        polling(route, sock)
    subprocess.run([sys.executable, "-c", IMPORT], check=True)


if __name__ == "__main__":
    main()
