"""Each rule and each view, on a healthy node and on a broken one, at two sizes, in CPU time.

A rule's figure is one run a second later, and a view's is its first listing. The facts are made
here, because no real node has all these faults at once.
"""

import time

from neutop.node import views
from neutop.node.diagnosis.findings import RULES
from neutop.node.engine.tables import Engine
from neutop.node.model.agents import LoggedCall, LogLine, Settings, WireCall
from neutop.node.model.cloud import FixedIp, NeutronPort, Router, RouterInterface, Subnet
from neutop.node.model.kernel import Link, Listeners, Namespace, Neighbour
from neutop.node.model.ovn import OVN_SOURCES, Absent, Binding, Move, Role
from neutop.node.model.ovn_health import Chassis, Progress
from neutop.node.model.status import Clock, Health
from neutop.node.model.switch import Bridge, Port
from neutop.node.model.timeline import Incident, Mark
from neutop.node.views.listing import Listing
from tests.bench.measure import limit
from tests.loads import id_of, ip, mac

NOW, USUAL, NOTICEABLE = 1e9, 100, 0.003
SOURCES = "ovsdb", "netlink", "amqp", "logs", "history", "api", "config"


def vm(n, broken, on_ovn):
    """A broken one waits, is dead, has no device, timed out or is not bound, in turn."""
    port, fault, began = id_of(n), n % 5 if broken else None, NOW - 100 - n % 400
    tag, ofport = {0: None, 1: 4095}.get(fault, 5), -1 if fault == 2 else n + 1
    wiring = {"installed": not broken} if on_ovn else {"tag": tag}
    yield Port(f"tap{port[:11]}", "br-int", ofport=ofport, iface_id=port, mac=mac(n), **wiring)
    status, address = "DOWN" if broken else "ACTIVE", (FixedIp("s", ip(n)),)
    network = f"net{n // 10}"
    yield NeutronPort(
        port, network, mac(n), "", status, host="h", vif_type="ovs", fixed_ips=address
    )
    last = {None: "installed" if on_ovn else "up", 3: "nova-timeout", 4: "unbound"}.get(fault)
    for after, event in enumerate(filter(None, ("added", "ofport", last))):
        yield Mark(port[:11], event, began + after, "", port)
    if on_ovn:
        yield Absent("sb", port) if fault == 0 else Binding(port, here=True, up=not broken)
        yield from (Move(port, NOW - k, "a", "b") for k in range(3 * (fault == 1)))
    elif not broken:
        yield Neighbour(f"qrouter-r{n // 10}", "qr-1", ip(n), mac(n), "PERMANENT")


def trunk(n, broken):
    bridge, subports = f"tbr-{n}", [id_of(f"{n} {k}") for k in range(16)]
    yield Bridge(bridge, "system")
    ids = {"iface_id": id_of(bridge), "trunk_id": "t", "subport_ids": frozenset(subports)}
    yield Port(f"tapt{n}", bridge, ofport=1, **ids)
    for vlan, port in enumerate([ids["iface_id"], *subports[: 0 if broken else None]]):
        outer, inner = (f"{'s' if vlan else 't'}p{end}-{port[:11]}" for end in "ti")
        yield Port(outer, bridge, "patch", vlan, iface_id=port, peer=inner)
        yield Port(inner, "br-int", "patch", 7, iface_id=port, peer=outer)


def router(n, broken):
    name, subnets = f"qrouter-r{n}", (Subnet("s", "10.0.0.0/8"),)
    yield from (Namespace(name), Link(name, "qr-1", addresses=("10.255.0.1/8",)))
    yield Listeners(name, frozenset(() if broken else [9697]))
    yield Router(f"r{n}", "", True, (RouterInterface("qr-1", f"net{n}", subnets),))


def facts(size, broken, on_ovn):
    yield from (Clock(NOW), Settings("", "h"), Bridge("br-int", "system"))
    yield from (Health(name, "live", 0) for name in SOURCES + (OVN_SOURCES if on_ovn else ()))
    if on_ovn:
        yield Role("c0", "h", True)
    for n in range(size):
        yield from vm(n, broken, on_ovn)
    for n in range(size // 10):
        if on_ovn:
            yield from (Chassis(f"u{n}", f"c{n}", f"h{n}"), Progress(f"c{n}", 1, NOW - 99))
        else:
            yield from (*trunk(n, broken), *router(n, broken))
        for kind in ("broker", "resync", "stall", "router") if broken else ():
            yield Incident(kind, "openvswitch-agent", NOW - 3 * n, NOW - 3 * n, "text")
    for n in range(size * 10):
        began = NOW - 3000 + n * 290 / size
        ended = {"timed_out": began + 60} if broken else {"replied": began + 0.1}
        yield LoggedCall(str(n), "openvswitch-agent", "m", began, **ended)
        if broken and n % 10 == 0:
            yield from (WireCall(f"w{n}", "m", NOW - 20), LogLine(n, began, "a", "ERROR", "x"))


def least_cpu(prepare, action):
    times = []
    for attempt in range(3):
        prepare(attempt)
        began = time.process_time()
        action()
        times.append(time.process_time() - began)
    return min(times)


def costs(size, broken, on_ovn):
    engine, found = Engine(), {}
    engine.apply(facts(size, broken, on_ovn))
    for rule in RULES:
        found[f"rule {rule.code}"] = least_cpu(
            lambda n: engine.apply([Clock(NOW + n)]), lambda rule=rule: list(rule.look(engine))
        )
    for view in map(views.named, views.NAMES):
        found[f"view {view.name}"] = least_cpu(
            lambda n: engine.tables.clear(), lambda view=view: Listing(engine, view)
        )
    return found


def main():
    for on_ovn in False, True:
        cases = [(size, broken) for broken in (False, True) for size in (USUAL, 10 * USUAL)]
        measured = [costs(*case, on_ovn) for case in cases]
        print(
            f"\nML2/{'OVN' if on_ovn else 'OVS'}, in ms: healthy and broken, at {USUAL} VMs and 10x"
        )
        growth = {}
        for name in measured[0]:
            times = [each[name] for each in measured]
            if max(times) >= NOTICEABLE:
                print(f"  {name:28}" + "".join(f"{each * 1000:9.1f}" for each in times))
                pairs = times[:2], times[2:]
                growth[name] = max(big / small for small, big in pairs if big >= NOTICEABLE)
        worst = max(growth, key=growth.get)
        print(f"  {len(measured[0]) - len(growth)} others take under {NOTICEABLE * 1000:g} ms")
        # A sort and the processor's cache cost more than in proportion. A square would be 100.
        limit(f"largest growth at ten times the size ({worst})", growth[worst], 20, "x")


if __name__ == "__main__":
    main()
