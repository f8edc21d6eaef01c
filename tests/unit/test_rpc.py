"""Whose call a timeout is, and how bad a loss of the broker is."""

import itertools
import time

import pytest

from neutop.node.clients.oslo import Config
from neutop.node.diagnosis.findings import Watch
from neutop.node.engine.tables import Engine
from neutop.node.evidence import causes, rpc, timeouts
from neutop.node.model.agents import WireCall
from neutop.node.model.status import Clock, Finding, Health
from neutop.node.model.timeline import NamedLogs
from neutop.node.sources.config.source import settings
from neutop.node.sources.logs.dispatch import Interpreter
from neutop.node.sources.logs.scan import Scanner

START = time.mktime((2026, 3, 4, 10, 0, 0, 0, 0, -1))
TIMED_OUT = f"MessagingTimeout: Timed out waiting for a reply to message ID {'a' * 32}"
LOST = "[c1] AMQP server on mq:5672 is unreachable: Too many heartbeats missed. Trying again"
REFUSED = "[c1] AMQP server mq:5672 closed the connection. Check login credentials: Socket closed"
BACK = "[c1] Reconnected to AMQP server on mq:5672 via [amqp] client with port 40000."
BLOCKED, UNBLOCKED = (f"The broker has {each}blocked the connection" for each in ("", "un"))


def failed(pause):
    return f"Connection failed: [Errno 111] ECONNREFUSED (retrying in {pause} seconds): OSError"


def node_after(second, lines, origin="openvswitch-agent", logger="a.b", facts=()):
    text = "".join(
        f"{time.strftime('%F %T', time.localtime(START + at))}.000 7 ERROR {logger} [-] {message}\n"
        for at, message in lines
    )
    engine = Engine()
    changes = Scanner(Interpreter(origin, itertools.count())).scan(text.encode())
    engine.apply([*changes, *facts, Health("logs", "live", 0), Clock(START + second)])
    engine.apply(Watch().changes(engine))
    return engine.node


def found(node):
    """The findings of this module's rules."""
    return [
        (each.code, each.severity)
        for each in node.all(Finding).values()
        if each.code.startswith(("broker-lost", "broker-reconnects", "rpc-", "other-call"))
    ]


CRITICAL, BRIEF = [("broker-lost", "critical")], [("broker-reconnects", "info")]


@pytest.mark.parametrize(
    ("second", "lines", "expected"),
    [
        (1, [(0, LOST)], []),
        (20, [(0, LOST)], CRITICAL),
        (20, [(0, REFUSED)], CRITICAL),
        (20, [(0, LOST), (1, BACK)], BRIEF),
        (20, [(0, BLOCKED), (2, UNBLOCKED)], BRIEF),
        (900, [(0, BLOCKED)], CRITICAL),
        (50, [(0, LOST), (30, LOST), (40, BACK)], [("broker-lost", "info")]),
        (20, [(0, failed(0))], BRIEF),
        (20, [(0, failed(1.0)), (1, failed(3.0))], BRIEF),
        (10, [(0, failed(1.0)), (1, failed(3.0)), (4, failed(5.0)), (9, failed(7.0))], CRITICAL),
        (1, [(0, failed(31.0))], CRITICAL),
        (20, [(0, LOST), (1, failed(1.0))], CRITICAL),
        (200, [(0, failed(31.0))], [("broker-lost", "info")]),
        (20, [(0, "Connection failed: the database is gone")], []),
    ],
)
def test_a_loss_of_the_broker_is_critical_only_while_it_lasts(second, lines, expected):
    assert found(node_after(second, lines)) == expected


def test_a_restart_hours_later_does_not_lengthen_an_outage():
    node = node_after(9000, [(0, failed(31.0)), (8000, "Logging enabled!")])
    (outage,) = node.find(causes.INCIDENTS_BY_KIND, "broker")
    assert outage.last == START


@pytest.mark.parametrize(("apart", "severity"), [(2, "info"), (120, "warning"), (7200, "info")])
def test_brief_losses_are_a_warning_only_when_they_are_frequent(apart, severity):
    lines = [line for n in range(6) for line in ((n * apart, LOST), (n * apart + 1, BACK))]
    node = node_after(6 * apart, lines, facts=[NamedLogs()])
    assert found(node) == [("broker-reconnects", severity)]


def test_an_outage_of_novas_broker_is_found_and_explains_no_wait_of_an_agent():
    node = node_after(40, [(0, LOST), (30, LOST)], "nova-compute")
    assert found(node) == CRITICAL
    assert causes.during(node, START, START + 30, "up") is None


@pytest.mark.parametrize(
    ("origin", "logger", "text", "code"),
    [
        ("nova-compute", "oslo_service.periodic_task", "", "other-call-unanswered"),
        ("n-cpu", "oslo_service.periodic_task", "", "other-call-unanswered"),
        ("cinder-volume", "oslo_messaging.rpc.server", "", "other-call-unanswered"),
        ("messages", "nova.compute.manager", "", "other-call-unanswered"),
        ("all", "oslo_service.periodic_task", "ComputeManager._x: ", "other-call-unanswered"),
        ("openvswitch-agent", "neutron_lib.rpc", "", "rpc-timeout"),
        ("node7", "neutron.agent.dhcp.agent", "", "rpc-timeout"),
    ],
)  # fmt: skip
def test_a_timeout_belongs_to_the_service_that_logged_it(origin, logger, text, code):
    node = node_after(5, [(0, text + TIMED_OUT)], origin, logger)
    assert [each for each, _ in found(node)] == [code]
    assert timeouts.total(node, 0) == (code == "rpc-timeout")


def test_report_state_times_out_at_the_report_interval(tmp_path):
    (tmp_path / "c").write_text("[DEFAULT]\nrpc_response_timeout=180\n[AGENT]\nreport_interval=8\n")
    facts = [
        settings("l3-agent", Config([str(tmp_path / "c")]), Config()),
        WireCall("a", "report_state", START, caller="l3-agent"),
        WireCall("b", "sync_routers", START + 1, caller="l3-agent"),
    ]
    state, other = rpc.pending_calls(node_after(9, [], facts=facts))
    assert (state.timeout, state.note) == (8, "past the limit: the caller may have given up")
    assert (other.timeout, other.note) == (180, None)
