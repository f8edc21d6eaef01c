"""RPC calls, joined by message id from the wire and the logs."""

from collections.abc import Iterable
from typing import Annotated, Any, NamedTuple

from neutop.node.clients.names import caller_name
from neutop.node.common import units
from neutop.node.engine.rows import Column, duration
from neutop.node.engine.state import Node
from neutop.node.evidence import stacks, timeouts
from neutop.node.model.agents import (
    DEFAULT_REPORT_INTERVAL,
    DEFAULT_RPC_TIMEOUT,
    MAX_RPC_TIMEOUT,
    NEUTRON,
    LoggedCall,
    RaisedTimeout,
    ServedCall,
    Settings,
    WireCall,
    service_of,
)
from neutop.node.model.facts import Index
from neutop.node.model.stacks import STACKS, Wait
from neutop.node.model.status import ClockStep, Copied

_STATE_METHODS = "report_state", "get_agents", "delete_agent"
"""Their timeout is ``report_interval``, and is never raised."""
OPEN_ON_WIRE = Index(WireCall, lambda call: [True] if call.replied is None else [])
_OPEN_IN_LOGS = Index(LoggedCall, lambda call: [] if call.replied or call.timed_out else [True])
_BY_MINUTE: list[Index[Any]] = [
    Index(WireCall, lambda call: [int(call.started // 60)]),
    Index(LoggedCall, lambda call: [int(call.started // 60)] if call.started else []),
]


class CallRow(NamedTuple):
    time: Annotated[float, Column("Time", "When it began, or was first seen", moment=True)]
    method: Annotated[str | None, Column("Method", "The RPC method, if known")]
    outcome: Annotated[str, Column("Outcome", "pending, replied, timeout or unknown")]
    seconds: Annotated[float | None, duration("Took", "Its age while pending, then latency")]
    timeout: Annotated[
        float | None, Column("Limit", "When the caller gives up", "{:g} s".format, True)
    ]
    caller: Annotated[str | None, Column("Caller", "The agent that made it", drop=2)]
    seen_by: Annotated[str, Column("Seen by", "wire, log, both, or stack", drop=3)]
    note: Annotated[str | None, Column("Note", "More about the outcome", drop=1)]
    message_id: Annotated[str, Column("", "oslo.messaging's id, as the logs print it")]
    late: Annotated[bool, Column("", "A reply came after the caller had given up")]
    failed: Annotated[bool, Column("", "The reply was an exception")]
    subject: Annotated[str | None, Column("", "The trunk, port or router that it is about")]
    size: Annotated[int | None, Column("", "The request's bytes")]
    server_seconds: Annotated[
        float | None, Column("", "The server's own time, from its log", units.duration)
    ]
    service: Annotated[str, Column("", "Whose call it is: neutron, nova, cinder or other")]


def is_neutrons(call: CallRow) -> bool:
    return call.service == NEUTRON


def timeout_for(node: Node, caller: str | None, method: str | None) -> float:
    if raised := node.get(RaisedTimeout, (caller, method)):
        return raised.seconds
    settings = node.get(Settings, caller) or node.get(Settings, "")
    if method in _STATE_METHODS:
        return settings.report_interval if settings else DEFAULT_REPORT_INTERVAL
    return settings.rpc_timeout if settings else DEFAULT_RPC_TIMEOUT


def _stepped(node: Node, started: float | None, ended: float | None) -> bool:
    """The clock was set in between, so the difference means nothing."""
    if not (started and ended and (steps := node.all(ClockStep))):
        return False
    # A step is noticed up to a second late.
    return ended < started - 1 or any(
        step.seconds > 0 and started <= step.time - step.seconds + 1 and ended >= step.time - 2
        for step in steps.values()
    )


def call_row(node: Node, message_id: str) -> CallRow | None:
    wire, log = node.get(WireCall, message_id), node.get(LoggedCall, message_id)
    if wire is None and log is None:
        return None
    seen_by = "both" if wire and log else "wire" if wire else "log"
    log = log or LoggedCall(message_id, "")
    served = node.get(ServedCall, message_id)
    method = wire.method if wire else log.method
    caller = (wire and wire.caller) or log.caller or None
    # Recordings from before calls had a service have only the caller's name.
    services = wire and wire.service, log.service, service_of(caller or "")
    service = next((each for each in services if each and each != NEUTRON), NEUTRON)
    started = wire.started if wire else log.started
    replied = (wire and wire.replied) or log.replied
    ended, limit, note = replied, None, None
    late = log.late or bool(log.timed_out and replied)
    if log.timed_out or late:
        outcome, ended = "timeout", replied or log.timed_out
        note = "the reply came late" if late else "no reply seen"
    elif replied:
        outcome, note = "replied", "with an exception" if wire and wire.failed else None
    elif log.abandoned:
        outcome, note = "unknown", "the caller was restarted"
    else:
        outcome, ended, limit = "pending", node.now, timeout_for(node, caller, method)
        waited = node.now - (started or node.now)
        if _stepped(node, started, node.now):
            outcome, limit = "unknown", None
        elif waited > max(MAX_RPC_TIMEOUT, limit):
            if log.open_until:
                ended, limit, note = log.open_until, None, "still open where the log ends"
            else:
                outcome, ended, limit, note = "unknown", None, None, "its end was not seen"
        elif log.open_until and node.get(Copied, None):  # Other files were collected later.
            ended, note = log.open_until, "still open where the log ends"
        elif wire and wire.doubt and not log.started:
            outcome, ended, limit, note = "unknown", None, None, wire.doubt
        elif service != NEUTRON:
            note = "not a call of Neutron"
        elif waited > limit:
            note = "past the limit: the caller may have given up"
    if _stepped(node, started, ended):
        ended, note = None, "the clock was set during the call"
    return CallRow(
        started or log.timed_out or replied or 0.0,
        method or (served.method if served else None),
        outcome,
        round(max(ended - started, 0), 4) if started and ended else None,
        limit if service == NEUTRON else None,  # Nova's long calls have a limit of their own.
        caller,
        seen_by,
        note,
        message_id,
        late,
        bool(wire and wire.failed),
        wire.subject if wire else None,
        wire.size if wire else None,
        served.seconds if served else None,
        service,
    )


def open_ids(node: Node, _: object = None) -> set[str]:
    wire, logged = node.find(OPEN_ON_WIRE, True), node.find(_OPEN_IN_LOGS, True)
    return {call.key for call in wire} | {call.key for call in logged}


def calls_of(node: Node, ids: Iterable[str]) -> list[CallRow]:
    return [row for message_id in ids if (row := call_row(node, message_id))]


def pending_calls(node: Node) -> list[CallRow]:
    """Neutron's calls that are pending at this moment, oldest first."""
    calls = calls_of(node, open_ids(node))
    return sorted((call for call in calls if call.timeout), key=lambda call: call.time)


def stack_keys(node: Node, _: object = None) -> list[tuple[int, int, float]]:
    return [wait.key for wait in node.find(stacks.OPEN, True) if wait.on == "rpc"]


def stack_row(node: Node, key: tuple[int, int, float]) -> CallRow | None:
    """A call that only a stack shows. It has no id, and it is at least this old."""
    wait = node.get(Wait, key)
    if wait is None or wait.over or wait.on != "rpc" or not (wait.seconds and node.live(STACKS)):
        return None
    caller, service = caller_name(wait.daemon), service_of(wait.daemon)
    for call in calls_of(node, open_ids(node)):
        is_earlier = call.outcome == "pending" and call.time <= wait.time
        if is_earlier and call.caller in (caller, None) and call.method == wait.detail:
            return None
    limit = timeout_for(node, caller, wait.detail) if service == NEUTRON else None
    return CallRow(
        wait.time, wait.detail, "pending", round(wait.seconds, 3), limit, caller, "stack",
        "at least this old", "", False, False, None, None, None, service,
    )  # fmt: skip


def all_pending(node: Node) -> list[CallRow]:
    """``pending_calls``, with those that only a stack shows."""
    rows = (stack_row(node, key) for key in stack_keys(node))
    calls = [*pending_calls(node), *(row for row in rows if row and row.timeout)]
    return sorted(calls, key=lambda call: call.time)


def calls_since(node: Node, since: float, until: float | None = None) -> list[CallRow]:
    minutes = range(int(since // 60), int(min(until or node.now, since + 86400) // 60) + 1)
    ids = {call.key for m in minutes for index in _BY_MINUTE for call in node.find(index, m)}
    return [call for call in calls_of(node, ids) if call.time >= since and is_neutrons(call)]


def calls_around(node: Node, began: float, ended: float) -> list[CallRow]:
    """Those that could have been open at some moment in that time."""
    lost = timeouts.of_neutron(node).between(began, ended + MAX_RPC_TIMEOUT)
    around = calls_since(node, began - MAX_RPC_TIMEOUT, ended)
    return [*{*around, *calls_of(node, (call.key for call in lost))}]


def gave_up_after(node: Node, message_id: str) -> float | None:
    wire, log = node.get(WireCall, message_id), node.get(LoggedCall, message_id)
    started = wire.started if wire else log.started if log else None
    return log.timed_out - started if log and log.timed_out and started else None


def latencies_since(node: Node, since: float) -> list[float]:
    """Sorted, for the calls that began since then."""
    calls = calls_since(node, since)
    return sorted(seconds for call in calls if (seconds := latency_of(call)) is not None)


def sees_pending(node: Node) -> bool:
    return sees_calls(node) or stacks.show_every_call(node)


def sees_calls(node: Node) -> bool:
    """At their default log level, the agents log a call only after it has timed out."""
    if node.live("amqp"):
        return True
    # An agent reports its state every 30 s, so a log at DEBUG is never silent for long.
    minute = int(node.now // 60)
    logged = (call for ago in range(3) for call in node.find(_BY_MINUTE[1], minute - ago))
    return node.live("logs") and any(call.service == NEUTRON for call in logged)


def latency_of(call: CallRow) -> float | None:
    return call.seconds if call.outcome == "replied" or call.late else None
