"""A change that the console has asked for, from its plan to its outcome."""

import logging
import threading
from collections import deque
from collections.abc import Callable

from neutop.commands.jobs.plan import Plan
from neutop.commands.jobs.runner import Outcome, Progress, Runner
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.common.secrets import mask

log = logging.getLogger(__name__)
SUMMARY_LINES = 4


class Operation:
    """Plans and runs on a thread, even after its dialog closes. The screen only reads it."""

    def __init__(self, make_plan: Callable[[], Plan], runner: Runner) -> None:
        self.runner = runner
        self.plan: Plan | None = None
        self.lines: list[str] = []
        self.faults: list[str] = []
        self.progress: Progress | None = None
        self.log: deque[str] = deque(maxlen=10_000)
        self.outcome: Outcome | None = None
        self.cancel = threading.Event()
        self.started = False
        self._spawn(lambda: self._make(make_plan))

    @property
    def running(self) -> bool:
        return self.started and self._thread.is_alive()

    def start(self) -> None:
        self.started = True
        self._spawn(self._run)

    def stop(self, timeout: float) -> None:
        self.cancel.set()
        if self.started:
            self._thread.join(timeout)

    def _spawn(self, work: Callable[[], None]) -> None:
        self._thread = threading.Thread(target=self._guarded, args=(work,), daemon=True)
        self._thread.start()

    def _guarded(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            log.debug("the operation failed", exc_info=True)
            bug = f"A bug in neutop: {type(error).__name__}: {error}"
            text = str(error) if isinstance(error, Unavailable) else bug
            self.faults = list(error.args) if isinstance(error, BadInput) else [mask(text)]

    def _make(self, make_plan: Callable[[], Plan]) -> None:
        plan = make_plan()
        notes = [f"Note: {note}" for note in plan.notes]
        self.lines = [*plan.summary[SUMMARY_LINES:], *notes, *plan.changes()]
        self.plan = plan

    def _run(self) -> None:
        assert self.plan
        self.outcome = self.runner.run(self.plan, self._report, self.cancel)

    def _report(self, progress: Progress) -> None:
        self.progress = progress
        if progress.logged:
            self.log.append(progress.logged)
