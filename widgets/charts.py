"""Small charts, drawn as text."""

from collections.abc import Sequence
from math import ceil

from rich.text import Text

from neutop.widgets import look


def sparkline(values: Sequence[float | None], width: int) -> str:
    """The latest values, from zero up. One that is unknown leaves a gap; it is not a zero."""
    shown, levels = values[-width:] if width > 0 else (), look.glyphs().levels
    top = max((value for value in shown if value is not None), default=0) or 1
    return "".join(" " if v is None else levels[round(v / top * (len(levels) - 1))] for v in shown)


def bar(done: float, total: float, width: int) -> str:
    filled = int(width * min(done / total, 1)) if total else width
    return "█" * filled + "░" * (width - filled)


def histogram(buckets: Sequence[tuple[str, int]], width: int) -> Text:
    top = max((count for _, count in buckets), default=0) or 1
    labels, digits = max((len(label) for label, _ in buckets), default=0), len(f"{top:,}")
    room = max(width - labels - digits - 2, 1)
    return look.lines(
        *(
            # Rounded up, so that one slow call among thousands is visible.
            look.safe(
                f"{label:>{labels}} {count:>{digits},} ", ("█" * ceil(count * room / top), look.KEY)
            )
            for label, count in buckets
        )
    )
