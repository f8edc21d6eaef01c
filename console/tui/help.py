"""The keys, and what the columns on screen mean."""

from collections.abc import Sequence
from typing import Any

from rich.text import Text

from neutop.node.views import NAMES
from neutop.node.views.view import View
from neutop.widgets import look


def help_text(keys: Sequence[tuple[str, str]], view: View[Any], width: int) -> Text:
    columns = [(each.title or name, each.help) for name, each in view.columns.items()]
    command = f"show {view.name}" if view.name in NAMES else "check"
    heading = look.safe((f"{view.help} (neutop {command})", look.BOLD))
    return look.lines(look.labelled(keys, width), Text(), heading, look.labelled(columns, width))
