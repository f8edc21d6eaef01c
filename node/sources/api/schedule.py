"""Decides what to ask the API, and when: soon after a local change, and rarely otherwise."""

import heapq
import threading
from collections.abc import Iterable

Question = tuple[str, str]
"""A resource (port, trunk or router) and an id."""

_SETTLED = {"port": 120.0, "trunk": 20.0, "router": 30.0}
_FIRST_RETRY = 1.5
_MIN_GAP = 1.0
_BATCH = {"port": 60, "trunk": 60, "router": 10}


class Schedule:
    """The engine's thread adds and removes questions, and the source's thread takes them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._due: dict[str, dict[str, float]] = {resource: {} for resource in _SETTLED}
        self._asked: dict[Question, float] = {}
        self._gap: dict[Question, float] = {}
        self._unanswered: set[Question] = set()

    def __contains__(self, question: Question) -> bool:
        return question[1] in self._due[question[0]]

    @property
    def complete(self) -> bool:
        """Every question has been answered at least once."""
        return not self._unanswered

    def want(self, question: Question) -> None:
        """Asks soon, and then again at growing intervals: the API lags behind the node."""
        with self._lock:
            if question not in self:
                self._unanswered.add(question)
            asked = self._asked.get(question)
            self._due[question[0]][question[1]] = 0.0 if asked is None else asked + _MIN_GAP
            self._gap[question] = _SETTLED[question[0]] if asked is None else _FIRST_RETRY

    def want_all(self) -> None:
        with self._lock:
            self._due = {resource: dict.fromkeys(due, 0.0) for resource, due in self._due.items()}

    def forget(self, question: Question) -> None:
        with self._lock:
            self._due[question[0]].pop(question[1], None)
            self._asked.pop(question, None)
            self._gap.pop(question, None)
            self._unanswered.discard(question)

    def take(self, now: float, first: Iterable[str] = ()) -> tuple[str, list[str]] | None:
        """The most overdue batch. ``first`` are ports that go ahead of other ports."""
        with self._lock:
            waiting = {
                r: t for r, due in self._due.items() if due and (t := min(due.values())) <= now
            }
            if not waiting:
                return None
            # On a tie the few trunks and routers go before the many ports.
            resource = min(waiting, key=lambda each: (waiting[each], each == "port"))
            due, urgent = self._due[resource], set(first)
            # Those that are nearly due ride along, so that requests stay few and full.
            ripe = [i for i, t in due.items() if t <= now + self._gap[resource, i] / 4]
            ids = heapq.nsmallest(_BATCH[resource], ripe, key=lambda i: (i not in urgent, due[i]))
            for each in ids:
                question = resource, each
                self._asked[question] = now
                due[each] = now + self._gap[question]
                self._gap[question] = min(self._gap[question] * 2, _SETTLED[resource])
            return resource, ids

    def answered(self, question: Question, now: float, *, in_flux: bool) -> None:
        with self._lock:
            if question in self._unanswered and in_flux:
                self._due[question[0]][question[1]] = now + _FIRST_RETRY
                self._gap[question] = _FIRST_RETRY * 2
            self._unanswered.discard(question)
