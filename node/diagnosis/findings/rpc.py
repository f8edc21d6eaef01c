"""Calls that are slow or get no reply, and a broker that cannot be used."""

from collections.abc import Iterator

from neutop.node.common import units
from neutop.node.diagnosis.findings.rule import Symptom, rule
from neutop.node.diagnosis.findings.symptoms import from_incidents, horizon
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.evidence import rpc
from neutop.node.evidence.causes import CHECK_RPC_WORKERS, RESTORE_BROKER
from neutop.node.model.agents import LoggedCall
from neutop.node.model.remedy import Remedy
from neutop.node.model.timeline import NamedLogs

_QUIET = 300
"""Timeouts have ended after this long without one, or when the same call succeeds."""
_NO_REPLY = Remedy(
    "Check the broker, and that the Neutron server's RPC workers run: no reply has arrived."
)


def _callers(node: Node, call: rpc.CallRow) -> set[str]:
    """The wire names a caller by its process and the log by its file, and the two can differ."""
    logged = node.get(LoggedCall, call.message_id)
    return {name for name in (call.caller, logged and logged.caller) if name}


def _has_recovered(node: Node, lost: rpc.CallRow) -> bool:
    logged, callers = node.get(LoggedCall, lost.message_id), _callers(node, lost)
    gave_up = (logged and logged.timed_out) or lost.time
    return node.now - gave_up > _QUIET or any(
        call.method == lost.method and call.outcome == "replied" and callers & _callers(node, call)
        for call in rpc.calls_since(node, gave_up)
    )


@rule("rpc-slow", "warning", explains="boot-slow agent-loop-slow")
def rpc_slow(engine: Engine) -> Iterator[Symptom]:
    """A call has waited 10 s, or half its timeout, for the Neutron server. If many hosts see this
    at once, the server needs more RPC workers, or too many agents are restarting together. A longer
    timeout only hides the problem."""
    pending = [c for c in rpc.pending_calls(engine.node) if c.method != "update_subport_bindings"]
    slow = [c for c in pending if (c.seconds or 0) > min(10, (c.timeout or 0) / 2)]
    if slow:
        oldest = slow[0]
        more = f", and {len(slow) - 1} more" if len(slow) > 1 else ""
        yield Symptom(
            "RPC",
            f"{oldest.method or 'a call'} pending {oldest.seconds:.0f} s"
            f" of {oldest.timeout:g} s{more}",
            CHECK_RPC_WORKERS,
            tuple(f"{call.method} {call.message_id}" for call in slow[:10]),
            "rpc",
            "outcome=pending",
            oldest.time,
        )


@rule("rpc-timeout", "critical", needs="logs", explains="agent-resync")
def rpc_timeout(engine: Engine) -> Iterator[Symptom]:
    """An agent gave up on a call. A late reply means that the server is too slow: add RPC workers,
    or use smaller batches. If every call of one agent times out and no reply ever arrives, its
    reply queue is lost: repair the broker, and restart that agent."""
    node = engine.node
    if calls := rpc.timeouts_since(node, horizon(node)):
        last = max(calls, key=lambda call: call.time)
        latest = {call.caller: call for call in sorted(calls, key=lambda call: call.time)}
        recovered = all(_has_recovered(node, call) for call in latest.values())
        yield Symptom(
            "RPC",
            f"{units.plural(len(calls), 'timeout')},"
            f" last {last.method or 'call'} at {node.clock.show(last.time)}",
            CHECK_RPC_WORKERS if any(call.late for call in calls) else _NO_REPLY,
            tuple(f"{call.method} {call.message_id}: {call.note}" for call in calls[-10:]),
            "rpc",
            "outcome=timeout",
            min(call.time for call in calls),
            past=recovered and not node.get(NamedLogs, None),
        )


@rule(
    "broker-lost",
    "critical",
    needs="logs",
    explains="rpc-slow rpc-timeout boot-slow agent-loop-slow agent-resync",
)
def broker_lost(engine: Engine) -> Iterator[Symptom]:
    """The agents cannot reach RabbitMQ, or it blocks them because it is low on memory or disk. No
    port comes up during that time. Casts are lost permanently, so check the ARP tab afterwards."""
    return from_incidents(engine, "broker", "the broker is unreachable or blocking", RESTORE_BROKER)


@rule("reply-queue-lost", "critical", needs="logs", explains="rpc-timeout")
def reply_queue_lost(engine: Engine) -> Iterator[Symptom]:
    """The server has replies, but their queue does not exist, so every call from one agent times
    out with no late reply. This happens after a fault in the broker. One dropped reply just after
    an agent restarts is harmless. Only the server's log shows it."""
    remedy = Remedy("Repair the broker, and restart the agent whose calls time out.")
    return from_incidents(
        engine, "reply-queue", "replies are dropped because their queue is missing", remedy, 2
    )
