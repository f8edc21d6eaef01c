"""When a costly reading is made again. Each wait grows with what the last reading cost."""

import math
import time

_ROUTINE, _AFTER_EVENT, _ASKED = (30.0, 1000), (5.0, 200), (0.5, 20)
"""The least seconds since the last reading, and the least multiple of its cost."""
_LONGEST = 600.0
_SETTLE = 0.5
"""Events come in bursts."""


class Turn:
    def __init__(self) -> None:
        self._last, self._cost, self._began = -math.inf, 0.0, 0.0
        self._event: float | None = None
        self._asked = False

    def on_event(self) -> bool:
        """Returns whether it is the first since the last reading."""
        is_first = self._event is None
        self._event = self._event or time.monotonic()
        return is_first

    def ask(self) -> bool:
        is_first, self._asked = not self._asked, True
        return is_first

    def _after(self, wait: tuple[float, int]) -> float:
        return self._last + max(wait[0], wait[1] * self._cost)

    @property
    def due(self) -> float:
        """By the monotonic clock."""
        if self._asked or self._last == -math.inf:
            return self._after(_ASKED)
        routine = min(self._after(_ROUTINE), self._last + _LONGEST)
        if self._event:
            return min(routine, max(self._after(_AFTER_EVENT), self._event + _SETTLE))
        return routine

    def begin(self) -> None:
        self._event, self._asked, self._began = None, False, time.thread_time()

    def end(self, other_cost: float = 0) -> None:
        """``other_cost`` is the CPU time of the programs that it ran."""
        self._last, self._cost = time.monotonic(), time.thread_time() - self._began + other_cost
