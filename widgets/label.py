"""A piece of text that is set often and changes seldom."""

from rich.text import Text
from textual.widgets import Static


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
