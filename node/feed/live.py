"""A feed from sources that run in this process. They read this host, or a copied tree."""

import math
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from neutop.node.common import units
from neutop.node.common.clock import HOST_CLOCK, WallClock
from neutop.node.engine.clock import Timekeeper
from neutop.node.feed.feed import Feed
from neutop.node.feed.inbox import Inbox
from neutop.node.model import Change, Delete
from neutop.node.model.facts import Touched
from neutop.node.model.host import STOPPED, DaemonLoad
from neutop.node.model.status import Clock, Copied, Gap
from neutop.node.sources.source import Source

if TYPE_CHECKING:
    from neutop.node.feed.monitor import Monitor

_QUIET_WAIT = 5.0
_LATE = "late"
_ASKS = {
    "ovsdb": ("ovsdb-server",),
    "datapath": ("ovsdb-server", "ovs-vswitchd"),
    "network": ("ovsdb-server", "ovs-vswitchd"),
    "ovn-nb": ("ovsdb-server-nb",),
    "ovn-sb": ("ovsdb-server-sb",),
}
"""The daemons without which a source cannot finish."""
_STOPPED_WAIT = 2.0


class LiveFeed(Feed):
    def __init__(
        self,
        sources: Iterable[Source],
        clock: WallClock = HOST_CLOCK,
        *,
        once: bool = False,
        ports_only: bool = False,
        on_demand: bool = False,
        unattended: bool = False,
        diagnose: bool = False,
        cpu_share: float = math.inf,
    ) -> None:
        """The first four options are as in Source. ``diagnose`` also keeps findings and trends,
        which need every source, within ``cpu_share`` of a core."""
        super().__init__(clock.zone)
        self.sources: list[Source] = []
        self.inbox = Inbox()
        self._to_start, self._started = sources, False
        self._once, self._ports_only, self._on_demand = once, ports_only, on_demand
        self.unattended, self._diagnoses, self._cpu_share = unattended, diagnose, cpu_share
        self._time = Timekeeper(clock.now)
        self._monitor: Monitor | None = None
        self._late: set[str] = set()
        self._has_judged = not diagnose
        """The rules have run since the sources first settled."""

    def start(self) -> None:
        if self._started:
            return
        self._started = True
        # One by one, so that a server is already at work while the next source is imported.
        for source in self._to_start:
            self.sources.append(source)
            source.once, source.ports_only = self._once, self._ports_only
            source.on_demand, source.unattended = self._on_demand, self.unattended
            self.engine.apply([source.start(partial(self._arrive, source.urgent))])
        if self._diagnoses:
            from neutop.node.feed.monitor import Monitor

            self._monitor = Monitor(self.engine, self._cpu_share)

    def close(self, error: BaseException | None = None) -> None:
        self.on_arrival = lambda: None
        for source in self.sources:
            source.stop()
        self.inbox.take(0)  # Frees a source that is waiting for room.
        deadline = time.monotonic() + (0 if self._once else 0.2)
        for source in self.sources:
            source.join(max(deadline - time.monotonic(), 0))

    def _arrive(self, urgent: bool, changes: Sequence[Change]) -> None:
        self.inbox.put(changes)
        if urgent or len(self.inbox) > 2:
            self.on_arrival()

    def pump(self, wait: float = 0) -> Touched:
        if self.paused:
            self.paused = self.inbox.hold(wait)
            return {}
        finished = {name for name in self._late if self.is_settled([name])}
        has_first_load = not self._has_judged and self.is_settled()
        changes, monitor = self.inbox.take(wait), self._monitor
        if changes and self.node.get(Copied, None):
            # The clock of a copy does not move, and rows that follow the clock must see changes.
            changes.append(Delete(Clock, None))
            if monitor:
                monitor.run_soon()
        changes += [Delete(Gap, (name, _LATE)) for name in finished]
        self._late -= finished
        clock, step = self._time.read()
        changes.append(clock)
        if step:
            changes.append(step)
            if monitor:
                monitor.watch.shift(step.seconds)
        touched = self.engine.apply(changes)
        for source in self.sources:
            source.observe(self.node, touched)
        if monitor:
            # What the sources have just seen can give them more to read.
            has_first_load = has_first_load and self.is_settled()
            if has_first_load or monitor.is_due():
                self._run_rules()
            self._has_judged |= has_first_load
            monitor.sample_if_due()
        return touched

    def _run_rules(self) -> None:
        if self._monitor:
            self._monitor.run_rules()
            self.ask(self._monitor.watch.to_ask)
            self.want(self._monitor.wants)

    @property
    def is_looking(self) -> bool:
        return super().is_looking or not self._has_judged

    @property
    def is_calm(self) -> bool:
        return self._monitor is not None and self._monitor.is_calm and self.is_settled()

    def is_settled(self, sources: Collection[str] | None = None) -> bool:
        return self._started and all(
            each.settled for each in self.sources if sources is None or each.name in sources
        )

    def settle(
        self,
        timeout: float,
        *,
        health_only: bool = False,
        skip: Callable[[str], bool] = lambda source: False,
    ) -> list[str]:
        def unfinished() -> list[str]:
            return [
                each.name
                for each in self.sources
                if not ((each.has_reported if health_only else each.settled) or skip(each.name))
            ]

        began, wait = time.monotonic(), 0.002
        while True:
            # A source sets its flag after emitting, and a pump can give it new work.
            before = unfinished()
            touched = self.pump(wait if before else 0)
            wait = 0.002 if touched.keys() - {Clock} else 0.05
            after = unfinished()
            # One that finished during the pump can have changes that are still in the inbox.
            most = min(timeout, _STOPPED_WAIT) if all(map(self._stopped_for, after)) else timeout
            is_over = time.monotonic() - began > most and set(before) <= set(after)
            if not (before or after) or is_over:
                self._late = set(after)
                self.engine.apply(Gap(name, _LATE, self._why_late(name)) for name in after)
                self._run_rules()
                return after

    def _stopped_for(self, source: str) -> DaemonLoad | None:
        loads = (self.node.get(DaemonLoad, name) for name in _ASKS.get(source, ()))
        return next((it for it in loads if it and it.state in STOPPED), None)

    def _why_late(self, source: str) -> str:
        if daemon := self._stopped_for(source):
            return f"{source} has not answered, and {daemon.name} is {daemon.state}"
        return f"{source} has not finished answering; --timeout waits longer"

    def decide(self, timeout: float, tell: Callable[[str], None] = lambda text: None) -> bool:
        if self._monitor is None:
            return True
        watch, began = self._monitor.watch, time.monotonic()
        symptoms, has_told = set(watch.undecided), False
        while symptoms := symptoms & watch.undecided:
            if time.monotonic() - began > timeout:
                watch.show_early = symptoms
                self._run_rules()
                return False
            if time.monotonic() - began > _QUIET_WAIT and not has_told:
                has_told, count = True, units.plural(len(symptoms), "symptom")
                tell(f"watching {count} for up to {timeout:g} s, to see whether it lasts")
            self.pump_for(1.1)
            self.refresh()
        return True

    def poll_slowly(self, slowly: bool) -> None:
        for source in self.sources:
            source.slack = 2 if slowly else 1

    def show(self, ports: Collection[str]) -> None:
        for source in self.sources:
            source.show(ports)

    def ask(self, readings: Collection[tuple[str, str]]) -> None:
        for source in self.sources:
            source.ask(readings)

    def want(self, topics: Collection[str]) -> None:
        for source in self.sources if topics else ():
            source.want(topics)

    def read_namespaces(self, names: Collection[str]) -> None:
        for source in self.sources:
            source.read_namespaces(names)

    def search_logs(self, words: Collection[str], seconds: float) -> None:
        self.node.limits_history = False
        for source in self.sources:
            self.engine.apply(source.search(words, seconds))

    def refresh(self) -> None:
        for source in self.sources:
            source.refresh()

    def retry(self) -> None:
        for source in self.sources:
            source.retry()
