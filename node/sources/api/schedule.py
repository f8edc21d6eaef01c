"""Decides what to ask the API, and when: soon after a local change, and rarely otherwise."""

import heapq
import threading
from collections import deque
from collections.abc import Collection, Sequence

from neutop.node.sources.api.resources import Question, Resource

_FIRST_RETRY = 1.5
_MIN_GAP = 1.0
_ON_SCREEN = 30.0
_ROUTINE_PAUSE_FACTOR, _MIN_ROUTINE_PAUSE = 50, 5.0
"""After a request that no change prompted, the next waits 50 times as long as it took, and at
least 5 s. So an idle neutop keeps a server busy at most 2% of the time, on a node of any size."""


class Schedule:
    """The engine's thread adds and removes questions, and the source's thread takes them."""

    def __init__(self, resources: Sequence[Resource]) -> None:
        self._interval = {resource.name: resource.interval for resource in resources}
        self._batch_size = {resource.name: resource.batch_size for resource in resources}
        self._lock = threading.Lock()
        self._due: dict[str, dict[str, float]] = {name: {} for name in self._interval}
        self._asked: dict[str, dict[str, float]] = {name: {} for name in self._interval}
        self._gaps: dict[str, dict[str, float]] = {name: {} for name in self._interval}
        """Seconds between readings, for questions that a change prompted. Others are routine."""
        self._unanswered: set[Question] = set()
        self._turns = deque(self._interval)
        self._routine_began: float | None = None
        self._next_routine = 0.0

    def __contains__(self, question: Question) -> bool:
        return question[1] in self._due.get(question[0], ())

    @property
    def complete(self) -> bool:
        """Every question has been answered at least once."""
        return not self._unanswered

    def has_any(self, resource: str) -> bool:
        return bool(self._due[resource])

    def idle_time(self, now: float) -> float:
        """How long ``take`` need not be called, unless something is wanted meanwhile."""
        with self._lock:
            prompted = [self._due[each][i] for each, gaps in self._gaps.items() for i in gaps]
        return min([max(self._next_routine, now + 2), *prompted]) - now

    def want(self, question: Question) -> None:
        """Asks soon, and then again at growing intervals: the API changes later than the node."""
        resource, each = question
        with self._lock:
            if question not in self:
                self._unanswered.add(question)
            asked = self._asked[resource].get(each)
            self._due[resource][each] = 0.0 if asked is None else asked + _MIN_GAP
            self._gaps[resource][each] = self._interval[resource] if asked is None else _FIRST_RETRY

    def want_all(self) -> None:
        with self._lock:
            for resource, due in self._due.items():
                self._gaps[resource] = (
                    dict.fromkeys(due, self._interval[resource]) | self._gaps[resource]
                )
            self._due = {resource: dict.fromkeys(due, 0.0) for resource, due in self._due.items()}

    def forget(self, question: Question) -> None:
        with self._lock:
            for table in self._due, self._asked, self._gaps:
                table[question[0]].pop(question[1], None)
            self._unanswered.discard(question)

    def take(self, now: float, first: Collection[Question] = ()) -> tuple[str, list[str]] | None:
        """The most overdue batch. ``first`` are on screen, and go before the others."""
        with self._lock:
            batch = self._prompted(now, first)
            self._routine_began = None
            if batch is None and now >= self._next_routine:
                batch = self._routine(now, first)
                self._routine_began = now if batch else None
            resource, ids = batch or ("", [])
            for each in ids:
                gap = self._gaps[resource].pop(each, self._interval[resource])
                self._asked[resource][each], self._due[resource][each] = now, now + gap
                if gap < self._interval[resource]:
                    self._gaps[resource][each] = min(gap * 2, self._interval[resource])
            return batch

    def _prompted(self, now: float, first: Collection[Question]) -> tuple[str, list[str]] | None:
        waiting = {
            resource: soonest
            for resource, gaps in self._gaps.items()
            if gaps and (soonest := min(map(self._due[resource].__getitem__, gaps))) <= now
        }
        if not waiting:
            return None
        resource = min(waiting, key=waiting.__getitem__)
        due = self._due[resource]
        # Those that are almost due are included, so that there are fewer requests.
        ready = [i for i, gap in self._gaps[resource].items() if due[i] <= now + gap / 4]
        size = self._batch_size[resource]
        return resource, heapq.nsmallest(
            size, ready, lambda i: ((resource, i) not in first, due[i])
        )

    def _routine(self, now: float, first: Collection[Question]) -> tuple[str, list[str]] | None:
        """The resources take turns, so that thousands of ports do not delay a trunk."""
        old = [(name, i) for name, i in first if self._asked[name].get(i, now) < now - _ON_SCREEN]
        for _ in self._interval:
            self._turns.rotate()
            resource = self._turns[0]
            due, size = self._due[resource], self._batch_size[resource]
            shown = [i for name, i in old if name == resource]
            if shown or min(due.values(), default=now + 1) <= now:
                oldest = heapq.nsmallest(size, due, key=due.__getitem__)
                ready = [i for i in oldest if due[i] <= now + self._interval[resource] / 4]
                return resource, list(dict.fromkeys(shown + ready))[:size]
        return None

    def answered(self, question: Question, now: float, *, changing: bool) -> None:
        with self._lock:
            if question in self._unanswered and changing:
                self._due[question[0]][question[1]] = now + _FIRST_RETRY
                self._gaps[question[0]][question[1]] = _FIRST_RETRY * 2
            self._unanswered.discard(question)
            if self._routine_began is not None:
                pause = (now - self._routine_began) * _ROUTINE_PAUSE_FACTOR
                self._next_routine = now + min(max(pause, _MIN_ROUTINE_PAUSE), 300)
