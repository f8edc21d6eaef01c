"""A report as Markdown, for a ticket. Its plots are drawn in characters."""

import re
from collections.abc import Sequence

from neutop.console.report import blocks
from neutop.node.common import units
from neutop.node.common.clock import WallClock
from neutop.widgets.text import printable
from neutop.widgets.waterfall import waterfall

_WIDTH, _PERIODS = 78, 12
_WORD = r"[\w.:/@%?=#+-]"
_ACTIVE = re.compile(
    # A tracker makes links of addresses, @names and #numbers even when they are escaped.
    rf"(?P<link>(?<!{_WORD})(?={_WORD}*?(?://|@|#\d|\w\.[^\W\d_]{{2}})){_WORD}*[\w/@])"
    r"|[\\`*\[\]|~#$<>&]|(?<![^\W_])_|_(?![^\W_])|^[-+=]"
)
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}


def _defuse(found: re.Match[str]) -> str:
    return f"`{found[0]}`" if found["link"] else _ENTITIES.get(found[0]) or f"\\{found[0]}"


def _safe(text: str) -> str:
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", _ACTIVE.sub(_defuse, printable(text).strip()))


def _fenced(lines: Sequence[str]) -> str:
    text = "\n".join(map(printable, lines))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def page(report: blocks.Report) -> str:
    parts = [blocks.SIGNATURE, f"# {_safe(report.title)}", *map(_safe, report.about)]
    parts.append("\n".join(f"- **{s.title}:** {_safe(s.headline)}" for s in report.sections))
    for section in report.sections:
        parts += f"## {section.title}", *map(_block, section.blocks)
    return "\n\n".join(parts) + "\n"


def _block(block: blocks.Block) -> str:
    match block:
        case blocks.Text(text, _, label):
            return f"**{_safe(label)}:** {_safe(text)}" if label else _safe(text)
        case blocks.Note(text):
            pieces = enumerate(re.split("`([^`]+)`", printable(text)))
            joined = " ".join(f"`{part}`" if n % 2 else _safe(part) for n, part in pieces)
            return re.sub(r"` ([.,;:] )", r"`\1", f"{joined} ").strip()
        case blocks.Code(label, lines):
            return f"**{label}:**\n\n{_fenced(lines)}"
        case blocks.Card(badge, _, title, aside, inner):
            heading = f"### {_safe(badge.upper())}: {_safe(title)}"
            return "\n\n".join([heading, _safe(aside), *map(_block, inner)])
        case blocks.Table(headings, numeric, rows):
            rule = ["---:" if each else "---" for each in numeric]
            cells = [headings, rule, *([*map(_safe, row)] for _, row in rows)]
            return "\n".join(f"| {' | '.join(line)} |" for line in cells)
        case blocks.Waterfall(bars):
            return _fenced(waterfall(bars, _WIDTH))
        case blocks.Scatter(points, clock):
            return _bars("The slowest call, by when it began", _slowest(points, clock))
        case blocks.Histogram(buckets):
            return _bars("Answered calls, by latency", [(a, units.count(n), n) for a, n in buckets])


def _slowest(points: Sequence[blocks.Point], clock: WallClock) -> list[tuple[str, str, float]]:
    first = min(point.time for point in points)
    step = max((max(point.time for point in points) - first) / _PERIODS * 1.001, 1)
    periods: dict[int, list[blocks.Point]] = {}
    for point in points:
        periods.setdefault(int((point.time - first) / step), []).append(point)
    rows = []
    for number, calls in sorted(periods.items()):
        longest = max((call.seconds for call in calls if call.seconds is not None), default=None)
        notes = sorted({call.outcome for call in calls} - {"replied"})
        figure = ", ".join(notes if longest is None else [*notes, units.duration(longest)])
        rows.append((clock.show(first + number * step), figure, longest or 0))
    return rows


def _bars(title: str, rows: Sequence[tuple[str, str, float]]) -> str:
    labels, figures = max(len(row[0]) for row in rows), max(len(row[1]) for row in rows)
    scale = (_WIDTH - labels - figures - 4) / (max(row[2] for row in rows) or 1)
    lines = []
    for label, figure, value in rows:
        bar = "█" * round(value * scale) or ("│" if value else "")
        lines.append(f"{label:{labels}}  {figure:>{figures}}  {bar}")
    return _fenced([title, *map(str.rstrip, lines)])
