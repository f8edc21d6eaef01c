"""OVN's parsers, and its rules on states that would take long to outlast."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from neutop.node.model import Delete
from neutop.node.model.agents import Agents
from neutop.node.model.kernel import Listeners, Namespace
from neutop.node.model.ovn import CONTROLLER, NORTHD, Absent, Binding, LogicalSwitch, Move, Role
from neutop.node.model.ovn_health import Daemon, EngineNode, Progress, Sequence, Server, Stopwatch
from neutop.node.model.status import Health
from neutop.node.model.switch import Port, Switch
from neutop.node.sources.ovn.control import parse_cluster, parse_engine, parse_stopwatches
from tests.unit.test_findings import TRUNK, api_port, findings_after

WORDS = [
    *("Node: a\n", "- recompute: ", "- compute: ", "- abort: ", "Statistics for '", "'\n"),
    *("  Total samples: ", "  Maximum: ", " msec", "Term: ", "Leader: ", "self", "Server ID: "),
    *("\n", "1", "٣", "²", ".", "9" * 5000),
]


@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=4), max_size=30).map("".join))
def test_junk_from_a_control_socket_raises_nothing(text):
    assert all(len(runs) == 3 for runs in parse_engine(text).values())
    assert all(each.samples > 0 for each in parse_stopwatches(NORTHD, text))
    assert parse_cluster("sb", text).problem


def test_a_stopwatch_is_in_seconds_whatever_its_unit():
    text = (
        "Statistics for 'loop'\n  Total samples: 5\n  Maximum: 840 usec\n  Minimum: 0 usec\n"
        "  95th percentile: 37.000000 usec\n  Short term average: 4.000000 usec\n"
        "  Long term average: 9.000000 usec\n3 stopwatches with no samples\n"
    )
    assert parse_stopwatches(NORTHD, text) == [(NORTHD, "loop", 5, 4e-6, 9e-6, 37e-6, 840e-6)]


VM = Port("tap1", "br-int", ofport=1, iface_id="p", installed=True)
CHASSIS = [
    *(Delete(type(fact), fact.key) for fact in TRUNK),
    *(Switch(None, False, True), Role("c", "here"), Agents(frozenset(), frozenset())),
    *(Health("ovn-sb", "live", 0), Health("ovn-nb", "absent", 0), Health("amqp", "absent", 0)),
    *(Daemon(CONTROLLER, "24.03.1", "running"), Sequence("sb-own", 7), Progress("c", 7)),
    *(VM, Binding("p", here=True, up=True), Binding("s", "", "p", 100, here=True, up=True)),
    Port("tap12345678-a0", "br-int", ofport=2, iface_id="metadata"),
    *(LogicalSwitch("d", "ovnmeta-1"), Namespace("ovnmeta-1")),
    Listeners("ovnmeta-1", frozenset({80})),
]
NORTH = Health("ovn-nb", "live", 0)


def codes(seconds, *facts, **options):
    return [each.code for each in findings_after(seconds, *CHASSIS, *facts, **options)]


def recomputing(daemon, name, rate):
    return EngineNode(daemon, name, 99, 0, 0, False, rate, 0, 0, recomputing=True)


@pytest.mark.parametrize(
    ("rate", "seconds", "found"), [(2.6, 0.004, False), (2.6, 0.05, True), (12, 0.004, True)]
)
def test_a_few_short_recomputes_are_no_storm(rate, seconds, found):
    watch = Stopwatch(CONTROLLER, "flow-generation", 9, *[seconds] * 4)
    facts = recomputing(CONTROLLER, "lflow_output", rate), watch
    assert codes(100, *facts) == (["ovn-recompute-storm"] if found else [])


def test_a_healthy_chassis_has_no_finding_though_it_has_no_agent_broker_or_northbound():
    assert codes(100) == []


def test_an_old_tag_is_no_fault():
    assert codes(100, VM._replace(tag=4095)) == []


def test_a_port_that_is_up_and_has_lost_its_mark_is_not_said_to_lack_flows():
    (found,) = findings_after(100, *CHASSIS, VM._replace(installed=False))
    assert "not marked" in found.summary and "recompute" in str(found.remedy)


@pytest.mark.parametrize(
    ("code", "facts"),
    [
        ("ovn-up-api-down", [api_port("p", status="DOWN")]),
        ("ovn-not-installed", [VM._replace(installed=False), Binding("p", here=True)]),
        ("ovn-no-port", [Delete(Binding, "p"), Absent("sb", "p"), VM._replace(installed=False)]),
        (
            "ovn-mac-differs",
            [
                VM._replace(mac="fa:16:3e:00:00:01"),
                Binding("p", here=True, up=True, addresses=("fa:16:3e:00:00:02", "10.0.0.2")),
            ],
        ),
        ("ovn-chassis-lag", [Progress("c", 6)]),
        ("ovn-chassis-lag", [Delete(Progress, "c")]),
        ("ovn-northd-lag", [NORTH, Sequence("nb", 8)]),
        ("ovn-daemon-down", [Daemon(CONTROLLER, cut_off=("southbound",))]),
        ("ovn-cluster-unsound", [Server("sb", None, "candidate", "no leader")]),
        ("ovn-recompute-storm", [recomputing(CONTROLLER, "runtime_data", 3)]),
        (
            "ovn-recompute-storm",
            [
                recomputing(CONTROLLER, "lflow_output", 0.2),
                Stopwatch(CONTROLLER, "flow-generation", 9, 4, 4, 4, 4),
            ],
        ),
        ("trunk-half-wired", [Binding("s", "", "p", 100)]),
        ("metadata-missing", [Delete(Namespace, "ovnmeta-1"), Delete(Listeners, "ovnmeta-1")]),
    ],
)
def test_a_fault_is_one_finding_once_it_has_lasted(code, facts):
    assert codes(1, *facts) == []
    assert codes(60, *facts) == [code]


@pytest.mark.parametrize(
    "facts",
    [
        [Move("p", 10_000, "a", "b")],
        [Progress("c", 6), Sequence("sb-own", 7, echoed=False)],
        [recomputing(CONTROLLER, "runtime_data", 0.5), recomputing(CONTROLLER, "bfd_chassis", 50)],
        [api_port("p", status="DOWN", admin_up=False)],
    ],
)
def test_what_only_looks_like_a_fault(facts):
    assert codes(5, *facts) == codes(60, *facts) == []


def test_a_chassis_that_keeps_one_step_behind_is_keeping_up():
    def bump(now):
        return [NORTH, *(Sequence(hop, now, now) for hop in ("nb", "sb")), Progress("c", now - 1)]

    assert codes(60, each_second=bump) == []


@pytest.mark.parametrize(
    ("version", "name", "newer"),
    [("23.09.1", "lflow", True), ("23.09.1", "northd", False), ("25.03.0", "lflow", False)],
)
def test_a_storm_says_whether_a_newer_release_handles_it(version, name, newer):
    facts = Daemon(NORTHD, version, "active"), recomputing(NORTHD, name, 5)
    (storm,) = findings_after(5, *CHASSIS, *facts)
    assert (f"node {name}" in storm.summary, "A newer OVN" in storm.cure) == (True, newer)
