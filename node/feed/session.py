"""Runs sources and feeds their changes to one engine, on the thread of whoever reads it."""

import contextlib
import queue
import time
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from functools import partial
from types import TracebackType
from typing import TYPE_CHECKING, Any

from neutop.node.engine.clock import Pace, Timekeeper
from neutop.node.engine.tables import Engine
from neutop.node.model import Change, Delete
from neutop.node.model.copy import Copied
from neutop.node.model.status import Clock
from neutop.node.model.watch import Undecided
from neutop.node.sources.source import Source

if TYPE_CHECKING:
    from neutop.node.diagnosis.findings import Watch

_MOST_HELD = 200_000
_ROOM = 64


class Session:
    def __init__(
        self,
        sources: Iterable[Source],
        *,
        once: bool = False,
        diagnose: bool = False,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """``diagnose`` also keeps findings and trends, which need every source."""
        self.engine = Engine()
        self.node = self.engine.node
        self.sources: list[Source] = []
        self._to_start, self._once = sources, once
        self.paused = False
        self.on_arrival: Callable[[], None] = lambda: None
        """Called on a source's thread when there is something to ``pump``."""
        self.pace, self._time = Pace(), Timekeeper(clock)
        # Bounded, so that a source that outruns the reader waits instead of filling memory.
        self._arrivals: queue.Queue[Sequence[Change]] = queue.Queue(_ROOM)
        self._held: dict[tuple[type, Hashable], Change] = {}
        self._sampled = 0.0
        self._diagnoses = diagnose
        self._watch: Watch | None = None
        self.held_back = False
        """Set before entering, by a reader that will call ``start`` itself."""

    def __enter__(self) -> "Session":
        if not self.held_back:
            self.start()
        return self

    def start(self) -> None:
        self.held_back = False
        # One by one, so that a server is already at work while the next source is imported.
        for source in self._to_start:
            self.sources.append(source)
            source.once = self._once
            self.engine.apply([source.start(partial(self._arrive, source.urgent))])
        if self._diagnoses:
            from neutop.node.diagnosis.findings import Watch

            self._watch = Watch()

    @property
    def settled(self) -> bool:
        return not self.held_back and all(source.settled for source in self.sources)

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.on_arrival = lambda: None
        for source in self.sources:
            source.stop()
        self._take(0)  # Frees a source that is waiting for room in the queue.
        deadline = time.monotonic() + 0.2
        for source in self.sources:
            source.join(max(deadline - time.monotonic(), 0) if not source.once else 0)

    def _arrive(self, urgent: bool, changes: Sequence[Change]) -> None:
        self._arrivals.put(changes)
        if urgent or self._arrivals.qsize() > 2:
            self.on_arrival()

    def _take(self, wait: float) -> list[Change]:
        changes: list[Change] = []
        with contextlib.suppress(queue.Empty):
            changes += self._arrivals.get(wait > 0, wait or None)
            for _ in range(self._arrivals.qsize()):
                changes += self._arrivals.get_nowait()
        return changes

    def pump(self, wait: float = 0) -> Mapping[type, list[Any]]:
        """Applies what has arrived, waiting up to ``wait`` seconds for the first of it."""
        changes = self._take(wait)
        if self.paused:
            for change in changes:
                kind = change.kind if isinstance(change, Delete) else type(change)
                self._held[kind, change.key] = change
            self.paused = len(self._held) < _MOST_HELD
            return {}
        held, self._held = self._held, {}
        changes = [*held.values(), *changes]
        if changes and self.node.get(Copied, None):
            # A copy's clock stands still, and what goes by the clock must see the changes too.
            changes.append(Delete(Clock, None))
            self.pace.soon()
        clock, step = self._time.read()
        if step and self._watch:
            self._watch.shift(step.seconds)
        touched = self.engine.apply([*changes, clock, *filter(None, [step])])
        for source in self.sources:
            source.observe(self.node, touched)
        if self.pace.is_due(self.node.now):
            self._diagnose()
        self._sample()
        return touched

    def _diagnose(self) -> None:
        if (watch := self._watch) is None:
            return
        from neutop.node.diagnosis.boots.routing import readiness_marks

        with self.pace.running(self.node.now):
            self.engine.apply(list(readiness_marks(self.node)))
            self.engine.apply([*watch.changes(self.engine), Undecided(len(watch.undecided))])
            for source in self.sources:
                source.ask(watch.to_ask)

    def _sample(self) -> None:
        if self._watch and abs(self.node.now - self._sampled) >= 5:
            from neutop.node.views.overview import sample

            self._sampled = self.node.now
            self.engine.apply([sample(self.node)])

    def settle(
        self, timeout: float, done: Callable[[Source], bool] = lambda source: source.settled
    ) -> list[str]:
        """Pumps until each source has had its say. Returns those that ran out of time."""
        deadline, active = time.monotonic() + timeout, True
        while True:
            # A source sets its flag after emitting, and a pump can give it new work.
            before = all(map(done, self.sources))
            touched = self.pump(0 if before else 0.002 if active else 0.05)
            active = len(touched) > 1  # Beside the clock.
            waiting = [source.name for source in self.sources if not done(source)]
            if (before and not waiting) or time.monotonic() > deadline:
                self._diagnose()
                return waiting

    def rest(self, seconds: float) -> None:
        """Lets arrivals gather for that long, or until a source would have to wait for room."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0 and self._arrivals.qsize() < _ROOM // 2:
            time.sleep(min(left, 0.25))

    def linger(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self.pump(min(left, 0.25))

    @property
    def undecided(self) -> int:
        """How many symptoms are too young to be findings."""
        undecided = self.node.get(Undecided, None)
        return undecided.count if undecided else 0

    @property
    def ended(self) -> bool:
        """Nothing more will come, which only a replay can say."""
        return False

    def decide(self, patience: float = 5) -> None:
        """Waits for each symptom seen so far to pass or to become a finding. One that needs
        longer than that is shown as information."""
        watch, began = self._watch, time.monotonic()
        symptoms = set(watch.undecided) if watch else set()
        while watch and (symptoms := symptoms & watch.undecided):
            if time.monotonic() - began > patience:
                watch.impatient_with = symptoms
                self._diagnose()
                return
            self.linger(1.1)
            self.refresh()

    def show(self, ports: Collection[str]) -> None:
        for source in self.sources:
            source.show(ports)

    def refresh(self) -> None:
        for source in self.sources:
            source.refresh()
