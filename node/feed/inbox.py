"""Carries changes from the sources' threads to the reader's thread."""

import contextlib
import queue
import time
from collections.abc import Hashable, Sequence

from neutop.node.model import Change, Delete

_MOST_BATCHES = 64
_MOST_HELD = 200_000


class Inbox:
    def __init__(self) -> None:
        # Bounded, so that a source that is faster than the reader waits instead of filling memory.
        self._batches: queue.Queue[Sequence[Change]] = queue.Queue(_MOST_BATCHES)
        self.held: dict[tuple[type, Hashable], Change] = {}
        """The latest change to each fact, while the reader is paused."""

    def __len__(self) -> int:
        return self._batches.qsize()

    def put(self, changes: Sequence[Change]) -> None:
        self._batches.put(changes)

    def take(self, wait: float) -> list[Change]:
        held, self.held = self.held, {}
        return [*held.values(), *self._arrived(wait)]

    def hold(self, wait: float) -> bool:
        """Keeps what has arrived for a later ``take``. False if no more can be kept."""
        for change in self._arrived(wait):
            kind = change.kind if isinstance(change, Delete) else type(change)
            self.held[kind, change.key] = change
        return len(self.held) < _MOST_HELD

    def collect(self, seconds: float) -> None:
        """Sleeps for that long, or until a source would soon have to wait for room."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0 and len(self) < _MOST_BATCHES // 2:
            time.sleep(min(left, seconds / 4))

    def _arrived(self, wait: float) -> list[Change]:
        changes: list[Change] = []
        with contextlib.suppress(queue.Empty):
            changes += self._batches.get(wait > 0, wait or None)
            for _ in range(len(self)):
                changes += self._batches.get_nowait()
        return changes
