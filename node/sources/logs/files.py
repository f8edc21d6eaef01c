"""Reads a log file in complete lines, and follows it across rotation."""

import contextlib
import logging
import os
import re
import stat
import time
from collections.abc import Iterable, Iterator
from glob import escape, glob
from typing import BinaryIO

from neutop.node.common import symlinks
from neutop.node.common.debug_log import ignored
from neutop.node.sources.logs import lines
from neutop.node.sources.logs.stamps import Calendar

log = logging.getLogger(__name__)
ROTATED = re.compile(r"[.-][\d._-]+(\.gz)?|\.gz")
RECENT_BYTES = 16 << 20
"""The end of each log that is read first, before it is followed."""
_NOT_GZIP = ".xz", ".bz2", ".zst"
UNPACK = "only gzip is supported; unpack it, and name it with --log"
_HEAD, _TAIL = 256, 64
_HEADS_KEPT = 100
_MOST_COUNTED = 64 << 20
"""To number a file's lines, the part that is skipped has to be read too."""


def _open(path: str) -> BinaryIO:
    """Never blocks, even if the path is a pipe."""
    if path.endswith(_NOT_GZIP):
        raise OSError(0, UNPACK, path)
    descriptor = symlinks.opener(path, os.O_RDONLY | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(0, "not a regular file", path)
    return os.fdopen(descriptor, "rb", buffering=0)


def is_copy(path: str, of: str) -> bool:
    return path != of and path.startswith(of) and bool(ROTATED.fullmatch(path[len(of) :]))


def _identities(path: str) -> dict[str, int]:
    """Each copy's inode. A plain copy comes after a gzipped one, which may be incomplete."""
    found = []
    for each in glob(escape(path) + "?*"):
        with ignored(OSError):
            if is_copy(each, path):
                status = os.stat(each)
                found.append((not each.endswith(".gz"), status.st_mtime, each, status.st_ino))
    return {name: inode for *_, name, inode in sorted(found)}


def recent_copies(path: str, seconds: float) -> list[str]:
    """The rotated copies that were written in that time and can be read, the newest first."""
    stamped = []
    for each in _identities(path):
        with ignored(OSError):
            if time.time() - os.stat(each).st_mtime < seconds:
                stamped.append((first_stamp(each), each))
    return [each for _, each in sorted(stamped, reverse=True)]


def unsupported_copies(path: str, seconds: float) -> list[str]:
    """The rotated copies of that time that are compressed with something other than gzip."""
    found = []
    for each in sorted(glob(escape(path) + "?*")):
        name, suffix = os.path.splitext(each)
        with ignored(OSError):
            is_unsupported = suffix in _NOT_GZIP and is_copy(f"{name}.gz", path)
            if is_unsupported and time.time() - os.stat(each).st_mtime < seconds:
                found.append(each)
    return found


def first_stamp(path: str) -> float:
    """For putting rotated files in order; their names count either up or down."""
    with _open(path) as file:
        return _age(file)[0]


def _age(file: BinaryIO) -> tuple[float, float]:
    changed = os.fstat(file.fileno()).st_mtime
    return lines.first_stamp(file, Calendar()) or changed, changed


@contextlib.contextmanager
def _copies(path: str) -> Iterator[dict[bytes, BinaryIO]]:
    """The rotated copies by their first bytes, which stay the same after a rename, copy or gzip.
    All are opened together, because their names may change while they are read."""
    for attempts_left in range(4, -1, -1):
        with contextlib.ExitStack() as stack:
            before, found = _identities(path), {}
            for each in before:
                with ignored(OSError):
                    file = stack.enter_context(_open(each))
                    if head := lines.start_of(file, _HEAD):
                        found[head] = file
            if _identities(path) == before or not attempts_left:
                yield found
                return


class LogFile:
    def __init__(self, path: str, last_bytes: int | None = None, *, follow: bool = True) -> None:
        """With ``last_bytes``, a plain file is read from that far before its end."""
        self.path = path
        self.damaged = 0
        """Lines that were truncated or too long."""
        self.gap = ""
        """Why an unknown part of a compressed file is missing, if one is."""
        self.position = lines.Position(path)
        self._file = _open(path)
        self._compressed = lines.is_gzip(self._file)
        self._follows = follow and not self._compressed
        size = os.fstat(self._file.fileno()).st_size
        start = 0 if last_bytes is None or self._compressed else max(size - last_bytes, 0)
        self._begin(start)
        self._finished = False
        self._directory_changed = 0
        self._unchanged_state: tuple[int, ...] | None = None
        self._older_heads: dict[bytes, None] = {}
        """The first bytes of each copy that is older than the current file."""
        if self._follows:
            with _copies(path) as copies:
                self._older_heads = dict.fromkeys(copies)

    def close(self) -> None:
        self._file.close()

    def status(self) -> os.stat_result:
        return os.fstat(self._file.fileno())

    def blocks(self) -> Iterator[bytes]:
        """What is new, in pieces that end with a line."""
        if self._compressed:
            if not self._finished:
                self._finished = True
                yield from self._remainder(self._file)
            return
        named = None
        with contextlib.suppress(OSError):  # It is missing during a rotation.
            named = os.stat(self.path) if self._follows else None
        state = named and (named.st_ino, named.st_size, named.st_mtime_ns)
        if state and state == self._unchanged_state:
            return
        yield from self._read_new()
        if named and self._was_rotated(named):
            yield from self._read_rotated()
            yield from self._read_new()
        elif named and named.st_size:
            self._unchanged_state = state

    def unfinished_line(self) -> bytes:
        """For a file that will not grow: what follows its last newline."""
        partial, self._splitter.partial = self._splitter.partial, b""
        return partial

    def _begin(self, position: int = 0) -> None:
        self._position, self._splitter = position, lines.Splitter(midway=position > 0)
        self._head = os.pread(self._file.fileno(), min(position, _HEAD), 0)
        self._tail = os.pread(self._file.fileno(), min(position, _TAIL), max(position - _TAIL, 0))
        self.position.line = self._lines_before(position)

    def _lines_before(self, position: int) -> int | None:
        """With the line that holds the position, which the splitter skips."""
        if position > _MOST_COUNTED:
            return None
        descriptor, starts = self._file.fileno(), range(0, position, lines.CHUNK)
        pieces = (os.pread(descriptor, min(lines.CHUNK, position - at), at) for at in starts)
        return sum(piece.count(b"\n") for piece in pieces) + bool(position)

    def _read_new(self) -> Iterator[bytes]:
        """Each read overlaps the last, since the size alone would miss a file that was
        truncated and has grown again."""
        descriptor = self._file.fileno()
        while not self._was_truncated() and os.fstat(descriptor).st_size > self._position:
            overlap = len(self._tail)
            data = os.pread(descriptor, lines.CHUNK, self._position - overlap)
            # An empty file may have been filled, copied and truncated at any time up to that read.
            if not self._position and self._follows and self._has_new_copies():
                return
            if len(data) <= overlap or not data.startswith(self._tail):
                return
            yield from self._take(data[overlap:])

    def _take(self, data: bytes) -> Iterator[bytes]:
        self._head += data[: _HEAD - len(self._head)]
        self._tail = (self._tail + data[-_TAIL:])[-_TAIL:]
        self._position += len(data)
        yield from self._splitter.feed(data)
        self.damaged, self._splitter.too_long = self.damaged + self._splitter.too_long, 0

    def _remainder(self, file: BinaryIO) -> Iterator[bytes]:
        content, overlap = lines.LogData(file, self._position - len(self._tail)), self._tail
        for data in content:
            if data[: len(overlap)] != overlap[: len(data)]:
                return
            yield from self._take(data[len(overlap) :])
            overlap = overlap[len(data) :]
        if content.damaged:
            self.damaged += 1
            if self._compressed:
                self.gap = f"the end of {self.path} is damaged, and cannot be read"
            self._splitter.partial = b""

    def _was_truncated(self) -> bool:
        descriptor, tail, head = self._file.fileno(), self._tail, self._head
        same_end = os.pread(descriptor, len(tail), self._position - len(tail)) == tail
        return not (same_end and os.pread(descriptor, len(head), 0) == head)

    def _was_rotated(self, named: os.stat_result) -> bool:
        replaced = not os.path.samestat(named, os.fstat(self._file.fileno()))
        if self._was_truncated() or (replaced and named.st_size):
            return True
        # Until something is in a new file, the writer may still be on the old one.
        return (replaced or not self._position) and self._has_new_copies()

    def _has_new_copies(self) -> bool:
        """Whether a log file was created and rotated since the last poll."""
        try:
            changed = os.stat(os.path.dirname(self.path) or ".").st_mtime_ns
        except OSError:
            return False
        # A time stamp is too coarse to prove that nothing has happened just now.
        if changed == self._directory_changed and abs(time.time() - changed / 1e9) > 2:
            return False
        with _copies(self.path) as copies:
            found = bool(self._unread(copies))
        self._directory_changed = 0 if found else changed
        return found

    def _unread(self, heads: Iterable[bytes]) -> list[bytes]:
        """A copy that begins like the current file is a copy of it, and may be incomplete."""
        own = os.pread(self._file.fileno(), _HEAD, 0)
        known = [each for each in (own, self._head, *self._older_heads) if each]
        return [h for h in heads if not any(h.startswith(k) or k.startswith(h) for k in known)]

    def _read_rotated(self) -> Iterator[bytes]:
        """Reads what was rotated since the last poll, and continues with the newest file."""
        before = _identities(self.path)
        try:
            successor = _open(self.path)
        except OSError:
            return
        with contextlib.closing(successor), _copies(self.path) as copies:
            if _identities(self.path) != before:  # It is being rotated again, so try later.
                return
            if not os.path.sameopenfile(successor.fileno(), self._file.fileno()):
                yield from self._remainder(self._file)
            elif own := [f for h, f in copies.items() if self._head and h.startswith(self._head)]:
                yield from self._remainder(own[-1])
            log.debug("%s was rotated", self.path)
            self._file.close()
            self._file = os.fdopen(os.dup(successor.fileno()), "rb", buffering=0)
            for head in sorted(self._unread(copies), key=lambda each: _age(copies[each])):
                self._next_file()
                yield from self._remainder(copies[head])
            self._next_file()
            gone = [head for head in self._older_heads if head not in copies]
            for head in gone[:-_HEADS_KEPT]:
                del self._older_heads[head]

    def _next_file(self) -> None:
        self.damaged += bool(self._splitter.partial)
        self._older_heads[self._head] = None
        self._begin()
