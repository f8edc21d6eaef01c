"""The live switch."""

import time
from collections.abc import Collection, Mapping
from contextlib import closing
from functools import partial
from typing import Any

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.ovsdb.connection import Connection, connect_switch
from neutop.node.clients.ovsdb.operations import identified
from neutop.node.clients.ovsdb.query import selection
from neutop.node.clients.ovsdb.values import decode
from neutop.node.common.errors import Unavailable
from neutop.node.model import Change, Delete
from neutop.node.model.facts import Facts, Touched
from neutop.node.model.switch import Port
from neutop.node.sources.ovsdb.marks import marks_between
from neutop.node.sources.ovsdb.monitor import Monitor, Timeouts
from neutop.node.sources.ovsdb.switch import DATABASE, SwitchMirror
from neutop.node.sources.ovsdb.traffic import TrafficMeter
from neutop.node.sources.source import Source

_TIMEOUTS = Timeouts(probe=2, stale=3, disconnect=58)
_SAMPLE_EVERY = 1.0


class SwitchSource(Source):
    name = "ovsdb"
    longest_backoff = 1.0

    def __init__(self, discovery: Discovery) -> None:
        super().__init__(discovery)
        self._switch: SwitchMirror | None = None
        self._ports: dict[str, Port] = {}
        self._meter = TrafficMeter()
        self._shown: Collection[str] = ()
        self._has_bulk_rates = False

    def observe(self, node: Facts, touched: Touched) -> None:
        self._has_bulk_rates = node.live("datapath")

    def show(self, ports: Collection[str]) -> None:
        """OVSDB's counters are slow, and serve only where ovs-vswitchd cannot be asked."""
        idle, self._shown = not self._shown, frozenset(() if self._has_bulk_rates else ports)
        if idle and self._shown:
            self.wake()

    def down(self, problem: Unavailable) -> None:
        self.emit(self._meter.keep_only(()))
        super().down(problem)

    def read(self) -> None:
        with closing(connect_switch(self.discovery)) as connection:
            monitor = Monitor(self, connection, "ovsdb-server", _TIMEOUTS)
            switch, sampled = self._load(monitor), time.monotonic()
            connection.on_update, monitor.loaded = partial(self._update, connection, switch), True
            while True:
                if not monitor.probed:
                    self.live(connection.remote)
                    self.settled = True
                busy = monitor.probed or self._shown
                monitor.apply_updates(_SAMPLE_EVERY if busy else _TIMEOUTS.probe)
                if time.monotonic() - sampled >= _SAMPLE_EVERY * 0.9 and not monitor.probed:
                    sampled = time.monotonic()
                    self._sample(monitor, switch)

    def _load(self, monitor: Monitor) -> SwitchMirror:
        """Nothing is emitted until all is loaded, so the old rows are replaced in one step."""
        old, new = self._switch, SwitchMirror(monitor.call("get_schema", DATABASE))
        changes = new.load(monitor)
        self._switch = new
        self._ports = {each.name: each for each in changes if type(each) is Port}
        gone = old.keys() - new.keys() if old else ()
        self.emit([*(Delete(kind, key) for kind, key in gone), *changes])
        return new

    def _update(
        self, connection: Connection, switch: SwitchMirror, name: str, updates: Mapping[str, Any]
    ) -> None:
        changes, marks = switch.apply(name, updates) + switch.joined(), []
        now = self.discovery.clock.now()
        for change in changes:
            if isinstance(change, Port):
                marks += marks_between(self._ports.get(change.name), change, now)
                self._ports[change.name] = change
            elif isinstance(change, Delete) and change.kind is Port:
                marks += marks_between(self._ports.pop(str(change.key), None), None, now)
        self.emit([*changes, *marks])
        switch.request_bonds(connection)

    def _sample(self, monitor: Monitor, switch: SwitchMirror) -> None:
        """Selects by UUID, which the server looks up. Any other condition scans the table."""
        uuids = {port: switch.uuid_of[port] for port in self._shown if port in switch.uuid_of}
        self.emit(self._meter.keep_only(uuids))
        changes: list[Change] = []
        selects = [selection("Interface", "statistics", identified(u)) for u in uuids.values()]
        results = monitor.call("transact", DATABASE, *selects) if selects else ()
        for port, result in zip(uuids, results, strict=False):
            for row in (result or {}).get("rows", ()):
                stats = decode(row["statistics"])
                changes += self._meter.sample(port, stats, time.monotonic(), switch.stats_interval)
        self.emit(changes)
