"""Picks the few lines that matter out of a block of log, and counts the junk."""

import re

from neutop.node.model import Change
from neutop.node.sources.logs import records
from neutop.node.sources.logs.meaning import KEYWORDS, Interpreter

_KEYWORDS = [keyword.encode() for keyword in KEYWORDS]
# A line that starts no known envelope. Blank and indented lines continue a message.
_STRAY = re.compile(
    rb"\n(?!\d{4}-\d\d-\d\d \d\d:\d\d:\d\d[.,\d]* \d+ [A-Z]+ "
    rb"|\d{4}-\d\d-\d\dT[\d:.]{8,}[Z+-].{9}"
    rb"|[A-Z][a-z][a-z] [ \d]\d \d\d:|\{.*\}\r?\n|[\r\n\t ]|\Z)"
)
_CRI_FRAGMENT = re.compile(rb"^(\S+ std(?:out|err)) P (.*)\n\S+ std(?:out|err) ([FP]) ", re.M)


class Scanner:
    def __init__(self, interpreter: Interpreter) -> None:
        self.interpreter = interpreter
        self.last_time = 0.0
        self._junk = 0

    @property
    def skipped(self) -> int:
        return self._junk + self.interpreter.cut_off

    def scan(self, block: bytes) -> list[Change]:
        """``block`` is whole lines. Searching it for each keyword is far quicker than parsing."""
        block = block.removeprefix(b"\xef\xbb\xbf")
        if b"\0" in block:  # copytruncate leaves a hole before a writer's next line.
            block = re.sub(rb"\0+(?=\d{4}-\d\d-)", b"\n?\n", re.sub(rb"\0+", b"\0", block))
        joined = block.count(b" P ")
        while joined:
            block, joined = _CRI_FRAGMENT.subn(rb"\1 \3 \2", block)
        block = b"\n" + block
        stray = {found.end() for found in _STRAY.finditer(block)}
        self._junk += len(stray)
        starts = set()
        for keyword in _KEYWORDS:
            position = block.find(keyword)
            while position >= 0:
                starts.add(block.rfind(b"\n", 0, position) + 1)
                position = block.find(keyword, block.find(b"\n", position))
        changes: list[Change] = []
        for start in sorted(starts - stray):
            if record := _record(block, start):
                changes += self.interpreter.read(record)
            else:
                self._junk += 1
        if last := _record(block, block.rfind(b"\n", 0, -1) + 1):
            self.last_time = max(self.last_time, last.time)
        return changes


def _record(block: bytes, start: int) -> records.Record | None:
    return records.parse(block[start : block.find(b"\n", start)].decode(errors="replace").rstrip())
