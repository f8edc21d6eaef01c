"""Follows one namespace's links, addresses and neighbours."""

import errno
import logging
import select
import time
from collections.abc import Iterable
from dataclasses import replace

from neutop.node.clients.netlink import wire
from neutop.node.common.debug_log import ignored
from neutop.node.model import Change, Delete
from neutop.node.model.kernel import Link, Neighbour

log = logging.getLogger(__name__)
_HIDDEN_STATES = "NOARP", "NONE"
"""The kernel's own entries for multicast and loopback. ``ip neigh`` hides them too."""


class NamespaceWatcher:
    def __init__(self, namespace: str, poller: select.epoll) -> None:
        """From the first ``reload`` on, ``poller`` says when there are events."""
        self.namespace, self._poller = namespace, poller
        self.socket = wire.open_socket(namespace)
        self.reloaded = time.monotonic()
        self._links: dict[int, Link] = {}
        self._neighbours: dict[tuple[str, str, str], Neighbour] = {}

    def close(self) -> list[Change]:
        self._drop_socket()
        return _deletions(self._links.values(), self._neighbours)

    def reload(self) -> list[Change]:
        """Reads everything again on a new socket, so that no older event can follow it."""
        fresh, events = wire.subscribe(self.namespace)
        self._drop_socket()
        self.socket, self.reloaded = fresh, time.monotonic()
        self._poller.register(fresh, select.EPOLLIN)
        old_links, old_neighbours = set(self._links.values()), self._neighbours
        self._links, self._neighbours = {}, {}
        for event in events:
            self._apply(*event)
        names = {link.name for link in self._links.values()}
        deleted = [link for link in old_links if link.name not in names]
        changes = _deletions(deleted, old_neighbours.keys() - self._neighbours.keys())
        changes += [link for link in self._links.values() if link not in old_links]
        for key, neighbour in self._neighbours.items():
            if old_neighbours.get(key) == neighbour:
                self._neighbours[key] = old_neighbours[key]  # The engine has this copy too.
            else:
                changes.append(neighbour)
        return changes

    def events(self) -> list[Change]:
        changes: list[Change] = []
        try:
            for event in wire.events(self.socket):
                changes += self._apply(*event)
        except OSError as error:
            if error.errno != errno.ENOBUFS:
                raise
            log.debug("the kernel dropped events of %s; reading it again", self.namespace)
            changes += self.reload()
        return changes

    def _drop_socket(self) -> None:
        # Closing alone would leave it in the poller while a forked child still had a copy.
        with ignored(FileNotFoundError, ValueError):
            self._poller.unregister(self.socket)
        self.socket.close()

    def _apply(self, exists: bool, thing: object) -> list[Change]:
        if isinstance(thing, wire.Entry) and thing.ifindex in self._links:
            return self._neighbour(exists, thing)
        if isinstance(thing, wire.Address) and thing.ifindex in self._links:
            return self._address(exists, thing)
        return self._link(exists, thing) if isinstance(thing, wire.Device) else []

    def _neighbour(self, exists: bool, entry: wire.Entry) -> list[Change]:
        device = self._links[entry.ifindex].name
        neighbour = Neighbour(self.namespace, device, entry.ip, entry.mac, entry.state)
        key = neighbour.key
        if exists and entry.state not in _HIDDEN_STATES:
            self._neighbours[key] = neighbour
            return [neighbour]
        return [Delete(Neighbour, key)] if self._neighbours.pop(key, None) else []

    def _link(self, exists: bool, device: wire.Device) -> list[Change]:
        index, name, mac, state, mtu, _ = device
        old = self._links.pop(index, None)
        changes: list[Change] = []
        renamed: list[Neighbour] = []
        if old and (not exists or old.name != name):
            keys = [key for key in self._neighbours if key[1] == old.name]
            renamed = [self._neighbours.pop(key)._replace(device=name) for key in keys]
            changes = _deletions([old], keys)
        if not exists:
            return changes
        addresses = old.addresses if old else ()
        link = self._links[index] = Link(self.namespace, name, mac, state, mtu, addresses)
        self._neighbours.update((neighbour.key, neighbour) for neighbour in renamed)
        return [*changes, link, *renamed]

    def _address(self, exists: bool, address: wire.Address) -> list[Change]:
        link = self._links[address.ifindex]
        old = set(link.addresses)
        addresses = old | {address.cidr} if exists else old - {address.cidr}
        link = self._links[address.ifindex] = replace(link, addresses=tuple(sorted(addresses)))
        return [link]


def _deletions(links: Iterable[Link], keys: Iterable[tuple[str, str, str]]) -> list[Change]:
    return [*(Delete(Neighbour, key) for key in keys), *(Delete(Link, k.key) for k in links)]
