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
        self._neighbours: dict[str, dict[str, Neighbour]] = {}
        """By device and address, which takes less memory than a second tuple for each key."""

    def close(self) -> list[Change]:
        self._drop_socket()
        return _deletions(self._links.values(), _all(self._neighbours))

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
        gone = (n for n in _all(old_neighbours) if n.ip not in self._neighbours.get(n.device, ()))
        changes = _deletions(deleted, gone)
        changes += [link for link in self._links.values() if link not in old_links]
        for device, neighbours in self._neighbours.items():
            old = old_neighbours.get(device, {})
            for ip, neighbour in neighbours.items():
                if old.get(ip) == neighbour:
                    neighbours[ip] = old[ip]  # The engine has this copy too.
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
        known = self._neighbours.setdefault(device, {})
        if exists and entry.state not in _HIDDEN_STATES:
            known[entry.ip] = neighbour
            return [neighbour]
        return [Delete(Neighbour, neighbour.key)] if known.pop(entry.ip, None) else []

    def _link(self, exists: bool, device: wire.Device) -> list[Change]:
        index, name, mac, state, mtu, *_ = device
        old = self._links.pop(index, None)
        changes: list[Change] = []
        renamed: list[Neighbour] = []
        if old and (not exists or old.name != name):
            gone = self._neighbours.pop(old.name, {}).values()
            renamed = [each._replace(device=name) for each in gone]
            changes = _deletions([old], gone)
        if not exists:
            return changes
        addresses = old.addresses if old else ()
        link = self._links[index] = Link(self.namespace, name, mac, state, mtu, addresses)
        self._neighbours.setdefault(name, {}).update((each.ip, each) for each in renamed)
        return [*changes, link, *renamed]

    def _address(self, exists: bool, address: wire.Address) -> list[Change]:
        link = self._links[address.ifindex]
        old = set(link.addresses)
        addresses = old | {address.cidr} if exists else old - {address.cidr}
        link = self._links[address.ifindex] = replace(link, addresses=tuple(sorted(addresses)))
        return [link]


def _all(neighbours: dict[str, dict[str, Neighbour]]) -> Iterable[Neighbour]:
    return (each for known in neighbours.values() for each in known.values())


def _deletions(links: Iterable[Link], neighbours: Iterable[Neighbour]) -> list[Change]:
    return [*(Delete(Neighbour, n.key) for n in neighbours), *(Delete(Link, k.key) for k in links)]
