"""Adds up the counts of each group of errors."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from neutop.node.clients.names import program_of
from neutop.node.common import units
from neutop.node.engine.state import Node
from neutop.node.model.errors import PERIOD, Errors
from neutop.node.model.facts import Index
from neutop.node.model.host import DaemonLoad
from neutop.node.model.timeline import Incident, Mark

REPEATS = 3
"""An unknown error is a fault when there are this many in an hour."""
_SURVIVES = 10.0
_LISTS = re.compile(r"\[\{.*?(?:\}\]|$)")
_BY_HOUR = Index(Errors, lambda it: [it.period * PERIOD // 3600])
_STARTS = Index(Incident, lambda it: [it.origin] if it.kind == "start" else [])
_UP = Index(Mark, lambda it: [True] if it.event in ("up", "installed") else [])


class Group(NamedTuple):
    last: Errors
    first: float
    total: int
    ids: tuple[str, ...]
    is_frequent: bool
    """In some hour there were enough of them to be a fault."""

    @property
    def program(self) -> str:
        return program_of(self.last.origin)

    @property
    def quote(self) -> str:
        """The daemon's own words. The exception comes last in the message, or not at all."""
        text, exception = _LISTS.sub("[...]", self.last.text), self.last.exception
        text = text.partition(f": {exception[:40]}")[0] if exception else text
        return (
            f"{_cut(text.rstrip('.'), 120)}: {_cut(exception, 240)}"
            if exception
            else _cut(text, 200)
        )

    @property
    def citation(self) -> str:
        place = f" ({self.last.place})" if self.last.place else ""
        return f"{self.last.origin}: {self.quote}{place}"

    def names(self, *ids: str) -> bool:
        return any(each.partition(" ")[2].startswith(ids) for each in self.ids) if ids else False

    def subjects(self) -> str:
        """Such as "router 3a70b31c and 2 more"."""
        named = [each.split() for each in self.ids if not each.startswith("id ")]
        more = f" and {len(named) - 1} more" if len(named) > 1 else ""
        return f"{named[0][0]} {units.short(named[0][1])}{more}" if named else ""


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[:longest]}..."


def between(node: Node, began: float, ended: float) -> list[Group]:
    """The groups that have an error in that time. Each count is exact to one period."""
    hours = range(int(began // 3600), int(ended // 3600) + 1)
    near: Iterable[Errors] = node.all(Errors).values()
    if len(hours) < 30:
        near = (each for hour in hours for each in node.find(_BY_HOUR, hour))
    groups: dict[tuple[str, str], dict[int, Errors]] = {}
    for each in sorted(near, key=lambda it: (it.period, it.count, it.time)):
        if each.time >= began and each.first <= ended:
            groups.setdefault((each.origin, each.group), {})[each.period] = each
    return [_group(node, list(periods.values())) for _, periods in sorted(groups.items())]


def _group(node: Node, periods: list[Errors]) -> Group:
    last, hour = periods[-1], 3600 // PERIOD
    load = node.get(DaemonLoad, program_of(last.origin))
    if last.fatal and not last.known and load and load.started < last.time - _SURVIVES:
        last = replace(last, fatal=node.now - last.time < _SURVIVES)
    least = last.known.least if last.known else REPEATS
    is_frequent = any(
        sum(each.count for each in periods[n : n + hour] if each.period < first.period + hour)
        >= least
        for n, first in enumerate(periods)
    )
    ids = tuple(dict.fromkeys(id for each in reversed(periods) for id in each.ids))
    return Group(last, periods[0].first, sum(each.count for each in periods), ids, is_frequent)


def port_came_up(node: Node, group: Group, before: float) -> bool:
    """A port came up after the last error, so a failure that stops all ports has ended."""
    if not (group.last.known and "wiring" in group.last.known.breaks):
        return False
    return any(group.last.time < mark.time < before for mark in node.find(_UP, True))


def restarted_after(node: Node, group: Group) -> float | None:
    """When its daemon last started, if that was after the group's last error."""
    starts = [each.last for each in node.find(_STARTS, group.last.origin)]
    if load := node.get(DaemonLoad, group.program):
        starts.append(load.started - 1)  # It is exact to a second.
    start = max(starts, default=0)
    return start if start > group.last.time else None
