"""The Checks tab."""

import asyncio
from collections import Counter
from functools import cache

from rich.text import Text
from textual.app import ComposeResult

from neutop.commands.checks.board import Board
from neutop.commands.jobs.runner import Runner
from neutop.console.tui.pane import Pane
from neutop.console.tui.tabs.tab import Tab
from neutop.node.common import debug_log
from neutop.node.common.errors import BadInput
from neutop.node.feed.feed import Feed
from neutop.node.model.checks import CheckResult
from neutop.node.views.checks import CHECKS, tally
from neutop.widgets import charts, look
from neutop.widgets.label import Label


class PastChecksTab(Tab):
    """For a replay or a copy, where no check can run."""

    key, title = "8", "Checks"

    def make_panes(self) -> list[Pane]:
        pane = Pane(self.feed, CHECKS, "Checks, problems first")
        pane.no_rows = "No check had been run. They run only on the live node."
        return [pane]


_MARGIN = len("Pass means")


class ChecksTab(Tab):
    key, title = "8", "Checks"

    def __init__(self, feed: Feed, board: Board, runner: Runner) -> None:
        super().__init__(feed)
        self._board = board
        self._announcement = cache(lambda name: board.announcement(name, runner))

    def make_panes(self) -> list[Pane]:
        self._status, self._verdict = Label(classes="line"), Label(id="verdict")
        self._changes = Label(id="announcement")
        return [Pane(self.feed, CHECKS, "Checks, problems first")]

    def compose(self) -> ComposeResult:
        yield from (self._status, self.panes[0], self._verdict, self._changes)

    def sync(self) -> None:
        if not (self.feed.paused and self.feed.node.all(CheckResult)):
            self.feed.engine.apply(self._board.take())
        super().sync()
        self._status.set(self._summary())
        # A wide screen has the details beside the table.
        self._verdict.display = self.size.width >= self.app.size.width
        row, pairs = self.panes[0].row, []
        if row:
            found = ("Observed", row.reason) if row.ended else ("Pass means", row.about)
            pairs = [found, ("Remedy", row.fix or ""), ("Why", row.why)]
        self._verdict.set(look.labelled(pairs, self.size.width - 2, _MARGIN))
        with debug_log.ignored(BadInput):  # Then no check can run, and the summary says why.
            one = self._announcement(row.name) if row else ""
            pairs = [("Run", one), ("Run all", self._announcement(None))]
            self._changes.set(look.labelled(pairs, self.size.width - 2, _MARGIN))

    def _summary(self) -> Text:
        board, results = self._board, self.feed.node.all(CheckResult).values()
        if board.running:
            bar = charts.bar(board.done, board.total, 20)
            return look.safe((bar, look.GOOD), f" {board.done} of {board.total}")
        if board.fault:
            return look.safe((f"Cannot read the config: {board.fault}", look.TONES["bad"]))
        if not (counts := tally(results)):
            return look.safe("Nothing has been run.")
        not_run = Counter(
            "not selected by the config" if each.reason else "not run"
            for each in results
            if not each.is_final
        )
        others = "".join(f", {number} {why}" for why, number in sorted(not_run.items()))
        tone = "bad" if any(each.is_problem for each in results) else None
        return look.safe((counts, look.TONES[tone]), (others, look.DIM))

    async def on_unmount(self) -> None:
        await asyncio.to_thread(self._board.stop)
