"""RPC timeouts. All are counted, and only the newest are kept as calls."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from neutop.node.engine.state import Node
from neutop.node.model.agents import NEUTRON, LoggedCall, TimeoutCount, service_of
from neutop.node.model.facts import Index

_TIMED_OUT = Index(LoggedCall, lambda call: [True] if call.timed_out else [])
Minute = tuple[str, float]
"""A caller, and the start of a minute."""


class Timeouts(NamedTuple):
    """Those of one service. A rule runs each second, so it must not loop over all the calls."""

    calls: list[LoggedCall]
    """Oldest first."""
    by_minute: Counter[Minute]
    last_by_caller: dict[str, LoggedCall]
    last_late: float
    """When a call last timed out whose reply came afterwards."""

    def between(self, since: float, until: float = float("inf")) -> Sequence[LoggedCall]:
        start = bisect_left(self.calls, since, key=_when)
        return self.calls[start : bisect_right(self.calls, until, key=_when)]

    def minutes_since(self, since: float) -> Counter[Minute]:
        """In the minute that ``since`` cuts, only the calls that are kept can be counted."""
        whole = {key: count for key, count in self.by_minute.items() if key[1] >= since}
        cut = self.between(since, since // 60 * 60 + 60) if since % 60 else ()
        return Counter(whole) + Counter(key for call in cut if (key := _minute(call))[1] < since)


def _when(call: LoggedCall) -> float:
    return call.timed_out or 0


def _minute(call: LoggedCall) -> Minute:
    return call.caller, _when(call) // 60 * 60


def counts(node: Node) -> list[TimeoutCount]:
    """Where two readers counted the same minute, the one that saw more of it."""
    ordered = sorted(node.all(TimeoutCount).values(), key=lambda each: each.timeouts)
    return list({each[:4]: each for each in ordered}.values())


def _by_service(node: Node) -> dict[str, Timeouts]:
    calls: dict[str, list[LoggedCall]] = {}
    for call in sorted(node.find(_TIMED_OUT, True), key=_when):
        service = service_of(call.caller) if call.service == NEUTRON else call.service
        calls.setdefault(service, []).append(call)
    counted: dict[str, Counter[Minute]] = {}
    for each in counts(node):
        counted.setdefault(each.service, Counter())[each.caller, each.time] += each.timeouts
    return {
        service: Timeouts(
            own,
            # An older recording has calls, and no counts.
            Counter(map(_minute, own)) | counted.get(service, Counter()),
            {call.caller: call for call in own},
            max((_when(call) for call in own if call.late or call.replied), default=-1),
        )
        for service in calls.keys() | counted.keys()
        for own in [calls.get(service, [])]
    }


def by_service(node: Node) -> dict[str, Timeouts]:
    return node.derived(_by_service, TimeoutCount, _TIMED_OUT)


def of_neutron(node: Node) -> Timeouts:
    return by_service(node).get(NEUTRON) or Timeouts([], Counter(), {}, -1)


def total(node: Node, since: float) -> int:
    return of_neutron(node).minutes_since(since).total()
