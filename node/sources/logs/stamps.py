"""Converts a log's local timestamps, which have no zone and may have no year, to epoch seconds."""

import contextlib
import time
from datetime import datetime, tzinfo
from functools import lru_cache

from neutop.node.common.clock import HOST_CLOCK, WallClock

_DAY = 86400
_TOLERANCE = 60


@lru_cache(maxsize=256)
def _seconds(text: str, form: str, zone: tzinfo | None, host_zone: object) -> tuple[int, int]:
    """Raises ValueError. The two results differ only in the hour that repeats at the end of summer
    time. ``host_zone`` only keeps the cache correct if TZ is changed."""
    written = datetime.strptime(text, form)
    if not 1971 <= written.year < 9000:
        raise ValueError(text)
    first, second = (
        int(written.replace(tzinfo=written.tzinfo or zone, fold=fold).timestamp())
        for fold in (0, 1)
    )
    return first, max(first, second)


def zoned(minute: str, offset: str) -> int:
    """For an ISO 8601 timestamp, which states its own offset."""
    return _seconds(minute + offset, "%Y-%m-%dT%H:%M%z", None, None)[0]


class Calendar:
    """One for each log, because the meaning of a timestamp can depend on the previous one."""

    def __init__(self, clock: WallClock = HOST_CLOCK) -> None:
        self.clock = clock
        self._last, self._repeating = 0, False

    def local(self, minute: str, form: str = "%Y-%m-%d %H:%M") -> int:
        first, second = _seconds(minute, form, self.clock.zone, time.tzname)
        self._repeating = first != second and (
            self._repeating
            or first + _TOLERANCE < self._last <= second + _TOLERANCE
            or 0 <= self.clock.now() - second < 2 * _TOLERANCE
        )
        self._last = second if self._repeating else first
        return self._last

    def yearless(self, minute: str) -> int:
        """As syslog writes it. The year is the latest that does not put it in the future."""
        latest, form = self.clock.now() + _DAY, "%Y %b %d %H:%M"
        year = self.clock.local(latest).year
        with contextlib.suppress(ValueError):  # This year may have no 29 February.
            if _seconds(f"{year} {minute}", form, self.clock.zone, time.tzname)[0] <= latest:
                return self.local(f"{year} {minute}", form)
        return self.local(f"{year - 1} {minute}", form)
