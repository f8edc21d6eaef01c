"""RPC calls by method, and by latency."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable
from typing import Annotated, NamedTuple

from neutop.node.common import units
from neutop.node.engine.rows import Column, count, duration, everything
from neutop.node.engine.state import Node
from neutop.node.evidence import gaps, timeouts
from neutop.node.evidence.rpc import OPEN_ON_WIRE, call_row, calls_of, latency_of
from neutop.node.model.agents import NEUTRON, LoggedCall, TimeoutCount, WireCall
from neutop.node.model.facts import Index
from neutop.node.model.status import Dropped
from neutop.node.views.rpc import SOURCES
from neutop.node.views.view import Relation, View

UNKNOWN_METHOD = "(unknown)"
_WIRE_BY_METHOD = Index(WireCall, lambda call: [call.method])
_LOGGED_BY_METHOD = Index(LoggedCall, lambda call: [call.method or UNKNOWN_METHOD])


class MethodRow(NamedTuple):
    method: Annotated[str, Column("Method", "The RPC method")]
    calls: Annotated[int, count("Calls", "Calls seen")]
    p50: Annotated[float | None, duration("p50", "Median latency", drop=1)]
    p99: Annotated[float | None, duration("p99", "99th percentile")]
    max: Annotated[float | None, duration("Max", "Longest latency", drop=1)]
    timeouts: Annotated[int, Column("Timeouts", "Calls that timed out", number=True)]
    late: Annotated[int, Column("Late", "Replies after a timeout", number=True, drop=2)]


def _method_row(node: Node, method: str) -> MethodRow | None:
    ids = {call.key for call in node.find(_WIRE_BY_METHOD, method)}
    logged = node.find(_LOGGED_BY_METHOD, method)
    ids |= {call.key for call in logged if node.get(WireCall, call.key) is None}
    calls = calls_of(node, ids)
    counted = node.derived(_timeouts_by_method, TimeoutCount)[method]
    seconds = sorted(latency for call in calls if (latency := latency_of(call)) is not None)
    p50, p99, longest = (units.percentile(seconds, percent) for percent in (50, 99, 100))
    kept, late = sum(call.outcome == "timeout" for call in calls), sum(c.late for c in calls)
    # The logs do not always name the method, and then the wire does.
    is_short = gaps.dropped_until(node, LoggedCall) is not None
    dropped = max(counted - kept, 0) if is_short else 0
    if not (calls or dropped):
        return None
    return MethodRow(method, len(calls) + dropped, p50, p99, longest, kept + dropped, late)


def _timeouts_by_method(node: Node) -> Counter[str]:
    found = Counter[str]()
    for each in timeouts.counts(node):
        found[each.method or UNKNOWN_METHOD] += each.timeouts
    return found


def _methods_of(node: Node, call: WireCall | LoggedCall) -> list[Hashable]:
    twins = call, node.get(WireCall, call.key), node.get(LoggedCall, call.key)
    return [twin.method or UNKNOWN_METHOD for twin in twins if twin]


RPC_METHODS = View(
    name="rpc-methods",
    help="Latency and timeouts for each RPC method",
    row_type=MethodRow,
    keys=lambda node: (
        {call.method for call in node.all(WireCall).values()}
        | {call.method or UNKNOWN_METHOD for call in node.all(LoggedCall).values()}
        | {each.method or UNKNOWN_METHOD for each in node.all(TimeoutCount).values()}
    ),
    row=_method_row,
    on={
        WireCall: _methods_of,
        LoggedCall: _methods_of,
        Dropped: everything,
        TimeoutCount: lambda node, each: [each.method or UNKNOWN_METHOD],
    },
    needs=SOURCES,
    history=(WireCall, LoggedCall),
    order=lambda row: (-row.timeouts, -(row.max or 0)),
    empty="No call seen yet.",
    tone=lambda row: "bad" if row.timeouts else None,
    related=lambda node, row: [Relation("Its calls", "rpc", filter=f"method={row.method}")],
)

_BOUNDS = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 60.0)


class BucketRow(NamedTuple):
    latency: Annotated[str, Column("Latency", "The bucket's range")]
    calls: Annotated[int, count("Calls", "Answered calls in it")]
    upper: Annotated[float | None, Column("", "Its upper bound in seconds, included")]


def _bucket_of(node: Node, message_id: str) -> int | None:
    call = call_row(node, message_id)
    seconds = latency_of(call) if call and call.service == NEUTRON else None
    return None if seconds is None else bisect_left(_BOUNDS, seconds)


def _span(call: WireCall | LoggedCall) -> list[int]:
    if not (call.started and call.replied and call.service == NEUTRON):
        return []
    return [bisect_left(_BOUNDS, round(max(call.replied - call.started, 0), 4))]


_WIRE_BY_BUCKET, _LOGGED_BY_BUCKET = Index(WireCall, _span), Index(LoggedCall, _span)


def _bucket_row(node: Node, bucket: int) -> BucketRow:
    calls = len(node.find(_WIRE_BY_BUCKET, bucket))
    calls += sum(not node.get(WireCall, call.key) for call in node.find(_LOGGED_BY_BUCKET, bucket))
    calls += sum(_bucket_of(node, call.key) == bucket for call in node.find(OPEN_ON_WIRE, True))
    if bucket == len(_BOUNDS):
        return BucketRow(f"> {units.duration(_BOUNDS[-1])}", calls, None)
    return BucketRow(f"≤ {units.duration(_BOUNDS[bucket])}", calls, _BOUNDS[bucket])


RPC_HISTOGRAM = View(
    name="rpc-histogram",
    help="Answered RPC calls by latency",
    row_type=BucketRow,
    keys=lambda node: range(len(_BOUNDS) + 1),
    row=_bucket_row,
    on={WireCall: everything, LoggedCall: everything},
    needs=SOURCES,
    history=(WireCall, LoggedCall),
    order=lambda row: row.upper or float("inf"),
)
