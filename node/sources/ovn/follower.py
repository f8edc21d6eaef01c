"""Follows the rows of an OVN database that concern this node, as its interfaces come and go."""

import time
from collections import deque
from collections.abc import Hashable, Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any, ClassVar

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.ovsdb.connection import Connection
from neutop.node.clients.ovsdb.mirror import Mirror, RowChange
from neutop.node.clients.ovsdb.query import result_of
from neutop.node.clients.ovsdb.servers import DATABASES, locate, switch_ids
from neutop.node.common.errors import Unavailable
from neutop.node.model import KEPT, Change, Delete
from neutop.node.model.facts import Facts
from neutop.node.model.ovn import SIDES, Absent, Role, Server, Side
from neutop.node.model.switch import Port
from neutop.node.sources.ovn import members
from neutop.node.sources.ovn.presence import GLANCE, OvnSource, is_chassis, role_of

Conditions = dict[str, list[list[Any]]]
"""By table, the clauses of which a row must meet one. A table that is left out is read whole."""

_PROBE_AFTER, _STALE_AFTER, _GIVE_UP_AFTER = 3.0, 5.0, 27.0
"""The last two count from the probe."""
_LEAST_GAP = 0.5
"""Between changes of condition, since for each the server looks through the whole table."""


class Follower(OvnSource):
    side: ClassVar[Side]
    columns: ClassVar[Mapping[str, tuple[str, ...]]]
    ports_table: ClassVar[tuple[str, str]]
    """The table of logical ports, and its column of names."""

    def __init__(self, discovery: Discovery) -> None:
        super().__init__(discovery)
        self.ports_only = self._had_ovn = self._following = False
        self.role = Role()
        self.mirror = Mirror({"tables": {}}, {})
        self.loaded = self.widening = False
        """While ``widening``, a row that arrives may be old, and only newly asked for."""
        self._local: frozenset[str] | None = None
        self._answered: frozenset[str] | None = None
        self._absent: set[str] = set()
        self._told: set[tuple[type, Hashable]] = set()
        self._outdated: set[tuple[type, Hashable]] = set()
        """What earlier connections told. It stands until a load is complete."""
        self._server = Server(self.side, "", None)
        self._standing = Mirror({"tables": {}}, {})
        self._inbox: deque[dict[str, Any]] = deque()
        self._heard = self._probed = 0.0

    def conditions(self, ports: Iterable[str]) -> Conditions:
        raise NotImplementedError

    def interests(self) -> Hashable:
        """What the conditions depend on, besides the ports."""
        return None

    def begin(self) -> None:
        """A new mirror is about to be filled."""

    def end(self) -> list[Change]:
        """What must not outlast the connection."""
        return []

    def translate(self, changed: Mapping[str, list[RowChange]]) -> list[Change]:
        raise NotImplementedError

    def look_around(self, connection: Connection) -> None:
        """For what is asked for now and then, and not monitored."""

    @property
    def settled(self) -> bool:
        return self._settled and (not self._following or self._answered is self._local)

    @settled.setter
    def settled(self, settled: bool) -> None:
        self._settled = settled

    def is_due(self) -> bool:
        return is_chassis(self.discovery) or bool(
            locate(self.discovery, self.side, timeout=GLANCE).remotes
        )

    def observe(self, node: Facts, touched: Mapping[type, list[Any]]) -> None:
        super().observe(node, touched)
        if self.found and (self._local is None or Port in touched):
            local = frozenset(port.iface_id for port in node.all(Port).values() if port.iface_id)
            if local != self._local:
                self._local = local
                if self._following:
                    self.wake()

    def tell(self, changes: list[Change]) -> None:
        """Emits, and remembers what will have to be taken back after a new connection."""
        for change in changes:
            if isinstance(change, Delete):
                self._told.discard((change.kind, change.key))
            elif type(change) not in KEPT:
                self._told.add((type(change), change.key))
        self.emit(changes)

    def read(self) -> None:
        self.await_ovn()
        # A switch that is down for a moment does not make this node any less of a chassis.
        self._had_ovn = self.switch_has_ovn
        if (ids := switch_ids(self.discovery)) is not None or self.role.chassis is None:
            self.role = role_of(self.discovery, ids)
        self.emit([self.role])
        servers = locate(self.discovery, self.side)
        if not servers.remotes:
            raise Unavailable(
                f"this node knows of no {SIDES[self.side]} database",
                f"If it may be read from here, give --ovn-{self.side}.",
            )
        connection, role = members.choose(servers, self.side)
        self._server = replace(self._server, remote=connection.remote, role=role, problem=None)
        self._following, self.loaded, self._inbox = True, False, deque()
        self._answered = None
        self._heard, self._probed = time.monotonic(), 0.0
        try:
            with closing(connection):
                self._follow(connection)
        except Unavailable as problem:
            drops = self._server.drops + self.loaded
            self._server = replace(self._server, role=None, problem=problem.reason, drops=drops)
            self.emit([self._server, *self.end()])
            raise
        finally:
            self._following = False

    def _follow(self, connection: Connection) -> None:
        database = DATABASES[self.side]
        schema = self.call(connection, "get_schema", database)
        if self._server.role not in ("standalone", "file"):
            self._watch_standing(connection)
        while (local := self._local) is None:
            self._pump(connection, 0.05)
        self.mirror, self._absent, self.widening = Mirror(schema, self.columns), set(), False
        self._outdated, self._told = self._outdated | self._told, set()
        self.begin()
        wished, free = (local, self.interests()), 0.0
        asked = where = self._where(schema, local)
        request = self.mirror.monitor_request()
        for table, (wanted,) in request.items():
            wanted["where"] = asked.get(table, [])
        self._apply(self.call(connection, "monitor_cond", database, "neutop", request))
        # A node that turns out to be a chassis starts again, and asks for less.
        while self.role.chassis is not None or self._had_ovn or not self.switch_has_ovn:
            local = local if self._local is None else self._local
            key = local, self.interests()
            if key != wished:
                wished, where = key, self._where(schema, local)
            if where != asked:
                if self.loaded and not self.once and (rest := free - time.monotonic()) > 0:
                    self._pump(connection, rest)
                    continue
                news = {name: [{"where": w}] for name, w in where.items() if w != asked[name]}
                self.widening = True
                self.call(connection, "monitor_cond_change", "neutop", "neutop", news)
                asked, free, self.widening = where, time.monotonic() + _LEAST_GAP, False
                continue
            self.look_around(connection)
            if self._answered is not local:
                self.tell(self._absences(local))
            if not self.loaded:
                self.emit([self._server, *(Delete(*key) for key in self._outdated - self._told)])
                self._outdated = set()
            if not (self.loaded and self._probed):
                self.live(f"{connection.remote}, {self._server.role}")
            self.loaded = True
            self._answered, self.settled = local, True
            self._pump(connection, 1)

    def _where(self, schema: Mapping[str, Any], ports: frozenset[str]) -> dict[str, list[Any]]:
        """Less the tables and columns that an older schema lacks."""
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
        self.tell(changes)

    def _watch_standing(self, connection: Connection) -> None:
        """A member that loses its cluster goes on serving what it last knew, and says so here."""
        schema = self.call(connection, "get_schema", "_Server")
        self._standing = Mirror(schema, {"Database": members.STANDING})
        request = self._standing.monitor_request()
        request["Database"][0]["where"] = [["name", "==", DATABASES[self.side]]]
        self._stand(self.call(connection, "monitor_cond", "_Server", "standing", request))

    def _stand(self, updates: Mapping[str, Any]) -> None:
        for _, row, _, _ in self._standing.apply(updates).get("Database", ()):
            try:
                role = members.role_in(row)
            except Unavailable as problem:
                raise Unavailable(f"left {self._server.remote}: {problem.reason}") from None
            changes = self._server.leader_changes + (role != self._server.role)
            self._server = replace(self._server, role=role, leader_changes=changes)
            self.emit([self._server])

    def call(self, connection: Connection, method: str, *params: object) -> Any:
        """Updates go on being applied meanwhile."""
        connection.request(method, method, *params)
        while (reply := self._pump(connection, 1)).get("id") != method:
            pass
        return result_of(reply, connection.remote, method)

    def _pump(self, connection: Connection, seconds: float) -> dict[str, Any]:
        """Stops at a reply and returns it, since the updates behind it may build on it."""
        if not self._inbox and self.wait(seconds, [connection.fileno()]):
            self._inbox += connection.receive()
            self._heard, self._probed = time.monotonic(), 0.0
        if not self._inbox:
            self._mind_silence(connection)
        while self._inbox:
            message = self._inbox.popleft()
            if not message.get("method"):
                return message
            if message["method"] == "update2":
                monitor, updates = message["params"]
                (self._stand if monitor == "standing" else self._apply)(updates)
        return {}

    def _mind_silence(self, connection: Connection) -> None:
        now = time.monotonic()
        if not self._probed and now - self._heard > _PROBE_AFTER:
            connection.request("echo", "echo")
            self._probed = now
        if self._probed and (silence := now - self._probed) > _STALE_AFTER:
            silent = Unavailable(
                f"the {SIDES[self.side]} database at {connection.remote} does not answer",
                "Check whether it is stopped or overloaded.",
            )
            if silence > _GIVE_UP_AFTER:
                raise silent
            if self.loaded or not self.once:
                self.down(silent)
