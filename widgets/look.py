"""Glyphs and styles. Colours are the terminal's own, and so is the background."""

import os
import sys
from dataclasses import dataclass
from functools import cache

from rich.style import Style
from rich.text import Text

from neutop.widgets.text import printable


@dataclass(frozen=True, slots=True)
class Glyphs:
    bad: str
    warn: str
    on: str
    off: str
    more: str
    levels: str
    plain: bool


_RICH = Glyphs("✖", "▲", "●", "○", "…", "▁▂▃▄▅▆", plain=False)
_PLAIN = Glyphs("X", "!", "+", "-", "~", "_.-=▒█", plain=True)


@cache
def glyphs() -> Glyphs:
    """A node's own console has the box and block characters of code page 437, and few others."""
    bare = os.environ.get("TERM", "").startswith(("linux", "vt", "ansi"))
    return (
        _PLAIN
        if bare or "utf" not in ((sys.__stdout__ and sys.__stdout__.encoding) or "").lower()
        else _RICH
    )


PLAIN, DIM, BOLD = Style(), Style(dim=True), Style(bold=True)
KEY, GOOD = Style(color="cyan", bold=True), Style(color="green")
TONES = {"bad": Style(color="red"), "warn": Style(color="yellow"), None: PLAIN}


def use_light_colours() -> None:
    """Cyan and yellow cannot be read on white."""
    global KEY
    KEY = Style(color="blue", bold=True)
    TONES["warn"] = Style(color="magenta" if glyphs().plain else "color(130)")


def mark(tone: str | None) -> str:
    """So that colour is never the only signal."""
    return {"bad": glyphs().bad, "warn": glyphs().warn}.get(tone or "", " ")


def safe(*parts: str | tuple[str, Style]) -> Text:
    """Text in which nothing is markup or an escape sequence, wherever it came from."""
    pairs = [(part, PLAIN) if isinstance(part, str) else part for part in parts]
    return Text.assemble(*((printable(text), style) for text, style in pairs))


def lines(*each: Text) -> Text:
    return Text("\n").join(each)


def hints(*pairs: tuple[str, str]) -> Text:
    return safe(*(part for key, what in pairs for part in ((key, KEY), f" {what}  ")))
