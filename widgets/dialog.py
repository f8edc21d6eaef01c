"""The frame that every pop-up shares."""

from typing import ClassVar, TypeVar

from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen

from neutop.widgets import look

T = TypeVar("T")


class Dialog(ModalScreen[T | None]):
    """Escape closes it with None."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "close")]

    def frame(self, title: str, *keys: tuple[str, str], classes: str = "") -> Vertical:
        box = Vertical(classes=f"dialog {classes}")
        box.border_title = look.safe((title, look.BOLD))
        box.border_subtitle = look.hints(*keys)
        return box

    def action_close(self) -> None:
        if self.is_active:
            self.dismiss(None)
