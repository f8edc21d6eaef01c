"""The rules, on states that the lab cannot reach or that would take minutes to outlast."""

import pytest

from neutop.node.engine import Engine
from neutop.node.findings import Watch
from neutop.node.model import Delete
from neutop.node.model.agents import Agents, Settings
from neutop.node.model.cloud import NeutronPort, Reading, Subport, Trunk, Unlisted
from neutop.node.model.kernel import Conntrack, Listeners, Namespace, NeighbourTable
from neutop.node.model.status import Clock, Finding, Health
from neutop.node.model.switch import Bridge, Port, Switch

LIVE = [Health(source, "live", 0) for source in ("ovsdb", "netlink", "logs", "api", "config")]


def api_port(name, **fields):
    return NeutronPort(name, "net", "mac", **{"host": "here"} | fields)


VM = [
    Settings("", "here"),
    Bridge("br-int", "system"),
    Port("tap1", "br-int", tag=1, ofport=1, iface_id="p"),
    api_port("p"),
]
TRUNK = [
    Bridge("tbr-1", "system"),
    Port("tap2", "tbr-1", ofport=1, iface_id="parent", trunk_id="t"),
    Port("tpt-1", "tbr-1", "patch", iface_id="parent", peer="tpi-1"),
    Port("tpi-1", "br-int", "patch", 1, iface_id="parent", peer="tpt-1"),
    Port("spt-1", "tbr-1", "patch", 100, iface_id="sub", peer="spi-1"),
    Port("spi-1", "br-int", "patch", 2, iface_id="sub", peer="spt-1"),
    Trunk("t", "parent", subports=(Subport("sub", 100),)),
    api_port("parent"),
    api_port("sub"),
]


def codes_after(seconds, *facts, each_second=lambda now: []):
    engine, watch = Engine(), Watch()
    engine.apply([*LIVE, *VM, *TRUNK, *facts])
    for now in range(10_000, 10_001 + seconds):
        readings = Reading("port", "p", now), Reading("trunk", "parent", now)
        engine.apply([Clock(now), *readings, *each_second(now)])
        engine.apply(watch.changes(engine))
    return [finding.code for finding in engine.node.all(Finding).values()]


def test_a_healthy_node_has_no_finding():
    assert codes_after(100, Agents(frozenset({"openvswitch-agent"}), frozenset())) == []


@pytest.mark.parametrize(
    ("code", "facts"),
    [
        ("agent-down", [Agents(frozenset(), frozenset())]),
        ("vswitchd-behind", [Switch(None, True, False)]),
        ("boot-slow", [VM[2]._replace(tag=None)]),
        ("dead-vlan", [Port("qr-1", "br-int", "internal", 4095, 2, iface_id="r")]),
        ("port-disagrees", [api_port("p", status="DOWN")]),
        ("port-disagrees", [api_port("p", host="there")]),
        ("port-disagrees", [Delete(NeutronPort, "p"), Unlisted("port", "p")]),
        ("trunk-half-wired", [Delete(Port, "spt-1")]),
        ("trunk-orphan", [Delete(Port, "tap2")]),
        ("trunk-orphan", [Port("spi-9", "br-int", "patch", ofport=-1, iface_id="x", peer="spt-9")]),
        ("subport-elsewhere", [api_port("sub", host="there")]),
        ("trunk-status", [Trunk("t", "parent", status="DOWN", subports=(Subport("sub", 100),))]),
        ("metadata-missing", [Namespace("ovnmeta-1"), Listeners("ovnmeta-1", frozenset())]),
    ],
)
def test_a_fault_is_one_finding_once_it_has_lasted(code, facts):
    assert codes_after(1, *facts) == []
    assert codes_after(60, *facts) == [code]


def test_full_tables():
    assert codes_after(0, NeighbourTable("IPv4", 5000, 1024, 3), Conntrack(900, 1000)) == []
    assert codes_after(0, NeighbourTable("IPv4", 9, 1024, 4, 9990), Conntrack(1000, 1000)) == [
        "arp-table-full",
        "conntrack-full",
    ]


def test_a_disabled_port_belongs_on_the_dead_vlan():
    assert (
        codes_after(60, VM[2]._replace(tag=4095), api_port("p", admin_up=False, status="DOWN"))
        == []
    )


def test_a_stream_of_passing_faults_is_no_fault():
    def churn(now):
        return [Port(f"new{now}", "br-int", ofport=-1), Delete(Port, f"new{now - 2}")]

    assert codes_after(60, each_second=churn) == []


def test_stale_rows_prove_nothing():
    assert codes_after(60, Delete(Port, "spt-1"), Health("ovsdb", "stale", 0)) == ["source-stale"]


def test_many_subjects_with_one_fault_make_one_finding():
    assert codes_after(60, *(Listeners(f"ovnmeta-{n}", frozenset()) for n in range(100))) == [
        "metadata-missing"
    ]
