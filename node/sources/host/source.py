"""Samples the host and its daemons every few seconds, and follows the kernel's log."""

import math
import time
from collections.abc import Collection, Hashable

from neutop.node.clients import kernel_log
from neutop.node.clients.discovery import Discovery
from neutop.node.clients.pressure import pressures
from neutop.node.clients.processes import Service
from neutop.node.common import units
from neutop.node.model import Change, Delete, Fact
from neutop.node.model.host import RESOURCES, Pressure
from neutop.node.model.stacks import BOOT_STACKS
from neutop.node.sources.host.conditions import Conditions
from neutop.node.sources.host.load import DaemonSampler
from neutop.node.sources.source import Source

HIGH_PRESSURE = {"cpu": 0.8, "io": 0.6, "memory": 0.3}
_FIRST_GAP, _CLOSE_GAP, _GAP = 0.4, 2.0, 10.0
_BUSY = 0.3
"""Below this CPU pressure no thread can be starved, so only main threads are read."""
_UNATTENDED_CPU_SHARE = 0.001
"""With many threads to read, closer samples are then further apart."""
_CLOSELY_FOR = 300.0
"""A port can wait for ever, so closer samples end after this long."""


class HostSource(Source):
    name, urgent, longest_backoff = "host", False, 30

    def __init__(self, discovery: Discovery) -> None:
        super().__init__(discovery)
        self._samplers: dict[Service, DaemonSampler] = {}
        self._conditions = Conditions()
        self._emitted: dict[tuple[type, Hashable], Fact] = {}
        self._wanted = self._wanted_since = -math.inf

    def want(self, topics: Collection[str]) -> None:
        if BOOT_STACKS in topics:
            before, self._wanted = self._wanted, time.monotonic()
            if self._wanted - before > _GAP:
                self._wanted_since = self._wanted
                self.wake()

    def read(self) -> None:
        try:
            kernel, problem = kernel_log.KernelLog(), ""
        except OSError as error:
            kernel, problem = None, f"not {kernel_log.PATH}: {error.strerror}"
        try:
            self._follow(kernel, problem or kernel_log.PATH)
        finally:
            if kernel:
                kernel.close()

    def _follow(self, kernel: kernel_log.KernelLog | None, about_kernel: str) -> None:
        now, samples = self.discovery.clock.now, 0
        sampled = now()
        while True:
            found, began, sampled = pressures(), sampled, now()
            since_wanted = time.monotonic() - self._wanted, time.monotonic() - self._wanted_since
            is_wanted = since_wanted[0] < _GAP and since_wanted[1] < _CLOSELY_FOR
            is_busy = any(each.resource == "cpu" and each.ten_seconds >= _BUSY for each in found)
            closely = self.once or samples < 2 or is_wanted
            cpu = time.thread_time()
            self._sample(found, began, sampled, closely=closely or is_busy, first=samples < 2)
            least = (time.thread_time() - cpu) / _UNATTENDED_CPU_SHARE if self.unattended else 0
            events = (self._conditions.message(*m) for m in (kernel.messages() if kernel else ()))
            self.emit(list({each.key: each for each in events if each}.values()))
            if (samples := samples + 1) > 1 or not self._samplers:
                psi = "/proc/pressure" if found else "not /proc/pressure (boot with psi=1)"
                self.live(f"{units.plural(len(self._samplers), 'daemon')}, {psi}, {about_kernel}")
                self.settled = True
            until = time.monotonic() + (_FIRST_GAP if samples == 1 else _CLOSE_GAP / 2)
            closely |= sampled - self._conditions.halted_since() < _CLOSELY_FOR
            gap = min(max(_CLOSE_GAP, least), _GAP) if closely else _GAP
            self.wait(_FIRST_GAP if samples == 1 else gap)
            while (left := until - time.monotonic()) > 0:  # A short gap gives a poor share.
                self.wait(left)

    def _sample(
        self, found: list[Pressure], began: float, now: float, *, closely: bool, first: bool
    ) -> None:
        self._samplers = {
            each: self._samplers.get(each) or DaemonSampler(each)
            for each in self.discovery.daemons()
        }
        facts: list[Fact] = [*found]
        seen = {
            (each.resource, ""): (each.ten_seconds, _cite(each))
            for each in found
            if each.ten_seconds >= HIGH_PRESSURE[each.resource]
        }
        for service, sampler in self._samplers.items():
            load, conditions = sampler.sample(closely=closely)
            facts.append(load)
            seen |= {(kind, service.name): (level, text) for kind, level, text in conditions}
        before, self._emitted = self._emitted, {(type(each), each.key): each for each in facts}
        changes: list[Change] = [Delete(*key) for key in before.keys() - self._emitted.keys()]
        changes += (each for key, each in self._emitted.items() if before.get(key) != each)
        self.emit([*changes, *self._conditions.sample(seen, began, now, first=first)])


def _cite(it: Pressure) -> str:
    share = f"{it.ten_seconds:.0%} of 10 s and {it.minute:.0%} of a minute"
    return f"/proc/pressure/{it.resource}: tasks waited for {RESOURCES[it.resource]} in {share}"
