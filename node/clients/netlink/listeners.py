"""The TCP ports that something listens on in a namespace, from sock_diag(7). It sends no packet."""

import contextlib
import math
import socket
import struct
import time
from collections.abc import Iterable

from neutop.node.clients.netlink import wire
from neutop.node.clients.netlink.namespaces import entered
from neutop.node.model.kernel import Listeners

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _TCP_LISTEN = 4, 20, 10


def listening_ports(namespace: str) -> frozenset[int]:
    with entered(namespace):
        sock = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG)
    ports = set()
    with sock:
        sock.settimeout(10)
        for family in socket.AF_INET, socket.AF_INET6:
            request = struct.pack("=BBxxI48x", family, socket.IPPROTO_TCP, 1 << _TCP_LISTEN)
            for _, message in wire.dump(sock, _SOCK_DIAG_BY_FAMILY, request):
                ports.add(int.from_bytes(message[20:22], "big"))
    return frozenset(ports)


class ListenerWatch:
    """No event announces a listener, so look often while one is newly awaited, else seldom."""

    def __init__(self) -> None:
        self.hurried = False
        """The next look takes in every namespace that has no listener."""
        self._times: dict[str, tuple[float, float]] = {}
        """When a namespace was new or last had a listener, and when to look again."""
        self._silent: set[str] = set()

    def forget(self, name: str) -> None:
        self._times.pop(name, None)
        self._silent.discard(name)

    def look(self, namespaces: Iterable[str], *, starting: bool) -> list[Listeners]:
        found, now = [], time.monotonic()
        names = [name for name in namespaces if name.startswith(("qrouter-", "ovnmeta-"))]
        seldom, hurried, self.hurried = max(10, len(names) * 1.5), self.hurried, False
        # Of many that were there from the start, none is newly awaited.
        new = -math.inf if starting and len(names) >= 8 else now
        for name in names:
            since, due = self._times.get(name, (new, now))
            if now < due and not (hurried and name in self._silent):
                continue
            self._times[name] = now, now + seldom
            with contextlib.suppress(OSError):  # Unknown, for a kernel without sock_diag.
                found.append(Listeners(name, listening_ports(name)))
                self._silent.discard(name)
                if not found[-1].ports:
                    self._silent.add(name)
                    self._times[name] = since, now + min((now - since) / 10, seldom)
        return found
