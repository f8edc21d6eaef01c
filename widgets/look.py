"""Glyphs and styles. Colours are the terminal's own, and so is the background."""

import os
import sys
import textwrap
from collections.abc import Sequence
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


_UNICODE = Glyphs("✖", "▲", "●", "○", "…", "▁▂▃▄▅▆", plain=False)
_PLAIN = Glyphs("X", "!", "+", "-", "~", "_.-=▒█", plain=True)


@cache
def glyphs() -> Glyphs:
    """A node's own console has the box and block characters of code page 437, and few others."""
    basic = os.environ.get("TERM", "").startswith(("linux", "vt", "ansi"))
    encoding = sys.__stdout__.encoding if sys.__stdout__ else ""
    return _PLAIN if basic or "utf" not in encoding.lower() else _UNICODE


PLAIN, DIM, BOLD = Style(), Style(dim=True), Style(bold=True)
KEY, GOOD = Style(color="cyan", bold=True), Style(color="green")
TONES = {"bad": Style(color="red"), "warn": Style(color="yellow"), None: PLAIN}


def use_light_colours() -> None:
    """Cyan and yellow cannot be read on white."""
    global KEY
    KEY = Style(color="blue", bold=True)
    TONES["warn"] = Style(color="magenta" if glyphs().plain else "color(130)")


def mark(tone: str | None) -> str:
    """A glyph for the tone, so that colour is never the only signal."""
    return {"bad": glyphs().bad, "warn": glyphs().warn}.get(tone or "", " ")


def safe(*parts: str | tuple[str, Style]) -> Text:
    """Text in which nothing is markup or an escape sequence, wherever it came from."""
    pairs = [(part, PLAIN) if isinstance(part, str) else part for part in parts]
    return Text.assemble(*((printable(text), style) for text, style in pairs))


def lines(*each: Text) -> Text:
    return Text("\n").join(each)


def labelled(pairs: Sequence[tuple[str, str]], width: int, least: int = 0) -> Text:
    """Each name with its value beside it. A pair whose value is empty is left out. ``least`` is
    the least width of the names."""
    margin = min(max([least, *(len(name) for name, value in pairs if value)]), 15) + 1
    result, previous = [], ""
    for name, value in pairs:
        for line in wrap(value, max(width - margin, 10)):
            label = "" if name == previous else name[: margin - 1]
            result.append(safe((label.ljust(margin), DIM), line))
            previous = name
    return lines(*result)


def wrap(text: str, width: int, max_lines: int | None = None) -> list[str]:
    return textwrap.wrap(printable(text), width, max_lines=max_lines, break_on_hyphens=False)


def hints(*pairs: tuple[str, str]) -> Text:
    return safe(*(part for key, what in pairs for part in ((key, KEY), f" {what}  ")))
