"""The time zone of a copied node, and the time at which the report was made."""

import logging
import os
import re
import time
import zoneinfo
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone, tzinfo

from dateutil import parser  # type: ignore[import-untyped]

from neutop.node.common.clock import zone_of_rule
from neutop.node.common.debug_log import ignored
from neutop.node.sources.tree.files import Tree

log = logging.getLogger(__name__)
_DATE = "/sos_commands/date/date", "/sos_commands/general/date", "/date"
_DATE_UTC = "/sos_commands/date/date_--utc", "/sos_commands/general/date_--utc"
_TIMEDATECTL = "/sos_commands/systemd/timedatectl", "/sos_commands/date/timedatectl"
_RULE = re.compile(r"\n([A-Za-z<][-+<>,./:\w]{3,80})\n\Z", re.ASCII)
_QUARTER = timedelta(minutes=15)


def stamp(text: str) -> datetime | None:
    """The first line, as ``date`` or ``timedatectl`` prints it in English. A zone abbreviation
    becomes the zone's name, and its offset is 0."""
    line = text.strip().partition("\n")[0][:200]
    with ignored(ValueError, ArithmeticError):
        found: datetime = parser.parse(line, default=datetime.min, tzinfos=_stated_zone)
        return found if 1971 <= found.year < 3000 else None
    return None


def _stated_zone(name: str | None, offset: int | None) -> tzinfo:
    return timezone(timedelta(seconds=offset or 0), name or "")


class ReportDates:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        # Newer reports keep the output of timedatectl under the name "date".
        texts = [self._text(path) for path in (*_DATE, *_TIMEDATECTL)]
        self._status = next((text for text in texts if "Local time:" in text), "")
        local = self._status.partition("Local time:")[2]
        self._local = next(filter(None, map(stamp, (local, *texts))), None)
        self._utc = stamp(self._status.partition("Universal time:")[2] or self._text(*_DATE_UTC))

    def _text(self, *paths: str) -> str:
        with ignored(OSError):
            return self._tree.text(*paths) or ""
        return ""

    def zone(self) -> tuple[tzinfo | None, str]:
        """The zone that the node's logs were written in, and where it was found."""
        offset, name = self._offset(), self._local.tzname() if self._local else None
        for zone, origin in self._zones():
            then = datetime.fromtimestamp(self.reported(zone) or time.time(), zone)
            if then.utcoffset() == offset or (offset is None and name in (None, "", then.tzname())):
                return zone, origin
            log.debug("zone %s does not agree with the report's date", origin)
        offset = self._offset_by_abbreviation() if offset is None else offset
        if offset is not None:
            digits = datetime.now(timezone(offset)).strftime("%z")
            return timezone(offset, digits), f"{timezone(offset)}, from the report's date"
        if chosen := os.environ.get("TZ"):
            return None, f"{chosen}, from TZ: the copy names no zone"
        return timezone.utc, "UTC, because the copy names no zone; set TZ if that is wrong"

    def reported(self, zone: tzinfo | None) -> float | None:
        """When the report was made."""
        if self._utc:
            return self._utc.timestamp()
        return self._local.replace(tzinfo=zone).timestamp() if self._local else None

    def _zones(self) -> Iterator[tuple[tzinfo, str]]:
        stated = re.search(r"Time zone: (\S+)", self._status)
        with ignored(OSError):
            link = self._tree.link_target("/etc/localtime").rpartition("zoneinfo/")[2]
            stated = stated or re.match(r"(\S+)", link)
        if stated:
            yield from _named_zone(stated[1])
        if rule := _RULE.search(self._text("/etc/localtime")[-100:]):  # A zone file ends with it.
            with ignored(ValueError):
                yield zone_of_rule(rule[1]), f"{rule[1]}, from /etc/localtime"
        yield from _named_zone(self._text("/etc/timezone").strip())

    def _offset(self) -> timedelta | None:
        """Rounded, because the two commands did not run in the same second."""
        if self._local and self._utc:
            difference = self._local.replace(tzinfo=timezone.utc) - self._utc
            if abs(difference) <= timedelta(hours=15):
                return round(difference / _QUARTER) * _QUARTER
        return (self._local.utcoffset() or None) if self._local else None

    def _offset_by_abbreviation(self) -> timedelta | None:
        """None for an abbreviation such as IST, which several zones use."""
        if not (self._local and (name := self._local.tzname())):
            return None
        if name in ("UTC", "GMT"):
            return timedelta()
        zones = map(zoneinfo.ZoneInfo, zoneinfo.available_timezones())
        moments = (self._local.replace(tzinfo=zone) for zone in zones)
        offsets = {each.utcoffset() for each in moments if each.tzname() == name}
        return offsets.pop() if len(offsets) == 1 else None


def _named_zone(name: str) -> Iterator[tuple[tzinfo, str]]:
    with ignored(ValueError, OSError, zoneinfo.ZoneInfoNotFoundError):
        yield zoneinfo.ZoneInfo(name), name
