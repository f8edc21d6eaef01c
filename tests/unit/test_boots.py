"""Verdicts and gates, on states that are hard to reach on a real node."""

import pytest

from neutop.node.diagnosis.boots.boot import boots_of
from neutop.node.diagnosis.boots.verdict import verdict
from neutop.node.engine.tables import Engine
from neutop.node.model import Delete
from neutop.node.model.agents import Loop
from neutop.node.model.cloud import Router, RouterInterface
from neutop.node.model.kernel import Link, Listeners
from neutop.node.model.status import Clock, Health
from neutop.node.model.switch import Port
from neutop.node.model.timeline import Incident, Mark
from neutop.node.queries import wait
from neutop.node.sources.ovsdb.marks import marks_between
from tests.unit.test_findings import LIVE, TRUNK, VM, api_port
from tests.unit.test_ovn import CHASSIS


def engine_with(*facts):
    engine = Engine()
    engine.apply([Clock(10_000), *LIVE, *VM, *TRUNK, *facts])
    return engine


@pytest.mark.parametrize(
    ("fact", "lack"),
    [
        (Delete(Port, "spt-1"), "one patch port is gone"),
        (api_port("sub", status="DOWN"), "its status in the API is DOWN"),
        (Health("api", "stale", 0), "its status in the API is unknown"),
    ],
)
def test_a_subport_is_not_ready_because_its_parent_is(fact, lack):
    assert wait.port(engine_with(), "sub") == []
    said = wait.port(engine_with(fact), "sub")[0]
    assert said.startswith("subport ") and said.endswith(lack)


def test_a_subport_waits_for_its_parent_and_the_parent_not_for_it():
    assert wait.port(engine_with(api_port("parent", status="DOWN")), "sub")
    assert wait.port(engine_with(api_port("sub", status="DOWN")), "parent") == []


BOOTED = [Mark("p", "added", 1, "", "p"), Mark("p", "up", 2, "", "p")]
BOOTED_ON_OVN = [*CHASSIS, BOOTED[0], Mark("p", "installed", 2, "", "p"), BOOTED[1]]


def verdict_with(*facts):
    node = engine_with(*facts).node
    return verdict(node, boots_of(node, "p")[-1])


@pytest.mark.parametrize(
    ("facts", "cause"), [(BOOTED, "port-disagrees"), (BOOTED_ON_OVN, "ovn-up-api-down")]
)
def test_a_migrating_port_is_not_blamed_for_being_down(facts, cause):
    assert verdict_with(*facts, api_port("p", status="DOWN")).cause == cause
    assert verdict_with(*facts, api_port("p", status="DOWN", migrating=True)).cause == "fine"


def test_a_trunk_that_cannot_be_seen_is_neither_half_wired_nor_fine():
    said = verdict_with(*BOOTED_ON_OVN, Health("ovn-sb", "stale", 0))
    assert (said.cause, str(said.remedy)) == ("undecided", "")


def test_default_settings_do_not_prove_that_a_proxy_is_missing():
    router = [
        Router("r", "edge", False, (RouterInterface("qr-1", "net", ()),)),
        Link("qrouter-r", "qr-1", addresses=("10.0.0.1/24",)),
        Listeners("qrouter-r", frozenset()),
    ]
    assert verdict_with(*BOOTED, *router).cause == "metadata-missing"
    assert verdict_with(*BOOTED, *router, Health("config", "denied", 0)).cause == "fine"


@pytest.mark.parametrize(
    ("fact", "cause"),
    [
        (Loop("openvswitch-agent", 1, 9900), "agent-loop-slow"),
        (Incident("broker", "l2", 9000, 9000, "blocked", lasting=True), "broker-lost"),
    ],
)
def test_logs_that_are_not_live_do_not_say_what_goes_on_now(fact, cause):
    waiting = VM[2]._replace(tag=None), fact
    assert verdict_with(*waiting).cause == cause
    assert verdict_with(*waiting, Health("logs", "stale", 0)).cause == "undecided"


def test_a_port_that_was_just_wired_waits_for_the_agents_log():
    """OVSDB and the API can show the end of a slow boot before the log has been read."""
    facts = Mark("p", "added", 9970, "", "p"), Mark("p", "tagged", 9999.5, "", "p"), api_port("p")
    assert boots_of(engine_with(*facts).node, "p")[-1].outcome == "waiting"
    logged = Mark("p", "details", 9999, "", "p"), Mark("p", "up", 9999.7, "", "p")
    (boot,) = boots_of(engine_with(*facts, *logged).node, "p")
    assert (boot.outcome, round(boot.timeline.seconds, 1)) == ("up", 29.7)
    assert verdict_with(*facts, Clock(10_011)).cause == "unseen"


def test_the_switch_dates_the_moment_that_a_port_gets_its_vlan():
    def events(old, new):
        port = VM[2]
        return [m.event for m in marks_between(port._replace(tag=old), port._replace(tag=new), 0)]

    assert events(None, 7) == events(4095, 7) == ["tagged"]
    assert events(None, 4095) == events(7, 8) == []
