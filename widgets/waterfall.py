"""Bars on a shared time axis. It imports no Textual, so the command line shares it."""

from collections.abc import Sequence
from typing import NamedTuple


class Bar(NamedTuple):
    label: str
    start: float | None
    """None for one that is not known, which gets no bar at all."""
    end: float | None
    figure: str
    tone: str | None = None


def waterfall(bars: Sequence[Bar], width: int) -> list[str]:
    if not bars:
        return []
    moments = [moment for bar in bars for moment in (bar.start, bar.end) if moment is not None]
    first, span = min(moments, default=0), (max(moments) - min(moments) if moments else 0) or 1
    labels, figures = max(len(bar.label) for bar in bars), max(len(bar.figure) for bar in bars)
    room = max(width - labels - figures - 3, 2)
    lines = []
    for bar in bars:
        drawn = ""
        if bar.start is not None and bar.end is not None:
            left, right = (round((t - first) / span * (room - 1)) for t in (bar.start, bar.end))
            drawn = " " * left + ("█" * (right - left + 1) if right > left else "│")
        lines.append(f"{bar.label:{labels}} {bar.figure:>{figures}}  {drawn}".rstrip())
    return lines
