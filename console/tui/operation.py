"""Plan, confirm, progress and outcome: the one dialog for every change."""

from textwrap import wrap
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from neutop.console.operation import SUMMARY_LINES, Operation
from neutop.console.wording import ending, pace
from neutop.node.common import units
from neutop.widgets import look
from neutop.widgets.columns import Heading
from neutop.widgets.dialog import Dialog
from neutop.widgets.label import Label, ProgressBar
from neutop.widgets.table import FixedRows, VirtualTable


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
        self._summary, self._prompt, self._bar = Label(), Label(), ProgressBar()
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
            self._summary.set(look.lines(*map(look.safe, it.plan.summary[:SUMMARY_LINES])))
        listed = it.faults or list(it.log) or it.lines
        if listed is not self._listed and listed != self._listed and self._lines.size.width:
            self._listed, width = listed, max(self._lines.size.width - 3, 20)
            parts = [p for it in listed for p in (wrap(it, width) if len(it) > width else [it])]
            self._lines.load(FixedRows([[part] for part in parts]))
        self._bar.display = it.progress is not None
        if progress := it.progress:
            self._bar.show(progress.done, progress.total, pace(progress), progress.status)
        prompt, keys = self._prompt_and_keys()
        self._prompt.set(prompt)
        self._box.border_subtitle = look.hints(*keys)

    def _prompt_and_keys(self) -> tuple[Text, list[tuple[str, str]]]:
        it, close = self.operation, [("esc", "close")]
        if it.faults:
            text = "The job stopped; see the Jobs tab." if it.progress else "Nothing was changed."
            return look.safe((f"{look.mark('bad')} {text}", look.TONES["bad"])), close
        if it.outcome:
            after = " The Jobs tab can resume or undo it."
            if it.outcome.state == "done" and it.plan and it.plan.lasting:
                after = " The Jobs tab can undo it."
            elif it.outcome.state in ("done", "undone"):
                after = ""
            style = look.GOOD if it.outcome.succeeded else look.TONES["bad"]
            return look.safe((ending(it.outcome), style), after), close
        if it.started:
            text = "Stopping after the current step..." if it.cancel.is_set() else "Running..."
            return look.safe(text), [("c", "cancel"), ("esc", "leave it running")]
        if it.plan is None:
            return look.safe("Reading the node and making a plan..."), close
        if self._confirmable:
            question = f"Make {units.plural(it.plan.total, 'change')}?"
            return look.safe((question, look.BOLD)), [("y", "yes"), ("n", "no")]
        refusal = f"{it.runner.refusal} is on, so this will not be run."
        return look.safe(refusal if it.plan.total else "Nothing to change."), close

    def action_confirm(self) -> None:
        # Only a plan that is on screen can be confirmed; a key typed earlier must not do it.
        if self._confirmable and self._prompt.text.plain.startswith("Make"):
            self.operation.start()
            self._update()

    def action_acknowledge(self) -> None:
        planned = self.operation.plan or self.operation.faults
        if planned and not (self._confirmable or self.operation.running):
            self.action_close()

    def action_cancel(self) -> None:
        if self.operation.running:
            self.operation.cancel.set()
        else:
            self.action_close()
