"""Parses a log line: oslo's formats, JSON, DevStack's, syslog's, and a container's."""

import contextlib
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
    context: str = ""
    """oslo's bracket with the request ids, the user and the project."""
    program: str = ""
    """The writer, if a prefix such as syslog's names it."""
    file: str = ""
    """A path, or ``journal:UNIT``."""
    line: int = 0
    """0 if it is not known."""

    @property
    def place(self) -> str:
        """Where an operator can read this line."""
        return f"{self.file}:{self.line}" if self.line else self.file

    @property
    def request(self) -> str:
        ids = _REQUEST.findall(self.context)
        return ids[-1] if ids else ""

    @property
    def global_request(self) -> str:
        """The id of the request in the service that called this one."""
        ids = _REQUEST.findall(self.context)
        return ids[0] if len(ids) > 1 else ""


_REQUEST = re.compile(r"\breq-[\w-]{1,40}")
_LEVEL = r"(TRACE|DEBUG|INFO|AUDIT|WARNING|ERROR|CRITICAL)"
_BODY = rf"{_LEVEL} (\S+) ?(\[[^\]]*\] )?(.*)"
_OSLO = re.compile(rf"(\d{{4}}-\d\d-\d\d \d\d:\d\d):(\d\d)(?:[.,](\d+)[.\d]*)? (\d+) {_BODY}", re.S)
_BARE = re.compile(_BODY, re.S)
_TAG = r"\S+ (\S+?)(?:\[(\d+)\])?: "
_SYSLOG = re.compile(rf"([A-Z][a-z]{{2}} [ \d]\d \d\d:\d\d):(\d\d(?:\.\d+)?) {_TAG}(.*)")
# After the stamp comes the prefix of a CRI runtime, Pebble or syslog, or none for `docker logs -t`.
_ISO = re.compile(
    r"(\d{4}-\d\d-\d\dT\d\d:\d\d):(\d\d(?:\.\d+)?)(Z|[+-]\d\d:?\d\d) "
    rf"(?:std(?:out|err) [FP] |\[([\w.-]+)\] |(?=\d{{4}}-\d\d-|\{{)|{_TAG})(.*)"
)
LABEL = (
    r"(?:\[pod/[\w.-]+/([\w.-]+)\] |([\w.-]+) +\| "
    r"|([\w./@+-]{1,200}?)(?:[:-]\d{1,12})?[: -])"
    r"(?=\d{4}-\d\d-\d\d[ T]\d\d:|[A-Z][a-z]{2} [ \d]\d \d\d:|\{\")"
)
"""What `kubectl logs --prefix`, `docker compose logs` and grep put before each line."""
_LABEL = re.compile(LABEL)
_OVS = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d):(\d\d(?:\.\d+)?)Z\|\d+\|(\w+)[^|]*\|(\w+)\|(.*)")
_BARE_OVS = re.compile(r"ovs\|\d+\|(\w+)[^|]*\|(\w+)\|(.*)")
_DHCP = r"(?:\d+ )?(DHCP[A-Z]+\(.*)"
_BARE_DNSMASQ = re.compile(_DHCP)
_DNSMASQ = re.compile(rf"([A-Z][a-z]{{2}} [ \d]\d \d\d:\d\d):(\d\d) dnsmasq-dhcp\[\d+\]: {_DHCP}")
DNSMASQ = "dnsmasq-dhcp"
_OVS_LEVELS = {"DBG": "DEBUG", "WARN": "WARNING", "ERR": "ERROR", "EMER": "CRITICAL"}
_COLOUR = re.compile(r"(?:\x1b|#033)\[[\d;]*m")
_ZONE_STEP, _WIDEST_ZONES, _DELAY = 900, 26 * 3600, 120


def parse(
    line: str,
    stamp: float | None = None,
    pid: int = 0,
    calendar: Calendar | None = None,
    file: str = "",
    number: int = 0,
) -> Record | None:
    """``stamp`` and ``pid`` come from an outer prefix, for a line that has none of its own."""
    if "[" in line and ("\x1b" in line or "#033" in line):
        line = _COLOUR.sub("", line)
    calendar = calendar or Calendar()
    try:
        if found := _OSLO.match(line):
            when = calendar.local(found[1]) + float(f"{found[2]}.{found[3] or 0}")
            if stamp is not None:
                when = _in_zone_of(stamp, when)
            level, logger, context, text = found.group(5, 6, 7, 8)
            return _record(when, int(found[4]), level, logger, context, text, file, number)
        record = _other_format(line, stamp, pid, calendar)
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        return None  # The caller counts the lines that cannot be parsed.
    return record._replace(file=file, line=number) if record else None


def _other_format(line: str, stamp: float | None, pid: int, calendar: Calendar) -> Record | None:
    if line.startswith("{"):
        return _from_json(json.loads(line), calendar)
    if found := _OVS.match(line):
        when = zoned(found[1], "Z") + float(found[2])
        if stamp is not None and 0 <= stamp - when < 1 and "." not in found[2]:
            when = stamp  # On the console, OVS writes whole seconds.
        return Record(when, pid, _OVS_LEVELS.get(found[4], found[4]), found[3], found[5])
    if stamp is not None and (found := _BARE_OVS.match(line)):
        return Record(stamp, pid, _OVS_LEVELS.get(found[2], found[2]), found[1], found[3])
    if stamp is not None and (found := _BARE.match(line)):
        return _record(stamp, pid, found[1], found[2], found[3], found[4])
    if stamp is not None and (found := _BARE_DNSMASQ.match(line)):
        return Record(stamp, pid, "INFO", DNSMASQ, found[1])
    if found := _DNSMASQ.match(line):
        return Record(calendar.yearless(found[1]) + int(found[2]), 0, "INFO", DNSMASQ, found[3])
    if found := _ISO.match(line):
        when = zoned(found[1], found[3]) + float(found[2])
        return _by(found[4] or found[5], parse(found[7], when, int(found[6] or 0), calendar))
    if stamp is not None:
        return None
    if found := _SYSLOG.match(line):
        when = calendar.yearless(found[1]) + float(found[2])
        return _by(found[3], parse(found[5], when, int(found[4] or 0), calendar))
    if found := _LABEL.match(line):
        return _by(found[1] or found[2] or found[3], parse(line[found.end() :], calendar=calendar))
    return None


def unwrapped(line: str, calendar: Calendar) -> tuple[float | None, str]:
    """For a line that is no record: the time of its prefix if it has one, and its own text."""
    with contextlib.suppress(ValueError, TypeError, KeyError, OverflowError, RecursionError):
        if line.startswith('{"log"'):
            data = json.loads(line)
            line = f"{data['time']} stdout F {data['log'].rstrip()}"
        if found := _ISO.match(line):
            return zoned(found[1], found[3]) + float(found[2]), found[7]
        if found := _SYSLOG.match(line):
            return calendar.yearless(found[1]) + float(found[2]), found[5]
    return None, line


def _by(program: str | None, record: Record | None) -> Record | None:
    """The innermost prefix is the nearest to the writer."""
    return record._replace(program=record.program or program) if record and program else record


def _in_zone_of(stamp: float, written: float) -> float:
    """oslo writes no zone, and a container's zone may not be the host's. An outer stamp is
    right about the zone, and the line's own is more exact."""
    shift = round((stamp - written) / _ZONE_STEP) * _ZONE_STEP
    if abs(shift) <= _WIDEST_ZONES and abs(stamp - written - shift) < _DELAY:
        return written + shift
    return written


def from_journal(entry: JournalEntry) -> Record | None:
    record = parse(entry.message, entry.time, entry.pid)
    if record is None and entry.logger is not None:
        line = f"{entry.level} {entry.logger} [-] {entry.message}\n{entry.traceback}"
        record = parse(line.rstrip(), entry.time, entry.pid)
    if record is None and entry.program == DNSMASQ:
        record = Record(entry.time, entry.pid, "INFO", DNSMASQ, entry.message)
    if record is None:
        return None
    context = record.context if record.request else entry.requests
    file = f"journal:{entry.program}"
    return record._replace(time=entry.time, context=context, program=entry.program, file=file)


def _record(
    when: float,
    pid: int,
    level: str,
    logger: str,
    context: str | None,
    text: str,
    file: str = "",
    number: int = 0,
) -> Record:
    tag = ""
    if text.startswith("[") and (end := text.find("] ", 0, 60)) > 0:
        tag, text = text[1:end], text[end + 2 :]
    continued = context is None and level == "ERROR"
    return Record(when, pid, level, logger, text, continued, tag, context or "", "", file, number)


def _from_json(data: dict[str, Any], calendar: Calendar) -> Record | None:
    if "log" in data:  # Docker's json-file driver.
        line = str(data["log"]).rstrip("\n")
        if "time" in data:
            line = f"{data['time']} stdout F {line}"
        return parse(line, calendar=calendar)
    message = str(data["message"])
    if summary := data.get("error_summary"):
        message += f": {summary}"
    elif trace := data.get("traceback"):
        message += "\n" + ("\n".join(map(str, trace)) if isinstance(trace, list) else str(trace))
    when, level = float(data["created"]), str(data["levelname"])
    if not 0 < when < 1e11:
        return None
    context = dict(data.get("context") or {})
    requests = f"{context.get('global_request_id')} {context.get('request_id')}"
    return _record(when, int(data.get("process") or 0), level, str(data["name"]), requests, message)
