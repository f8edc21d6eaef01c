"""The Checks tab."""

import asyncio
from collections import Counter

from rich.text import Text
from textual.app import ComposeResult

from neutop.commands.checks.board import board_of
from neutop.console.tui import details
from neutop.console.tui.pane import Pane
from neutop.console.tui.tabs.tab import Tab
from neutop.node.model.checks import CheckResult
from neutop.node.views.checks import CHECKS, tally
from neutop.widgets import charts, look
from neutop.widgets.label import Label


class ChecksTab(Tab):
    key, title = "8", "Checks"
    DEFAULT_CSS = """
    ChecksTab #verdict { height: 6; padding: 0 1; text-wrap: nowrap; text-overflow: clip; }
    """

    def make_panes(self) -> list[Pane]:
        self._status, self._verdict = Label(classes="line"), Label(id="verdict")
        self._shown = False
        return [Pane(self.feed, CHECKS, "Checks, problems first")]

    def compose(self) -> ComposeResult:
        yield from (self._status, self.panes[0], self._verdict)

    def sync(self) -> None:
        self._shown = True
        if not (self.feed.paused and self.feed.node.all(CheckResult)):
            self.feed.engine.apply(board_of(self.feed).take())
        super().sync()
        self._status.set(self._summary())
        # A wide screen has the details beside the table.
        self._verdict.display = self.size.width >= self.app.size.width
        row, pairs = self.panes[0].row, []
        if row:
            found = ("Observed", row.reason) if row.ended else ("Pass means", row.about)
            pairs = [found, ("Fix", row.fix or ""), ("Why", row.why)]
        self._verdict.set(details.as_text(pairs, self.size.width - 2))

    def _summary(self) -> Text:
        board, results = board_of(self.feed), self.feed.node.all(CheckResult).values()
        if board.running:
            bar = charts.bar(board.done, board.total, 20)
            return look.safe((bar, look.GOOD), f" {board.done} of {board.total}")
        if board.fault:
            return look.safe((f"Cannot read the config: {board.fault}", look.TONES["bad"]))
        if not (counts := tally(results)):
            return look.safe("Nothing has been run. Probes use a scratch bridge and namespaces.")
        unrun = Counter(
            "not selected by the config" if each.reason else "not run"
            for each in results
            if not each.is_final
        )
        rest = "".join(f", {number} {why}" for why, number in sorted(unrun.items()))
        tone = "bad" if any(each.is_problem for each in results) else None
        return look.safe((counts, look.TONES[tone]), (rest, look.DIM))

    async def on_unmount(self) -> None:
        if self._shown:
            await asyncio.to_thread(board_of(self.feed).stop)
