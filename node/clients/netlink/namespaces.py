"""Network namespaces. pyroute2 would fork a process for each one that it opens."""

import ctypes
import os
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager

from neutop.node.common.debug_log import ignored
from neutop.node.common.errors import Unavailable
from neutop.node.model.kernel import HOST

DIRECTORY = "/run/netns"
_OWN = "/proc/thread-self/ns/net"
_CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)


def identities(only: Collection[str] | None = None) -> dict[str, int]:
    """Each namespace's inode, which changes if it is made again under the same name."""
    own = os.stat("/proc/self/ns/net")
    found = {HOST: own.st_ino}
    names = os.listdir(DIRECTORY) if os.path.isdir(DIRECTORY) else ()
    for name in (each for each in names if only is None or each in only):
        with ignored(FileNotFoundError):
            status = os.stat(f"{DIRECTORY}/{name}")
            # The file exists a moment before a namespace is mounted on it, and can stay after it.
            found[name] = status.st_ino if status.st_dev == own.st_dev else 0
    return found


def mounted() -> list[str]:
    """The names of the namespaces that can be entered, the host's included."""
    return [name for name, inode in identities().items() if inode]


@contextmanager
def entered(namespace: str) -> Iterator[None]:
    """Moves only this thread. A socket that is made inside stays in the namespace."""
    if namespace == HOST:
        yield
    else:
        with open(f"{DIRECTORY}/{namespace}") as target, _entered(target.fileno()):
            yield


class UnnamedNamespace:
    """No agent can see it. The kernel removes it with its last user, even after ``kill -9``."""

    def __init__(self) -> None:
        with open(_OWN) as previous:
            if _libc.unshare(_CLONE_NEWNET):
                reason = f"cannot make a network namespace: {os.strerror(ctypes.get_errno())}"
                raise Unavailable(reason, "Run neutop with sudo.", denied=True)
            try:
                self._descriptor = os.open(_OWN, os.O_RDONLY)
            finally:
                _setns(previous.fileno())

    def entered(self) -> AbstractContextManager[int]:
        """Moves this thread, and what it starts. Gives a descriptor of the namespace it left."""
        return _entered(self._descriptor)

    def close(self) -> None:
        os.close(self._descriptor)


@contextmanager
def _entered(descriptor: int) -> Iterator[int]:
    with open(_OWN) as previous:
        _setns(descriptor)
        try:
            yield previous.fileno()
        finally:
            _setns(previous.fileno())


def _setns(descriptor: int) -> None:
    if _libc.setns(descriptor, _CLONE_NEWNET):  # os.setns needs Python 3.12.
        error = ctypes.get_errno()
        raise OSError(error, os.strerror(error))
