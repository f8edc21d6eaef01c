"""The RPC tab."""

from textual.app import ComposeResult
from textual.containers import Horizontal

from neutop.console.tui.pane import Pane
from neutop.console.tui.tabs.tab import Tab
from neutop.node.backends.choice import backend_of
from neutop.node.common import units
from neutop.node.evidence import rpc
from neutop.node.evidence.stacks import readings
from neutop.node.views.host import STACKS
from neutop.node.views.loops import AGENT_LOOPS
from neutop.node.views.rpc import RPC, coverage
from neutop.node.views.rpc_totals import RPC_HISTOGRAM, RPC_METHODS
from neutop.widgets import charts, look
from neutop.widgets.label import Label

_TALL = 36


class RpcTab(Tab):
    key, title = "6", "RPC"

    def make_panes(self) -> list[Pane]:
        self._coverage, self._loops = Label(classes="line"), Label(classes="line")
        self._histogram = Label(id="histogram", classes="box")
        self._histogram.border_title = "Latency"
        calls = Pane(self.feed, RPC, "Calls, pending first", newest_first=True)
        methods = Pane(self.feed, RPC_METHODS, "Methods", newest_first=True)
        return [calls, methods, Pane(self.feed, STACKS, "What threads wait on", newest_first=True)]

    def compose(self) -> ComposeResult:
        yield from (self._coverage, self.panes[0], self.panes[2])
        yield Horizontal(self.panes[1], self._histogram, id="rpc-totals")
        yield self._loops

    def sync(self) -> None:
        calls, methods, stacks = self.panes
        # A short terminal shows the calls or the stacks. Tab switches them.
        is_short = self.size.height < _TALL
        stacks.set_class(is_short and self.current is not stacks, "hidden")
        calls.set_class(is_short and self.current is stacks, "hidden")
        stacks.filter = self.filter
        is_read = readings(self.feed.node)
        stacks.no_rows = STACKS.empty if is_read else "No daemon's stacks have been read lately."
        stacks.sync()
        calls.filter = self.filter
        calls.sync()
        if methods.has_focus:  # Otherwise the percentiles are computed only once a second.
            methods.sync()

    def tick(self) -> None:
        engine, node = self.feed.engine, self.feed.node
        self.panes[1].sync()
        style = look.DIM if rpc.sees_pending(node) else look.TONES["warn"]
        self._coverage.set(look.safe((coverage(node), style)))
        buckets = [row[:2] for _, row in sorted(engine.table(RPC_HISTOGRAM).rows.items())]
        self._histogram.set(charts.histogram(buckets, self._histogram.size.width))
        loops = max(engine.table(AGENT_LOOPS).rows.values(), key=lambda r: r.logged, default=None)
        if loops is None:
            why = "unknown, none is in the logs" if backend_of(node).l2_agent else "no L2 agent"
            self._loops.set(look.safe((f"Agent loop: {why}", look.DIM)))
            return
        figures = {"last": loops.last, "p50": loops.p50, "p99": loops.p99, "max": loops.max}
        text = ", ".join(f"{k} {units.duration(v)}" for k, v in figures.items() if v is not None)
        silence = node.now - loops.logged
        tone = AGENT_LOOPS.tone(loops)
        if silence > 10:
            text += f"; none {'ended' if loops.unfinished else 'logged'} for {units.age(silence)}"
            tone = "warn"
        self._loops.set(look.safe((f"Agent loop: {text}", look.TONES[tone])))
