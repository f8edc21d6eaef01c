"""Turns a node's time into facts, and notices when its clock is set."""

import time
from collections.abc import Callable

from neutop.node.model.status import Clock, ClockStep

_LEAST_STEP = 3.0


class Timekeeper:
    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._offset = time.time() - time.monotonic()

    def read(self) -> tuple[Clock, ClockStep | None]:
        """The time, and the step if the host's clock has been set since the last reading."""
        now, wall = self._now(), time.time()
        before, self._offset = self._offset, wall - time.monotonic()
        step = self._offset - before
        if abs(step) < _LEAST_STEP or abs(now - wall) > 1:  # A copy has a clock of its own.
            return Clock(now), None
        return Clock(now), ClockStep(now, round(step))
