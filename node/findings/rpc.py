"""A server that is slow to answer."""

from collections.abc import Iterator

from neutop.node import units
from neutop.node.engine import Engine
from neutop.node.findings.rule import Symptom, rule
from neutop.node.views import rpc

_CURE = "Look at the load on the Neutron server's RPC workers, and at the broker."


@rule("rpc-slow", "warning")
def rpc_slow(engine: Engine) -> Iterator[Symptom]:
    pending = rpc.pending_calls(engine.node)
    slow = [c for c in pending if (c.seconds or 0) > min(5, (c.timeout or 0) / 2)]
    if slow:
        oldest = slow[0]
        more = f", and {len(slow) - 1} more" if len(slow) > 1 else ""
        yield Symptom(
            "RPC",
            f"{oldest.method or 'a call'} pending {oldest.seconds:.0f} s"
            f" of {oldest.timeout:g} s{more}",
            _CURE,
            tuple(f"{call.method} {call.message_id}" for call in slow[:10]),
            "rpc",
            "outcome=pending",
            oldest.time,
        )


@rule("rpc-timeout", "critical", needs="logs")
def rpc_timeout(engine: Engine) -> Iterator[Symptom]:
    if calls := rpc.timeouts_since(engine.node, engine.node.now - 900):
        last = max(calls, key=lambda call: call.time)
        yield Symptom(
            "RPC",
            f"{units.plural(len(calls), 'timeout')} in 15 min; last {last.method or 'call'}"
            f" at {units.moment(last.time)}",
            _CURE if any(call.late for call in calls) else f"No reply came, even late. {_CURE}",
            tuple(f"{call.method} {call.message_id}: {call.note}" for call in calls[-10:]),
            "rpc",
            "outcome=timeout",
            min(call.time for call in calls),
        )
