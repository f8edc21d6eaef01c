"""The Boots tab."""

from textual.app import ComposeResult

from neutop.console import waterfall
from neutop.console.tui.pane import Pane
from neutop.console.tui.tabs.tab import Tab
from neutop.node.common import units
from neutop.node.diagnosis.boots.table import boot_of
from neutop.node.queries import why
from neutop.node.views.boots import BOOT_STAGES, BOOTS
from neutop.widgets import look
from neutop.widgets.label import Label
from neutop.widgets.waterfall import Bar
from neutop.widgets.waterfall import waterfall as draw

_TALL = 40
_LEAST_FOR_THE_REST = 7
"""Lines: a table of two boots, and the waterfall's border."""


def _shorten(bars: list[Bar], missing: list[str], room: int) -> tuple[list[Bar], list[str]]:
    """The verdict is never cut. The stages that were not seen go first, and then the shortest."""
    if len(missing) > 3:
        missing = ["Some evidence is missing; enter says which."]
    seen = [bar for bar in bars if bar.start is not None]
    longest = sorted(seen, key=lambda bar: (bar.start or 0) - (bar.end or 0))
    kept = longest[: max(room - len(missing) - 1, 0)]
    counts = (len(bars) - len(seen), "unseen"), (len(seen) - len(kept), "short")
    left_out = " and ".join(units.plural(n, f"{kind} stage") for n, kind in counts if n)
    note = [f"Not drawn: {left_out}."] if left_out else []
    return [bar for bar in bars if bar in kept], note + missing


class BootsTab(Tab):
    """A short terminal shows the waterfall or the times of the stages. Tab switches them."""

    key, title = "2", "Boots"

    def make_panes(self) -> list[Pane]:
        self._waterfall = Label(id="waterfall", classes="box")
        boots = Pane(self.feed, BOOTS, "Waiting now, then past boots", newest_first=True)
        return [boots, Pane(self.feed, BOOT_STAGES, "Time in each stage", newest_first=True)]

    def compose(self) -> ComposeResult:
        yield from (self.panes[0], self._waterfall, self.panes[1])

    def sync(self) -> None:
        boots, stages = self.panes
        boots.filter = self.filter
        boots.sync()
        tall = self.size.height >= _TALL
        self._waterfall.display = tall or self.current is boots
        stages.set_class(not tall and self.current is boots, "hidden")
        if self.current is stages:
            stages.sync()
        self._draw()

    def tick(self) -> None:
        if not self.panes[1].has_class("hidden"):
            self.panes[1].sync()

    def _draw(self) -> None:
        node, row, width = self.feed.node, self.panes[0].row, max(self._waterfall.size.width, 20)
        boot = boot_of(node, row) if row else None
        if boot is None:
            self._waterfall.set(look.safe())
            return
        answer, bars = why.explain(node, boot), waterfall.bars(boot, node.clock)
        verdict, style = answer.verdict, look.PLAIN if answer.is_fine else look.BOLD
        said = look.wrap(f"{verdict.text} {verdict.remedy}", width)
        missing = look.wrap(f"Missing: {verdict.missing}", width) if verdict.missing else []
        room = self.size.height - _LEAST_FOR_THE_REST - len(said)
        if len(bars) + len(missing) > room:
            bars, missing = _shorten(bars, missing, room)
        self._waterfall.set(
            look.lines(
                *(look.safe((line, style)) for line in said),
                *(
                    look.safe((line, look.DIM if bar.start is None else look.TONES[bar.tone]))
                    for bar, line in zip(bars, draw(bars, width), strict=True)
                ),
                *(look.safe(line) for line in missing),
            )
        )
        self._waterfall.border_title = look.safe(f"Boot of {boot.name}")
        self._waterfall.border_subtitle = "enter: evidence  tab: time in each stage"
