"""Decides what to ask the API, and when: soon after a local change, and rarely otherwise."""

import heapq
import threading
from collections import deque
from collections.abc import Iterable

Question = tuple[str, str]
"""A resource (port, trunk or router) and an id."""

_SETTLED = {"port": 120.0, "trunk": 20.0, "router": 30.0}
_FIRST_RETRY = 1.5
_MIN_GAP = 1.0
_BATCH = {"port": 60, "trunk": 60, "router": 10}
_ON_SCREEN = 30.0
_ROUTINE_REST, _LEAST_REST = 50, 5.0
"""After a request that nothing prompted, the next waits 50 times as long as it took, and 5 s at
least. So an idle neutop keeps a server busy 2% of the time at most, on a node of any size."""


class Schedule:
    """The engine's thread adds and removes questions, and the source's thread takes them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._due: dict[str, dict[str, float]] = {resource: {} for resource in _SETTLED}
        self._asked: dict[str, dict[str, float]] = {resource: {} for resource in _SETTLED}
        self._gaps: dict[str, dict[str, float]] = {resource: {} for resource in _SETTLED}
        """Of the questions that something has prompted. The others are routine."""
        self._unanswered: set[Question] = set()
        self._turns = deque(_SETTLED)
        self._routine_began: float | None = None
        self._next_routine = 0.0

    def __contains__(self, question: Question) -> bool:
        return question[1] in self._due[question[0]]

    @property
    def complete(self) -> bool:
        """Every question has been answered at least once."""
        return not self._unanswered

    def has_any(self, resource: str) -> bool:
        return bool(self._due[resource])

    def rest(self, now: float) -> float:
        """How long ``take`` need not be called, unless something is wanted meanwhile."""
        with self._lock:
            prompted = [self._due[each][i] for each, gaps in self._gaps.items() for i in gaps]
        return min([max(self._next_routine, now + 2), *prompted]) - now

    def want(self, question: Question) -> None:
        """Asks soon, and then again at growing intervals: the API lags behind the node."""
        resource, each = question
        with self._lock:
            if question not in self:
                self._unanswered.add(question)
            asked = self._asked[resource].get(each)
            self._due[resource][each] = 0.0 if asked is None else asked + _MIN_GAP
            self._gaps[resource][each] = _SETTLED[resource] if asked is None else _FIRST_RETRY

    def want_all(self) -> None:
        with self._lock:
            for resource, due in self._due.items():
                self._gaps[resource] = dict.fromkeys(due, _SETTLED[resource]) | self._gaps[resource]
            self._due = {resource: dict.fromkeys(due, 0.0) for resource, due in self._due.items()}

    def forget(self, question: Question) -> None:
        with self._lock:
            for table in self._due, self._asked, self._gaps:
                table[question[0]].pop(question[1], None)
            self._unanswered.discard(question)

    def take(self, now: float, first: Iterable[str] = ()) -> tuple[str, list[str]] | None:
        """The most overdue batch. ``first`` are ports on screen, which go ahead of others."""
        with self._lock:
            batch = self._prompted(now, set(first))
            self._routine_began = None
            if batch is None and now >= self._next_routine:
                batch = self._routine(now, first)
                self._routine_began = now if batch else None
            resource, ids = batch or ("", [])
            for each in ids:
                gap = self._gaps[resource].pop(each, _SETTLED[resource])
                self._asked[resource][each], self._due[resource][each] = now, now + gap
                if gap < _SETTLED[resource]:
                    self._gaps[resource][each] = min(gap * 2, _SETTLED[resource])
            return batch

    def _prompted(self, now: float, urgent: set[str]) -> tuple[str, list[str]] | None:
        waiting = {
            resource: soonest
            for resource, gaps in self._gaps.items()
            if gaps and (soonest := min(map(self._due[resource].__getitem__, gaps))) <= now
        }
        if not waiting:
            return None
        # On a tie the few trunks and routers go before the many ports.
        resource = min(waiting, key=lambda each: (waiting[each], each == "port"))
        due = self._due[resource]
        # Those that are nearly due ride along, so that requests stay few and full.
        ripe = [i for i, gap in self._gaps[resource].items() if due[i] <= now + gap / 4]
        return resource, heapq.nsmallest(
            _BATCH[resource], ripe, key=lambda i: (i not in urgent, due[i])
        )

    def _routine(self, now: float, shown: Iterable[str]) -> tuple[str, list[str]] | None:
        """The resources take turns, so that thousands of ports do not hold up a trunk."""
        old = [i for i in shown if self._asked["port"].get(i, now) < now - _ON_SCREEN]
        for _ in _SETTLED:
            self._turns.rotate()
            resource = self._turns[0]
            due, ahead = self._due[resource], old * (resource == "port")
            if ahead or min(due.values(), default=now + 1) <= now:
                oldest = heapq.nsmallest(_BATCH[resource], due, key=due.__getitem__)
                ripe = [i for i in oldest if due[i] <= now + _SETTLED[resource] / 4]
                return resource, list(dict.fromkeys(ahead + ripe))[: _BATCH[resource]]
        return None

    def answered(self, question: Question, now: float, *, in_flux: bool) -> None:
        with self._lock:
            if question in self._unanswered and in_flux:
                self._due[question[0]][question[1]] = now + _FIRST_RETRY
                self._gaps[question[0]][question[1]] = _FIRST_RETRY * 2
            self._unanswered.discard(question)
            if self._routine_began is not None:
                rest = (now - self._routine_began) * _ROUTINE_REST
                self._next_routine = now + min(max(rest, _LEAST_REST), 300)
