"""A session's sense of time: what the clock says, and when the rules are due."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from neutop.node.model.status import Clock, ClockStep

_LEAST_STEP = 3.0
_SHORTEST_GAP, _LONGEST_GAP = 0.9, 4.9


class Timekeeper:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._offset = time.time() - time.monotonic()

    def read(self) -> tuple[Clock, ClockStep | None]:
        """The time, and the step if the host's clock has been set since the last reading."""
        now, wall = self._clock(), time.time()
        before, self._offset = self._offset, wall - time.monotonic()
        step = self._offset - before
        if abs(step) < _LEAST_STEP or abs(now - wall) > 1:  # A copy has a clock of its own.
            return Clock(now), None
        return Clock(now), ClockStep(now, round(step))


class Pace:
    def __init__(self) -> None:
        self.share = math.inf
        """Of a core. To stay within it, the rules run less often than once a second."""
        self._last = self._cost = 0.0
        self._deadline = math.inf

    def soon(self) -> None:
        """Whatever the node's clock says, as that of a copy stands still."""
        self._deadline = min(self._deadline, time.monotonic() + 0.5)

    def is_due(self, now: float) -> bool:
        gap = min(max(self._cost / self.share, _SHORTEST_GAP), _LONGEST_GAP)
        return abs(now - self._last) >= gap or time.monotonic() > self._deadline

    @contextmanager
    def running(self, now: float) -> Iterator[None]:
        self._last, self._deadline, began = now, math.inf, time.thread_time()
        yield
        self._cost = time.thread_time() - began
