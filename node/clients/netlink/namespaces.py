"""Named network namespaces, and doing something inside one."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager

from neutop.node.model.kernel import HOST

DIRECTORY = "/run/netns"
CLONE_NEWNET = 0x40000000
libc = ctypes.CDLL(None, use_errno=True)


def identities() -> dict[str, int]:
    """Each namespace's inode, which changes if it is made again under the same name."""
    own = os.stat("/proc/self/ns/net")
    found = {HOST: own.st_ino}
    for name in os.listdir(DIRECTORY) if os.path.isdir(DIRECTORY) else ():
        try:
            status = os.stat(f"{DIRECTORY}/{name}")
        except FileNotFoundError:
            continue
        # The file exists a moment before a namespace is mounted on it, and can outlast it.
        found[name] = status.st_ino if status.st_dev == own.st_dev else 0
    return found


@contextmanager
def entered(namespace: str) -> Iterator[None]:
    """Moves this thread alone. A socket made meanwhile stays in the namespace afterwards.

    pyroute2 forks a child for each namespace that it opens, which costs too much on a node
    with hundreds of them.
    """
    if namespace == HOST:
        yield
        return
    with open("/proc/thread-self/ns/net") as home:
        with open(f"{DIRECTORY}/{namespace}") as target:
            setns(target.fileno())
        try:
            yield
        finally:
            setns(home.fileno())


def setns(descriptor: int) -> None:
    if libc.setns(descriptor, CLONE_NEWNET):
        error = ctypes.get_errno()
        raise OSError(error, os.strerror(error))
