"""The one write path: it locks, journals, reports progress, and stops when asked."""

import contextlib
import logging
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import quote

from neutop.commands.jobs import journal, state
from neutop.commands.jobs.journal import VERSION, JournalWriter
from neutop.commands.jobs.plan import Plan
from neutop.commands.jobs.run import Cancelled, OnProgress, Progress, Run
from neutop.node.common import descriptors
from neutop.node.common.debug_log import ignored, timed
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.common.secrets import mask
from neutop.node.model.jobs import JobState

log = logging.getLogger(__name__)
__all__ = ["Failed", "Outcome", "Progress", "Run", "Runner"]
T = TypeVar("T")
_EXTRA_DESCRIPTORS = 16


class Failed(Exception):
    """An operation ran, and its result is not what the plan said."""


@dataclass(frozen=True, slots=True)
class Outcome:
    job_id: str
    state: JobState
    text: str

    @property
    def succeeded(self) -> bool:
        return self.state in ("done", "undone")


class Runner:
    def __init__(
        self,
        *,
        read_only: bool = False,
        dry_run: bool = False,
        watch: Callable[[], contextlib.AbstractContextManager[Callable[[str], None]]] | None = None,
    ) -> None:
        """``watch`` is entered for as long as a job runs, and what it gives is told its id."""
        self._watch = watch
        self.refusal = "--read-only" if read_only else "--dry-run" if dry_run else None
        """The option that forbids changes, if one does."""

    def run(
        self, plan: Plan, report: OnProgress = lambda _: None, cancel: threading.Event | None = None
    ) -> Outcome:
        """Raises BadInput or Unavailable only if nothing was changed."""
        self._permit()
        if plan.good_until and time.monotonic() > plan.good_until:
            raise BadInput("this plan is too old, so nothing was changed; make a new plan")
        _raise_file_limit(len(plan.holds))
        with contextlib.ExitStack() as stack:
            announce = stack.enter_context(self._watch()) if self._watch else None
            try:
                locks = [_lock(each, stack) for each in sorted(plan.holds)]
                writer = stack.enter_context(contextlib.closing(JournalWriter(plan.continues)))
                _start_journal(writer, plan)
                for descriptor in locks:
                    os.pwrite(descriptor, writer.job_id.ljust(20).encode(), 0)
            except OSError as error:
                reason = f"cannot keep a journal in {state.directory()}: {error.strerror}"
                remedy = "Free some space, or set NEUTOP_STATE_DIR. Nothing was changed."
                raise Unavailable(reason, remedy) from None
            if announce:
                announce(writer.job_id)
            run = Run(writer, plan.total, report, cancel or threading.Event())
            with timed(log, "job %s: %s of %s", run.job_id, plan.mode, plan.operation):
                outcome = _perform(plan, run)
            with ignored(OSError):  # On a full disk it stays "interrupted".
                writer.append("end", state=outcome.state, outcome=outcome.text, done=run.done)
            return outcome

    def probe(self, make_scratch: Callable[[], T]) -> T:
        """Permits temporary resources that the caller removes again. They are not a job, because
        there is nothing to resume or undo."""
        self._permit()
        return make_scratch()

    def cancel(self, job_id: str) -> None:
        """Asks a job to stop, whichever neutop runs it."""
        self._permit()
        if journal.read(job_id, whole=False).job.state != "running":
            raise BadInput(f"job {job_id} is not running")
        os.close(state.open_private(journal.cancel_file(job_id), os.O_WRONLY | os.O_CREAT))

    def _permit(self) -> None:
        if self.refusal:
            raise BadInput(f"{self.refusal} forbids this; nothing was changed")


def _start_journal(writer: JournalWriter, plan: Plan) -> None:
    try:
        if plan.continues is None:
            writer.append("job", version=VERSION, operation=plan.operation, title=plan.title)
            writer.append("work", work=plan.work)
        writer.append("run", mode=plan.mode, total=plan.total)
    except OSError:
        if plan.continues is None:
            journal.path_of(writer.job_id).unlink()
        raise


def _perform(plan: Plan, run: Run) -> Outcome:
    try:
        run.status("starting")
        text = plan.perform(run)
    except Cancelled:
        return Outcome(run.job_id, "cancelled", f"stopped with {run.describe()}")
    except (Failed, Unavailable, BadInput, OSError) as error:
        log.debug("job %s failed", run.job_id, exc_info=True)
        return Outcome(
            run.job_id, "failed", f"{mask(str(error)).rstrip('.')}. It ended with {run.describe()}"
        )
    return Outcome(run.job_id, "undone" if plan.mode == "undo" else "done", text)


def _raise_file_limit(locks: int) -> None:
    """Each lock keeps a descriptor open, and a node can have more routers than the usual limit."""
    most = descriptors.raise_limit()
    needed = len(os.listdir("/proc/self/fd")) + locks + _EXTRA_DESCRIPTORS
    if needed > most:
        reason = f"this job needs {needed:,} open files, and the limit is {most:,}"
        raise Unavailable(reason, "Raise `ulimit -Hn`, or do it in parts. Nothing was changed.")


def _lock(subject: str, stack: contextlib.ExitStack) -> int:
    path = state.subdirectory("locks", create=True) / quote(subject, safe="")[-200:]
    descriptor = state.open_private(path, os.O_RDWR | os.O_CREAT)
    stack.callback(os.close, descriptor)
    if not state.lock(descriptor):
        holder = os.pread(descriptor, 20, 0).decode(errors="replace").strip()
        raise BadInput(f"job {holder} is changing {subject}; wait for it, or cancel it")
    return descriptor
