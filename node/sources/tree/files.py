"""The files of a copied tree, by the paths that they had on their node.

Links are followed here and never by the kernel, with the tree as their root, so that none can
lead outside it.
"""

import errno
import fnmatch
import os
import stat
from abc import ABC, abstractmethod
from typing import IO, Literal, NamedTuple

Parts = tuple[str, ...]
_MOST_LINKS = 40
_MOST_TEXT = 256 << 20
_TOP_NAMES = {"etc", "var", "sos_commands"}


class Entry(NamedTuple):
    kind: Literal["file", "directory", "link"]
    size: int = 0
    changed: float = 0
    target: str = ""


class Tree(ABC):
    _top: Parts = ()

    @abstractmethod
    def _entry(self, parts: Parts) -> Entry | None:
        """None for what is missing, and for a device, a pipe or a socket."""

    @abstractmethod
    def _names(self, parts: Parts) -> list[str]: ...

    @abstractmethod
    def _open(self, parts: Parts) -> IO[bytes]: ...

    def find_top(self) -> bool:
        """Enters the single top directory of an archive, if there is one."""
        top: Parts = ()
        while _TOP_NAMES.isdisjoint(names := self._names(top)):
            below = [n for n in names if (e := self._entry((*top, n))) and e.kind == "directory"]
            if len(below) != 1 or len(top) > 4:
                return False
            top = (*top, below[0])
        self._top = top
        return True

    def _resolve(self, path: str) -> tuple[Parts, Entry] | None:
        parts, entry, links = self._top, Entry("directory"), 0
        ahead = path.split("/")[::-1]
        while ahead:
            name = ahead.pop()
            if entry.kind != "directory" or (name == ".." and parts == self._top):
                return None
            if name in ("", ".", ".."):
                parts = parts[:-1] if name == ".." else parts
            elif (found := self._entry((*parts, name))) is None:
                return None
            elif found.kind != "link":
                parts, entry = (*parts, name), found
            elif (links := links + 1) > _MOST_LINKS:
                return None
            else:
                parts = self._top if found.target.startswith("/") else parts
                ahead += found.target.split("/")[::-1]
        return parts, entry

    def file(self, path: str) -> Entry | None:
        found = self._resolve(path)
        return found[1] if found and found[1].kind == "file" else None

    def real_path(self, path: str) -> str:
        found = self._resolve(path)
        return "/" + "/".join(found[0][len(self._top) :]) if found else path

    def link_target(self, path: str) -> str:
        """As it is written, even if the target does not exist. Empty if it is not a link."""
        directory, _, name = path.rpartition("/")
        found = self._resolve(directory)
        entry = self._entry((*found[0], name)) if found else None
        return entry.target if entry else ""

    def names(self, directory: str) -> list[str]:
        found = self._resolve(directory)
        return sorted(self._names(found[0])) if found and found[1].kind == "directory" else []

    def glob(self, *patterns: str) -> list[str]:
        """The regular files that match, in the order of the patterns and then of their names."""
        found: list[str] = []
        for pattern in patterns:
            paths = [""]
            for part in pattern.strip("/").split("/"):
                if "*" in part:
                    paths = [f"{p}/{n}" for p in paths for n in fnmatch.filter(self.names(p), part)]
                else:
                    paths = [f"{path}/{part}" for path in paths]
            found += filter(self.file, paths)
        return list(dict.fromkeys(found))

    def open(self, path: str) -> IO[bytes]:
        found = self._resolve(path)
        if found is None or found[1].kind != "file":
            raise FileNotFoundError(errno.ENOENT, "not in the copy", path)
        return self._open(found[0])

    def text(self, *paths: str) -> str | None:
        """The text of the first of these files that exists."""
        for path in paths:
            if entry := self.file(path):
                if entry.size > _MOST_TEXT:
                    raise OSError(errno.EFBIG, f"over {_MOST_TEXT >> 20} MiB", path)
                with self.open(path) as file:
                    data = file.read(entry.size)
                return data.decode("utf-8-sig", "replace").replace("\r\n", "\n")
        return None


class Directory(Tree):
    def __init__(self, path: str) -> None:
        self._path = os.path.realpath(path)

    def _entry(self, parts: Parts) -> Entry | None:
        path = os.path.join(self._path, *parts)
        try:
            status = os.lstat(path)
        except PermissionError:
            raise
        except (OSError, ValueError):
            return None
        if stat.S_ISLNK(status.st_mode):
            return Entry("link", target=os.readlink(path))
        if stat.S_ISREG(status.st_mode):
            return Entry("file", status.st_size, status.st_mtime)
        return Entry("directory") if stat.S_ISDIR(status.st_mode) else None

    def _names(self, parts: Parts) -> list[str]:
        return os.listdir(os.path.join(self._path, *parts))

    def _open(self, parts: Parts) -> IO[bytes]:
        """One name at a time, because the tree's owner could add a link after the lookup."""
        descriptor = os.open(self._path, os.O_PATH)
        try:
            for depth, name in enumerate(parts, 1):
                how = os.O_PATH | os.O_DIRECTORY if depth < len(parts) else os.O_NONBLOCK
                above = descriptor
                descriptor = os.open(name, how | os.O_NOFOLLOW, dir_fd=above)
                os.close(above)
        except OSError as error:
            os.close(descriptor)
            raise OSError(error.errno, error.strerror, os.path.join(self._path, *parts)) from None
        return os.fdopen(descriptor, "rb")
