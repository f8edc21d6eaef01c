"""Reads stacks while a reader wants them, and no more often than their cost allows."""

import math
import os
import resource
import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from neutop.node.clients import stacks
from neutop.node.clients.discovery import Discovery
from neutop.node.clients.processes import Service
from neutop.node.clients.processes.states import state_of
from neutop.node.common import units
from neutop.node.common.errors import Unavailable
from neutop.node.model import Change, Delete
from neutop.node.model.stacks import BOOT_STACKS, FIRST_STACKS, STACKS, StackReading, Wait
from neutop.node.model.status import Health
from neutop.node.sources.source import Source
from neutop.node.sources.stacks.waits import uses_eventlet, waiting

_READ = "-agent", "nova-compute", "nova-conductor", "neutron-server", "-rpc-server", "neutron-api"
_BLOCKING = "database", "ovsdb", "openflow", "privsep"
_PORT_TASKS = "loop", "trunk", "boot"
_MOST_WORKERS = 4
"""Of each daemon. What holds up a server holds up most of its workers."""
_CONFIRM_AFTER, _LEAST_GAP, _LEASE = 0.3, 2.0, 6.0
_CPU_SHARE = 0.1
_BUDGET, _UNATTENDED_BUDGET = (0.003, 10.0), (0.002, 0.5)
"""A port can wait for ever. So samples that are not on screen get this share of a core, and can
save up this many seconds of CPU time."""
_RESERVE = 2.0
"""Seconds of CPU time that only the first sample for a slow port can borrow. That sample usually
has the cause, and later ones only repeat it."""
_UNATTENDED_GAP = 15.0
_LONGEST_GAP = 45.0
"""Two samples further apart say little about the time between them."""
Dumped = list[stacks.Stack] | Unavailable


class StackSource(Source):
    name, longest_backoff = STACKS, 30

    def __init__(self, discovery: Discovery) -> None:
        super().__init__(discovery)
        self._waits: dict[tuple[int, int], Wait] = {}
        self._ran: dict[tuple[int, int], tuple[int, float] | None] = {}
        self._asleep: set[tuple[int, int]] = set()
        """The waits whose threads do not poll, so that they end when the thread runs."""
        self._on_screen = self._wanted = self._first_wanted = self._paid_at = -math.inf

    def want(self, topics: Collection[str]) -> None:
        if self.discovery.options.no_stacks or {STACKS, BOOT_STACKS}.isdisjoint(topics):
            return
        now, before = time.monotonic(), self._wanted
        self._wanted, self._on_screen = now, now if STACKS in topics else self._on_screen
        if FIRST_STACKS in topics:
            self._first_wanted = now
        if now - before > _LEASE:
            self.settled = False
            self.wake()

    def down(self, problem: Unavailable) -> None:
        self._was_live = False  # No row is stale: until now it had only been ready to read.
        self._end_waits()
        super().down(problem)

    def _is_wanted(self) -> bool:
        return time.monotonic() - self._wanted < _LEASE

    def read(self) -> None:
        if self.discovery.options.no_stacks:
            self.emit([Delete(Health, self.name)])
            self.has_reported = True
            self.finish()
        stacks.program()
        if os.geteuid() and any(each.is_openstack for each in self.discovery.daemons()):
            raise Unavailable("only root can read stacks", "Run neutop with sudo.", denied=True)
        while True:
            if self._is_wanted():
                self._sample_and_rest()
                continue
            self._end_waits()
            if not self.has_reported:
                self.live("with py-spy, while a port waits or they are on screen")
            self.settled = not self._is_wanted()
            self.wait(3600 if self.settled else 0)

    def _sample_and_rest(self) -> None:
        began, cost = time.monotonic(), _cpu_of_children()
        targets = {
            pid: service.name
            for service in self.discovery.daemons()
            if service.name.endswith(_READ)
            for pid in _workers(service)
        }
        self._sample(targets)
        if new := {w.pid: w.daemon for w in self._waits.values() if not w.seconds}:
            self.wait(_CONFIRM_AFTER)
            self._sample(new)
        self.live(f"py-spy, on {units.plural(len(set(targets.values())), 'daemon')}")
        self.settled, cost = True, _cpu_of_children() - cost
        if began - self._on_screen > _LEASE:
            share, credit = _UNATTENDED_BUDGET if self.unattended else _BUDGET
            self._paid_at = max(self._paid_at, began - credit / share) + cost / share
        self._rest(
            began + max(cost / _CPU_SHARE, _UNATTENDED_GAP if self.unattended else _LEAST_GAP)
        )

    def _rest(self, earliest: float) -> None:
        is_explained = False
        while True:
            now = time.monotonic()
            due = max(earliest, self._affordable_at(now))
            if now >= due and not (self.unattended and is_explained):
                return
            self.settled = True
            self.wait(min(due - now, _LEASE) if now < due else _LEASE)
            if not self._is_wanted():
                self._end_waits()
            is_explained = any(wait.task in _PORT_TASKS for wait in self._extend_waits())

    def _affordable_at(self, now: float) -> float:
        if now - self._on_screen < _LEASE:
            return now
        if self.unattended and now - self._first_wanted < _LEASE:
            return self._paid_at - _RESERVE / _UNATTENDED_BUDGET[0]
        return self._paid_at

    def _extend_waits(self) -> list[Wait]:
        """Those whose threads have not run go on, which is known without py-spy. Returns them."""
        now, extended = self.discovery.clock.now(), list[Wait]()
        for key, wait in list(self._waits.items()):
            if wait.seconds and (ran := self._ran.get(key)) and stacks.is_unchanged(wait.pid, ran):
                self._waits[key] = replace(wait, last=now)
                extended.append(self._waits[key])
            elif key in self._asleep or now - wait.last > _LONGEST_GAP:
                self.emit([_ended(self._waits.pop(key))])
        self.emit(extended)
        return extended

    def _end_waits(self) -> None:
        self.emit(list(map(_ended, self._waits.values())))
        self._waits = {}
        if not self.once:  # No later sample may come to replace the one that failed.
            self.incomplete("dump", "")

    def _sample(self, targets: dict[int, str]) -> None:
        with ThreadPoolExecutor(3 if self.once else 1) as pool:
            dumps = dict(zip(targets, pool.map(_dump, targets), strict=True))
        failed = {p: it for p, it in dumps.items() if isinstance(it, Unavailable) and _runs(p)}
        if refusal := next((it for it in failed.values() if it.denied), None):
            raise refusal
        about = (f"the stacks of {targets[p]} cannot be read: {it}" for p, it in failed.items())
        self.incomplete("dump", next(about, ""))
        now, changes = self.discovery.clock.now(), list[Change]()
        before = {key: w for key, w in self._waits.items() if w.pid in targets or not _runs(w.pid)}
        self._waits = {key: w for key, w in self._waits.items() if key not in before}
        readings: dict[str, bool] = {}
        for pid, dump in dumps.items():
            for stack in () if isinstance(dump, Unavailable) else dump:
                name, key = targets[pid], (pid, stack.thread)
                readings[name] = readings.get(name, False) or uses_eventlet(stack.frames)
                if found := waiting(stack.frames):
                    is_same = key in before and before[key].frames == found.frames
                    has_slept = self._ran.get(key) == stack.ran
                    if found.on in _BLOCKING:  # If the thread has run, this is another request.
                        is_same &= has_slept
                    self._asleep.discard(key)
                    if is_same and has_slept and stack.ran and stack.ran[1]:
                        self._asleep.add(key)
                    self._ran[key] = stack.ran
                    first = before.pop(key).time if is_same else now
                    self._waits[key] = Wait(name, pid, stack.thread, first, now, *found)
                    changes.append(self._waits[key])
        changes += map(_ended, before.values())
        self._ran = {key: self._ran.get(key) for key in self._waits}
        self._asleep.intersection_update(self._waits)
        self.emit([*changes, *(StackReading(name, now, green) for name, green in readings.items())])


def _ended(wait: Wait) -> Change:
    """A wait that only one sample had is ordinary work."""
    return replace(wait, over=True) if wait.seconds else Delete(Wait, wait.key)


def _workers(service: Service) -> list[int]:
    """A master process only starts its workers."""
    chosen = [each for each in service.processes if "master" not in each.words[:3]]
    chosen = [each for each in chosen if "periodic-workers" not in " ".join(each.words)]
    return [each.pid for each in chosen[-_MOST_WORKERS:] if stacks.is_python(each.pid)]


def _dump(pid: int) -> Dumped:
    try:
        return stacks.dump(pid)
    except Unavailable as problem:
        return problem


def _runs(pid: int) -> bool:
    return state_of(pid) not in ("", "Z", "X")


def _cpu_of_children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
