"""Follows one namespace's links, addresses and neighbours."""

import contextlib
import errno
import select
import socket
from collections.abc import Iterable
from dataclasses import replace

from neutop.node.clients.netlink import wire
from neutop.node.model import Change, Delete
from neutop.node.model.kernel import Link, Neighbour

_GROUPS = 0x1 | 0x4 | 0x10 | 0x100  # Links, neighbours, IPv4 and IPv6 addresses.


class Watcher:
    def __init__(self, namespace: str, poller: select.epoll) -> None:
        """From the first ``reload`` on, ``poller`` says when there are events."""
        self.namespace, self._poller = namespace, poller
        self.socket = wire.open_socket(namespace, _GROUPS)
        self._links: dict[int, Link] = {}
        self._neighbours: dict[tuple[str, str, str], Neighbour] = {}

    def close(self) -> list[Change]:
        self._drop_socket()
        return self._gone(self._links.values(), self._neighbours)

    def reload(self) -> list[Change]:
        """Reads everything again on a new socket, so that no older event can follow it."""
        for attempts_left in range(3, -1, -1):
            fresh = wire.open_socket(self.namespace, _GROUPS)
            try:
                requests = wire.RTM_GETLINK, wire.RTM_GETADDR, wire.RTM_GETNEIGH
                messages = [each for request in requests for each in wire.dump(fresh, request)]
                break
            except OSError as error:
                fresh.close()
                if error.errno != errno.ENOBUFS or not attempts_left:
                    raise
        self._drop_socket()
        self.socket = fresh
        fresh.setblocking(False)
        self._poller.register(fresh, select.EPOLLIN)
        old_links, old_neighbours = set(self._links.values()), self._neighbours
        self._links, self._neighbours = {}, {}
        for kind, message in messages:
            self._apply(kind, message)
        names = {link.name for link in self._links.values()}
        changes = self._gone(
            [link for link in old_links if link.name not in names],
            old_neighbours.keys() - self._neighbours.keys(),
        )
        changes += [link for link in self._links.values() if link not in old_links]
        for key, neighbour in self._neighbours.items():
            if old_neighbours.get(key) == neighbour:
                self._neighbours[key] = old_neighbours[key]  # The engine holds this copy too.
            else:
                changes.append(neighbour)
        return changes

    def events(self) -> list[Change]:
        changes: list[Change] = []
        for _ in range(5000):
            try:
                data = self.socket.recv(1 << 16)
            except BlockingIOError:
                break
            except OSError as error:
                if error.errno != errno.ENOBUFS:
                    raise
                return changes + self.reload()  # The kernel dropped events.
            for kind, _, _, message in wire.messages(data):
                changes += self._apply(kind, message)
        return changes

    def _drop_socket(self) -> None:
        # Closing alone would leave it in the poller while a forked child still held a copy.
        with contextlib.suppress(FileNotFoundError, ValueError):
            self._poller.unregister(self.socket)
        self.socket.close()

    def _gone(self, links: Iterable[Link], keys: Iterable[tuple[str, str, str]]) -> list[Change]:
        return [*(Delete(Neighbour, key) for key in keys), *(Delete(Link, k.key) for k in links)]

    def _apply(self, kind: int, message: bytes) -> list[Change]:
        if kind in (wire.RTM_NEWNEIGH, wire.RTM_DELNEIGH):
            return self._neighbour(kind, message)
        if kind in (wire.RTM_NEWADDR, wire.RTM_DELADDR):
            return self._address(kind, message)
        # A Linux bridge reports its ports with the same types, under its own family.
        if kind in (wire.RTM_NEWLINK, wire.RTM_DELLINK) and message[16] == socket.AF_UNSPEC:
            return self._link(kind, message)
        return []

    def _neighbour(self, kind: int, message: bytes) -> list[Change]:
        entry = wire.entry(message)
        if entry is None or entry.ifindex not in self._links:
            return []
        device = self._links[entry.ifindex].name
        neighbour = Neighbour(self.namespace, device, entry.ip, entry.mac, entry.state)
        key = neighbour.key
        if kind == wire.RTM_NEWNEIGH and wire.is_listed(entry):
            self._neighbours[key] = neighbour
            return [neighbour]
        return [Delete(Neighbour, key)] if self._neighbours.pop(key, None) else []

    def _link(self, kind: int, message: bytes) -> list[Change]:
        index, name, mac, state, mtu, _ = wire.device(message)
        old = self._links.pop(index, None)
        changes: list[Change] = []
        orphans: list[Neighbour] = []
        if old and (kind == wire.RTM_DELLINK or old.name != name):
            keys = [key for key in self._neighbours if key[1] == old.name]
            orphans = [self._neighbours.pop(key)._replace(device=name) for key in keys]
            changes = self._gone([old], keys)
        if kind == wire.RTM_DELLINK:
            return changes
        addresses = old.addresses if old else ()
        link = self._links[index] = Link(self.namespace, name, mac, state, mtu, addresses)
        self._neighbours.update((neighbour.key, neighbour) for neighbour in orphans)
        return [*changes, link, *orphans]

    def _address(self, kind: int, message: bytes) -> list[Change]:
        index, address = wire.address(message) or (0, "")
        if (link := self._links.get(index)) is None:
            return []
        held = set(link.addresses)
        addresses = held | {address} if kind == wire.RTM_NEWADDR else held - {address}
        link = self._links[index] = replace(link, addresses=tuple(sorted(addresses)))
        return [link]
