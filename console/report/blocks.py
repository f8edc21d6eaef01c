"""What a report is made of. All of its strings are plain text, which each form must escape."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from neutop.node.common.clock import WallClock
from neutop.widgets.waterfall import Bar

SIGNATURE = "<!-- neutop report -->"
Tone = str | None
"""bad, warn, good or quiet."""


class Text(NamedTuple):
    text: str
    tone: Tone = None
    label: str = ""


class Note(NamedTuple):
    """From the manual, where backticks mark a command."""

    text: str


class Code(NamedTuple):
    label: str
    lines: Sequence[str]


class Table(NamedTuple):
    headings: Sequence[str]
    numeric: Sequence[bool]
    rows: Sequence[tuple[Tone, Sequence[str]]]


class Waterfall(NamedTuple):
    bars: Sequence[Bar]


class Point(NamedTuple):
    time: float
    seconds: float | None
    outcome: str


class Scatter(NamedTuple):
    points: Sequence[Point]
    clock: WallClock


class Histogram(NamedTuple):
    buckets: Sequence[tuple[str, int]]


@dataclass(frozen=True)
class Card:
    badge: str
    tone: Tone
    title: str
    aside: str
    blocks: Sequence["Block"]


Block = Text | Note | Code | Table | Waterfall | Scatter | Histogram | Card


class Section(NamedTuple):
    title: str
    headline: str
    """The section in a few words, for the top of the page."""
    tone: Tone
    blocks: Sequence[Block]


class Report(NamedTuple):
    title: str
    about: Sequence[str]
    sections: Sequence[Section]
