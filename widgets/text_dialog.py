"""A dialog with text that stays current and scrolls, and a list of links under it."""

import time
from collections.abc import Callable, Sequence
from typing import ClassVar, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll

from neutop.widgets import look
from neutop.widgets.columns import Heading
from neutop.widgets.dialog import Dialog
from neutop.widgets.label import Label
from neutop.widgets.table import FixedRows, VirtualTable

T = TypeVar("T")


class TextDialog(Dialog[T]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "follow"),
        Binding("d,question_mark,f1", "close"),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
    ]

    def __init__(
        self, title: str, text: Callable[[int], Text], links: Sequence[tuple[str, T]] = ()
    ) -> None:
        """``text`` is given the width. A link is a label and the value to return."""
        super().__init__()
        self._text, self._links = text, links
        self._label, self._table = Label(), VirtualTable([Heading("")], header=False, id="links")
        self._box = self.frame(title)

    def compose(self) -> ComposeResult:
        with self._box:
            yield VerticalScroll(self._label, can_focus=not self._links)
            if self._links:
                yield self._table

    def on_mount(self) -> None:
        height = min(len(self._links), 6) + 1
        self._table.styles.height = height
        self._table.border_title = "Go to"
        self._table.load(FixedRows([[label] for label, _ in self._links]))
        self._most_lines = max(self.app.size.height - height - 3, 1)
        self.query_one(VerticalScroll).styles.max_height = self._most_lines
        self._update_text()

    def _update_text(self) -> None:
        """Once a second, or less often if that would take more than 5% of a core."""
        began = time.thread_time()
        text = self._text(min(self.app.size.width, 100) - 8)
        self._label.set(text)
        follow = [("enter", "go there")] if self._links else []
        more = [("pgdn", "more")] if text.plain.count("\n") >= self._most_lines else []
        self._box.border_subtitle = look.hints(*follow, *more, ("esc", "close"))
        self.set_timer(max(1, 20 * (time.thread_time() - began)), self._update_text)

    def action_page(self, direction: int) -> None:
        area = self.query_one(VerticalScroll)
        area.scroll_relative(y=direction * area.size.height, animate=False)

    def action_follow(self) -> None:
        position = self._table.cursor_key
        self.dismiss(self._links[position][1] if isinstance(position, int) else None)
