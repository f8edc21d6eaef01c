"""Plan, confirm, progress and outcome: the one dialog for every change."""

import threading
from collections import deque
from collections.abc import Callable
from textwrap import wrap
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from neutop.commands.plan import Plan
from neutop.commands.runner import Outcome, Progress, Runner
from neutop.console.wording import pace
from neutop.node.errors import BadInput, Unavailable
from neutop.node.secrets import mask
from neutop.widgets import look
from neutop.widgets.columns import Heading
from neutop.widgets.dialog import Dialog
from neutop.widgets.label import Label
from neutop.widgets.progress import ProgressBar
from neutop.widgets.table import FixedRows, VirtualTable

_SUMMARY_LINES = 4


def _faults(error: Exception) -> list[str]:
    if isinstance(error, BadInput):
        return list(error.args)
    bug = "" if isinstance(error, Unavailable) else f"A bug in neutop: {type(error).__name__}: "
    return [mask(f"{bug}{error}")]


class Operation:
    """Plans and runs on a thread, and outlives its dialog. The screen only reads its fields."""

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

    def stop(self, patience: float) -> None:
        self.cancel.set()
        if self.started:
            self._thread.join(patience)

    def _spawn(self, work: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                work()
            except Exception as error:
                self.faults = _faults(error)

        self._thread = threading.Thread(target=guarded, daemon=True)
        self._thread.start()

    def _make(self, make_plan: Callable[[], Plan]) -> None:
        plan = make_plan()
        self.lines = [
            *plan.summary[_SUMMARY_LINES:],
            *(f"Note: {n}" for n in plan.notes),
            *plan.changes(),
        ]
        self.plan = plan

    def _run(self) -> None:
        assert self.plan
        self.outcome = self.runner.run(self.plan, self._report, self.cancel)

    def _report(self, progress: Progress) -> None:
        self.progress = progress
        if progress.logged:
            self.log.append(progress.logged)


class OperationDialog(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "confirm"),
        Binding("n", "close"),
        Binding("enter", "acknowledge"),
        Binding("c,ctrl+c", "cancel"),
    ]

    def __init__(self, operation: Operation) -> None:
        super().__init__()
        self.operation = operation
        self._box = self.frame("Planning", classes="tall")
        self._summary, self._prompt, self._bar = Label(), Label(id="prompt"), ProgressBar()
        self._lines = VirtualTable([Heading("")], header=False)
        self._listed: list[str] = []

    def compose(self) -> ComposeResult:
        with self._box:
            yield from (self._summary, self._lines, self._bar, self._prompt)

    def on_mount(self) -> None:
        self._update()
        self.set_interval(0.1, self._update)

    def on_resize(self) -> None:
        self._listed = []

    @property
    def _confirmable(self) -> bool:
        it = self.operation
        has_work = it.plan is not None and bool(it.plan.total or it.plan.continues)
        return has_work and not (it.started or it.runner.refusal)

    def _update(self) -> None:
        it = self.operation
        if it.plan:
            self._box.border_title = look.safe((it.plan.title, look.BOLD))
            self._summary.set(look.lines(*map(look.safe, it.plan.summary[:_SUMMARY_LINES])))
        listed = it.faults or list(it.log) or it.lines
        if listed is not self._listed and listed != self._listed and self._lines.size.width:
            self._listed, width = listed, max(self._lines.size.width - 3, 20)
            parts = [
                p for line in listed for p in (wrap(line, width) if len(line) > width else [line])
            ]
            self._lines.load(FixedRows([[part] for part in parts]))
        self._bar.display = it.progress is not None
        if it.progress:
            self._bar.show(
                it.progress.done, it.progress.total, pace(it.progress), it.progress.status
            )
        prompt, keys = self._say()
        self._prompt.set(prompt)
        self._box.border_subtitle = look.hints(*keys)

    def _say(self) -> tuple[Text, list[tuple[str, str]]]:
        it, close = self.operation, [("esc", "close")]
        if it.faults:
            text = "The job stopped; see the Jobs tab." if it.progress else "Nothing was changed."
            return look.safe((f"{look.mark('bad')} {text}", look.TONES["bad"])), close
        if it.outcome:
            line = f"Job {it.outcome.job_id} {it.outcome.state}: {it.outcome.text}."
            then = {"done": " The Jobs tab can undo it.", "undone": ""}
            after = then.get(it.outcome.state, " The Jobs tab can resume or undo it.")
            return look.safe(
                (line, look.GOOD if it.outcome.succeeded else look.TONES["bad"]), after
            ), close
        if it.started:
            text = "Stopping after this step..." if it.cancel.is_set() else "Running..."
            return look.safe(text), [("c", "cancel"), ("esc", "leave it running")]
        if it.plan is None:
            return look.safe("Reading the node and making a plan..."), close
        if self._confirmable:
            question = f"Make {it.plan.total:,} change{'s' * (it.plan.total != 1)}?"
            return look.safe((question, look.BOLD)), [("y", "yes"), ("n", "no")]
        refusal = f"{it.runner.refusal} is on, so this will not be run."
        return look.safe(refusal if it.plan.total else "Nothing to change."), close

    def action_confirm(self) -> None:
        # Only a plan that is on screen can be confirmed; a key typed ahead must not do it.
        if self._confirmable and self._prompt.text.plain.startswith("Make"):
            self.operation.start()
            self._update()

    def action_acknowledge(self) -> None:
        if not (self._confirmable or self.operation.running) and (
            self.operation.plan or self.operation.faults
        ):
            self.action_close()

    def action_cancel(self) -> None:
        if self.operation.running:
            self.operation.cancel.set()
        else:
            self.action_close()
