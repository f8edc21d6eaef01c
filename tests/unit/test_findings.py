"""The rules, on states that the lab cannot reach or that would take minutes to outlast."""

import pytest

from neutop.node.diagnosis.boots.boot import boots_of
from neutop.node.diagnosis.boots.verdict import verdict
from neutop.node.diagnosis.findings import Watch
from neutop.node.engine.tables import Engine
from neutop.node.model import Delete
from neutop.node.model.agents import Agents, LoggedCall, Settings, WireCall
from neutop.node.model.cloud import NeutronPort, Reading, Subport, Trunk, Unlisted
from neutop.node.model.kernel import Conntrack, Listeners, Namespace, NeighbourTable
from neutop.node.model.network import SWITCH, Checked, FlowDefect
from neutop.node.model.status import Clock, Finding, Health
from neutop.node.model.switch import Bridge, Port, Switch
from neutop.node.model.timeline import Incident, Mark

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


def findings_after(seconds, *facts, each_second=lambda now: []):
    engine, watch = Engine(), Watch()
    engine.apply([*LIVE, *VM, *TRUNK, *facts])
    for now in range(10_000, 10_001 + seconds):
        readings = (
            Reading("port", "p", now),
            Reading("port", "sub", now),
            Reading("trunk", "parent", now),
        )
        engine.apply([Clock(now), *readings, *each_second(now)])
        engine.apply(watch.changes(engine))
    return list(engine.node.all(Finding).values())


def codes_after(*arguments, **options):
    return [finding.code for finding in findings_after(*arguments, **options)]


def test_a_healthy_node_has_no_finding():
    assert codes_after(100, Agents(frozenset({"openvswitch-agent"}), frozenset())) == []


@pytest.mark.parametrize(("ports_per_second", "codes"), [(0, ["flows-stale"]), (1, [])])
def test_flows_of_deleted_ports_are_stale_only_if_those_of_one_port_stay(ports_per_second, codes):
    def reading(now):
        before, number = (n * ports_per_second + 9 for n in (now - 1, now))
        old, new = (FlowDefect("no-port", "br-int", 60, number=n) for n in (before, number))
        return [Checked(SWITCH, now), Delete(FlowDefect, old.key), new]

    assert codes_after(30, Health("network", "live", 0), each_second=reading) == codes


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
        (
            "trunk-half-wired",
            [Delete(Port, "spt-1"), TRUNK[5]._replace(ofport=3), api_port("sub", status="DOWN")],
        ),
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


def test_a_migrating_port_is_bound_elsewhere_by_design():
    assert codes_after(60, api_port("p", host="there", migrating=True)) == []


def test_a_disabled_subport_belongs_on_the_dead_vlan():
    dead = Port("spi-1", "br-int", "patch", 4095, iface_id="sub", peer="spt-1")
    assert codes_after(60, dead, api_port("sub", admin_up=False)) == []


def test_without_the_api_the_agents_log_says_that_a_port_is_disabled():
    facts = Health("api", "starting", 0), VM[2]._replace(tag=4095), Mark("p", "disabled", 1, "")
    assert codes_after(60, *facts) == []


def test_a_wired_port_does_not_wait_on_a_log_that_is_out_of_sight():
    assert codes_after(90, Mark("p", "added", 10_000, "", "p")) == []


def test_a_stopped_vm_is_information_and_waits_for_nothing():
    (finding,) = findings_after(60, VM[2]._replace(ofport=-1, error="no such device"))
    assert (finding.code, finding.severity, finding.cure) == ("port-failed", "info", "")


@pytest.mark.parametrize(
    "fact",
    [
        Incident("broker", "l2", 9000, 9000, "blocked", lasting=True),
        LoggedCall("id", "l2", "sync", replied=9995, timed_out=9990, late=True),
    ],
)
def test_trouble_that_has_not_ended_stays_critical(fact):
    assert [finding.severity for finding in findings_after(5, fact)] == ["critical"]


def test_a_port_that_booted_well_and_is_dead_now_is_not_called_fine():
    engine = Engine()
    marks = Mark("p", "added", 1, "", "p"), Mark("p", "up", 2, "", "p")
    engine.apply([*LIVE, *VM, *marks, VM[2]._replace(tag=4095), Clock(10_000)])
    assert verdict(engine.node, boots_of(engine.node, "p")[0]).cause == "dead-vlan"


@pytest.mark.parametrize(
    ("code", "fields"),
    [("dead-vlan", {"type": "internal", "tag": 4095}), ("boot-slow", {})],
)
def test_one_stuck_port_is_found_while_others_come_and_go(code, fields):
    def port(name):
        return Port(name, "br-int", ofport=5, iface_id=name, **fields)

    def churn(now):
        return [port("tap-passing") if now % 2 else Delete(Port, "tap-passing")]

    assert codes_after(60, port("tap-stuck"), each_second=churn) == [code]


def answered(caller):
    return WireCall("next", "sync", 9995, caller=caller, replied=9996)


@pytest.mark.parametrize(
    ("severity", "facts"),
    [
        ("critical", [answered("l3-agent")]),
        ("critical", [answered(None)]),
        ("critical", [answered("l3-agent"), LoggedCall("b", "l3-agent", "sync", timed_out=9992)]),
        ("info", [answered("l2")]),
        ("info", [answered("ovs"), WireCall("lost", "sync", 9930, caller="ovs")]),
        ("info", [answered("ovs"), LoggedCall("next", "l2", "sync", 9995, 9996)]),
    ],
)
def test_only_a_reply_to_the_same_agent_ends_its_timeouts(severity, facts):
    (finding,) = findings_after(1, LoggedCall("lost", "l2", "sync", timed_out=9990), *facts)
    assert (finding.code, finding.severity) == ("rpc-timeout", severity)


def test_a_port_whose_trunk_is_unlisted_is_still_in_the_api():
    assert codes_after(60, Unlisted("trunk", "p")) == []
