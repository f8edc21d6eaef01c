"""A tree in a tar archive. Nothing is unpacked under its own name: the needed members go
into one temporary file with no name, so it is removed however neutop ends."""

import bz2
import gzip
import io
import lzma
import os
import re
import shutil
import tarfile
import tempfile
import threading
import zlib
from collections.abc import Callable
from typing import IO, Any

from neutop.node.common.errors import BadInput
from neutop.node.sources.tree import xz
from neutop.node.sources.tree.files import Entry, Parts, Tree

MOST_PACKED, MOST_UNPACKED, MOST_MEMBERS = 1 << 30, 4 << 30, 500_000
_CHUNK = 1 << 20
_DEEPEST = 100
_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    xz.MAGIC: lzma.LZMAFile,
    b"\x1f\x8b": lambda file: gzip.GzipFile(fileobj=file),
    b"BZh": bz2.BZ2File,
}
_BAD_COMPRESSION = EOFError, lzma.LZMAError, zlib.error
_DAMAGE = *_BAD_COMPRESSION, tarfile.TarError, OSError, ValueError, RecursionError
# Any other member can still be read, but the archive is then unpacked again up to that member.
_LIKELY = re.compile(
    r"(?:neutron|nova|openvswitch|ovn|ovs).*(?:\.log|\.conf$|\.ini$|\.db|_dump|list_interface)"
    r"|sos_commands/(?:date/|host/|general/|process/ps_auxf?www?$|systemd/timedatectl"
    r"|logs/journalctl_--no-pager(?:$|_--since)|networking/.*(?:ip_netns$|neigh|_address|-neopa|-peaonmi)"
    r"|.*--unit_.*(?:neutron|nova|devstack))"
    r"|etc/(?:localtime|timezone|hostname)$|/zoneinfo/|(?:^|/)(?:date|hostname)$"
    r"|/(?:nf_conntrack_count|nf_conntrack_max|gc_thresh3|arp_cache|ndisc_cache)$"
)


class _Limited:
    """tarfile reads through this, so that no header can make it exceed the limits."""

    def __init__(self, file: IO[bytes], refuse: Callable[[str], BadInput]) -> None:
        self._file, self._refuse = file, refuse
        self.last = b""
        self.tell, self.seek, self.seekable = file.tell, file.seek, file.seekable

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _CHUNK:
            raise tarfile.ReadError("a header is too long")
        if self.tell() > MOST_UNPACKED:
            raise self._refuse(f"unpacks to over {MOST_UNPACKED >> 30} GiB")
        self.last = self._file.read(size)
        return self.last


class _Window(io.RawIOBase):
    """One member's part of the temporary file."""

    def __init__(self, descriptor: int, start: int, size: int) -> None:
        self._descriptor, self._start, self._size, self._position = descriptor, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max((0, self._position, self._size)[whence] + offset, 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer)[: max(self._size - self._position, 0)]
        count = os.preadv(self._descriptor, [target], self._start + self._position)
        self._position += count
        return count


class Archive(Tree):
    def __init__(self, path: str) -> None:
        """Raises BadInput or OSError."""
        self._path, self._lock = path, threading.Lock()
        self._members: dict[Parts, tarfile.TarInfo] = {}
        self._children: dict[Parts, set[str]] = {(): set()}
        self._kept: dict[tarfile.TarInfo, int] = {}
        self._file = packed = open(path, "rb")  # noqa: SIM115  Both last as long as the tree.
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        start = os.pread(packed.fileno(), 6, 0)
        if os.fstat(packed.fileno()).st_size > MOST_PACKED:
            raise self._too_large(f"is over {MOST_PACKED >> 30} GiB")
        if start == xz.MAGIC and xz.unpacked_size(packed) > MOST_UNPACKED:
            raise self._too_large(f"unpacks to over {MOST_UNPACKED >> 30} GiB")
        unpack = next((u for magic, u in _UNPACKERS.items() if start.startswith(magic)), None)
        stream: Any = _Limited(unpack(packed) if unpack else packed, self._too_large)
        try:
            self._tar = tarfile.TarFile(fileobj=stream)
            self._index(stream)
        except _DAMAGE as fault:
            raise self._unreadable(fault) from None

    def _too_large(self, how: str) -> BadInput:
        return BadInput(f"{self._path} {how}; unpack it yourself, and name the directory")

    def _unreadable(self, fault: Exception) -> BadInput:
        if isinstance(fault, OSError) and fault.errno:
            remedy = "set TMPDIR to a directory with free space"
            return BadInput(f"cannot unpack {self._path}: {fault.strerror}; {remedy}")
        if self._members or isinstance(fault, _BAD_COMPRESSION):
            return BadInput(f"{self._path} is damaged or truncated ({fault}); copy it again")
        return BadInput(f"{self._path} is not a tar archive; name a sosreport or a directory")

    def _index(self, stream: _Limited) -> None:
        total = 0
        for count, member in enumerate(self._tar, 1):
            total += max(member.size, 0)
            if total > MOST_UNPACKED:
                raise self._too_large(f"unpacks to over {MOST_UNPACKED >> 30} GiB")
            if count > MOST_MEMBERS:
                raise self._too_large(f"has over {MOST_MEMBERS:,} members")
            if member.size < 0:
                raise tarfile.ReadError("a member's size is negative")
            self._add(member)
        # tarfile treats a damaged header as the end, which must contain only zeros. Reading to the
        # real end also verifies the checksum of the compression.
        while stream.last:
            if stream.last.count(0) < len(stream.last):
                raise tarfile.ReadError("a header is not valid")
            stream.read(_CHUNK)

    def _add(self, member: tarfile.TarInfo) -> None:
        parts = _parts(member.name)
        found = self._members.get(_parts(member.linkname)) if member.islnk() else member
        if found is None or not parts or ".." in parts or len(parts) > _DEEPEST:
            return
        self._members[parts] = found
        for depth in range(len(parts) - 1, -1, -1):
            known = parts[:depth] in self._children
            self._children.setdefault(parts[:depth], set()).add(parts[depth])
            if known:
                break
        if member.isreg() and _LIKELY.search(member.name[-300:]):
            self._keep(member)

    def _keep(self, member: tarfile.TarInfo) -> None:
        start, content = self._spool.tell(), self._tar.extractfile(member)
        assert content
        shutil.copyfileobj(content, self._spool, _CHUNK // 2)
        self._spool.flush()
        self._kept[member] = start

    def _entry(self, parts: Parts) -> Entry | None:
        member = self._members.get(parts)
        if member is None or member.isdir():
            return Entry("directory") if member or parts in self._children else None
        if member.issym():
            return Entry("link", target=member.linkname)
        changed = member.mtime if 0 < member.mtime < 1e11 else 0
        return Entry("file", member.size, changed) if member.isreg() else None

    def _names(self, parts: Parts) -> list[str]:
        return list(self._children.get(parts, ()))

    def _open(self, parts: Parts) -> IO[bytes]:
        member = self._members[parts]
        if member not in self._kept:
            with self._lock:
                self._keep(member)
        return io.BufferedReader(_Window(self._spool.fileno(), self._kept[member], member.size))


def _parts(name: str) -> Parts:
    return tuple(part for part in name.split("/") if part not in ("", "."))
