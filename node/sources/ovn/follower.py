"""Follows the rows of an OVN database that concern this node, as its interfaces change."""

import time
from collections.abc import Hashable, Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any, ClassVar

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.ovsdb import cluster
from neutop.node.clients.ovsdb.mirror import Mirror, RowChange
from neutop.node.clients.ovsdb.servers import DATABASES, locate, switch_ids
from neutop.node.common.errors import Unavailable
from neutop.node.model import KEPT, Change, Delete
from neutop.node.model.facts import Facts
from neutop.node.model.ovn import SIDES, Absent, Role, Side
from neutop.node.model.ovn_health import Server
from neutop.node.model.switch import Port
from neutop.node.sources.ovn.presence import SWITCH_TIMEOUT, OvnSource, is_chassis, role_of
from neutop.node.sources.ovsdb.monitor import Monitor, Timeouts

Conditions = dict[str, list[list[Any]]]
"""By table, clauses of which a row must match one. A table that is left out is read in full."""

_TIMEOUTS = Timeouts(probe=3, stale=5, disconnect=27)
_LEAST_GAP = 0.5
"""Between changes of condition, since for each the server scans the table."""


class Follower(OvnSource):
    side: ClassVar[Side]
    columns: ClassVar[Mapping[str, tuple[str, ...]]]
    ports_table: ClassVar[tuple[str, str]]
    """The table of logical ports, and its column of names."""

    def __init__(self, discovery: Discovery) -> None:
        super().__init__(discovery)
        self.ports_only = self._had_ovn = self._following = False
        self.role, self.has_switch = Role(), False
        self.mirror = Mirror({"tables": {}}, {})
        self.loaded = self.widening = False
        """While ``widening``, a row that arrives may be an old row that a new condition selects."""
        self._local: frozenset[str] | None = None
        self._answered: frozenset[str] | None = None
        self._absent: set[str] = set()
        self._emitted: set[tuple[type, Hashable]] = set()
        self._outdated: set[tuple[type, Hashable]] = set()
        """What earlier connections emitted. It is kept until a load is complete."""
        self._server = Server(self.side, "", None)

    def conditions(self, ports: Iterable[str]) -> Conditions:
        raise NotImplementedError

    def condition_inputs(self) -> Hashable:
        """What the conditions depend on, besides the ports."""
        return None

    def begin(self) -> None:
        """A new mirror is about to be filled."""

    def end(self) -> list[Change]:
        """Deletes the facts that are not valid without the connection."""
        return []

    def translate(self, changed: Mapping[str, list[RowChange]]) -> list[Change]:
        raise NotImplementedError

    def poll(self, monitor: Monitor) -> None:
        """Reads the rows that are not monitored."""

    @property
    def settled(self) -> bool:
        return self._settled and (not self._following or self._answered is self._local)

    @settled.setter
    def settled(self, settled: bool) -> None:
        self._settled = settled

    def is_present(self) -> bool:
        return is_chassis(self.discovery) or bool(
            locate(self.discovery, self.side, timeout=SWITCH_TIMEOUT).remotes
        )

    def observe(self, node: Facts, touched: Mapping[type, list[Any]]) -> None:
        super().observe(node, touched)
        if self.found and (self._local is None or Port in touched):
            local = frozenset(port.iface_id for port in node.all(Port).values() if port.iface_id)
            if local != self._local:
                self._local = local
                if self._following:
                    self.wake()

    def publish(self, changes: list[Change]) -> None:
        """Emits, and remembers what must be deleted after a new connection."""
        for change in changes:
            if isinstance(change, Delete):
                self._emitted.discard((change.kind, change.key))
            elif type(change) not in KEPT:
                self._emitted.add((type(change), change.key))
        self.emit(changes)

    def read(self) -> None:
        self.wait_for_ovn()
        # This node is still a chassis while its switch is down.
        self._had_ovn = self.switch_has_ovn
        if (ids := switch_ids(self.discovery)) is not None or self.role.chassis is None:
            self.role = role_of(self.discovery, ids)
        self.has_switch = self.has_switch or ids is not None
        self.emit([self.role])
        servers, title = locate(self.discovery, self.side), f"the {SIDES[self.side]} database"
        if not servers.remotes:
            raise Unavailable(
                f"this node knows of no {SIDES[self.side]} database",
                f"If it may be read from here, give --ovn-{self.side}.",
            )
        remedy = f"Say where it is with --ovn-{self.side}."
        connection, role = cluster.choose(servers, DATABASES[self.side], title, remedy, timeout=3)
        self._server = replace(self._server, remote=connection.remote, role=role, problem=None)
        self._following, self.loaded, self._answered = True, False, None
        try:
            with closing(connection):
                self._follow(Monitor(self, connection, title, _TIMEOUTS))
        except Unavailable as problem:
            drops = self._server.drops + self.loaded
            self._server = replace(self._server, role=None, problem=problem.reason, drops=drops)
            self.emit([self._server, *self.end()])
            raise
        finally:
            self._following = False

    def _follow(self, monitor: Monitor) -> None:
        database = DATABASES[self.side]
        schema = monitor.call("get_schema", database)
        monitor.connection.on_update = lambda _, updates: self._apply(updates)
        if self._server.role not in ("standalone", "file"):
            self._watch_role(monitor)
        while (local := self._local) is None:
            monitor.apply_updates(0.05)
        self.mirror, self._absent, self.widening = Mirror(schema, self.columns), set(), False
        self._outdated, self._emitted = self._outdated | self._emitted, set()
        self.begin()
        requested, next_change = (local, self.condition_inputs()), 0.0
        asked = where = self._where(schema, local)
        request = self.mirror.monitor_request(**asked)
        self._apply(monitor.call("monitor_cond", database, "neutop", request))
        # A node that turns out to be a chassis starts again, and asks for less.
        while self.role.chassis is not None or self._had_ovn or not self.switch_has_ovn:
            local = local if self._local is None else self._local
            key = local, self.condition_inputs()
            if key != requested:
                requested, where = key, self._where(schema, local)
            if where != asked:
                if self.loaded and not self.once and (delay := next_change - time.monotonic()) > 0:
                    monitor.apply_updates(delay)
                    continue
                changed = {name: [{"where": w}] for name, w in where.items() if w != asked[name]}
                self.widening = True
                monitor.call("monitor_cond_change", "neutop", "neutop", changed)
                asked, next_change, self.widening = where, time.monotonic() + _LEAST_GAP, False
                continue
            self.poll(monitor)
            if self._answered is not local:
                self.publish(self._absences(local))
            if not self.loaded:
                self.emit([self._server, *(Delete(*key) for key in self._outdated - self._emitted)])
                self._outdated = set()
            if not (self.loaded and monitor.probed):
                self.live(f"{self._server.remote}, {self._server.role}")
            self.loaded = monitor.loaded = True
            self._answered, self.settled = local, True
            monitor.apply_updates(1)

    def _where(self, schema: Mapping[str, Any], ports: frozenset[str]) -> dict[str, list[Any]]:
        """Without the tables and columns that an older schema does not have."""
        return {
            table: [c for c in clauses if c[0] == "_uuid" or c[0] in known["columns"]] or [False]
            for table, clauses in self.conditions(sorted(ports)).items()
            if (known := schema["tables"].get(table))
        }

    def _absences(self, ports: frozenset[str]) -> list[Change]:
        table, column = self.ports_table
        present = {row.get(column) for row in self.mirror.tables[table].values()}
        before, self._absent = self._absent, {port for port in ports if port not in present}
        gone = [Delete(Absent, (self.side, port)) for port in before - self._absent]
        return [*gone, *(Absent(self.side, port) for port in self._absent - before)]

    def _apply(self, updates: Mapping[str, Any]) -> None:
        changes = self.translate(self.mirror.apply(updates))
        if self.ports_table[0] in updates and self._answered and not self.widening:
            changes += self._absences(self._answered)
        self.publish(changes)

    def _watch_role(self, monitor: Monitor) -> None:
        """A member that loses its cluster still serves its old data, and reports the loss here."""
        roles = Mirror(monitor.call("get_schema", "_Server"), {"Database": cluster.ROLE_COLUMNS})

        def apply(name: str, updates: Mapping[str, Any]) -> None:
            if name != "role":
                self._apply(updates)
                return
            for _, row, _, _ in roles.apply(updates).get("Database", ()):
                try:
                    role = cluster.role_in(row)
                except Unavailable as problem:
                    raise Unavailable(f"left {self._server.remote}: {problem.reason}") from None
                changes = self._server.leader_changes + (role != self._server.role)
                self._server = replace(self._server, role=role, leader_changes=changes)
                self.emit([self._server])

        monitor.connection.on_update = apply
        request = roles.monitor_request(Database=[["name", "==", DATABASES[self.side]]])
        apply("role", monitor.call("monitor_cond", "_Server", "role", request))
