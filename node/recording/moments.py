"""Times and durations as people type them."""

import contextlib
import re
from datetime import timedelta

from neutop.node.common.clock import WallClock
from neutop.node.common.errors import BadInput

_UNITS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_PART = r"(\d{1,12}(?:\.\d+)?) ?(min|[smhd]|$) ?"
FORMS = "03:12:44, 2031-05-17 03:12, start+90s, end-5m, or seconds since 1970"


def duration(text: str) -> float:
    """Such as 90, 15m or 1h30m. Raises ValueError."""
    text = text.strip().lower()
    if len(text) > 60 or not re.fullmatch(f"(?:{_PART})+", text):
        raise ValueError(text)
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text))


def moment(text: str, start: float, end: float, clock: WallClock) -> float:
    """The default zone is the recorded node's. The default date is the latest that fits."""
    try:
        found = _parse(text.strip().lower(), start, end, clock)
    except (ValueError, OverflowError):
        raise BadInput(f"{text!r} is not a time; give one like {FORMS}") from None
    if not start - 1 < found < end + 1:  # The two ends are shown to the second.
        span = f"{clock.show_dated(start)} to {clock.show_dated(end)}"
        raise BadInput(f"{text} is outside the recording, {span}")
    return min(max(found, start), end)


def _parse(text: str, start: float, end: float, clock: WallClock) -> float:
    if text in ("start", "end"):
        return start if text == "start" else end
    if offset := re.fullmatch(r"(?:start ?)?\+ ?(.+)|(?:end ?)?- ?(.+)", text):
        return start + duration(offset[1]) if offset[1] else end - duration(offset[2])
    with contextlib.suppress(ValueError):
        seconds = duration(text.removeprefix("@"))
        return seconds if seconds > 1e9 or seconds >= start else start + seconds
    parts = re.fullmatch(r"(?:(\d{4}-\d\d-\d\d)[ t])?(\d\d?)(:\d\d[\d:.,]*) ?(\S*)", text)
    if parts is None:
        raise ValueError(text)
    from dateutil.parser import isoparse  # type: ignore[import-untyped]

    date, hours, minutes, zone = parts.groups("")
    days = [date] if date else [clock.local(end).date() + timedelta(days) for days in (1, 0, -1)]
    typed = [isoparse(f"{day}T{hours:0>2}{minutes}{zone.replace('utc', 'z')}") for day in days]
    candidates: list[float] = [t.replace(tzinfo=t.tzinfo or clock.zone).timestamp() for t in typed]
    return next((each for each in candidates if each < end + 1), candidates[-1])
