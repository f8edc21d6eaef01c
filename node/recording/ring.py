"""The file that a recording is written to: private, and never larger than its limit."""

import contextlib
import fcntl
import logging
import os
import stat

from neutop.node.common import symlinks
from neutop.node.common.debug_log import ignored
from neutop.node.common.errors import BadInput
from neutop.node.recording.layout import Span

log = logging.getLogger(__name__)
_KEPT = 0.75
"""The share of the limit that is kept when old segments are removed."""
_NEW = os.O_RDWR | os.O_CREAT | os.O_EXCL


class RingFile:
    """To remove old segments, it copies the others to a new file and renames that. So the file
    is always valid, and a reader that has it open is not affected."""

    def __init__(self, path: str, limit: int | None = None, *, replace: bool = False) -> None:
        self.path, self.limit, self.size = path, limit, 0
        self.starts: list[tuple[int, float]] = []
        """Each segment's offset and time."""
        self._name = os.path.basename(path)
        if os.path.isdir(path):
            raise BadInput(f"{path} is a directory; name a file in it")
        if os.path.islink(path):
            raise BadInput(f"{path} is a link, which neutop does not follow; choose another name")
        try:
            with contextlib.ExitStack() as undo:
                # Kept open, so that the name always means the same file.
                self._directory = symlinks.open_parent(path)
                undo.callback(os.close, self._directory)
                if replace:
                    self._remove_old()
                self._descriptor = self._create(self._name)
                undo.pop_all()
        except FileExistsError:
            raise BadInput(f"{path} exists; choose another name, or give --force") from None
        except BlockingIOError:
            raise BadInput(f"another neutop is recording to {path}; choose another name") from None
        except OSError as error:
            raise BadInput(f"cannot write {path}: {error.strerror}; choose another place") from None

    def _remove_old(self) -> None:
        with ignored(FileNotFoundError):
            if not stat.S_ISREG(os.lstat(self._name, dir_fd=self._directory).st_mode):
                raise BadInput(f"{self.path} is not a regular file; choose another name")
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
            with open(os.open(self._name, flags, dir_fd=self._directory), "rb") as old:
                fcntl.flock(old, fcntl.LOCK_SH | fcntl.LOCK_NB)
                os.unlink(self._name, dir_fd=self._directory)

    def _create(self, name: str) -> int:
        descriptor = os.open(name, _NEW, 0o600, dir_fd=self._directory)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        return descriptor

    def append(self, data: bytes, begins: float | None = None) -> None:
        """With ``begins``, the data opens a segment at that time."""
        starts = self.starts + ([] if begins is None else [(self.size, begins)])
        after = self.size + len(data)
        if self.limit and after > self.limit and len(starts) > 1:
            fitting = (n for n, (at, _) in enumerate(starts) if after - at <= self.limit * _KEPT)
            kept = starts[max(next(fitting, len(starts) - 1), 1) :]
            header, dropped = starts[0][0], kept[0][0] - starts[0][0]
            self._rewrite([(0, header), (kept[0][0], self.size)], data)
            log.debug("%s is full: removed %d old bytes", self.path, dropped)
            starts, after = [(at - dropped, time) for at, time in kept], after - dropped
        else:
            _write(self._descriptor, data, self.size)
        self.starts, self.size = starts, after

    def _rewrite(self, ranges: list[tuple[int, int]], data: bytes) -> None:
        name = f".{self._name[:200]}.next"
        with ignored(FileNotFoundError):  # Left by a recorder that was killed.
            os.unlink(name, dir_fd=self._directory)
        new, size = self._create(name), 0
        try:
            for at, end in ranges:
                while at < end and (sent := os.sendfile(new, self._descriptor, at, end - at)):
                    at, size = at + sent, size + sent
            _write(new, data, size)
            os.fdatasync(new)
            os.replace(name, self._name, src_dir_fd=self._directory, dst_dir_fd=self._directory)
        except OSError:
            os.close(new)
            os.unlink(name, dir_fd=self._directory)
            raise
        os.close(self._descriptor)
        self._descriptor = new

    def end_segment(self, end: float, findings: int, *, last: bool) -> None:
        at, start = self.starts[-1]
        os.fdatasync(self._descriptor)  # The data must be on disk before the header counts it.
        _write(self._descriptor, Span(start, end, self.size - at, findings, last).pack(), at)

    def close(self) -> None:
        if not self.starts:
            with ignored(OSError):
                os.unlink(self._name, dir_fd=self._directory)
        os.close(self._descriptor)
        os.close(self._directory)


def _write(descriptor: int, data: bytes, offset: int) -> None:
    left = memoryview(data)
    while left:
        written = os.pwrite(descriptor, left, offset)
        left, offset = left[written:], offset + written
