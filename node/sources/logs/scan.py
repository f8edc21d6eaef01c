"""Picks the few lines that matter out of a block of log, and counts the junk."""

import re
from collections.abc import Iterable

from neutop.node.model import Change
from neutop.node.sources.logs import records
from neutop.node.sources.logs.dispatch import DEBUG_PREFIXES, KEYWORDS, Interpreter
from neutop.node.sources.logs.stamps import Calendar


def _any_of(words: Iterable[str]) -> bytes:
    return b"|".join(re.escape(word.encode()) for word in words)


_OSLO = rb"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d[.,\d]* \d+ "
# One pass at C speed steps over the DEBUG lines of no use, and over blank and indented lines,
# which continue a message. Only the rest reach Python.
_CANDIDATE = re.compile(
    rb"\n(?![-\d]{10} [:.\d]{12} \d+ DEBUG [^ ]+ \[[^\]]*\] "
    # The agent's answers to casts, and the steps within its loop, only begin like useful lines.
    rb"(?:(?!\[|%s)|Replied success message with id None|Agent rpc_loop - iteration:\d+ - )"
    rb"|[\r\n\t ]|\Z)([^\n]*)" % _any_of(DEBUG_PREFIXES)
)
_ENVELOPE = re.compile(
    rb"(%s[A-Z]+ )|\d{4}-\d\d-\d\dT[\d:.]{8,}[Z+-].{9}|[A-Z][a-z][a-z] [ \d]\d \d\d:|\{.*\}\r?$"
    % _OSLO
)
_KEYWORD = re.compile(_any_of(KEYWORDS))
_CRI_FRAGMENT = re.compile(rb"^(\S+ std(?:out|err)) P (.*)\n\S+ std(?:out|err) ([FP]) ", re.M)


class Scanner:
    def __init__(self, interpreter: Interpreter, calendar: Calendar | None = None) -> None:
        self.interpreter, self._calendar = interpreter, calendar or Calendar()
        self.last_time = 0.0
        self._junk = 0

    @property
    def skipped(self) -> int:
        return self._junk + self.interpreter.cut_off

    def scan(self, block: bytes) -> list[Change]:
        """``block`` is whole lines."""
        block = block.removeprefix(b"\xef\xbb\xbf")
        if b"\0" in block:  # copytruncate leaves a hole before a writer's next line.
            block = re.sub(rb"\0(?=\d{4}-\d\d-)", b"\n?\n", re.sub(rb"\0+", b"\0", block))
        fragments = int(b" std" in block[:45])
        while fragments:
            block, fragments = _CRI_FRAGMENT.subn(rb"\1 \3 \2", block)
        changes: list[Change] = []
        for line in _CANDIDATE.findall(b"\n" + block):
            envelope = _ENVELOPE.match(line)
            if envelope and not (envelope[1] or _KEYWORD.search(line)):
                continue
            if envelope and (record := self._record(line)):
                changes += self.interpreter.read(record)
            else:
                self._junk += 1
        if last := self._record(block[block.rfind(b"\n", 0, -1) + 1 :]):
            self.last_time = max(self.last_time, last.time)
        return changes

    def _record(self, line: bytes) -> records.Record | None:
        return records.parse(line.decode(errors="replace").rstrip(), None, 0, self._calendar)
