"""What an operation uses while it runs: journalled steps, progress and cancellation."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from neutop.commands.jobs.journal import JournalWriter, cancel_file
from neutop.node.common.debug_log import timed
from neutop.node.common.secrets import mask

log = logging.getLogger(__name__)


class Cancelled(Exception):
    """The user asked the job to stop."""


@dataclass(frozen=True, slots=True)
class Progress:
    job_id: str
    done: int
    total: int
    elapsed: float
    status: str = ""
    """What it is doing now."""
    logged: str | None = None
    """A line that was just added to the job's log."""

    @property
    def rate(self) -> float | None:
        return self.done / self.elapsed if self.done and self.elapsed else None

    @property
    def seconds_left(self) -> float | None:
        return (self.total - self.done) / self.rate if self.rate else None


OnProgress = Callable[[Progress], None]


class Run:
    """What an operation is given while it runs. Each write belongs inside ``step``."""

    def __init__(
        self, writer: JournalWriter, total: int, report: OnProgress, cancel: threading.Event
    ) -> None:
        self.job_id, self.done, self.total = writer.job_id, 0, total
        self.describe: Callable[[], str] = lambda: f"{self.done:,} of {self.total:,} changes made"
        """What exists now, for a job that ends early."""
        self._writer, self._report, self._cancel = writer, report, cancel
        self._began, self._status = time.monotonic(), ""
        self._cancel_file = cancel_file(self.job_id)
        self._cancel_file.unlink(missing_ok=True)

    @contextlib.contextmanager
    def step(self, **intent: object) -> Iterator[dict[str, Any]]:
        """The intent is on disk before the body runs. What the body puts in the dictionary is
        recorded after it, with ``done``."""
        self.sleep(0)
        self._writer.append("intent", durable=True, intent=intent)
        result: dict[str, Any] = {}
        with timed(log, "job %s: step at %d of %d", self.job_id, self.done, self.total):
            yield result
        self._writer.append("result", result=result, done=self.done)
        self._report_progress()

    def sleep(self, seconds: float) -> None:
        """Raises Cancelled as soon as the user asks to stop."""
        deadline = time.monotonic() + seconds
        while not (self._cancel.is_set() or self._cancel_file.exists()):
            if (left := deadline - time.monotonic()) <= 0:
                return
            time.sleep(min(left, 0.1))  # Event.wait holds a lock that a signal handler needs.
        raise Cancelled

    def status(self, text: str) -> None:
        self._status = text
        self._report_progress()

    def log(self, text: str) -> None:
        self._writer.append("log", text=mask(text))
        self._report_progress(mask(text))

    def _report_progress(self, logged: str | None = None) -> None:
        elapsed = time.monotonic() - self._began
        self._report(Progress(self.job_id, self.done, self.total, elapsed, self._status, logged))
