"""Splits a log, plain or gzipped, into blocks of complete lines."""

import gzip
import os
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO

from neutop.node.sources.logs import records
from neutop.node.sources.logs.stamps import Calendar

CHUNK = 1 << 20
LONGEST_LINE = 4 << 20
_START = 1 << 16
_DAMAGE = EOFError, gzip.BadGzipFile, zlib.error


@dataclass(slots=True)
class Position:
    """Where a block of lines begins. Whoever reads the block moves it to the block's end."""

    file: str = ""
    line: int | None = 0
    """How many lines come before it, if that is known."""


class Splitter:
    def __init__(self, *, midway: bool = False) -> None:
        """``midway`` is for data that begins inside a line."""
        self.partial = b""
        self.too_long = 0
        self._skipping = midway

    def feed(self, data: bytes) -> Iterator[bytes]:
        if self._skipping:
            _, newline, data = data.partition(b"\n")
            self._skipping = not newline
        if end := data.rfind(b"\n") + 1:
            block, self.partial = self.partial + memoryview(data)[:end], b""
            yield block
        self.partial += data[end:]
        if len(self.partial) > LONGEST_LINE:
            self.too_long += 1
            self.partial, self._skipping = b"", True


def is_gzip(file: IO[bytes]) -> bool:
    """Leaves the file at its start."""
    file.seek(0)
    magic = file.read(2)
    file.seek(0)
    return magic == b"\x1f\x8b"


class LogData:
    """A file's data from some offset on, decompressed if necessary, up to any damage."""

    def __init__(self, file: IO[bytes], offset: int = 0, chunk: int = CHUNK) -> None:
        self._file, self._offset, self._chunk = file, offset, chunk
        self.damaged = False

    def __iter__(self) -> Iterator[bytes]:
        file = gzip.GzipFile(fileobj=self._file) if is_gzip(self._file) else self._file
        # read1 returns what it could decompress before the damage, and read does not.
        read = file.read1 if isinstance(file, gzip.GzipFile) else file.read
        try:
            file.seek(self._offset)
            while data := read(self._chunk):
                yield data
        except _DAMAGE:
            self.damaged = True


class FinishedFile:
    """The lines of a file that will not grow: the last ``most`` bytes of a plain one, and the
    first of a compressed one."""

    def __init__(self, file: IO[bytes], most: int, path: str = "") -> None:
        self._file, self._most = file, most
        self.position = Position(path)
        self.damaged = 0
        self.over_limit = False

    def __iter__(self) -> Iterator[bytes]:
        start = 0 if is_gzip(self._file) else max(self._file.seek(0, os.SEEK_END) - self._most, 0)
        content, splitter, left = LogData(self._file, start), Splitter(midway=start > 0), self._most
        if start:
            self.position.line = None
        for data in content:
            if (left := left - len(data)) < 0:
                break
            yield from splitter.feed(data)
        if splitter.partial and left >= 0 and not content.damaged:
            yield splitter.partial + b"\n"
        self.damaged, self.over_limit = splitter.too_long + content.damaged, start > 0 or left < 0


def start_of(file: IO[bytes], size: int) -> bytes:
    start = b""
    for data in LogData(file, chunk=size):
        if len(start := start + data) >= size:
            break
    return start[:size]


def first_stamp(file: IO[bytes], calendar: Calendar) -> float | None:
    return stamp_in(start_of(file, _START).split(b"\n"), calendar)


def stamp_in(lines: Iterable[bytes], calendar: Calendar) -> float | None:
    """The timestamp of the first line that has one."""
    texts = (line.decode("utf-8-sig", "replace").rstrip() for line in lines)
    return next((r.time for text in texts if (r := records.parse(text, calendar=calendar))), None)
