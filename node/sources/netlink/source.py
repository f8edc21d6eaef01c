"""Every namespace, from one thread with one socket in each."""

import errno
import itertools
import logging
import select
import time
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.netlink import namespaces
from neutop.node.clients.netlink.tables import conntrack, neighbour_tables
from neutop.node.common import descriptors, units
from neutop.node.common.errors import Unavailable
from neutop.node.model import Change, Delete
from neutop.node.model.kernel import Listeners, Namespace, NeighbourTable
from neutop.node.sources.netlink.listeners import ListenerPoller
from neutop.node.sources.netlink.watcher import NamespaceWatcher
from neutop.node.sources.source import Source

log = logging.getLogger(__name__)
_TICK = 2.0
_RELOAD_AFTER = 20.0
"""No event reports DELAY or INCOMPLETE, so the namespaces are read again, one by one."""
_RELOAD_SHARE = 0.0005
"""The largest part of one core that this may use."""
_NOT_ALLOWED = "needs root"
_FOR_OTHER_SOURCES = 64
"""Descriptors that namespaces may not use."""


class KernelSource(Source):
    name = "netlink"

    def __init__(self, discovery: Discovery) -> None:
        super().__init__(discovery)
        self._inodes: dict[str, int] = {}
        self._watchers: dict[str, NamespaceWatcher] = {}
        self._errors: dict[str, str] = {}
        self._listeners = ListenerPoller()
        self._tables: dict[str, NeighbourTable] = {}
        self._deletions: list[Change] = []
        self._next_reload, self._room = 0.0, 0
        self._wanted = self._scanned = frozenset[str]()

    @property
    def settled(self) -> bool:
        return self._settled and (self._scanned is self._wanted or self._health.state == "stale")

    @settled.setter
    def settled(self, settled: bool) -> None:
        self._settled = settled

    def read_namespaces(self, names: Collection[str]) -> None:
        self._wanted = frozenset(names)
        self.wake()

    def refresh(self) -> None:
        self._listeners.refresh_requested = True
        super().refresh()

    def read(self) -> None:
        self._room = descriptors.raise_limit() - _FOR_OTHER_SOURCES
        self.emit(self._deletions)
        try:
            # A named namespace is a mount, and this file signals POLLPRI when mounts change.
            with open("/proc/self/mountinfo") as mounts, select.epoll() as self._poller:
                self._follow(mounts.fileno())
        finally:
            self._deletions = [each for name in list(self._inodes) for each in self._forget(name)]

    def _follow(self, mounts: int) -> None:
        ready: list[int] = []
        due, ticks = 0.0, itertools.count()
        emitted: list[Change] = []
        while True:
            if self._poller.fileno() in ready:
                self._take_events()
            wanted = self._wanted
            is_asked = wanted is not self._scanned
            tick = is_asked or time.monotonic() >= due
            if mounts in ready or is_asked or (tick and (self._errors or not next(ticks) % 8)):
                self._rescan(wanted if self.on_demand else None)
            if tick:
                due = time.monotonic() + _TICK * self.slack
                self._reload_oldest()
                gauges: list[Change] = [*map(self._table, neighbour_tables()), *conntrack()]
                listeners = self._listeners.poll(self._watchers, starting=not self.settled)
                self.emit([*(each for each in gauges if each not in emitted), *listeners])
                emitted = gauges
                self._report_health()
                self._scanned = wanted
            if ready:
                self.wait(0.02)  # Collects a burst of events into one batch.
            ready = self.wait(due - time.monotonic(), [self._poller.fileno()], urgent=mounts)

    def _take_events(self) -> None:
        ready = dict(self._poller.poll(0))
        for name, watcher in list(self._watchers.items()):
            if watcher.socket.fileno() in ready:
                self._emit_or_show_error(name, watcher.events)

    def _rescan(self, only: Collection[str] | None) -> None:
        current = namespaces.identities(only)
        for name in [name for name, inode in self._inodes.items() if current.get(name) != inode]:
            self.emit(self._forget(name))
        for name, inode in current.items():
            if name not in self._watchers and self._errors.get(name) != _NOT_ALLOWED:
                self._inodes[name] = inode
                self._emit_or_show_error(name, partial(self._open, name))

    def _open(self, name: str) -> list[Change]:
        if self._watchers and len(self._watchers) >= self._room:
            raise OSError(errno.EMFILE, "too many open files; raise `ulimit -Hn`")
        log.debug("found the namespace %s", name)
        self._watchers[name] = NamespaceWatcher(name, self._poller)
        self._errors.pop(name, None)
        return [Namespace(name), *self._watchers[name].reload()]

    def _close(self, name: str) -> list[Change]:
        self._listeners.forget(name)
        return self._watchers.pop(name).close() if name in self._watchers else []

    def _forget(self, name: str) -> list[Change]:
        del self._inodes[name]
        self._errors.pop(name, None)
        return [*self._close(name), Delete(Listeners, name), Delete(Namespace, name)]

    def _emit_or_show_error(self, name: str, action: Callable[[], list[Change]]) -> None:
        """One namespace's failure is shown on its own row, and tried again at the next tick."""
        try:
            changes = action()
        except OSError as error:
            log.debug("cannot read the namespace %s: %s", name, error)
            denied = isinstance(error, PermissionError)
            why = _NOT_ALLOWED if denied else error.strerror or str(error)
            self._errors[name] = why if self._inodes[name] else "no namespace is mounted here"
            changes = [*self._close(name), Namespace(name, self._errors[name])]
        self.emit(changes)

    def _reload_oldest(self) -> None:
        oldest = min(self._watchers.values(), key=lambda each: each.reloaded, default=None)
        now, cpu = time.monotonic(), time.thread_time()
        if oldest and now >= max(oldest.reloaded + _RELOAD_AFTER, self._next_reload):
            self._emit_or_show_error(oldest.namespace, oldest.reload)
            self._next_reload = now + (time.thread_time() - cpu) / _RELOAD_SHARE

    def _table(self, table: NeighbourTable) -> NeighbourTable:
        before = self._tables.get(table.family, table)
        last = time.time() if table.overflows > before.overflows else before.last_overflow
        self._tables[table.family] = replace(table, last_overflow=last)
        return self._tables[table.family]

    def _report_health(self) -> None:
        failed = {n: why for n, why in self._errors.items() if self._inodes[n]}
        reason = ""
        if failed and _NOT_ALLOWED not in failed.values():
            reason = (
                f"{units.plural(len(failed), 'namespace')} could not be read, such as {min(failed)}"
                f" ({failed[min(failed)]}); `neutop show namespaces` marks each"
            )
        self.incomplete("namespaces", reason)
        if _NOT_ALLOWED in self._errors.values():
            reason = "only the host's namespace can be read: entering others needs CAP_SYS_ADMIN"
            self.down(Unavailable(reason, "Run neutop with sudo.", denied=True))
        else:
            self.live(f"the host's namespace and those in {namespaces.DIRECTORY}")
        self.settled = True
