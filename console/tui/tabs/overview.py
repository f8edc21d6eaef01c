"""The Overview tab."""

from collections.abc import Callable

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal

from neutop.console.tui.pane import Pane
from neutop.console.tui.tabs.tab import Tab
from neutop.node.backends.choice import optional_sources
from neutop.node.common import units
from neutop.node.views.boots import BOOTS
from neutop.node.views.overview import FINDINGS, OVERVIEW, SOURCES, MeasureRow
from neutop.widgets import charts, look
from neutop.widgets.label import Label

_TRENDS: dict[str, tuple[str, Callable[[float], str]]] = {
    "ports": ("ports", units.count),
    "neighbours": ("neighbours", units.count),
    "rpc_pending": ("RPC pending", units.count),
    "rpc_p50_seconds": ("RPC p50", units.duration),
    "rpc_p99_seconds": ("RPC p99", units.duration),
    "rpc_timeouts": ("timeouts, 1 h", units.count),
}
_COUNTS = "bridge", "port", "trunk", "namespace", "neighbour"


class OverviewTab(Tab):
    key, title = "1", "Overview"

    def make_panes(self) -> list[Pane]:
        self._trends, self._counts = Label(id="trends", classes="box"), Label(classes="line")
        self._trends.border_title = "Trends"
        self._remedy = Label(id="remedy")
        self._drawn: object = None
        shown: tuple[str, ...] = "subject", "summary"
        findings = Pane(
            self.feed, FINDINGS, "Needs attention", only=shown, newest_first=True, header=False
        )
        sources = Pane(self.feed, SOURCES, "Sources", header=False, newest_first=True)
        shown = "name", "seconds", "nova_left", "note"
        self._waiting = Pane(
            self.feed, BOOTS, "Waiting now", only=shown, newest_first=True, id="waiting"
        )
        self._waiting.filter = "outcome=waiting"
        self._status = Horizontal(sources, self._trends, id="overview-status")
        return [findings, sources, self._waiting]

    def compose(self) -> ComposeResult:
        yield from (self.panes[0], self._remedy, self._waiting)
        yield from (self._status, self._counts)

    def sync(self) -> None:
        findings, sources, waiting = self.panes
        waiting.sync()
        waiting.display = bool(len(waiting.rows)) or self.current is waiting
        findings.filter = self.filter
        findings.incomplete = bool(self.feed.undecided) or not self.feed.is_settled()
        findings.sync()
        node = self.feed.node
        optional = optional_sources(node)
        # If jobs or history fails, a finding says so.
        sources.filter = f"!name={'|'.join(['jobs', 'history', *optional])}"
        sources.sync()
        # An OVN node has more sources, but on a short terminal the findings come first.
        self._status.styles.height = max(min(len(sources.rows) + 2, self.size.height // 3), 8)
        row = self.current.row
        advice = getattr(row, "cure", None) or getattr(row, "remedy", None)
        self._remedy.set(look.safe(("Remedy: ", look.DIM), advice) if advice else look.safe())

    def tick(self) -> None:
        rows = self.feed.engine.table(OVERVIEW).rows
        drawn = [*rows.values()], self._trends.size.width, self.feed.node.live("amqp")
        if drawn == self._drawn:
            return
        self._drawn = drawn
        self._trends.set(look.lines(*(self._trend(rows[name]) for name in _TRENDS)))
        values = [(noun, rows[f"{noun}s"].value) for noun in _COUNTS]
        counts = [f"? {noun}s" if n is None else units.plural(int(n), noun) for noun, n in values]
        self._counts.set(look.safe("   ".join(counts)))

    def _trend(self, row: MeasureRow) -> Text:
        label, show = _TRENDS[row.measure]
        idle = row.measure.endswith("seconds") and self.feed.node.live("amqp")
        value = ("no call" if idle else "unknown") if row.value is None else show(row.value)
        line = charts.sparkline(row.trend, self._trends.size.width - 22)
        return look.safe(f"{label:13}", (f"{value:>8} ", look.BOLD), (line, look.KEY))
