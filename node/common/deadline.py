"""The time that a check or a write has left. Every wait inside one goes through this."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from neutop.node.common.errors import Unavailable

T = TypeVar("T")


class TimedOut(Unavailable):
    pass


class Deadline:
    def __init__(self, seconds: float, stop: threading.Event | None = None) -> None:
        self.seconds, self._stop = seconds, stop or threading.Event()
        self._end = time.monotonic() + seconds

    @property
    def left(self) -> float:
        return 0 if self._stop.is_set() else max(self._end - time.monotonic(), 0)

    def within(self, seconds: float) -> "Deadline":
        """A shorter wait, so that the check still has time to report a missing answer."""
        return Deadline(min(seconds, self.left * 0.8), self._stop)

    def slice(self, awaited: str) -> float:
        """How long to block before asking again. Raises TimedOut when nothing is left."""
        if not (left := self.left):
            reason = f"timed out after {self.seconds:.3g} s waiting for {awaited}"
            raise TimedOut(reason, "Check whether it is stopped or overloaded, or raise --timeout.")
        return min(left, 0.1)

    def until(self, condition: Callable[[], T | None], awaited: str) -> T:
        pause = 0.005
        while not (value := condition()):
            time.sleep(min(pause, self.slice(awaited)))
            pause *= 1.5
        return value

    @contextmanager
    def holding(self, lock: threading.Lock, awaited: str) -> Iterator[None]:
        while not lock.acquire(timeout=self.slice(awaited)):
            pass
        try:
            yield
        finally:
            lock.release()
