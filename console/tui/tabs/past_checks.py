"""The Checks tab of a replay or a copy, where this host's checks would say nothing."""

from neutop.console.tui.pane import Pane
from neutop.console.tui.tabs.checks import ChecksTab
from neutop.console.tui.tabs.tab import Tab
from neutop.node.views.checks import CHECKS


class PastChecksTab(Tab):
    key, title = ChecksTab.key, ChecksTab.title

    def make_panes(self) -> list[Pane]:
        return [Pane(self.feed, CHECKS, "Checks, problems first")]

    def sync(self) -> None:
        super().sync()
        if not (self.filter or len(self.current.rows)):
            self.current.empty_text = "No check had been run. They run only on the live node."
            self.current.redraw()
