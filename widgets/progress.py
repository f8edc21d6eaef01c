"""A progress bar with a line of text under it."""

from neutop.widgets import charts, look
from neutop.widgets.label import Label


class ProgressBar(Label):
    def show(self, done: int, total: int, *text: str) -> None:
        percent = f" {100 * done // total if total else 100:3}%"
        bar = charts.bar(done, total, max(self.size.width - len(percent), 10))
        self.set(look.lines(look.safe((bar, look.GOOD), percent), *map(look.safe, text)))
