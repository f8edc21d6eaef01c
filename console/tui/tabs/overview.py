"""The Overview tab."""

from collections.abc import Callable

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal

from neutop.console.tui.pane import Pane
from neutop.console.tui.tabs.tab import Tab
from neutop.node.backends.choice import optional_sources
from neutop.node.common import units
from neutop.node.diagnosis.boots.table import boot_of
from neutop.node.model.host import RESOURCES
from neutop.node.queries import why
from neutop.node.views.boots import BOOTS
from neutop.node.views.host import DAEMONS
from neutop.node.views.overview import FINDINGS, OVERVIEW, SOURCES, MeasureRow, pressure_row
from neutop.widgets import charts, look
from neutop.widgets.label import Label

_TRENDS: dict[str, tuple[str, Callable[[float], str]]] = {
    "cpu": ("CPU pressure", "{:.0%}".format),
    "io": ("I/O pressure", "{:.0%}".format),
    "memory": ("mem. pressure", "{:.0%}".format),
    "rpc_pending": ("RPC pending", units.count),
    "rpc_p99_seconds": ("RPC p99", units.duration),
    "rpc_timeouts": ("timeouts, 1 h", units.count),
    "rpc_p50_seconds": ("RPC p50", units.duration),
    "ports": ("ports", units.count),
    "neighbours": ("neighbours", units.count),
}
"""A short terminal shows the first six."""
_TALL = 36
_LEAST_FOR_THE_REST = 12
"""Lines: two findings, their remedy, two waiting ports, and the counts."""
_REMEDY, _REMEDY_LINES = "Remedy: ", 2
_COUNTS = "bridge", "port", "trunk", "namespace", "neighbour"


class OverviewTab(Tab):
    key, title = "1", "Overview"

    def make_panes(self) -> list[Pane]:
        self._trends, self._counts = Label(id="trends", classes="box"), Label(classes="line")
        self._trends.border_title = "Trends"
        self._remedy, self._verdict = Label(id="remedy"), Label(id="verdict")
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
        self._daemons = Pane(self.feed, DAEMONS, "Daemons", newest_first=True)
        return [findings, sources, self._waiting, self._daemons]

    def compose(self) -> ComposeResult:
        yield from (self.panes[0], self._remedy, self._waiting, self._verdict)
        yield from (self._daemons, self._status, self._counts)

    def sync(self) -> None:
        findings, sources, waiting, daemons = self.panes
        # A short terminal has room for the daemons only while the cursor is there.
        is_short = self.size.height < _TALL
        daemons.set_class(is_short and self.current is not daemons, "hidden")
        findings.set_class(is_short and self.current is daemons, "hidden")
        if not daemons.has_class("hidden"):
            daemons.sync()
        waiting.sync()
        waiting.display = bool(len(waiting.rows)) or self.current is waiting
        findings.filter = self.filter
        findings.incomplete = self.feed.is_looking
        findings.sync()
        node = self.feed.node
        optional = optional_sources(node)
        # If jobs or history fails, a finding says so.
        sources.filter = f"!name={'|'.join(['jobs', 'history', *optional])}"
        sources.sync()
        # An OVN node has more sources, but on a short terminal the findings come first.
        height = max(min(len(sources.rows) + 2, self.size.height // 3), 8)
        if lines := self._say_why():
            height = max(min(height, self.size.height - _LEAST_FOR_THE_REST - lines), 3)
        self._status.styles.height = height
        row = self.current.row
        advice = getattr(row, "cure", None) or getattr(row, "remedy", None)
        self._remedy.set(self._fit(advice) if advice else look.safe())

    def _fit(self, advice: str) -> Text:
        """Marks a remedy that is cut, since a part of a command must not look like all of it."""
        lines = look.wrap(f"{_REMEDY}{advice}", max(self.size.width - 2, 20), _REMEDY_LINES)
        text = look.lines(*map(look.safe, lines))
        text.stylize(look.DIM, 0, len(_REMEDY))
        return text

    def _say_why(self) -> int:
        """Shows the whole verdict of the waiting port under the cursor. Returns its lines."""
        node, row = self.feed.node, self._waiting.row
        boot = boot_of(node, row) if row else None
        text = f"{boot.name}: {why.explain(node, boot).verdict.text}" if boot else ""
        lines = look.wrap(text, max(self.size.width - 2, 20)) if text else []
        self._verdict.display = bool(lines)
        self._verdict.set(look.lines(*map(look.safe, lines)))
        return len(lines)

    def tick(self) -> None:
        rows = self.feed.engine.table(OVERVIEW).rows
        rows = rows | {name: pressure_row(self.feed.node, name) for name in RESOURCES}
        drawn = [*rows.values()], self._trends.size.width, self.feed.node.live("amqp")
        if drawn == self._drawn:
            return
        self._drawn = drawn
        self._trends.set(look.lines(*(self._trend(rows[name]) for name in _TRENDS)))
        values = [(noun, rows[f"{noun}s"].value) for noun in _COUNTS]
        counts = [f"? {noun}s" if n is None else units.plural(int(n), noun) for noun, n in values]
        self._counts.set(look.safe("   ".join([*counts, "tab: daemons"])))

    def _trend(self, row: MeasureRow) -> Text:
        label, show = _TRENDS[row.measure]
        idle = row.measure.endswith("seconds") and self.feed.node.live("amqp")
        value = ("no call" if idle else "unknown") if row.value is None else show(row.value)
        line = charts.sparkline(row.trend, self._trends.size.width - 22)
        return look.safe(f"{label:13}", (f"{value:>8} ", look.BOLD), (line, look.KEY))
