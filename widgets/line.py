"""One line of text that changes every second, at a third of a Label's cost."""

from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

from neutop.widgets import look


class Line(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = "Line { height: 1; }"

    def __init__(self) -> None:
        super().__init__()
        self._text = Text()

    def set(self, text: Text) -> None:
        if text is not self._text and text != self._text:
            self._text = text
            self.refresh()

    def render_line(self, y: int) -> Strip:
        segments = (Text(" ") + self._text).render(self.app.console)
        strip = Strip(segments).apply_style(look.PLAIN)
        return strip.adjust_cell_length(self.size.width, look.PLAIN)
