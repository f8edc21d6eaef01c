"""A scratch network namespace.

It has no name, so no agent can see it, and the kernel removes it and its links with its last user,
even after ``kill -9``.
"""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager

from neutop.node.clients.netlink.namespaces import CLONE_NEWNET, libc, setns
from neutop.node.common.errors import Unavailable

_OWN = "/proc/thread-self/ns/net"


@contextmanager
def _returning() -> Iterator[int]:
    with open(_OWN) as home:
        try:
            yield home.fileno()
        finally:
            if not os.path.samestat(os.fstat(home.fileno()), os.stat(_OWN)):
                setns(home.fileno())


class Namespace:
    def __init__(self) -> None:
        with _returning():
            if libc.unshare(CLONE_NEWNET):
                reason = f"cannot make a network namespace: {os.strerror(ctypes.get_errno())}"
                raise Unavailable(reason, "Run neutop with sudo.", denied=True)
            self._descriptor = os.open(_OWN, os.O_RDONLY)

    @contextmanager
    def entered(self) -> Iterator[int]:
        """Moves this thread, and what it starts. Gives a descriptor of the namespace it left."""
        with _returning() as home:
            setns(self._descriptor)
            yield home

    def close(self) -> None:
        os.close(self._descriptor)
