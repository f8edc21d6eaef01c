"""Incremental results equal full ones, after any sequence of changes."""

import random
from dataclasses import replace

import pytest

from neutop.node import views
from neutop.node.engine.tables import Engine
from neutop.node.model import KEPT, Delete, ovn, ovn_health
from neutop.node.model.agents import LoggedCall, LogLine, Loop, RaisedTimeout, Settings, WireCall
from neutop.node.model.balancers import (
    Balancer,
    BalancerGroup,
    Datapath,
    Holders,
    Member,
    Service,
    Vip,
)
from neutop.node.model.cloud import (
    AddressPair,
    FixedIp,
    NeutronPort,
    Router,
    RouterInterface,
    Subnet,
    Subport,
    Trunk,
    Unlisted,
)
from neutop.node.model.datapath import Connections, Gauge, Peer
from neutop.node.model.kernel import Link, Namespace, Neighbour
from neutop.node.model.status import Clock, Finding, Health
from neutop.node.model.switch import Bridge, Port, Rate, Traffic
from neutop.node.model.timeline import Guest, Mark
from neutop.node.views.bridges import PORTS
from neutop.node.views.listing import Listing

BRIDGES, IDS = ["br-int", "tbr-a", "tbr-b"], ["p1", "p2", "p3", "p4"]
PORTS_NAMED = ["tap1", "tap2", "tpt-1", "tpi-1", "spt-1", "spi-1", "spt-2", "spi-2"]
SPACES, DEVICES = ["qrouter-r1", "qrouter-r2", "qdhcp-n"], ["qr-1", "qr-2", "rfp-1"]
IPS, MACS, NETWORKS = ["10.0.0.1", "10.0.0.2", "10.9.0.1"], ["m1", "m2"], ["n1", "n2"]
SERVERS = [f"{n}" * 36 for n in (1, 2)]


def random_fact(rng, with_ovn):
    def one(*choices):
        return rng.choice(choices)

    def some(choices):
        return rng.sample(choices, rng.randint(0, min(len(choices), 2)))

    def port():
        return Port(
            one(*PORTS_NAMED),
            one(*BRIDGES),
            tag=one(None, 1, 100, 4095),
            ofport=one(None, 5, 5, -1),
            error=one(None, None, "no device"),
            bond=one(None, None, "bond0"),
            iface_id=one(None, *IDS),
            trunk_id=one(None, "t1"),
            subport_ids=frozenset(some(IDS)),
        )

    def neutron_port():
        return NeutronPort(
            one(*IDS),
            one(*NETWORKS),
            one(*MACS),
            name=one("", "web"),
            status=one("ACTIVE", "DOWN"),
            vif_type=one("ovs", "ovs", "unbound"),
            fixed_ips=tuple(FixedIp(one("s1", "s2"), ip) for ip in some(IPS)),
            pairs=tuple(AddressPair(ip, one(*MACS)) for ip in some(IPS)),
        )

    def router():
        subnets = (Subnet("s1", "10.0.0.0/24"),)
        interfaces = tuple(RouterInterface(d, one(*NETWORKS), subnets) for d in some(DEVICES[:2]))
        return Router(one("r1", "r2"), one("", "edge"), one(True, True, False, None), interfaces)

    def mark():
        at = one(900.0, 903.0, 990.0)
        if rng.random() < 0.2:
            return Mark("tbr-a", one("subport", "trunk-failed"), at, "")
        if rng.random() < 0.25:
            event = one("request", "image", "started", "paused", "resumed", "failed", "terminated")
            return Mark(one(*SERVERS), event, at, "", detail=one("", "create"))
        event = one("nova", "added", "ofport", "details", "up", "removed", "unbound", "wired")
        event = one(event, event, event, "plugged", "no-device", "nova-timeout")
        port_id, bridge = one(*IDS), one(None, "br-int", "tbr-a")
        return Mark(port_id, event, at, "", port_id, bridge, server=one("", *SERVERS))

    def when():
        return one(None, 990.0, 1000.5)

    call, method = one("c1", "c2", "c3"), one("a", "b")
    return one(
        *[port] * 4,
        *[neutron_port] * 2,
        router,
        lambda: Bridge(one(*BRIDGES), one("system", "netdev")),
        lambda: Traffic(one(*PORTS_NAMED), rng.random(), 0, 0),
        lambda: Rate(one(*PORTS_NAMED), 0.0, 0.0, one(1.0, 9.0), trend=one((), (1, 2))),
        lambda: one(
            Gauge("zone", "1", 5.0, owner=one(None, *SERVERS, *PORTS_NAMED)),
            Connections(one(*SERVERS), 2, peers=one((), (Peer(True, "tcp", IPS[0], 80, 2),))),
            Finding("a", one("info", "warning"), f"port {one(*IDS, *SERVERS)}", "", 0),
        ),
        lambda: Trunk(
            one("t1", "t2"), one(*IDS), subports=tuple(Subport(i, 100) for i in some(IDS))
        ),
        lambda: one(Unlisted("port", one(*IDS)), Unlisted("router", one("r1", "r2"))),
        lambda: Namespace(one(*SPACES), one(None, None, "needs root")),
        *[lambda: Link(one(*SPACES), one(*DEVICES))] * 2,
        lambda: Neighbour(
            one(*SPACES), one(*DEVICES), one(*IPS), one(*MACS), one("PERMANENT", "STALE")
        ),
        lambda: Health("api", one("live", "live", "live", "stale"), 0),
        lambda: WireCall(
            call, method, 980.0, caller=one(None, "l2"), replied=when(), doubt=one(None, "x")
        ),
        lambda: LoggedCall(call, "l2", one(None, method), one(None, 980.0), when(), when()),
        lambda: one(RaisedTimeout("l2", method, 120), Settings(one("", "l2"), "host", one(4, 60))),
        *[mark] * 5,
        lambda: Guest(one(*SERVERS), "web", one("running", "stopped"), 900.0, tuple(some(IDS))),
        lambda: Health(one("logs", "ovsdb", "libvirt"), one("live", "live", "stale"), 0),
        lambda: Loop("l2", 1, one(990.0, 995.0), one(None, 0.5)),
        *[lambda: random_ovn_fact(one, some)] * (40 * with_ovn),
    )()


def random_ovn_fact(one, some):
    daemon, side, chassis = one(ovn.NORTHD, ovn.CONTROLLER), one("nb", "sb"), one("c1", "c2")
    services = [(one(*IDS[:2]), ip, 80, "tcp") for ip in IPS[:2]]
    backends = tuple(Member(each[1], one(None, each)) for each in some(services))
    vips = tuple(Vip(ip, backends) for ip in some(IPS))
    places = frozenset(
        Datapath(one("a", name), name == "r", name) for name in some(["s", "t", "r"])
    )
    parent, here = one(None, None, *IDS[:2]), one(True, True, False)
    return one(
        ovn.Role(one("c1", "c1", None), "host", one(True, False)),
        *[Health(one(*ovn.OVN_SOURCES), one("live", "live", "live", "stale"), 0)] * 2,
        ovn_health.Daemon(daemon, "23.03", one("active", "silent"), 990.0),
        ovn_health.EngineNode(
            daemon, one("northd", "NB_acl"), one(1, 9), 0, 0, here, one(None, 3.0)
        ),
        ovn_health.Stopwatch(daemon, "loop", 1, one(0.1, 2.0), 0, 0, 3),
        ovn_health.Server(side, one(None, "tcp:a"), one("leader", "follower")),
        ovn_health.Sequence(
            one("nb", "sb", "hv", "sb-own"), one(1, 2), one(None, 990.0, 991.0), here
        ),
        ovn_health.Chassis(one("u1", "u2"), chassis, one("", "host")),
        ovn_health.Progress(chassis, one(1, 2), one(None, 992.0)),
        *[ovn.Binding(one(*IDS), "", parent, one(100, 7), one(None, "u1"), here, here)] * 4,
        Port(one("tap1", "tap2"), "br-int", ofport=5, iface_id=one(*IDS[:2]), installed=here),
        Mark(one(*IDS), one("logical", "bound", "claimed", "installed"), one(899.0, 904.0), ""),
        ovn.LogicalPort(one(*IDS), "net", "", here, True, parent=parent or ""),
        ovn.Absent(side, one(*IDS)),
        ovn.LogicalRouter(one("lr1", "lr2"), one(None, "edge"), 990.0),
        ovn.MacBinding(one("lr1", "lr2"), "lrp", one(*IPS), one(*MACS)),
        *[Balancer(one("b1", "b2"), one("web", "db"), "tcp", vips)] * 2,
        BalancerGroup(one("g1", "g2"), one("all", "some")),
        Holders(one("b1", "b2"), places, frozenset(some(["g1", "g2"]))),
        Holders(one("g1", "g2"), places),
        Service(one(*services), one(None, "online", "offline")),
    )


@pytest.mark.parametrize("seed", range(18))
def test_incremental_rows_equal_a_full_recompute(seed):
    rng, engine, facts = random.Random(seed), Engine(), {}
    every = [views.named(name) for name in views.NAMES]
    listings = {view: Listing(engine, view) for view in every}
    group = grouped = None
    for step in range(400):
        batch = [Clock(1000.0 + step * 2)]
        for _ in range(rng.choice([1, 1, 2, 6])):
            fact = random_fact(rng, with_ovn=seed >= 12)
            batch.append(Delete(type(fact), fact.key) if rng.random() < 0.2 else fact)
        for change in batch:
            gone = isinstance(change, Delete)
            facts[change.kind if gone else type(change), change.key] = None if gone else change
        engine.apply(batch)
        fresh = Engine()
        fresh.apply(fact for fact in facts.values() if fact is not None)
        for view in rng.sample(every, len(every) // 2):  # The others save up their changes.
            listings[view].sync()
            assert list(listings[view]) == list(Listing(fresh, view)), (view.name, step, batch)
        whole = list(Listing(fresh, views.named("arp")))
        if whole and step % 10 == 0:
            group = rng.choice(whole).namespace
            grouped = Listing(engine, views.named("arp"), scope=("namespace", group))
        if grouped is not None:
            grouped.sync()
            assert list(grouped) == [row for row in whole if row.namespace == group]
    assert engine.tables["arp"].incremental_runs > engine.tables["arp"].full_runs > 0


def test_one_change_recomputes_one_row_however_many_there_are():
    engine = Engine()
    engine.apply(Port(f"tap{n}", "br-int") for n in range(5000))
    table = engine.table(PORTS)
    serial, untouched = table.serial, table.rows["tap1"]
    engine.apply([Port("tap7", "br-int", tag=9)])
    assert engine.table(PORTS).changed_since(serial) == {"tap7"}
    assert (table.full_runs, table.incremental_runs) == (1, 1)
    assert table.rows["tap1"] is untouched


def test_one_changed_balancer_recomputes_one_row_however_large_its_group():
    engine, group = Engine(), frozenset({"g"})
    engine.apply([BalancerGroup("g", "all"), Holders("g", frozenset({Datapath("s", False, "s")}))])
    engine.apply(
        f for n in range(2000) for f in (Balancer(str(n), ""), Holders(str(n), groups=group))
    )
    computed, view = [], views.named("ovn-balancers")
    view = replace(view, row=lambda node, key, row=view.row: computed.append(key) or row(node, key))
    engine.table(view)
    computed.clear()
    engine.apply([Balancer("7", "x"), Balancer("new", "new"), Holders("new", groups=group)])
    assert engine.table(view).rows["new"].switches == ("s",)
    assert sorted(computed) == ["7", "new"]


def test_history_is_bounded_and_the_oldest_goes_first():
    engine = Engine()
    listing = Listing(engine, views.named("logs"))
    engine.apply(LogLine(n, n, "l2", "ERROR", "x") for n in reversed(range(KEPT[LogLine] + 900)))
    listing.sync()
    assert len(listing) == KEPT[LogLine]
    assert min(engine.node.all(LogLine)) == 900


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("TAP1", ["tap1", "tap10"]),
        ("name=tap1", ["tap1"]),
        ("tag=5|7 !br-ex", ["tap1"]),
        ("tag=", ["tap10"]),
        ("!tag=", ["tap1", "tap2"]),
        ("tap2|tap10", ["tap10", "tap2"]),
        ("a=b", []),
    ],
)
def test_the_filter(text, names):
    engine = Engine()
    engine.apply(
        [Port("tap1", "br-int", tag=5), Port("tap2", "br-ex", tag=7), Port("tap10", "br-int")]
    )
    assert [row.name for row in Listing(engine, PORTS, filter=text)] == names


def test_a_very_large_listing_is_made_in_steps_and_ends_equal_to_a_whole_one():
    engine, view = Engine(), views.named("arp")
    entries = [
        Neighbour(f"ns{n % 7}", "a", f"10.0.{n >> 8}.{n & 255}", "m", "STALE") for n in range(9000)
    ]
    engine.apply(entries)
    listing, steps = Listing(engine, view, filter="10.0.1|10.0.2", step=0.002), 0
    while not listing.is_whole:
        engine.apply([Delete(Neighbour, entries[-steps].key), entries[steps]._replace(mac="new")])
        listing.sync()
        steps += 1
    listing.sync()
    assert steps > 2 and list(listing) == list(Listing(engine, view, filter="10.0.1|10.0.2"))
