"""The time zone of a copied node, and what its clock said when the report was made."""

import calendar
import contextlib
import os
import re
import time
import zoneinfo
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone, tzinfo
from typing import NamedTuple

from neutop.node.common.clock import zone_of_rule
from neutop.node.sources.tree.files import Tree

_DATE = "/sos_commands/date/date", "/sos_commands/general/date", "/date"
_DATE_UTC = "/sos_commands/date/date_--utc", "/sos_commands/general/date_--utc"
_TIMEDATECTL = "/sos_commands/systemd/timedatectl", "/sos_commands/date/timedatectl"
_MONTHS = "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"
_TIME = re.compile(r"\b(\d\d?):(\d\d):(\d\d)(?: ([AP])M\b)?(?: ([A-Z]{3,5}\b|[+-]\d{2,4}\b))?")
_RULE = re.compile(r"\n([A-Za-z<][-+<>,./:\w]{3,80})\n\Z", re.ASCII)
_QUARTER = 900


class Stamp(NamedTuple):
    wall: int
    """What the clock showed, counted as if it were UTC."""
    abbreviation: str | None


def stamp(text: str) -> Stamp | None:
    """As ``date`` prints it in the C locale and in English ones, or as ``timedatectl`` does."""
    text = text[:200]
    if not (clock := _TIME.search(text)):
        return None
    rest = text.replace(clock[0], " ")
    month = re.search("|".join(_MONTHS), rest)
    year, day = re.search(r"\b\d{4}\b", rest), re.search(r"\b\d\d?\b", rest)
    if iso := re.search(r"(\d{4})-(\d\d)-(\d\d)", rest):
        date = int(iso[1]), int(iso[2]), int(iso[3])
    elif month and year and day:
        date = int(year[0]), _MONTHS.index(month[0]) + 1, int(day[0])
    else:
        return None
    if not (1971 <= date[0] < 3000 and 1 <= date[1] <= 12):
        return None
    hour = int(clock[1]) % 12 + 12 * (clock[4] == "P") if clock[4] else int(clock[1])
    return Stamp(calendar.timegm((*date, hour, int(clock[2]), int(clock[3]))), clock[5])


class ReportDates:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        # Newer reports keep the output of timedatectl under the name "date".
        texts = [self._text(path) for path in (*_DATE, *_TIMEDATECTL)]
        self._status = next((text for text in texts if "Local time:" in text), "")
        utc = self._status.partition("Universal time:")[2] or self._text(*_DATE_UTC)
        self._local = next(filter(None, map(stamp, (self._status, *texts))), None)
        self._utc = stamp(utc)

    def _text(self, *paths: str) -> str:
        with contextlib.suppress(OSError):
            return self._tree.text(*paths) or ""
        return ""

    def zone(self) -> tuple[tzinfo | None, str]:
        """The zone that the node's logs were written in, and where that is known from."""
        offset, word = self._offset(), self._local and self._local.abbreviation
        for zone, origin in self._zones():
            then = datetime.fromtimestamp(self.reported(zone) or time.time(), zone)
            if offset is None and word in (None, then.tzname()):
                return zone, origin
            if offset is not None and then.utcoffset() == timedelta(seconds=offset):
                return zone, origin
        offset = self._offset_by_abbreviation() if offset is None else offset
        if offset is not None:
            sign, hours, minutes = "-" if offset < 0 else "+", *divmod(abs(offset) // 60, 60)
            zone = timezone(timedelta(seconds=offset), f"{sign}{hours:02}{minutes:02}")
            return zone, f"UTC{sign}{hours:02}:{minutes:02}, by the report's date"
        if chosen := os.environ.get("TZ"):
            return None, f"{chosen}, by TZ: the copy names no zone"
        return timezone.utc, "UTC, as the copy names no zone; set TZ if that is wrong"

    def reported(self, zone: tzinfo | None) -> float | None:
        """When the report was made."""
        if self._utc or not self._local:
            return self._utc.wall if self._utc else None
        shown = datetime.fromtimestamp(self._local.wall, timezone.utc)
        return shown.replace(tzinfo=zone).timestamp()

    def _zones(self) -> Iterator[tuple[tzinfo, str]]:
        stated = re.search(r"Time zone: (\S+)", self._status)
        with contextlib.suppress(OSError):
            link = self._tree.link_target("/etc/localtime").rpartition("zoneinfo/")[2]
            stated = stated or re.match(r"(\S+)", link)
        if stated:
            yield from _named_zone(stated[1])
        if rule := _RULE.search(self._text("/etc/localtime")[-100:]):  # A zone file ends with it.
            with contextlib.suppress(ValueError):
                yield zone_of_rule(rule[1]), f"{rule[1]}, by /etc/localtime"
        yield from _named_zone(self._text("/etc/timezone").strip())

    def _offset(self) -> int | None:
        """The two commands ran a moment apart."""
        if not (self._local and self._utc) or abs(self._local.wall - self._utc.wall) > 15 * 3600:
            return None
        return round((self._local.wall - self._utc.wall) / _QUARTER) * _QUARTER

    def _offset_by_abbreviation(self) -> int | None:
        """None for one such as IST, which stands for several."""
        if not (self._local and (word := self._local.abbreviation)):
            return None
        if word[0] in "+-":
            return int(word[:3]) * 3600 + int(word[0] + (word[3:] or "0")) * 60
        if word in ("UTC", "GMT"):
            return 0
        moments = (
            datetime.fromtimestamp(self._local.wall, zoneinfo.ZoneInfo(name))
            for name in zoneinfo.available_timezones()
        )
        offsets = {each.utcoffset() for each in moments if each.tzname() == word}
        only = offsets.pop() if len(offsets) == 1 else None
        return None if only is None else int(only.total_seconds())


def _named_zone(name: str) -> Iterator[tuple[tzinfo, str]]:
    with contextlib.suppress(ValueError, OSError, zoneinfo.ZoneInfoNotFoundError):
        yield zoneinfo.ZoneInfo(name), name
