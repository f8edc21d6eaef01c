"""Finds the few useful lines in a block of log, and counts the lines that are not valid."""

import re
from collections.abc import Iterable, Iterator
from itertools import count

from neutop.node.clients.journald import JournalEntry
from neutop.node.clients.processes import caller_name
from neutop.node.common.clock import WallClock
from neutop.node.model import Change
from neutop.node.sources.logs import records
from neutop.node.sources.logs.dispatch import DEBUG_PREFIXES, KEYWORDS, Interpreter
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
    rb"(%s[A-Z]+ )|\d{4}-\d\d-\d\dT[\d:.]{8,}[Z+-].{9}|[A-Z][a-z][a-z] [ \d]\d \d\d:|\{.*\}\r?$"
    % _OSLO
)
_KEYWORD = re.compile(_any_of(KEYWORDS))
_CRI_FRAGMENT = re.compile(rb"^(\S+ std(?:out|err)) P (.*)\n\S+ std(?:out|err) ([FP]) ", re.M)


class Scanner:
    def __init__(self, interpreter: Interpreter, calendar: Calendar | None = None) -> None:
        self.interpreter, self._calendar = interpreter, calendar or Calendar()
        self.last_time = 0.0
        self._invalid = 0

    @property
    def skipped(self) -> int:
        return self._invalid + self.interpreter.truncated

    def scan(self, block: bytes) -> list[Change]:
        """``block`` is complete lines."""
        block = block.removeprefix(b"\xef\xbb\xbf")
        if b"\0" in block:  # copytruncate leaves a hole before a writer's next line.
            block = re.sub(rb"\0(?=\d{4}-\d\d-)", b"\n?\n", re.sub(rb"\0+", b"\0", block))
        fragments = int(b" std" in block[:45])
        while fragments:
            block, fragments = _CRI_FRAGMENT.subn(rb"\1 \3 \2", block)
        changes: list[Change] = []
        for line in _CANDIDATE.findall(b"\n" + block):
            start = _LINE_START.match(line)
            if start and not (start[1] or _KEYWORD.search(line)):
                continue
            if start and (record := self._record(line)):
                changes += self.interpreter.read(record)
            else:
                self._invalid += 1
        if last := self._record(block[block.rfind(b"\n", 0, -1) + 1 :]):
            self.last_time = max(self.last_time, last.time)
        return changes

    def read_entry(self, entry: JournalEntry) -> list[Change]:
        if record := records.from_journal(entry):
            return self.interpreter.read(record)
        self._invalid += 1
        return []

    def _record(self, line: bytes) -> records.Record | None:
        return records.parse(line.decode(errors="replace").rstrip(), None, 0, self._calendar)


class Scanners(dict[str, Scanner]):
    """One for each service, made at its first use."""

    def __init__(self, clock: WallClock, *, keep_lines: bool = True) -> None:
        self._clock, self._serials = clock, count() if keep_lines else None

    def __missing__(self, service: str) -> Scanner:
        self[service] = Scanner(Interpreter(service, self._serials), Calendar(self._clock))
        return self[service]

    @property
    def skipped(self) -> int:
        return sum(scanner.skipped for scanner in self.values())

    def read_journal(self, entries: Iterable[JournalEntry]) -> Iterator[Change]:
        for entry in entries:
            yield from self[caller_name(entry.program)].read_entry(entry)

    def open_calls(self) -> list[Change]:
        """Marks the calls that are still open where each log ends, which may be long ago."""
        return [c for each in self.values() for c in each.interpreter.calls.open_at(each.last_time)]
