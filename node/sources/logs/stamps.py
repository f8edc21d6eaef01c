"""Turns a log's local stamps, which have no zone and may have no year, into moments."""

import calendar
import re
import time
from datetime import timedelta, tzinfo
from functools import lru_cache

from neutop.node.common.clock import HOST_CLOCK, WallClock

_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"
_DAY = 86400
_SLACK = 60


def utc(minute: str) -> int:
    """Raises ValueError."""
    year, month, day, hour, minutes = map(int, re.split("[- :]", minute))
    if not (
        1971 <= year < 9000 and 1 <= month <= 12 and 1 <= day <= 31 and hour < 24 and minutes < 60
    ):
        raise ValueError(minute)
    return calendar.timegm((year, month, day, hour, minutes, 0))


@lru_cache(maxsize=256)
def _moments(minute: str, zone: tzinfo | None, host_zone: object) -> tuple[int, int]:
    """The two differ only in the hour that the end of summer time repeats. ``host_zone`` only
    keeps the cache right if TZ is changed."""

    def offset_at(stamp: int) -> int:
        return int((WallClock(zone=zone).local(stamp).utcoffset() or timedelta()).total_seconds())

    wall = utc(minute)
    offsets = [offset_at(wall + days * _DAY) for days in (-1, 1)]
    found = [wall - each for each in offsets if offset_at(wall - each) == each]
    return (min(found), max(found)) if found else (wall - offsets[0],) * 2


class Calendar:
    """One for each log, because what a stamp means can depend on the one before it."""

    def __init__(self, clock: WallClock = HOST_CLOCK) -> None:
        self._clock = clock
        self._last, self._repeating = 0, False

    def local(self, minute: str) -> int:
        first, second = _moments(minute, self._clock.zone, time.tzname)
        self._repeating = first != second and (
            self._repeating
            or first + _SLACK < self._last <= second + _SLACK
            or 0 <= self._clock.now() - second < 2 * _SLACK
        )
        self._last = second if self._repeating else first
        return self._last

    def yearless(self, minute: str) -> int:
        """As syslog writes it. The year is the latest that does not put it in the future."""
        now = self._clock.now()
        rest = f"{_MONTHS.index(minute[:3]) // 3 + 1}-{minute[4:].lstrip()}"
        year = self._clock.local(now + _DAY).year
        if _moments(f"{year}-{rest}", self._clock.zone, time.tzname)[0] > now + _DAY:
            year -= 1
        return self.local(f"{year}-{rest}")
