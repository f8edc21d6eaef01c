"""Which tab and row the user is on, and the places visited before."""

from collections.abc import Hashable
from dataclasses import dataclass

from neutop.console.tui.pane import Pane
from neutop.console.tui.tabs.tab import Tab
from neutop.node.views.view import Relation

_HISTORY_LENGTH = 50


@dataclass(frozen=True)
class _Place:
    tab: Tab
    pane: Pane
    filter: str
    cursors: tuple[Hashable, ...]


class Navigator:
    def __init__(self, tabs: tuple[Tab, ...]) -> None:
        self.tabs, self.tab = tabs, tabs[0]
        self._history: list[_Place] = []
        self._filter_from_relation = False
        """A relation set the filter, so going back skips the step of clearing it."""

    @property
    def can_go_back(self) -> bool:
        return bool(self.tab.filter or self._history or self.tab.current.under)

    def open(self, tab: Tab) -> None:
        if self._filter_from_relation:
            self.set_filter("")
        self.tab, self._history = tab, []

    def set_filter(self, text: str) -> None:
        self.tab.filter, self._filter_from_relation = text, False

    def follow(self, relation: Relation) -> None:
        here = self.tab
        cursors = tuple(None if pane.pinned else pane.cursor_key for pane in here.panes)
        self._history = [
            *self._history[-_HISTORY_LENGTH:],
            _Place(here, here.current, here.filter, cursors),
        ]
        if self._filter_from_relation:
            here.filter = ""
        self.tab, pane = next((t, p) for t in self.tabs for p in t.panes if p.id == relation.view)
        self.tab.current, self.tab.filter = pane, relation.filter
        self._filter_from_relation = bool(relation.filter)
        self.tab.sync()
        row = None if relation.key is None else pane.view.row(self.tab.feed.node, relation.key)
        if row and pane.under:
            pane.under[0].select(getattr(row, pane.under[1]))
            self.tab.sync()
        pane.select(relation.key)

    def back(self) -> None:
        if self.tab.filter and not (self._filter_from_relation and self._history):
            self._clear_filter()
        elif self._history:
            self.set_filter("")
            place = self._history.pop()
            self.tab = place.tab
            self.tab.current, self.tab.filter = place.pane, place.filter
            for pane, key in zip(self.tab.panes, place.cursors, strict=True):
                self.tab.sync()
                pane.select(key)
        elif self.tab.current.under:
            self.tab.current = self.tab.current.under[0]

    def _clear_filter(self) -> None:
        """The row that the filter found stays under the cursor."""
        pane = self.tab.current
        row, key = pane.row, pane.cursor_key
        self.set_filter("")
        if row and pane.under:
            pane.under[0].filter = ""
            pane.under[0].sync()
            pane.under[0].select(getattr(row, pane.under[1]))
        self.tab.sync()
        pane.select(key)
