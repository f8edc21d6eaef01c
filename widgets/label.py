"""Text that is set often and rarely changes."""

from rich.text import Text
from textual.widgets import Static

from neutop.widgets import charts, look


class Label(Static):
    def __init__(
        self, text: Text | None = None, *, id: str | None = None, classes: str = ""
    ) -> None:
        super().__init__(text or "", markup=False, id=id, classes=classes)
        self.text = text or Text()

    def set(self, text: Text) -> None:
        """Does nothing if the text is the same, so an idle screen sends nothing to the terminal."""
        if text != self.text:
            self.text = text
            grows = self.styles.height is None or self.styles.height.is_auto
            self.update(text, layout=grows)


class ProgressBar(Label):
    def show(self, done: int, total: int, *text: str) -> None:
        percent = f" {100 * done // total if total else 100:3}%"
        bar = charts.bar(done, total, max(self.size.width - len(percent), 10))
        self.set(look.lines(look.safe((bar, look.GOOD), percent), *map(look.safe, text)))
