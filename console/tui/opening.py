"""The first frame. Importing and building the tabs takes half as long again as Textual's start."""

from textual.app import ComposeResult
from textual.screen import Screen

from neutop.widgets import look
from neutop.widgets.label import Label
from neutop.widgets.line import Line


class Opening(Screen[None]):
    """The top of the overview, as it is before any source has answered."""

    def compose(self) -> ComposeResult:
        name, box = Line(), Label(look.safe(" Looking..."), classes="box")
        name.set(look.safe(("neutop", look.KEY)))
        box.border_title = "Needs attention"
        yield from (name, Line(), box)
