"""Parses a log line: oslo's formats, JSON, DevStack's, syslog's, and a container's."""

import json
import re
from typing import Any, NamedTuple

from neutop.node.clients.journald import JournalEntry
from neutop.node.sources.logs.stamps import Calendar, zoned


class Record(NamedTuple):
    time: float
    pid: int
    level: str
    logger: str
    message: str
    continued: bool = False
    """A line of a traceback."""
    tag: str = ""
    """The text in brackets before the message: Nova's instance, or a connection's id."""


_LEVEL = r"(TRACE|DEBUG|INFO|AUDIT|WARNING|ERROR|CRITICAL)"
_BODY = rf"{_LEVEL} (\S+) ?(\[[^\]]*\] )?(.*)"
_OSLO = re.compile(rf"(\d{{4}}-\d\d-\d\d \d\d:\d\d):(\d\d)(?:[.,](\d+)[.\d]*)? (\d+) {_BODY}", re.S)
_BARE = re.compile(_BODY, re.S)
_SYSLOG = re.compile(
    r"([A-Z][a-z]{2} [ \d]\d \d\d:\d\d):(\d\d(?:\.\d+)?) \S+ \S+?(?:\[(\d+)\])?: (.*)"
)
_ISO = re.compile(
    r"(\d{4}-\d\d-\d\dT\d\d:\d\d):(\d\d(?:\.\d+)?)(Z|[+-]\d\d:?\d\d) "
    r"(?:std(?:out|err) [FP] |\S+ \S+?(?:\[(\d+)\])?: )(.*)"
)
_OVS = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d):(\d\d(?:\.\d+)?)Z\|\d+\|(\w+)[^|]*\|(\w+)\|(.*)")
_BARE_OVS = re.compile(r"ovs\|\d+\|(\w+)[^|]*\|(\w+)\|(.*)")
_OVS_LEVELS = {"DBG": "DEBUG", "WARN": "WARNING", "ERR": "ERROR", "EMER": "CRITICAL"}
_COLOUR = re.compile(r"(?:\x1b|#033)\[[\d;]*m")


def parse(
    line: str, stamp: float | None = None, pid: int = 0, calendar: Calendar | None = None
) -> Record | None:
    """``stamp`` and ``pid`` come from an outer prefix, for a line that has none of its own."""
    if "[" in line and ("\x1b" in line or "#033" in line):
        line = _COLOUR.sub("", line)
    calendar = calendar or Calendar()
    try:
        if found := _OSLO.match(line):
            when = calendar.local(found[1]) + float(f"{found[2]}.{found[3] or 0}")
            return _record(when, int(found[4]), *found.groups()[4:])
        if line.startswith("{"):
            return _from_json(json.loads(line), calendar)
        if found := _OVS.match(line):
            when = zoned(found[1], "Z") + float(found[2])
            return Record(when, pid, _OVS_LEVELS.get(found[4], found[4]), found[3], found[5])
        if stamp is not None and (found := _BARE_OVS.match(line)):
            return Record(stamp, pid, _OVS_LEVELS.get(found[2], found[2]), found[1], found[3])
        if stamp is not None:
            found = _BARE.match(line)
            return _record(stamp, pid, *found.groups()) if found else None
        if found := _ISO.match(line):
            when = zoned(found[1], found[3]) + float(found[2])
            return parse(found[5], when, int(found[4] or 0), calendar)
        if found := _SYSLOG.match(line):
            when = calendar.yearless(found[1]) + float(found[2])
            return parse(found[4], when, int(found[3] or 0), calendar)
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        pass  # The caller counts the lines that cannot be parsed.
    return None


def from_journal(entry: JournalEntry) -> Record | None:
    record = parse(entry.message, entry.time, entry.pid)
    if record is None and entry.logger is not None:
        line = f"{entry.level} {entry.logger} [-] {entry.message}\n{entry.traceback}"
        record = parse(line.rstrip(), entry.time, entry.pid)
    return record._replace(time=entry.time) if record else None


def _record(
    when: float, pid: int, level: str, logger: str, context: str | None, text: str
) -> Record:
    tag = ""
    if text.startswith("[") and (end := text.find("] ", 0, 60)) > 0:
        tag, text = text[1:end], text[end + 2 :]
    return Record(when, pid, level, logger, text, context is None and level == "ERROR", tag)


def _from_json(data: dict[str, Any], calendar: Calendar) -> Record | None:
    if "log" in data:  # Docker's json-file driver.
        return parse(str(data["log"]).rstrip("\n"), calendar=calendar)
    message = str(data["message"])
    if summary := data.get("error_summary"):
        message += f": {summary}"
    elif trace := data.get("traceback"):
        message += "\n" + ("\n".join(map(str, trace)) if isinstance(trace, list) else str(trace))
    when, level = float(data["created"]), str(data["levelname"])
    if not 0 < when < 1e11:
        return None
    return _record(when, int(data.get("process") or 0), level, str(data["name"]), "", message)
