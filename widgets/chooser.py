"""Pick one of a list: a menu, or the results of ``search``."""

from collections.abc import Callable, Sequence
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input

from neutop.widgets.columns import Heading
from neutop.widgets.dialog import Dialog
from neutop.widgets.table import FixedRows, VirtualTable

T = TypeVar("T")
Choices = Sequence[tuple[str, str, T]]
"""A label, a remark and the value to return."""


class Chooser(Dialog[T]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose"),
        Binding("up", "step(-1)"),
        Binding("down", "step(1)"),
    ]

    def __init__(
        self,
        title: str,
        choices: Choices[T] = (),
        search: Callable[[str], Choices[T]] | None = None,
        hint: str = "",
    ) -> None:
        super().__init__()
        self._heading, self._choices, self._search, self._hint = title, choices, search, hint
        self._table = VirtualTable([Heading(""), Heading("")], header=False)
        self._table.always_shows_cursor, self._table.can_focus = True, search is None
        self._table.empty_text = "Nothing matches."

    def compose(self) -> ComposeResult:
        with self.frame(self._heading, ("enter", "choose"), ("esc", "close")):
            if self._search:
                yield Input(placeholder=self._hint, compact=True)
            yield self._table

    def on_mount(self) -> None:
        self._table.styles.height = 14 if self._search else min(len(self._choices), 18)
        self._set_choices(self._search("") if self._search else self._choices)

    def on_input_changed(self, event: Input.Changed) -> None:
        if self._search:
            self._set_choices(self._search(event.value))

    def on_input_submitted(self) -> None:
        self.action_choose()

    def _set_choices(self, choices: Choices[T]) -> None:
        self._choices, self._table.pinned = choices, True
        self._table.load(FixedRows([choice[:2] for choice in choices]))

    def action_step(self, rows: int) -> None:
        self._table.action_step(rows)

    def action_choose(self) -> None:
        if self.is_active and isinstance(self._table.cursor_key, int):
            self.dismiss(self._choices[self._table.cursor_key][2])
