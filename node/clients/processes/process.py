"""One process. It can end at any moment, so whatever cannot be read is absent."""

import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from neutop.node.clients.processes import commands
from neutop.node.common import symlinks

_VARIABLES = "PATH", "LD_LIBRARY_PATH", "HOME", "TZ", "SNAP", "SNAP_COMMON"
"""Only these are kept, because the others can contain passwords."""
_FIRST_DESCRIPTORS = 128
"""A daemon opens its log and its sockets at its start. ovs-vswitchd then opens thousands more."""
_LISTENING = "00010000"


def read(path: str) -> str:
    """Empty if it cannot be read, which is too common in /proc to log."""
    with contextlib.suppress(OSError), open(path, "rb", buffering=0) as file:
        return file.readall().decode(errors="replace")
    return ""


def shares(pid: int | str, kind: str) -> bool:
    """Whether it is in neutop's namespace of that kind."""
    try:
        return os.readlink(f"/proc/{pid}/ns/{kind}") == os.readlink(f"/proc/self/ns/{kind}")
    except OSError as error:  # Only root can read it. Assume the usual case: shared.
        return isinstance(error, PermissionError)


def is_same_file(one: str, other: str) -> bool:
    with contextlib.suppress(OSError):
        return os.path.samefile(one, other)
    return False


@dataclass(frozen=True)
class Process:
    pid: int
    words: tuple[str, ...] = field(default=(), repr=False)

    def option(self, *flags: str) -> str | None:
        """The last value that its command line gives to one of these."""
        values = [value for _, value in commands.options(self.words, *flags)]
        return values[-1] if values else None

    def status(self, name: str) -> str:
        found = re.search(rf"^{name}:\t(.*)", read(f"/proc/{self.pid}/status"), re.M)
        return found[1] if found else ""

    @cached_property
    def root(self) -> str:
        """The prefix that leads into its container's files, if it has one."""
        return "" if shares(self.pid, "mnt") else f"/proc/{self.pid}/root"

    @cached_property
    def environment(self) -> dict[str, str]:
        """A process that retitles itself erases its copy. Its parent in the same container, such
        as dumb-init, still has the one that it gave."""
        if own := _environment(self.pid):
            return own
        parent = self.status("PPid")
        together = is_same_file(f"/proc/{parent}/ns/mnt", f"/proc/{self.pid}/ns/mnt")
        return _environment(parent) if together else {}

    @cached_property
    def cgroups(self) -> dict[str, str]:
        """The path in each hierarchy, by its controllers. That of cgroup v2 has none."""
        return dict(re.findall(r"^\d+:([^:]*):(.*)", read(f"/proc/{self.pid}/cgroup"), re.M))

    def path(self, own: str) -> str:
        """The path by which neutop reaches the file that this process calls ``own``."""
        if not own.startswith("/"):
            return f"/proc/{self.pid}/cwd/{own}"
        return symlinks.inside(self.root, own)

    def lasting_path(self, own: str) -> str:
        """As ``path``, but the host's path if there is one. One in /proc ends with its process."""
        path = self.path(own)
        for other in os.path.realpath(path), own:
            if (
                other.startswith("/")
                and not other.startswith("/proc/")
                and is_same_file(other, path)
            ):
                return other
        return path

    def open_logs(self) -> list[str]:
        """The files named ``*.log`` that it writes to, other than its standard streams."""
        found = []
        for link, target in self._descriptors(first=3):
            with contextlib.suppress(OSError):
                if target.endswith(".log") and os.lstat(link).st_mode & 0o200:
                    found.append(self.lasting_path(target))
        return found

    def listening(self) -> list[str]:
        """Its unix sockets, as it calls them."""
        inodes = {target[8:-1] for _, target in self._descriptors() if target[:7] == "socket:"}
        table = read(f"/proc/{self.pid}/net/unix") if inodes else ""
        rows = (line.split(None, 7) for line in table.splitlines())
        return [r[7] for r in rows if len(r) == 8 and r[3] == _LISTENING and r[6] in inodes]

    def _descriptors(self, first: int = 0) -> Iterator[tuple[str, str]]:
        for number in range(first, _FIRST_DESCRIPTORS):
            link = f"/proc/{self.pid}/fd/{number}"
            with contextlib.suppress(OSError):
                yield link, os.readlink(link)


def _environment(pid: int | str) -> dict[str, str]:
    entries = (entry.partition("=") for entry in read(f"/proc/{pid}/environ").split("\0"))
    return {name: value for name, _, value in entries if name in _VARIABLES}
