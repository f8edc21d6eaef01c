"""Everything about one row, and where it leads."""

import textwrap
from collections.abc import Hashable
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll

from neutop.node import views
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.views.view import Relation, View
from neutop.widgets import look
from neutop.widgets.columns import Heading
from neutop.widgets.dialog import Dialog
from neutop.widgets.label import Label
from neutop.widgets.table import FixedRows, VirtualTable
from neutop.widgets.text import printable


def facts(node: Node, view: View[Any], row: Any) -> list[tuple[str, str]]:
    """Ids are given whole here, where a table shortens them."""
    pairs = [
        (name, value if isinstance(value, str) else column.show(value, node.clock))
        for (name, column), value in zip(view.columns.items(), row, strict=True)
    ]
    return [(name, text) for name, text in (*pairs, *view.detail(node, row)) if text]


def flagged(node: Node, view: View[Any], row: Any, *, gone: bool = False) -> list[tuple[str, str]]:
    """The facts, under a warning if they are no longer followed."""
    outage = view.outage(node)
    warning = "this row is gone" if gone else outage and f"{outage.source} is {outage.state}"
    return [*([("NOT LIVE", warning)] if warning else []), *facts(node, view, row)]


def as_text(pairs: list[tuple[str, str]], width: int) -> Text:
    margin = min(max((len(name) for name, _ in pairs), default=0), 15) + 1
    lines = []
    for position, (name, value) in enumerate(pairs):
        label = "" if position and pairs[position - 1][0] == name else name
        for part in textwrap.wrap(
            printable(value), max(width - margin, 10), break_on_hyphens=False
        ):
            lines.append(look.safe((f"{label[: margin - 1]:{margin}}", look.DIM), part))
            label = ""
    return look.lines(*lines)


class Details(Dialog[Relation]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "follow"),
        Binding("d", "close"),
        Binding("pageup", "leaf(-1)", priority=True),
        Binding("pagedown", "leaf(1)", priority=True),
    ]

    def __init__(self, engine: Engine, view: View[Any], key: Hashable) -> None:
        super().__init__()
        self._engine, self._view, self._key = engine, view, key
        self._row = view.row(engine.node, key)
        self._facts, self._links = Label(), VirtualTable([Heading("")], header=False, id="links")
        self._relations = [
            each
            for each in dict.fromkeys(view.related(engine.node, self._row))
            if (each.view, each.key) != (view.name, key)
            and (each.key is None or views.named(each.view).row(engine.node, each.key))
        ]

    def compose(self) -> ComposeResult:
        keys = [("enter", "go there")] * bool(self._relations) + [
            ("pgdn", "more"),
            ("esc", "close"),
        ]
        with self.frame("Details", *keys):
            yield VerticalScroll(self._facts, can_focus=not self._relations)
            if self._relations:
                yield self._links

    def on_mount(self) -> None:
        height = min(len(self._relations), 6) + 1
        self._links.styles.height = height
        self._links.border_title = "Go to"
        self._links.load(FixedRows([[each.label] for each in self._relations]))
        self.query_one(VerticalScroll).styles.max_height = max(self.app.size.height - height - 3, 1)
        self._update()
        self.set_interval(1, self._update)

    def _update(self) -> None:
        row = self._view.row(self._engine.node, self._key)
        self._row = row or self._row
        pairs = flagged(self._engine.node, self._view, self._row, gone=row is None)
        self._facts.set(as_text(pairs, min(self.app.size.width, 100) - 8))

    def action_leaf(self, direction: int) -> None:
        area = self.query_one(VerticalScroll)
        area.scroll_relative(y=direction * area.size.height, animate=False)

    def action_follow(self) -> None:
        position = self._links.cursor_key
        self.dismiss(self._relations[position] if isinstance(position, int) else None)
