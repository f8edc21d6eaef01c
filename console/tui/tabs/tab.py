"""What every tab shares."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.containers import Vertical

from neutop.console.tui.pane import Pane
from neutop.node.feed.feed import Feed


class Tab(Vertical):
    """A subclass lists its panes, with each parent before its child, and lays them out."""

    key: ClassVar[str]
    """Its digit. A tab without one is not in the tab bar."""
    title: ClassVar[str]

    def __init__(self, feed: Feed) -> None:
        super().__init__()
        self.feed = feed
        self.panes = self.make_panes()
        self.current = self.panes[0]
        self.filter = ""
        for pane in self.panes:
            if pane.under:
                pane.under[0].underlines_cursor = True

    def make_panes(self) -> list[Pane]:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield from self.panes

    def child_of(self, parent: Pane) -> Pane | None:
        return next((pane for pane in self.panes if pane.under and pane.under[0] is parent), None)

    def shown_panes(self) -> list[Pane]:
        return self.panes

    def sync(self) -> None:
        """Called after every change while the tab is showing."""
        for pane in self.shown_panes():
            pane.filter = self.filter
            pane.sync()
            if self.child_of(pane):  # A parent is as tall as its rows need, up to 40% of the tab.
                limit = max(self.size.height * 2 // 5, 4)
                pane.styles.height = min(len(pane.rows) + 3, limit) if len(pane.rows) else 5

    def tick(self) -> None:
        """Called once a second while the tab is showing, for what is not a pane."""
