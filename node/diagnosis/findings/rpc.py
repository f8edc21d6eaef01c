"""Calls that are slow or get no reply, and a broker that cannot be used."""

from collections.abc import Iterator
from dataclasses import replace

from neutop.node.common import units
from neutop.node.diagnosis.findings.rule import Symptom, rule
from neutop.node.diagnosis.findings.symptoms import from_incidents, horizon
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.evidence import phases, rpc, stacks, timeouts
from neutop.node.evidence.causes import (
    CHECK_RPC_WORKERS,
    INCIDENTS_BY_KIND,
    RESTORE_BROKER,
    is_ongoing,
)
from neutop.node.model.agents import BRIEF_OUTAGE, L2_AGENT, NEUTRON, LoggedCall
from neutop.node.model.remedy import NO_REMEDY, Remedy
from neutop.node.model.timeline import Incident, NamedLogs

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
    pending = [c for c in rpc.all_pending(engine.node) if c.method != "update_subport_bindings"]
    slow = [c for c in pending if (c.seconds or 0) > min(10, (c.timeout or 0) / 2)]
    # A call that only a stack shows can be as old as the phase of the loop that it is in.
    loop = phases.in_progress(engine.node) if engine.node.live("logs") else None
    if not slow and loop and loop.seconds > 10 and loop.calls_the_server:
        slow = [c for c in pending if c.seen_by == "stack" and c.caller == L2_AGENT]
    if slow:
        waits = [it for it in engine.node.find(stacks.OPEN, True) if it.on == "rpc" and it.seconds]
        oldest = slow[0]
        more = f", and {len(slow) - 1} more" if len(slow) > 1 else ""
        age = f"{oldest.seconds:.0f} s of {oldest.timeout:g} s"
        if oldest.seen_by == "stack":
            age = f"in {oldest.caller} for at least {units.duration(oldest.seconds or 0)}"
        yield Symptom(
            "RPC",
            f"{oldest.method or 'a call'} pending {age}{more}",
            CHECK_RPC_WORKERS,
            (
                *(f"{call.method} {call.message_id}" for call in slow[:10] if call.message_id),
                *map(stacks.citation, waits[:5]),
            ),
            "rpc",
            "outcome=pending",
            oldest.time,
        )


@rule("rpc-timeout", "critical", needs="logs", explains="agent-resync")
def rpc_timeout(engine: Engine) -> Iterator[Symptom]:
    """An agent gave up on a call. A late reply means that the server is too slow: add RPC workers,
    or use smaller batches. If every call of one agent times out and no reply ever arrives, its
    reply queue is lost: repair the broker, and restart that agent."""
    node, found = engine.node, timeouts.of_neutron(engine.node)
    if calls := _last_calls(node, found):
        last, since = calls[-1], horizon(node)
        latest = [call.key for call in found.last_by_caller.values() if call.time >= since]
        recovered = all(_has_recovered(node, call) for call in rpc.calls_of(node, latest))
        yield Symptom(
            "RPC",
            f"{units.plural(found.minutes_since(since).total(), 'timeout')},"
            f" last {last.method or 'call'} at {node.clock.show(last.time)}",
            CHECK_RPC_WORKERS if found.last_late >= since else _NO_REPLY,
            tuple(f"{call.method} {call.message_id}: {call.note}" for call in calls),
            "rpc",
            "outcome=timeout",
            _first_time(node, found),
            past=recovered and not node.get(NamedLogs, None),
        )


def _last_calls(node: Node, found: timeouts.Timeouts) -> list[rpc.CallRow]:
    return rpc.calls_of(node, [call.key for call in found.between(horizon(node))[-10:]])


def _first_time(node: Node, found: timeouts.Timeouts) -> float:
    """To the minute, if the first call is no longer kept."""
    minute = min(start for _, start in found.minutes_since(horizon(node)))
    (first,) = rpc.calls_of(node, [found.between(horizon(node))[0].key])
    return first.time if first.time < minute + 60 else minute


@rule("other-call-unanswered", "warning", needs="logs")
def other_call_unanswered(engine: Engine) -> Iterator[Symptom]:
    """Nova or Cinder gave up on one of its own calls, such as a call from nova-compute to
    nova-conductor. Neutron takes no part in these calls. They can delay or fail a boot, and if
    the agents' calls time out too, suspect the broker."""
    node = engine.node
    for service, found in timeouts.by_service(node).items():
        if service == NEUTRON or not (calls := _last_calls(node, found)):
            continue
        last, count = calls[-1], found.minutes_since(horizon(node)).total()
        server = "nova-conductor" if service == "nova" else "the service that it calls"
        yield Symptom(
            last.caller or service,
            f"{units.plural(count, 'call')} of {service.title()} timed out,"
            f" last at {node.clock.show(last.time)}",
            Remedy(f"Check the load on {server}, its database, and the broker."),
            tuple(f"{call.caller} {call.message_id}: {call.note}" for call in calls),
            "rpc",
            f"outcome=timeout service={service}",
            _first_time(node, found),
            past=_has_recovered(node, last) and not node.get(NamedLogs, None),
        )


def _outages(node: Node) -> list[Incident]:
    kinds = "broker", "other-broker"
    runs = [run for kind in kinds for run in node.find(INCIDENTS_BY_KIND, kind)]
    return sorted((run for run in runs if run.last >= horizon(node)), key=lambda run: run.last)


def _was_brief(run: Incident) -> bool:
    return run.over and max(run.last - run.time, run.worst) < BRIEF_OUTAGE


def _about_outages(node: Node, runs: list[Incident], summary: str, remedy: Remedy) -> Symptom:
    origins = sorted({run.origin for run in runs})
    return Symptom(
        origins[0] if len(origins) == 1 else f"{len(origins)} services",
        summary,
        remedy,
        tuple(f"{node.clock.show(run.time)} x{run.count} {run.citation}" for run in runs[-8:]),
        "logs",
        f"origin={'|'.join(origins)}",
        min(run.time for run in runs),
    )


@rule(
    "broker-lost",
    "critical",
    needs="logs",
    explains="rpc-slow rpc-timeout other-call-unanswered broker-reconnects"
    " boot-slow agent-loop-slow agent-resync",
)
def broker_lost(engine: Engine) -> Iterator[Symptom]:
    """For 10 s or more, the agents cannot reach RabbitMQ, or it blocks them because it is low on
    memory or disk. No port comes up during that time. Casts are lost permanently, so check the
    ARP tab afterwards."""
    node, what = engine.node, "the broker is unreachable or blocking"
    runs = [run for run in _outages(node) if not _was_brief(run)]
    ongoing = [run for run in runs if is_ongoing(node, run)]
    ended = [run for run in runs if run not in ongoing]
    if ongoing:
        summary = f"{what}, since {node.clock.show(min(run.time for run in ongoing))}"
        symptom = _about_outages(node, ongoing, summary, RESTORE_BROKER)
        is_long = any(run.worst >= BRIEF_OUTAGE for run in ongoing)
        yield replace(symptom, grace=0 if is_long else BRIEF_OUTAGE)
    elif ended:
        summary = f"{what}, last at {node.clock.show(ended[-1].last)}"
        symptom = _about_outages(node, ended, summary, RESTORE_BROKER)
        yield replace(symptom, past=not node.get(NamedLogs, None))


@rule("broker-reconnects", "warning", needs="logs")
def broker_reconnects(engine: Engine) -> Iterator[Symptom]:
    """A connection to RabbitMQ was lost, and was back within 10 s. That is normal when one broker
    of a cluster restarts, and is only information. Five times in an hour is a warning: the service
    is too busy to send its heartbeats, or something between closes the connections."""
    node = engine.node
    if not (runs := list(filter(_was_brief, _outages(node)))):
        return
    # A service has several connections, and one event closes all of them.
    times = [runs[0].last]
    for run in runs:
        if run.last - times[-1] > 3 * BRIEF_OUTAGE:
            times.append(run.last)
    often = any(last - first <= 3600 for first, last in zip(times, times[4:], strict=False))
    summary = (
        f"lost the broker for under {BRIEF_OUTAGE:g} s, {units.plural(len(times), 'time')},"
        f" last at {node.clock.show(runs[-1].last)}"
    )
    remedy = Remedy("Read RabbitMQ's log to see why it closes these connections.")
    symptom = _about_outages(node, runs, summary, remedy if often else NO_REMEDY)
    yield replace(symptom, past=not often)


@rule("reply-queue-lost", "critical", needs="logs", explains="rpc-timeout")
def reply_queue_lost(engine: Engine) -> Iterator[Symptom]:
    """The server has replies, but their queue does not exist, so every call from one agent times
    out with no late reply. This happens after a fault in the broker. One dropped reply just after
    an agent restarts is harmless. Only the server's log shows it."""
    remedy = Remedy("Repair the broker, and restart the agent whose calls time out.")
    return from_incidents(
        engine, "reply-queue", "replies are dropped because their queue is missing", remedy, 2
    )
