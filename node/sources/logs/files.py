"""Reads a log file in whole lines, and follows it across rotation."""

import contextlib
import os
import re
import stat
import time
from collections.abc import Iterable, Iterator
from glob import escape, glob
from typing import BinaryIO

from neutop.node.common import symlinks
from neutop.node.sources.logs import lines
from neutop.node.sources.logs.stamps import Calendar

ROTATED = re.compile(r"[.-][\d._-]+(\.gz)?|\.gz")
_HEAD, _TAIL = 256, 64
_HEADS_KEPT = 100


def _open(path: str) -> BinaryIO:
    """Never blocks, as opening a pipe would."""
    descriptor = symlinks.opener(path, os.O_RDONLY | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(0, "not a regular file", path)
    return os.fdopen(descriptor, "rb", buffering=0)


def is_copy(path: str, of: str) -> bool:
    return path != of and path.startswith(of) and bool(ROTATED.fullmatch(path[len(of) :]))


def rotated_copies(path: str) -> list[str]:
    return [each for each in glob(escape(path) + "?*") if is_copy(each, path)]


def recent_copies(path: str, seconds: float) -> list[str]:
    """The rotated copies that were written in that time and can be read, the newest first."""
    stamped = []
    for each in rotated_copies(path):
        with contextlib.suppress(OSError):
            if time.time() - os.stat(each).st_mtime < seconds:
                stamped.append((first_stamp(each), each))
    return [each for _, each in sorted(stamped, reverse=True)]


def first_stamp(path: str) -> float:
    """For putting rotated files in order; their names count either up or down."""
    with _open(path) as file:
        return _age(file)[0]


def _age(file: BinaryIO) -> tuple[float, float]:
    changed = os.fstat(file.fileno()).st_mtime
    return lines.stamp_in(lines.start_of(file).split(b"\n"), Calendar()) or changed, changed


@contextlib.contextmanager
def _copies(path: str) -> Iterator[dict[bytes, BinaryIO]]:
    """Each by how it begins, which stays the same when it is renamed, copied or packed. All are
    opened at once, because their names may move on while they are read."""
    for attempts_left in range(4, -1, -1):
        with contextlib.ExitStack() as stack:
            before, found = _identities(path), {}
            for each in before:
                with contextlib.suppress(OSError):
                    file = stack.enter_context(_open(each))
                    if head := lines.start_of(file, _HEAD):
                        found[head] = file
            if _identities(path) == before or not attempts_left:
                yield found
                return


def _identities(path: str) -> dict[str, int]:
    """Each copy's inode. Of two with one head, the better comes later: gzip may be half done."""
    found = []
    for each in rotated_copies(path):
        with contextlib.suppress(OSError):
            status = os.stat(each)
            found.append((not each.endswith(".gz"), status.st_mtime, each, status.st_ino))
    return {name: inode for *_, name, inode in sorted(found)}


class LogFile:
    def __init__(self, path: str, last_bytes: int | None = None, *, follow: bool = True) -> None:
        """With ``last_bytes``, a plain file is read from that far before its end."""
        self.path = path
        self.damaged = 0
        """Lines that were cut off or too long."""
        self._file = _open(path)
        self._packed = lines.is_packed(self._file)
        self._follows = follow and not self._packed
        size = os.fstat(self._file.fileno()).st_size
        start = 0 if last_bytes is None or self._packed else max(size - last_bytes, 0)
        self._begin(start)
        self._finished = False
        self._directory_changed = 0
        self._at_rest: tuple[int, ...] | None = None
        self._past: dict[bytes, None] = {}
        """The heads of the copies that are older than the file in hand."""
        if self._follows:
            with _copies(path) as copies:
                self._past = dict.fromkeys(copies)

    def close(self) -> None:
        self._file.close()

    def status(self) -> os.stat_result:
        return os.fstat(self._file.fileno())

    def blocks(self) -> Iterator[bytes]:
        """What is new, in pieces that end with a line."""
        if self._packed:
            if not self._finished:
                self._finished = True
                yield from self._rest_of(self._file)
            return
        try:
            named = os.stat(self.path) if self._follows else None
        except OSError:
            named = None
        state = named and (named.st_ino, named.st_size, named.st_mtime_ns)
        if state and state == self._at_rest:
            return
        yield from self._drain()
        if named and self._was_rotated(named):
            yield from self._catch_up()
            yield from self._drain()
        elif named and named.st_size:
            self._at_rest = state

    def unfinished_line(self) -> bytes:
        """For a file that will not grow: what follows its last newline."""
        partial, self._splitter.partial = self._splitter.partial, b""
        return partial

    def _begin(self, position: int = 0) -> None:
        self._position, self._splitter = position, lines.Splitter(midway=position > 0)
        self._head = os.pread(self._file.fileno(), min(position, _HEAD), 0)
        self._tail = os.pread(self._file.fileno(), min(position, _TAIL), max(position - _TAIL, 0))

    def _drain(self) -> Iterator[bytes]:
        """Each read overlaps the last, since the size alone would miss a file that has been cut
        and has grown back."""
        descriptor = self._file.fileno()
        while not self._was_truncated() and os.fstat(descriptor).st_size > self._position:
            overlap = len(self._tail)
            data = os.pread(descriptor, lines.CHUNK, self._position - overlap)
            # An empty file may have been filled, copied and cut at any time up to that read.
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

    def _rest_of(self, file: BinaryIO) -> Iterator[bytes]:
        content, overlap = lines.Content(file, self._position - len(self._tail)), self._tail
        for data in content:
            if data[: len(overlap)] != overlap[: len(data)]:
                return
            yield from self._take(data[len(overlap) :])
            overlap = overlap[len(data) :]
        if content.damaged:
            self.damaged += 1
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
        """Whether a whole generation of the log has come and gone."""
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
        """One that begins as the file in hand does is its own, and may be in the making."""
        own = os.pread(self._file.fileno(), _HEAD, 0)
        known = [each for each in (own, self._head, *self._past) if each]
        return [h for h in heads if not any(h.startswith(k) or k.startswith(h) for k in known)]

    def _catch_up(self) -> Iterator[bytes]:
        """Reads what went into copies since the last look, and goes on with the newest file."""
        before = _identities(self.path)
        try:
            successor = _open(self.path)
        except OSError:
            return
        with contextlib.closing(successor), _copies(self.path) as copies:
            if _identities(self.path) != before:  # It is being rotated again, so look later.
                return
            if not os.path.sameopenfile(successor.fileno(), self._file.fileno()):
                yield from self._rest_of(self._file)
            elif own := [f for h, f in copies.items() if self._head and h.startswith(self._head)]:
                yield from self._rest_of(own[-1])
            self._file.close()
            self._file = os.fdopen(os.dup(successor.fileno()), "rb", buffering=0)
            for head in sorted(self._unread(copies), key=lambda each: _age(copies[each])):
                self._next_file()
                yield from self._rest_of(copies[head])
            self._next_file()
            gone = [head for head in self._past if head not in copies]
            for head in gone[:-_HEADS_KEPT]:
                del self._past[head]

    def _next_file(self) -> None:
        self.damaged += bool(self._splitter.partial)
        self._past[self._head] = None
        self._begin()
