"""Reads a log file in whole lines, and follows it across rotation."""

import contextlib
import gzip
import os
import re
import stat
import zlib
from collections.abc import Iterator
from glob import escape, glob
from typing import BinaryIO

from neutop.node.sources.logs import records

CHUNK = 1 << 20
LONGEST_LINE = 4 << 20
_ROTATED = re.compile(r"[.-][\d._-]+(\.gz)?|\.gz")
_TAIL = 64


def _open(path: str) -> BinaryIO:
    """Never blocks, as opening a pipe would."""
    file = os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0)
    if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        file.close()
        raise OSError(0, "not a regular file", path)
    return file


def rotated_copies(path: str) -> list[str]:
    return [p for p in glob(escape(path) + "?*") if _ROTATED.fullmatch(p[len(path) :])]


def first_stamp(path: str) -> float:
    """For putting rotated files in order; their names count either up or down."""
    log = LogFile(path)
    try:
        lines = next(log.blocks(), b"")[:65536].decode(errors="replace").splitlines()
    finally:
        log.close()
    return next((r.time for r in map(records.parse, lines) if r), os.stat(path).st_mtime)


class LogFile:
    def __init__(self, path: str, last_bytes: int | None = None) -> None:
        """With ``last_bytes``, a plain file is read from that far before its end."""
        self.path = path
        self.damaged = 0
        """Lines that were cut off or too long."""
        self._file = _open(path)
        self._packed = self._file.read(2) == b"\x1f\x8b"
        size = os.fstat(self._file.fileno()).st_size
        start = 0 if last_bytes is None or self._packed else max(size - last_bytes, 0)
        self._file.seek(start)
        self._skipping = start > 0
        self._partial = self._tail = b""
        self._finished = False

    def close(self) -> None:
        self._file.close()

    def blocks(self) -> Iterator[bytes]:
        """What is new, in pieces that end with a line."""
        if self._packed:
            yield from self._unpack()
            return
        if self._was_truncated():
            yield from self._rest_of_copy()
            self._restart()
        yield from self._drain(self._file)
        try:
            replaced = not os.path.samestat(os.stat(self.path), os.fstat(self._file.fileno()))
            # Until something is in the new file, the writer may still be on the old one.
            successor = _open(self.path) if replaced and os.path.getsize(self.path) else None
        except OSError:
            return
        if successor:
            yield from self._drain(self._file)
            self._file.close()
            self._file = successor
            self._restart()
            yield from self._drain(self._file)

    def unfinished_line(self) -> bytes:
        """For a file that will not grow: what follows its last newline."""
        partial, self._partial = self._partial, b""
        return partial

    def _was_truncated(self) -> bool:
        # The size alone would miss a file that has been cut and has grown back since.
        position = self._file.tell() - len(self._tail)
        return os.pread(self._file.fileno(), len(self._tail), position) != self._tail

    def _rest_of_copy(self) -> Iterator[bytes]:
        """After copytruncate, the lines that we had not read yet are in the copy."""
        position = self._file.tell() - len(self._tail)
        for path in rotated_copies(self.path):
            with contextlib.suppress(OSError), _open(path) as copy:
                copy.seek(position)
                if copy.read(len(self._tail)) == self._tail:
                    yield from self._drain(copy)
                    return

    def _restart(self) -> None:
        self.damaged += bool(self._partial)
        self._file.seek(0)
        self._partial = self._tail = b""
        self._skipping = False

    def _drain(self, file: BinaryIO) -> Iterator[bytes]:
        while data := file.read(CHUNK):
            self._tail = (self._tail + data[-_TAIL:])[-_TAIL:]
            yield from self._lines(data)

    def _unpack(self) -> Iterator[bytes]:
        if self._finished:
            return
        self._finished = True
        try:
            with gzip.open(self._file) as file:
                while data := file.read1(CHUNK):
                    yield from self._lines(data)
        except (EOFError, OSError, zlib.error):
            self.damaged += 1
            self._partial = b""

    def _lines(self, data: bytes) -> Iterator[bytes]:
        if self._skipping:
            _, newline, data = data.partition(b"\n")
            self._skipping = not newline
        if end := data.rfind(b"\n") + 1:
            block, self._partial = self._partial + memoryview(data)[:end], b""
            yield block
        self._partial += data[end:]
        if len(self._partial) > LONGEST_LINE:
            self.damaged += 1
            self._partial, self._skipping = b"", True
