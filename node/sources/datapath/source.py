"""Samples ovs-vswitchd: all ports while a view wants them, and otherwise the busiest few."""

import os
import time
from collections.abc import Collection, Mapping
from contextlib import closing
from dataclasses import replace
from heapq import nlargest
from operator import attrgetter
from typing import Any

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.unixctl import open_control
from neutop.node.common.deadline import Deadline
from neutop.node.common.errors import Unavailable
from neutop.node.model import Change, Delete
from neutop.node.model.cloud import NeutronPort
from neutop.node.model.datapath import CONNTRACK, Connections, Gauge, Sampled
from neutop.node.model.facts import Facts, Touched
from neutop.node.model.ovn import Binding
from neutop.node.model.status import Health
from neutop.node.model.switch import Port, Rate, Switch
from neutop.node.model.timeline import Guest
from neutop.node.sources.datapath import connections
from neutop.node.sources.datapath.gauges import Ask, GaugeReader
from neutop.node.sources.datapath.owners import Known, Owners
from neutop.node.sources.datapath.pace import CONNECTIONS, RATES, Pace
from neutop.node.sources.datapath.rates import BUSIEST, TIMEOUT, RateMeter, busiest
from neutop.node.sources.source import Source

_COPIED: tuple[type[Any], ...] = Port, Guest, NeutronPort, Binding
"""In the order of Known's fields."""


class DatapathSource(Source):
    """It has no health until OVSDB has a port that ovs-vswitchd has opened."""

    name, longest_backoff = "datapath", 5

    def __init__(self, discovery: Discovery) -> None:
        super().__init__(discovery)
        self._pace, self._meter, self._gauges = Pace(), RateMeter(discovery), GaugeReader()
        self._known, self._is_ovn = Known(), False
        self._has_switch_answered = self._has_ports = self._hurried = False
        self._has_new_owners = False
        self._emitted: dict[type, Mapping[Any, Change]] = {}
        self._owners: tuple[Known, dict[str, int] | None, Owners] | None = None
        self._counts: list[Connections] = []
        self._zones: list[Gauge] = []
        self._listing_note = ""
        self._unread: Collection[str] = ()

    def observe(self, node: Facts, touched: Touched) -> None:
        if any(kind in touched for kind in _COPIED):
            copies: list[Any] = [
                tuple(node.all(kind).values()) if kind in touched else copy
                for kind, copy in zip(_COPIED, self._known, strict=True)
            ]
            self._known = Known(*copies)
        if self.once and self._has_ports and self._pace.is_wanted(CONNECTIONS):
            self._await_owners(touched)
        switch, health = node.get(Switch, None), node.get(Health, "ovsdb")
        self._is_ovn = switch is not None and switch.ovn
        before = self._has_switch_answered, self._has_ports
        if Port in touched:  # A bridge's own port is the first that ovs-vswitchd opens.
            self._has_ports = any(port.ofport == 65534 for port in self._known.ports)
        self._has_switch_answered = health is None or health.state != "starting"
        if before != (self._has_switch_answered, self._has_ports):
            self.wake()

    def _await_owners(self, touched: Touched) -> None:
        """A single answer waits for a listing that knows the addresses that came late."""
        if Guest in touched or NeutronPort in touched or Binding in touched:
            self._has_new_owners, self.settled = (
                True,
                self._health.state not in ("live", "starting"),
            )
            self.refresh()

    def want(self, topics: Collection[str]) -> None:
        if self._pace.want(topics, for_ever=self.once):
            self.refresh()

    def refresh(self) -> None:
        self._hurried = True
        self.wake()

    def down(self, problem: Unavailable) -> None:
        """A rate is about now, so an old one is not kept."""
        self._counts, self._zones, self._gauges = [], [], GaugeReader()
        self._pace.forget_listing()
        self.emit(self._replacing({kind: {} for kind in self._emitted}))
        super().down(problem)

    def read(self) -> None:
        with closing(self._meter):
            while True:
                has_answered = self._has_switch_answered  # First, because it is set last.
                if self._has_ports and not self.discovery.options.names_a_database_file:
                    self._follow()
                if has_answered:
                    self.emit(self._replacing({kind: {} for kind in self._emitted}))
                    self.emit([Delete(Health, self.name)])
                    self._health = replace(self._health, state="starting")
                    self.settled = self.has_reported = True
                self.wait(3600)

    def _follow(self) -> None:
        if self._health.state == "starting":
            self.settled = False
            self.emit([self._health])
        is_first = True
        while self._has_ports:
            began, self._hurried, self._has_new_owners = time.monotonic(), is_first, False
            self._sample(is_first=is_first)
            self.settled, is_first = self.settled or not (is_first or self._has_new_owners), False
            ports = len(self._known.ports)
            while (
                left := began + self._pace.interval(ports, hurried=self._hurried) - time.monotonic()
            ) > 0:
                self.wait(left)

    def _sample(self, *, is_first: bool) -> None:
        known = self._known
        rates, problems = self._meter.sample(known.ports), self._meter.problems
        if (socket := self._meter.socket) is None:
            raise next(iter(problems.values()), Unavailable("the switch has no bridge"))
        lasting, self._unread = [name for name in problems if name in self._unread], problems
        if is_first or self.once:  # Otherwise a bridge that is being made or deleted is forgiven.
            lasting = list(problems) if self.once else []
        reason = f"no rates for {lasting[0]}: {problems[lasting[0]].reason}" if lasting else ""
        self.incomplete("bridges", reason)
        measured, rest = len(rates), None
        if not self._pace.is_wanted(RATES):
            rates, rest = busiest(rates, known.ports)
        sampled = Sampled(self.discovery.clock.now(), rest if len(rates) < measured else None)
        self.emit(self._replacing({Rate: rates, Sampled: {} if is_first else {None: sampled}}))
        self._sample_gauges(os.path.dirname(socket), known)
        self.live(f"ovs-vswitchd in {os.path.dirname(socket)}")

    def _sample_gauges(self, directory: str, known: Known) -> None:
        gauges, reason = [], ""
        try:
            with closing(open_control(self.discovery, "ovs-vswitchd", directory)) as control:

                def ask(*command: str) -> str:
                    return str(control.call(*command, deadline=Deadline(TIMEOUT)))

                gauges = self._gauges.read(ask, known.ports)
                self._count(ask, [each for each in gauges if each.measure == CONNTRACK], known)
        except Unavailable as problem:
            reason = f"the datapath's load is unknown: {problem.reason}"
            self._counts, self._zones = [], []
            self._pace.forget_listing()
        self.incomplete("gauges", reason)
        counts = self._counts
        if not self._pace.is_wanted(CONNECTIONS):
            counts = nlargest(BUSIEST, counts, key=attrgetter("entries"))
        gauges = [
            replace(g, note=self._listing_note) if g.measure == CONNTRACK else g for g in gauges
        ]
        current: dict[type, Mapping[Any, Change]] = {
            Gauge: {each.key: each for each in gauges + self._zones},
            Connections: {each.key: each for each in counts},
        }
        self.emit(self._replacing(current))

    def _count(self, ask: Ask, tables: list[Gauge], known: Known) -> None:
        entries, began = sum(table.value or 0 for table in tables), time.thread_time()
        if not (tables and self._pace.needs_connections(tables)):
            self._counts, self._zones, self._listing_note = [], [], ""
            self._pace.forget_listing()
        elif self._pace.is_listing_due(entries) or (self.once and not self.settled):
            try:
                owners = self._owners_of(known)
                sample = [each for table in tables for each in connections.sample(ask, table)]
                self._counts, self._zones = connections.count(sample, owners)
                is_part = any(weight > 1 for _, weight in sample)
                self._listing_note = "estimated from a sample" if is_part else ""
            except (Unavailable, OSError) as error:
                why = error.reason if isinstance(error, Unavailable) else error.strerror or error
                self._counts, self._zones, self._listing_note = [], [], f"not listed: {why}"
            cost = time.thread_time() - began + sum(map(connections.cost_for_the_switch, tables))
            self._pace.listed(cost, entries)

    def _owners_of(self, known: Known) -> Owners:
        zones = connections.ovn_zones(self.discovery) if self._is_ovn else None
        if self._owners is None or self._owners[0] is not known or self._owners[1] != zones:
            self._owners = known, zones, Owners(known, zones)
        return self._owners[2]

    def _replacing(self, current: Mapping[type, Mapping[Any, Change]]) -> list[Change]:
        """What turns the facts last emitted into these."""
        changes: list[Change] = []
        for kind, facts in current.items():
            before, self._emitted[kind] = self._emitted.get(kind, {}), facts
            changes += [Delete(kind, key) for key in before.keys() - facts.keys()]
            changes += [fact for key, fact in facts.items() if before.get(key) != fact]
        return changes
