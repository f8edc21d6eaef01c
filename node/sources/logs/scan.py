"""Finds the few useful lines in a block of log, and counts the lines that are not valid."""

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import tzinfo
from functools import cache
from itertools import count

from neutop.node.clients import names
from neutop.node.clients.journald import JournalEntry
from neutop.node.common import units
from neutop.node.common.clock import WallClock
from neutop.node.model import Change
from neutop.node.sources.logs import catalogue, records
from neutop.node.sources.logs.calls import TIMED_OUT
from neutop.node.sources.logs.dispatch import DEBUG_PREFIXES, KEYWORDS, Interpreter
from neutop.node.sources.logs.errors import EXCEPTION
from neutop.node.sources.logs.lines import Position
from neutop.node.sources.logs.stamps import Calendar


def _any_of(words: Iterable[str]) -> bytes:
    return b"|".join(re.escape(word.encode()) for word in words)


_OSLO = rb"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d[.,\d]* \d+ "
# One pass at C speed skips the DEBUG lines that are not needed, and blank and indented lines,
# which continue a message. Only the other lines reach Python.
_CANDIDATE = re.compile(
    rb"\n(?![-\d]{10} [:.\d]{12} \d+ DEBUG [^ ]+ \[[^\]]*\] "
    # The agent's answers to casts, and the steps within its loop, only begin like useful lines.
    rb"(?:(?!\[|%s)|Replied success message with id None|Agent rpc_loop - iteration:\d+ - )"
    rb"|[\r\n\t ]|\Z)([^\n]*)" % _any_of(DEBUG_PREFIXES)
)
_LINE_START = re.compile(
    rb"(%s[A-Z]+ )|\d{4}-\d\d-\d\dT[\d:.]{8,}[Z+-].{9}|[A-Z][a-z][a-z] [ \d]\d \d\d:|\{.*\}\r?$|%s"
    % (_OSLO, records.LABEL.encode())
)
_ERROR_LINE = re.compile(
    rb"\n(?![-\d]{10} [:.\d]{12} \d+ (?:DEBUG|INFO (?!oslo.messaging|\S+common.config))"
    rb"|[\r\n\t ]|\Z)([^\n]*)"
)
"""For a log of which only the errors matter, and the lines that say that one has ended."""
_USEFUL = re.compile(rb"(?:%s).{0,200}?[0-9a-f]{8}|\b(?:ERROR|CRITICAL) " % _any_of(KEYWORDS))
"""A known message with an id, or an error."""
_CRI_FRAGMENT = re.compile(rb"^(\S+ std(?:out|err)) P (.*)(\n+)\S+ std(?:out|err) ([FP]) ", re.M)


@cache
def _keywords() -> re.Pattern[bytes]:
    at_info = (text for it in catalogue.load().entries if it.at_info for text in it.contains)
    return re.compile(_any_of((*KEYWORDS, *at_info)))


class Scanner:
    def __init__(
        self,
        interpreter: Interpreter,
        calendar: Calendar | None = None,
        others: "Scanners | None" = None,
    ) -> None:
        """In a log that several programs share, ``others`` get the lines that are theirs."""
        self.interpreter, self.calendar = interpreter, calendar or Calendar()
        self._others = others
        self.last_time, self._has_records = 0.0, False
        self._invalid = self._notable = 0
        self._stamp, self._in_traceback = 0.0, False

    @property
    def doubtful(self) -> int:
        """The skipped lines that could change an answer. Programs also print other text, but a
        log with nothing else is in a format that is not known."""
        is_known = self.last_time or self._has_records
        return self.interpreter.truncated + (self._notable if is_known else self._invalid)

    @property
    def skipped(self) -> int:
        return self._invalid + self.interpreter.truncated

    def scan(self, block: bytes, position: Position | None = None) -> list[Change]:
        """``block`` is complete lines."""
        position = position or Position()
        block, added = _repaired(block)
        data, changes = b"\n" + block, list[Change]()
        known, number, counted = position.line is not None, (position.line or 0) - added, 0
        readers, keyword = {self}, _keywords()
        for found in (_ERROR_LINE if self.interpreter.errors_only else _CANDIDATE).finditer(data):
            start = _LINE_START.match(line := found[1])
            if start and not (start[1] or self._in_traceback or keyword.search(line)):
                continue
            if known:
                number += data.count(b"\n", counted, counted := found.start(1))
            record = self._record(line, position.file, max(number, 0)) if start else None
            self._has_records |= record is not None
            if record is None:
                self._unstamped(line, position.file, max(number, 0))
                continue
            self._stamp, self._in_traceback = record.time, False
            if not record.program:
                changes += self.interpreter.read(record)
            elif reader := self._reader_of(record.program):
                changes += reader.interpreter.read(record)
                readers.add(reader)
        for reader in readers:
            changes += reader.interpreter.errors.flush()
        if known:
            position.line = number + data.count(b"\n", counted) - 1
        if last := self._record(block[block.rfind(b"\n", 0, -1) + 1 :]):
            for reader in readers:
                reader.last_time = max(reader.last_time, last.time)
        return changes

    def read_entry(self, entry: JournalEntry) -> list[Change]:
        if record := records.from_journal(entry):
            self._has_records = True
            return self.interpreter.read(record)
        self._stamp = entry.time
        for line in entry.message.encode(errors="replace").split(b"\n")[-200:]:
            if line[:1].strip():
                self._unstamped(line, f"journal:{entry.program}", 0)
        return []

    def _unstamped(self, line: bytes, file: str, number: int) -> None:
        """Python prints a traceback with no stamp if logging is not set up, as at the start."""
        # A container runtime or syslog can have put a stamp before it.
        stamp, text = records.unwrapped(
            line[:4000].decode(errors="replace").rstrip(), self.calendar
        )
        if text.startswith("Traceback (most"):
            self._in_traceback = True
        elif self._in_traceback and EXCEPTION.match(text):
            self._in_traceback = False
            if when := stamp or self._stamp or self.last_time:
                message = f"Python printed a traceback\n{text}"
                record = records.Record(when, 0, "ERROR", "", message, file=file, line=number)
                self.interpreter.errors.read(record, is_reported=TIMED_OUT in text)
        elif "; Stdout: " in text:
            self.interpreter.errors.read_end_of_command(text)
        elif not self._in_traceback:
            self._invalid += 1
            self._notable += bool(_USEFUL.search(line))

    def _reader_of(self, program: str) -> "Scanner | None":
        if self._others is not None and (daemon := names.daemon_named(program)):
            return self._others[daemon]
        return None if names.is_other_project(program) else self

    def _record(self, line: bytes, file: str = "", number: int = 0) -> records.Record | None:
        text = line.decode(errors="replace").rstrip()
        return records.parse(text, None, 0, self.calendar, file, number)


def _repaired(block: bytes) -> tuple[bytes, int]:
    """With each message on a line of its own, and the number of lines that this added."""
    block, holes = block.removeprefix(b"\xef\xbb\xbf"), 0
    if b"\0" in block:  # copytruncate leaves a hole before a writer's next line.
        block, holes = re.subn(rb"\0(?=\d{4}-\d\d-)", b"\n?\n", re.sub(rb"\0+", b"\0", block))
    fragments = int(b" std" in block[:45])
    while fragments:  # An empty line takes the place of each fragment that is joined.
        block, fragments = _CRI_FRAGMENT.subn(rb"\3\1 \4 \2", block)
    return block, 2 * holes


class Scanners(dict[str, Scanner]):
    """One for each service, made at its first use."""

    def __init__(self, clock: WallClock, *, keep_lines: bool = True) -> None:
        self._clock, self._serials = clock, count() if keep_lines else None

    def __missing__(self, service: str) -> Scanner:
        self[service] = Scanner(Interpreter(service, self._serials), Calendar(self._clock), self)
        return self[service]

    def set_zones(self, zones: Mapping[str, tzinfo]) -> None:
        """For services that do not write in the node's zone, as in a container."""
        for service, zone in zones.items():
            self[service].calendar.clock = self._clock._replace(zone=zone)

    @property
    def skipped(self) -> int:
        return sum(scanner.skipped for scanner in self.values())

    def doubt(self, damaged: int) -> str:
        """About the lines that were lost and could matter, if there are any."""
        count = damaged + sum(scanner.doubtful for scanner in self.values())
        return f"{units.plural(count, 'log line')} could not be read" if count else ""

    def read_journal(self, entries: Iterable[JournalEntry]) -> Iterator[Change]:
        for entry in entries:
            yield from self[
                names.daemon_named(entry.program) or names.caller_name(entry.program)
            ].read_entry(entry)
        for scanner in self.values():
            yield from scanner.interpreter.errors.flush()

    def open_calls(self) -> list[Change]:
        """Marks the calls that are still open where each log ends, which may be long ago."""
        return [c for each in self.values() for c in each.interpreter.calls.open_at(each.last_time)]
