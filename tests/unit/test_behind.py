"""What is behind a wait, on states that would take minutes to make, or that have ended."""

import math
from dataclasses import replace

import pytest

from neutop.node.clients.stacks import Frame
from neutop.node.diagnosis.boots import explain
from neutop.node.diagnosis.boots.boot import boots_of
from neutop.node.diagnosis.boots.observed import blocked_boots
from neutop.node.diagnosis.boots.table import BOOT_ROWS
from neutop.node.diagnosis.boots.verdict import verdict
from neutop.node.engine.tables import Engine
from neutop.node.evidence.causes import Cause
from neutop.node.model.agents import WireCall
from neutop.node.model.errors import PERIOD, Errors, KnownFailure
from neutop.node.model.host import Condition, DaemonLoad, Pressure, Recorded
from neutop.node.model.stacks import StackReading, Wait
from neutop.node.model.status import Clock, Health
from neutop.node.model.switch import Port
from neutop.node.model.timeline import Blocked, Incident, Mark
from neutop.node.sources.host.conditions import Conditions
from neutop.node.sources.stacks.waits import waiting

PORT = "5a1c0de0-1111-4222-8333-444455556666"
AGENT, BEGAN = "neutron-openvswitch-agent", 1_800_000_000
STEPS = {"added": 0, "ofport": 0.1, "picked": 1, "details": 2, "up": 40}
KNOWN = KnownFailure("k", "warning", "a", breaks=("wiring",))


def slow_boot(after=20):
    engine = Engine()
    marks = [Mark(PORT[:11], event, BEGAN + at, event, PORT) for event, at in STEPS.items()]
    engine.apply([Clock(BEGAN + 40 + after), Health("logs", "live", 0), *marks])
    return engine


def said(*facts, after=20):
    """The row is computed before the facts come, as when one log is read after another."""
    engine = slow_boot(after)
    assert [row.cause for row in engine.table(BOOT_ROWS).rows.values()] == ["undecided"]
    engine.apply(facts)
    found = verdict(engine.node, boots_of(engine.node, PORT[:11])[0])
    assert [row.cause for row in engine.table(BOOT_ROWS).rows.values()] == [found.cause]
    return found


def condition(kind, subject, began=0, ended=38):
    return Condition(kind, subject, BEGAN + began, BEGAN + ended, "/proc/7/stat: x", 0.9, over=True)


def errors(at, origin="openvswitch-agent", count=3, **fields):
    time = BEGAN + at
    return Errors(origin, "g", time // PERIOD, False, time, time, count, "It broke", **fields)


def broker_incident(at, text, until=None, **fields):
    first, last = BEGAN + at, BEGAN + (until or at)
    return Incident("broker", "openvswitch-agent", first, last, text, over=True, **fields)


def wait(daemon, on, detail, task):
    return Wait(daemon, 7, hash(daemon), BEGAN + 8, BEGAN + 36, on, detail, task, ("f",), True)


@pytest.mark.parametrize(
    ("fact", "cause", "text"),
    [
        (condition("starved", AGENT), "daemon-starved", f"because {AGENT} was short of CPU"),
        (condition("throttled", AGENT), "daemon-throttled", "CPU limit"),
        (condition("stopped", "ovs-vswitchd"), "daemon-stopped", "ovs-vswitchd was stopped"),
        (condition("blocked", "ovsdb-server"), "daemon-blocked", "state D"),
        (condition("memory", ""), "memory-pressure", "the node was at 90% memory pressure"),
        (wait(AGENT, "privsep", "delete_entries", "loop"), "agent-loop-slow", "privsep daemon"),
        (errors(10), "errors-repeat", "probably neutron-openvswitch-agent logged this error"),
        (errors(10, count=1, ids=(f"port {PORT}",)), "errors-repeat", "It broke"),
        (errors(30, known=KNOWN), "k", "because a"),
        (broker_incident(38, "is unreachable: Connection timed out"), "broker-lost", "probably"),
        (broker_incident(3, "blocked", 39, lasting=True), "broker-lost", "memory or disk alarm"),
    ],
)
def test_what_overlaps_a_slow_stage_is_its_cause(fact, cause, text):
    found = said(fact)
    assert found.cause == cause and text in found.text and len(found.evidence) > 1


@pytest.mark.parametrize(
    "fact",
    [
        condition("starved", AGENT, 0, 10),
        condition("starved", AGENT, 45, 60),
        condition("stopped", "neutron-l3-agent"),
        wait(AGENT, "rpc", "report_state", "report"),
        errors(10, "l3-agent"),
        errors(10, count=1),
        errors(10, "nova-compute", count=1, ids=(f"port {PORT}",)),
        errors(10, "l3-agent", known=KnownFailure("k", "warning", "a", breaks=("wiring",))),
        errors(-30, known=KNOWN),
        errors(-30, known=replace(KNOWN, lasting=True)),
        broker_incident(5, "is unreachable: Connection timed out"),
        errors(10, known=KnownFailure("k", "warning", "a", breaks=("metadata",))),
        Pressure("cpu", 0.1, 0.1, 0.05),
    ],
)
def test_what_is_too_short_or_elsewhere_is_not(fact):
    assert said(fact).cause == "undecided"


def waiting_port(*facts):
    engine, port = Engine(), Port("tap" + PORT[:11], "br-int", ofport=1, iface_id=PORT)
    marks = [Mark(PORT[:11], event, BEGAN, event, PORT) for event in ("added", "ofport")]
    live = [Health(source, "live", 0) for source in ("logs", "ovsdb")]
    engine.apply([Clock(BEGAN + 30), *live, port, *marks, *facts])
    return verdict(engine.node, boots_of(engine.node, PORT[:11])[0])


def test_an_error_from_before_the_boot_is_only_a_guess_and_yields_to_the_ports_own_evidence():
    earlier = errors(-30, known=KNOWN)
    assert "because probably a " in waiting_port(earlier).text
    came_up = Mark("0" * 11, "up", BEGAN - 10, "up")
    assert waiting_port(earlier, came_up).cause == "undecided"
    skipped = Incident("no-binding", "openvswitch-agent", BEGAN + 1, BEGAN + 1, "1 of 4")
    assert "no active binding" in waiting_port(earlier, skipped).text
    assert waiting_port(replace(skipped, time=BEGAN - 9, last=BEGAN - 9)).cause == "undecided"


@pytest.mark.parametrize(
    ("origin", "is_named"), [("dhcp-agent", True), ("openvswitch-agent", False)]
)
def test_a_fault_after_the_boot_is_joined_with_the_error_of_its_own_daemon(origin, is_named):
    engine = slow_boot()
    engine.apply([errors(45, origin, known=KnownFailure("k", "critical", "a disk is full"))])
    fault = Cause("dhcp-not-running", "it has no dnsmasq")
    found = explain.after_boot(engine.node, boots_of(engine.node, PORT[:11])[0], fault)
    assert ("probably because a disk is full" in found.text) == is_named


def test_a_call_leads_to_what_its_server_waited_on():
    call = wait(AGENT, "rpc", "update_device_list", "loop")
    found = said(call)
    assert found.cause == "rpc-slow" and "What the Neutron server waited on" in found.missing
    found = said(call, wait("neutron-server", "database", "get_port", "other"))
    assert found.cause == "database-slow" and "update_device_list" in found.text
    assert not found.missing
    assert not said(call, condition("stopped", "neutron-server")).missing


@pytest.mark.parametrize(("green", "is_said"), [(False, True), (True, False)])
def test_a_call_that_the_local_server_does_not_hold_is_looked_for_in_the_broker(green, is_said):
    call = replace(wait(AGENT, "rpc", "update_device_list", "loop"), over=False)
    reading = StackReading("neutron-server", BEGAN + 60, green)
    found = said(call, reading, Health("stacks", "live", 0))
    assert ("rabbitmqctl list_queues" in str(found.remedy)) == is_said


@pytest.mark.parametrize(("resumed", "is_said"), [(32, True), (39.5, False), (41, False)])
def test_a_port_can_be_reported_up_after_its_vm_ran(resumed, is_said):
    engine, server = slow_boot(), "0b5c0de0-1111-4222-8333-444455556666"
    steps = {"request": -2, "started": 0.1, "paused": 0.2, "resumed": resumed}
    engine.apply([Mark(server, event, BEGAN + at, event) for event, at in steps.items()])
    engine.apply([Mark(PORT[:11], "plugged", BEGAN, "plugged", PORT, server=server)])
    text = verdict(engine.node, boots_of(engine.node, PORT[:11])[0]).text
    assert "The VM ran after" in text
    assert ("did not wait for the last 8" in text) == is_said


def test_this_nodes_pressure_explains_a_slow_reply_only_if_the_server_runs_here():
    facts = wait(AGENT, "rpc", "update_device_list", "loop"), condition("cpu", "")
    assert said(*facts).cause == "rpc-slow"
    assert said(*facts, DaemonLoad("neutron-server", 9, BEGAN - 60)).cause == "cpu-pressure"


def averages(began, ended):
    """The kernel's, after full pressure from ``began`` to ``ended`` seconds ago."""
    shares = (math.exp(-ended / window) - math.exp(-began / window) for window in (10, 60, 300))
    return Pressure("cpu", *(round(each, 2) for each in shares))


def test_the_kernels_averages_show_a_pressure_that_has_ended_but_not_one_that_began_later():
    assert "probably the node was under CPU" in said(averages(150, 95), after=100).text
    assert said(averages(500, 0), after=100).cause == "cpu-pressure"
    assert said(averages(30, 0), after=100).cause == "undecided"


def test_no_pressure_is_guessed_from_the_ordinary_level_or_against_the_recorder():
    assert said(Pressure("cpu", 0.06, 0.07, 0.06), after=200).cause == "undecided"
    covered = Recorded(BEGAN - 60, BEGAN + 100)
    assert said(averages(150, 95), covered, after=100).cause == "undecided"


def test_of_two_stops_the_one_that_held_the_boot_is_cited():
    found = said(condition("stopped", AGENT, 0, 30), condition("stopped", AGENT, 39, 55))
    assert str(found.remedy).endswith(f"at {slow_boot().node.clock.show(BEGAN + 30)}.")


def test_novas_part_is_not_fine_if_a_daemon_was_stopped_for_it():
    engine = Engine()
    steps = {"added": 0, "no-device": 0.1, "ofport": 25, "picked": 26, "up": 27}
    marks = [Mark(PORT[:11], event, BEGAN + at, event, PORT) for event, at in steps.items()]
    engine.apply([Clock(BEGAN + 60), Health("logs", "live", 0), *marks])
    assert [row.cause for row in engine.table(BOOT_ROWS).rows.values()] == ["fine"]
    engine.apply([condition("stopped", "libvirtd", 1, 24)])
    assert [row.cause for row in engine.table(BOOT_ROWS).rows.values()] == ["daemon-stopped"]


def test_a_cgroup_that_is_often_throttled_explains_a_boot_since_its_start():
    def load(started):
        return DaemonLoad(AGENT, 7, BEGAN + started, limit=0.1, throttled_since_start=0.8)

    assert said(load(-100)).cause == "daemon-throttled"
    assert said(load(50)).cause == "undecided"


def stack(*names):
    places = (name.rpartition(":") for name in names)
    return [Frame(function, f"/v/site-packages/{file}", 1) for file, _, function in places]


CALL = (
    "oslo_messaging/_drivers/amqpdriver.py:ReplyWaiter.wait",
    "oslo_messaging/_drivers/amqpdriver.py:_send",
    "oslo_messaging/rpc/client.py:call",
    "neutron_lib/rpc.py:call",
)
SESSION = "urllib3/connection.py:getresponse", "keystoneauth1/session.py:request"


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        ((*CALL, "neutron/agent/rpc.py:report_state"), ("rpc", "report_state", "report")),
        (
            (*CALL[1:], "neutron/a.py:get_ports", "neutron/b.py:rpc_loop"),
            ("broker", "get_ports", "loop"),
        ),
        (
            (
                *SESSION,
                "nova/network/neutron.py:f",
                "nova/compute/manager.py:_allocate_network_async",
            ),
            ("http", "Neutron's API", "boot"),
        ),
        (("oslo_concurrency/lockutils.py:lock", "neutron/a.py:apply"), ("lock", "apply", "other")),
        (("neutron/a.py:apply", "oslo_concurrency/lockutils.py:inner"), None),
        (("libvirt.py:virEventRunDefaultImpl",), None),
        (("neutron/b.py:loop_count_and_wait", "neutron/b.py:rpc_loop"), None),
    ],
)
def test_what_a_stack_waits_on(frames, expected):
    found = waiting(stack(*frames))
    assert (found and found[:3]) == expected


@pytest.mark.parametrize(
    ("text", "kind", "subject"),
    [
        (
            "Out of memory: Killed process 71 (qemu-system-x86) total-vm:9kB",
            "oom",
            "qemu-system-x86",
        ),
        ("neighbour: arp_cache: neighbor table overflow!", "neighbour-overflow", "arp"),
        ("nf_conntrack: nf_conntrack: table full, dropping packet", "conntrack-overflow", ""),
        (
            "INFO: task ovs-vswitchd:811 blocked for more than 120 seconds.",
            "hung-task",
            "ovs-vswitchd",
        ),
        ("watchdog: BUG: soft lockup - CPU#3 stuck for 22s!", "lockup", ""),
    ],
)
def test_the_kernels_messages_are_counted_in_runs(text, kind, subject):
    conditions = Conditions()
    runs = [conditions.message(time, text) for time in (10, 20, 500)]
    assert [(it.kind, it.subject, it.time, it.count) for it in runs[1:]] == [
        (kind, subject, 10, 2),
        (kind, subject, 500, 1),
    ]


def test_what_the_stacks_showed_is_kept_while_they_are_not_read():
    engine = Engine()
    marks = [Mark(PORT[:11], event, BEGAN, event, PORT) for event in ("added", "ofport", "picked")]
    query = Wait("neutron-server", 7, 1, BEGAN + 7, BEGAN + 19, "database", "f", "other", ("f",))
    engine.apply([Clock(BEGAN + 20), *(Health(n, "live", 0) for n in ("logs", "ovsdb", "amqp"))])
    engine.apply([*marks, Port(f"tap{PORT[:11]}", "br-int", ofport=1, iface_id=PORT), query])
    engine.apply([WireCall("m", "update_device_list", BEGAN + 1, caller="openvswitch-agent")])
    engine.apply(list(blocked_boots(engine)))
    engine.apply([Clock(BEGAN + 100), replace(query, over=True)])
    engine.apply(list(blocked_boots(engine)))
    assert [row.cause for row in engine.table(BOOT_ROWS).rows.values()] == ["rpc-slow"]
    assert [each.code for each in engine.node.all(Blocked).values()] == ["database-slow"]
