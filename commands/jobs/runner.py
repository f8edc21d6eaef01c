"""The one write path: it locks, journals, reports progress, and stops when asked."""

import contextlib
import os
import resource
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from neutop.commands.jobs import journal, state
from neutop.commands.jobs.plan import Plan
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.common.secrets import mask
from neutop.node.model.jobs import JobState

T = TypeVar("T")
_SPARE_DESCRIPTORS = 16


class Failed(Exception):
    """An operation ran, and its result is not what the plan said."""


class Cancelled(Exception):
    pass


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


@dataclass(frozen=True, slots=True)
class Outcome:
    job_id: str
    state: JobState
    text: str

    @property
    def succeeded(self) -> bool:
        return self.state in ("done", "undone")


class Run:
    """What an operation is given while it runs. Each write belongs inside ``step``."""

    def __init__(
        self,
        writer: journal.Writer,
        total: int,
        report: Callable[[Progress], None],
        cancel: threading.Event,
    ) -> None:
        self.job_id, self.done, self.total = writer.job_id, 0, total
        self._writer, self._report, self._cancel = writer, report, cancel
        self._began, self._status = time.monotonic(), ""
        self._cancel_file = _cancel_file(self.job_id)
        self._cancel_file.unlink(missing_ok=True)

    @contextlib.contextmanager
    def step(self, **intent: object) -> Iterator[dict[str, Any]]:
        """The intent is on disk before the body runs. What the body puts in the dictionary is
        recorded after it, with ``done``."""
        self.sleep(0)
        self._writer.append("intent", durable=True, intent=intent)
        result: dict[str, Any] = {}
        yield result
        self._writer.append("result", result=result, done=self.done)
        self._tell()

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
        self._tell()

    def log(self, text: str) -> None:
        self._writer.append("log", text=mask(text))
        self._tell(mask(text))

    def _tell(self, logged: str | None = None) -> None:
        elapsed = time.monotonic() - self._began
        self._report(Progress(self.job_id, self.done, self.total, elapsed, self._status, logged))


class Runner:
    def __init__(self, *, read_only: bool = False, dry_run: bool = False) -> None:
        self.refusal = "--read-only" if read_only else "--dry-run" if dry_run else None
        """The option that forbids changes, if one does."""

    def run(
        self,
        plan: Plan,
        report: Callable[[Progress], None] = lambda progress: None,
        cancel: threading.Event | None = None,
    ) -> Outcome:
        """Raises BadInput or Unavailable only if nothing was changed."""
        self._permit()
        if plan.good_until and time.monotonic() > plan.good_until:
            raise BadInput("this plan is too old to trust, so nothing was changed; plan it again")
        _make_room(len(plan.holds))
        with contextlib.ExitStack() as stack:
            try:
                holds = [stack.enter_context(_holding(each)) for each in sorted(plan.holds)]
                writer = stack.enter_context(contextlib.closing(journal.Writer(plan)))
                for descriptor in holds:
                    os.pwrite(descriptor, writer.job_id.ljust(20).encode(), 0)
            except OSError as error:
                reason = f"cannot keep a journal in {state.directory()}: {error.strerror}"
                remedy = "Make room, or set NEUTOP_STATE_DIR. Nothing was changed."
                raise Unavailable(reason, remedy) from None
            run = Run(writer, plan.total, report, cancel or threading.Event())
            outcome = _perform(plan, run)
            with contextlib.suppress(OSError):  # On a full disk it stays "interrupted".
                writer.append("end", state=outcome.state, outcome=outcome.text, done=run.done)
            return outcome

    def probe(self, make_scratch: Callable[[], T]) -> T:
        """Permits scratch things that their maker removes again. They are no job, as there is
        nothing to resume or undo."""
        self._permit()
        return make_scratch()

    def cancel(self, job_id: str) -> None:
        """Asks a job to stop, whichever neutop runs it."""
        self._permit()
        if journal.read(job_id, whole=False).job.state != "running":
            raise BadInput(f"job {job_id} is not running")
        os.close(state.open_private(_cancel_file(job_id), os.O_WRONLY | os.O_CREAT))

    def _permit(self) -> None:
        if self.refusal:
            raise BadInput(f"{self.refusal} forbids this; nothing was changed")


def _cancel_file(job_id: str) -> Path:
    return journal.path_of(job_id).with_suffix(".cancel")


def _perform(plan: Plan, run: Run) -> Outcome:
    try:
        run.status("starting")
        text = plan.perform(run)
    except Cancelled:
        return Outcome(run.job_id, "cancelled", f"stopped after {run.done} of {run.total}")
    except (Failed, Unavailable, BadInput, OSError) as error:
        return Outcome(run.job_id, "failed", mask(str(error)))
    return Outcome(run.job_id, "undone" if plan.mode == "undo" else "done", text)


def _make_room(holds: int) -> None:
    """Each hold keeps a descriptor open, and a node can have more routers than the usual limit."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    needed = len(os.listdir("/proc/self/fd")) + holds + _SPARE_DESCRIPTORS
    if needed > most:
        reason = f"this job needs {needed:,} open files, and the limit is {most:,}"
        raise Unavailable(reason, "Raise `ulimit -Hn`, or do it in parts. Nothing was changed.")


@contextlib.contextmanager
def _holding(subject: str) -> Iterator[int]:
    path = state.subdirectory("locks", create=True) / quote(subject, safe="")[-200:]
    descriptor = state.open_private(path, os.O_RDWR | os.O_CREAT)
    try:
        if not state.lock(descriptor):
            holder = os.pread(descriptor, 20, 0).decode(errors="replace").strip()
            raise BadInput(f"job {holder} is at work on {subject}; wait for it, or cancel it")
        yield descriptor
    finally:
        os.close(descriptor)
