"""Inline SVG. The page's style sheet gives the colours, so that they follow its theme."""

import math
from collections.abc import Iterator, Sequence
from html import escape

from neutop.console.report.blocks import Point
from neutop.node.common import units
from neutop.node.common.clock import WallClock
from neutop.widgets.waterfall import Bar

_WIDTH, _ROW = 860, 21
_STEPS = (
    0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600,
    900, 1800, 3600, 7200, 10800, 21600, 43200, 86400,
)  # fmt: skip


def _svg(height: float, label: str, parts: Sequence[str]) -> str:
    opening = f'<svg viewBox="0 0 {_WIDTH} {height:.0f}" role="img" aria-label="{label}">'
    return f"{opening}{''.join(parts)}</svg>"


def _text(x: float, y: float, text: str, anchor: str = "start", style: str = "") -> str:
    place = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"'
    return f'<text {place} class="{style}">{escape(text)}</text>'


def _rule(x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<path class="rule" d="M{x1:.0f} {y1:.0f}L{x2:.0f} {y2:.0f}"/>'


def _box(x: float, y: float, width: float, tone: str | None) -> str:
    place = f'x="{x:.1f}" y="{y:.0f}" width="{max(width, 2):.1f}" height="{_ROW - 8}"'
    return f'<rect {place} rx="2" class="{tone or ""}"/>'


def _ticks(first: float, last: float, least: float = 0) -> Iterator[float]:
    """At most seven round numbers in that range."""
    wanted = max((last - first) / 6, least)
    step = next((each for each in _STEPS if each >= wanted), math.ceil(wanted / 86400) * 86400)
    return (n * step for n in range(math.ceil(first / step), math.floor(last / step) + 1))


def _round(seconds: float) -> str:
    return f"{seconds * 1000:g} ms" if 0 < seconds < 1 else f"{seconds:g} s"


def waterfall(bars: Sequence[Bar]) -> str:
    moments = [moment for bar in bars for moment in (bar.start, bar.end) if moment is not None]
    first = min(moments, default=0)
    span, left, bottom = max(moments, default=0) - first or 1, 250, len(bars) * _ROW
    scale = (_WIDTH - left - 25) / span
    parts: list[str] = []
    for tick in _ticks(0, span) if moments else ():
        x = left + tick * scale
        parts += _rule(x, 0, x, bottom), _text(x, bottom + 15, _round(tick), "middle", "quiet")
    for row, bar in enumerate(bars):
        top, style = row * _ROW, "quiet" if bar.start is None else ""
        parts.append(_text(0, top + 15, bar.label, style=style))
        parts.append(_text(left - 14, top + 15, bar.figure, "end", bar.tone or style))
        if bar.start is not None and bar.end is not None:
            x, width = left + (bar.start - first) * scale, (bar.end - bar.start) * scale
            parts.append(_box(x, top + 4, width, bar.tone))
    return _svg(bottom + 20, "The stages of the boot, on one time axis", parts)


def histogram(buckets: Sequence[tuple[str, int]]) -> str:
    left, most = 80, max(count for _, count in buckets) or 1
    parts = [_text(0, 14, "Answered calls, by latency", style="quiet")]
    for row, (label, count) in enumerate(buckets, 1):
        top, width = row * _ROW, count / most * (_WIDTH - left - 70)
        parts.append(_text(left - 10, top + 15, label, "end"))
        if count:
            parts.append(_box(left, top + 4, width, None))
        parts.append(_text(left + width + 8, top + 15, units.count(count), style="quiet"))
    return _svg((len(buckets) + 1) * _ROW, "Answered calls, by latency", parts)


def _marker(x: float, y: float, outcome: str) -> str:
    if outcome == "timeout":
        return f'<path class="timeout" d="M{x - 4:.0f} {y - 4:.0f}l8 8m0 -8l-8 8"/>'
    return f'<circle class="{outcome}" cx="{x:.0f}" cy="{y:.0f}" r="3"/>'


def scatter(points: Sequence[Point], clock: WallClock) -> str:
    """Latency against time. A timeout whose start is unknown has a lane of its own."""
    left, right, top, bottom = 80, _WIDTH - 35, 34, 250
    first, last = min(p.time for p in points) - 1, max(p.time for p in points) + 1
    powers = [math.log10(max(p.seconds, 0.001)) for p in points if p.seconds is not None]
    low, high = math.floor(min([*powers, -2])), math.ceil(max([*powers, 0]))
    lane, parts = top, [_text(0, 14, "Each call's latency, by when it began", style="quiet")]
    if len(powers) < len(points):
        parts.append(_rule(left, lane, right, lane))
        parts.append(_text(left - 10, lane + 4, "untimed", "end", "quiet"))
        top += 28

    def x_of(moment: float) -> float:
        return left + (moment - first) / (last - first) * (right - left)

    def y_of(seconds: float | None) -> float:
        share = (math.log10(max(seconds or 0, 0.001)) - low) / (high - low)
        return lane if seconds is None else bottom - share * (bottom - top)

    for seconds in (10.0**power for power in range(low, high + 1)):
        y = y_of(seconds)
        parts += _rule(left, y, right, y), _text(left - 10, y + 4, _round(seconds), "end", "quiet")
    form = "%m-%d %H:%M" if last - first > 43200 else "%T"
    for tick in _ticks(first, last, least=1):
        x, label = x_of(tick), clock.local(tick).strftime(form)
        parts += _rule(x, bottom, x, bottom + 5), _text(x, bottom + 19, label, "middle", "quiet")
    for place, outcome in enumerate(("replied", "pending", "timeout")):
        x = right - 230 + place * 85
        parts += _marker(x, 10, outcome), _text(x + 9, 14, outcome, style="quiet")
        # Calls that would be drawn on top of one another are drawn once.
        calls = [point for point in points if point.outcome == outcome]
        spots = {(x_of(p.time) // 3 * 3, y_of(p.seconds) // 3 * 3 + 1) for p in calls}
        parts += [_marker(*spot, outcome) for spot in sorted(spots)]
    return _svg(bottom + 26, "The latency of each call, by when it began", parts)
