"""A form of text fields and switches."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Input

from neutop.widgets import look
from neutop.widgets.completion import complete_path
from neutop.widgets.dialog import Dialog
from neutop.widgets.label import Label


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    label: str
    value: str | bool
    """A bool makes it a switch."""
    help: str
    is_file: bool = False
    """Tab completes its value."""


class Switch(Label, can_focus=True):
    """Says yes or no in words. Textual's checkbox shows its state by colour alone."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("space", "switch")]

    def __init__(self, value: bool, id: str) -> None:
        super().__init__(id=id)
        self.value = value

    def action_switch(self) -> None:
        self.value = not self.value
        self.on_mount()

    def on_mount(self) -> None:
        self.set(look.safe("[x] yes" if self.value else "[ ] no", ("  space changes it", look.DIM)))


class Form(Dialog[dict[str, str | bool]]):
    """Returns each field's value by name."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "submit"),  # With priority it would act before pasted text ends.
        # With priority they act at once, so that the text typed next goes into the new field.
        Binding("up,shift+tab", "move(-1)", priority=True),
        Binding("down", "move(1)", priority=True),
        Binding("tab", "complete", priority=True),
    ]

    def __init__(self, title: str, fields: Sequence[Field], enter_hint: str) -> None:
        super().__init__()
        self._enter_hint = enter_hint
        self._heading, self._fields, self._help = title, fields, Label(classes="help")
        self._inputs = {
            field.name: Switch(field.value, field.name)
            if isinstance(field.value, bool)
            else Input(field.value, id=field.name, compact=True)
            for field in fields
        }

    def compose(self) -> ComposeResult:
        keys = ("↑↓", "field"), ("enter", self._enter_hint), ("esc", "close")
        with self.frame(self._heading, *keys):
            for field in self._fields:
                with Horizontal(classes="field"):
                    yield Label(look.safe(field.label), classes="name")
                    yield self._inputs[field.name]
            yield self._help

    def on_mount(self) -> None:
        """A first field that is filled in names the row under the cursor, so it is skipped."""
        first, *others = self._inputs.values()
        self.set_focus(others[0] if first.value and others else first)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        for field in self._fields:
            if field.name == event.widget.id:
                more = " Tab completes the name." if field.is_file else ""
                self._help.set(look.safe(field.help, (more, look.DIM)))

    def action_complete(self) -> None:
        """Where there is nothing to complete, it goes to the next field."""
        entry, files = self.focused, [field.name for field in self._fields if field.is_file]
        if isinstance(entry, Input) and entry.id in files and entry.value:
            text, names = complete_path(entry.value)
            if text != entry.value or len(names) != 1:
                entry.value = text
                entry.action_end()
                self._help.set(look.safe("  ".join(names[:40]) or "No file begins with that."))
                return
        self.action_move(1)

    def action_move(self, direction: int) -> None:
        widgets = list(self._inputs.values())
        position = next((n for n, widget in enumerate(widgets) if widget is self.focused), 0)
        self.set_focus(widgets[(position + direction) % len(widgets)])

    def on_input_submitted(self) -> None:
        self.action_submit()

    def action_submit(self) -> None:
        if self.is_active:
            self.dismiss({name: widget.value for name, widget in self._inputs.items()})
