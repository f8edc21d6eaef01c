"""The keys, and what the columns on screen mean."""

from collections.abc import Sequence
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll

from neutop.console.tui.details import as_text
from neutop.node.views import NAMES
from neutop.node.views.view import View
from neutop.widgets import look
from neutop.widgets.dialog import Dialog
from neutop.widgets.label import Label


class Help(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark,enter", "close")]

    def __init__(self, keys: Sequence[tuple[str, str]], view: View[Any] | None) -> None:
        super().__init__()
        self._sections = [("Keys", list(keys))]
        if view:
            columns = [(each.title or name, each.help) for name, each in view.columns.items()]
            command = f"show {view.name}" if view.name in NAMES else "check"
            self._sections.append((f"{view.help} (neutop {command})", columns))

    def compose(self) -> ComposeResult:
        width = min(self.app.size.width, 100) - 8
        with (
            self.frame("Help", ("↑↓", "scroll"), ("esc", "close"), classes="tall"),
            VerticalScroll(),
        ):
            for title, pairs in self._sections:
                yield Label(
                    look.lines(look.safe((title, look.BOLD)), as_text(pairs, width), look.safe())
                )
