"""Copying, for terminals with OSC 52 and without."""

import os

from textual.app import App

from neutop.commands.jobs import state
from neutop.node.common import debug_log
from neutop.node.common.errors import Unavailable


def copy(app: App[None], text: str) -> str:
    """A terminal never says whether it took the text, so it also goes to a file. Returns a
    sentence for the user."""
    app.copy_to_clipboard(text)
    with debug_log.ignored(OSError, Unavailable):
        path = state.subdirectory("", create=True) / "copied.txt"
        with open(state.open_private(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), "w") as file:
            file.write(text + "\n")
        return f"Copied, and saved in {path}"
    return "Sent to the terminal's clipboard."
