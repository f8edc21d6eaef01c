"""Every namespace, from one thread with one socket in each."""

import contextlib
import itertools
import math
import resource
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from neutop.node.errors import Unavailable
from neutop.node.model import Change, Delete
from neutop.node.model.kernel import Listeners, Namespace, NeighbourTable
from neutop.node.sources.config.discovery import Discovery
from neutop.node.sources.netlink import namespaces
from neutop.node.sources.netlink.listeners import listening_ports
from neutop.node.sources.netlink.tables import conntrack, neighbour_tables
from neutop.node.sources.netlink.watcher import Watcher
from neutop.node.sources.source import Source

_TICK = 2.0
_RELOAD_AFTER = 20.0
"""The kernel announces no move to DELAY or INCOMPLETE, so namespaces are reread in turn."""
_RELOAD_SHARE = 0.0005
"""Of a core, at most."""
_NOT_ALLOWED = "needs root"


class KernelSource(Source):
    name = "netlink"

    def __init__(self, discovery: Discovery) -> None:
        super().__init__(discovery)
        self._inodes: dict[str, int] = {}
        self._watchers: dict[str, Watcher] = {}
        self._errors: dict[str, str] = {}
        self._reloaded: dict[str, float] = {}
        self._listened: dict[str, tuple[float, float]] = {}
        """When a namespace was new or last had a listener, and when to look again."""
        self._tables: dict[str, NeighbourTable] = {}
        self._leftovers: list[Change] = []
        self._next_reload = 0.0
        self._silent: set[str] = set()
        self._hurried = False

    def refresh(self) -> None:
        self._hurried = True
        super().refresh()

    def read(self) -> None:
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        self.emit(self._leftovers)
        try:
            # A named namespace is a mount, and this file turns urgent when mounts change.
            with open("/proc/self/mountinfo") as mounts:
                self._follow(mounts.fileno())
        finally:
            self._leftovers = [each for name in list(self._inodes) for each in self._forget(name)]

    def _follow(self, mounts: int) -> None:
        ready: list[int] = []
        due, ticks = 0.0, itertools.count()
        told: list[Change] = []
        while True:
            for name, watcher in list(self._watchers.items()):
                if watcher.socket.fileno() in ready:
                    self._guarded(name, watcher.events)
            tick = time.monotonic() >= due
            if mounts in ready or (tick and (self._errors or not next(ticks) % 8)):
                self._rescan()
            if tick:
                due = time.monotonic() + _TICK
                self._reload_oldest()
                gauges: list[Change] = [*map(self._table, neighbour_tables()), *conntrack()]
                self.emit([*(each for each in gauges if each not in told), *self._listeners()])
                told = gauges
                self._report_health()
            if ready:
                self.wait(0.02)  # Lets a burst gather into one batch.
            sockets = [watcher.socket.fileno() for watcher in self._watchers.values()]
            ready = self.wait(due - time.monotonic(), sockets, urgent=mounts)

    def _rescan(self) -> None:
        current = namespaces.identities()
        for name in [name for name, inode in self._inodes.items() if current.get(name) != inode]:
            self.emit(self._forget(name))
        for name, inode in current.items():
            if name not in self._watchers and self._errors.get(name) != _NOT_ALLOWED:
                self._inodes[name] = inode
                self._guarded(name, partial(self._open, name))

    def _open(self, name: str) -> list[Change]:
        self._watchers[name] = Watcher(name)
        self._errors.pop(name, None)
        self._reloaded[name] = time.monotonic()
        return [Namespace(name), *self._watchers[name].reload()]

    def _close(self, name: str) -> list[Change]:
        self._reloaded.pop(name, None)
        self._listened.pop(name, None)
        self._silent.discard(name)
        return self._watchers.pop(name).close() if name in self._watchers else []

    def _forget(self, name: str) -> list[Change]:
        del self._inodes[name]
        self._errors.pop(name, None)
        return [*self._close(name), Delete(Listeners, name), Delete(Namespace, name)]

    def _guarded(self, name: str, action: Callable[[], list[Change]]) -> None:
        """One namespace's failure is shown on its own row, and tried again at the next tick."""
        try:
            changes = action()
        except OSError as error:
            why = (
                _NOT_ALLOWED if isinstance(error, PermissionError) else str(error.strerror or error)
            )
            self._errors[name] = why if self._inodes[name] else "no namespace is mounted here"
            changes = [*self._close(name), Namespace(name, self._errors[name])]
        self.emit(changes)

    def _reload_oldest(self) -> None:
        name = min(self._reloaded, key=self._reloaded.__getitem__, default=None)
        now, cpu = time.monotonic(), time.thread_time()
        if name and now >= max(self._reloaded[name] + _RELOAD_AFTER, self._next_reload):
            self._reloaded[name] = now
            self._guarded(name, self._watchers[name].reload)
            self._next_reload = now + (time.thread_time() - cpu) / _RELOAD_SHARE

    def _listeners(self) -> list[Listeners]:
        """No event announces a listener, so look often while one is newly awaited, else seldom."""
        found, now = [], time.monotonic()
        names = [name for name in self._watchers if name.startswith(("qrouter-", "ovnmeta-"))]
        seldom, hurried, self._hurried = max(10, len(names) * 1.5), self._hurried, False
        # Of many that were there from the start, none is newly awaited.
        new = now if self.settled or len(names) < 8 else -math.inf
        for name in names:
            since, due = self._listened.get(name, (new, now))
            if now < due and not (hurried and name in self._silent):
                continue
            self._listened[name] = now, now + seldom
            with contextlib.suppress(OSError):  # Unknown, for a kernel without sock_diag.
                found.append(Listeners(name, listening_ports(name)))
                self._silent.discard(name)
                if not found[-1].ports:
                    self._silent.add(name)
                    self._listened[name] = since, now + min((now - since) / 10, seldom)
        return found

    def _table(self, table: NeighbourTable) -> NeighbourTable:
        before = self._tables.get(table.family, table)
        last = time.time() if table.overflows > before.overflows else before.last_overflow
        self._tables[table.family] = replace(table, last_overflow=last)
        return self._tables[table.family]

    def _report_health(self) -> None:
        if _NOT_ALLOWED in self._errors.values():
            reason = "only the host's namespace can be read: entering others needs CAP_SYS_ADMIN"
            self.down(Unavailable(reason, "Run neutop with sudo.", denied=True))
        else:
            self.live(f"the host's namespace and those in {namespaces.DIRECTORY}")
        self.settled = True
