"""The live switch."""

import time
from collections.abc import Collection
from contextlib import closing, suppress
from typing import Any

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.ovsdb.connection import Connection, connect_switch
from neutop.node.common.errors import Unavailable
from neutop.node.model import Change, Delete
from neutop.node.model.switch import Port
from neutop.node.sources.ovsdb import opening
from neutop.node.sources.ovsdb.marks import marks_between
from neutop.node.sources.ovsdb.opening import DATABASE
from neutop.node.sources.ovsdb.switch import SwitchMirror
from neutop.node.sources.ovsdb.traffic import TrafficMeter
from neutop.node.sources.source import Source

_PROBE_AFTER, _STALE_AFTER, _GIVE_UP_AFTER = 2.0, 5.0, 60.0
_SAMPLE_EVERY = 1.0


class _AskAgain(Exception):
    """What was asked ahead of the schema does not suit it."""


class SwitchSource(Source):
    name = "ovsdb"
    longest_backoff = 1.0

    def __init__(self, discovery: Discovery) -> None:
        super().__init__(discovery)
        self._switch: SwitchMirror | None = None
        self._loading: SwitchMirror | None = None
        self._begun = False
        self._early: list[Change] = []
        self._ports: dict[str, Port] = {}
        self._meter = TrafficMeter()
        self._shown: Collection[str] = ()
        self._asked: list[str] | None = None
        """The ports whose counters have been asked for and have not come yet."""

    def show(self, ports: Collection[str]) -> None:
        idle, self._shown = not self._shown, frozenset(ports)
        if idle and ports:
            self.wake()

    def read(self) -> None:
        remote = self.discovery.ovsdb_remotes()[0]
        if (begun := opening.take(remote)) is None:
            connection = connect_switch(self.discovery)
            connection.request("schema", "get_schema", DATABASE)
        else:
            connection = Connection(remote, connected=begun)
        self._begun = begun is not None
        with closing(connection), suppress(_AskAgain):
            try:
                self._follow(connection)
            finally:
                self.emit(self._meter.keep_only(()))

    def _follow(self, connection: Connection) -> None:
        heard = sampled = time.monotonic()
        probing = loaded = False
        self._asked, before = None, self._switch
        while True:
            rest = heard + _PROBE_AFTER - time.monotonic()
            if self.wait(_SAMPLE_EVERY if probing or self._shown else rest, [connection.fileno()]):
                changes: list[Change] = []
                for message in connection.receive():
                    changes += self._handle(connection, message)
                self.emit(changes)
                heard, probing = time.monotonic(), False
                if loaded := loaded or self._switch is not before:
                    self.live(connection.remote)
                    self.settled = True
            now = time.monotonic()
            if now - heard > _STALE_AFTER:
                silent = Unavailable(
                    f"ovsdb-server at {connection.remote} does not answer",
                    "Check whether it is stopped or overloaded.",
                )
                if now - heard > _GIVE_UP_AFTER:
                    raise silent
                self.emit(self._meter.keep_only(()))
                if loaded or not self.once:
                    self.down(silent)
            if now - heard >= _PROBE_AFTER and not probing:
                connection.request("echo", "echo")
                probing = True
            if loaded and now - sampled >= _SAMPLE_EVERY * 0.9:
                sampled = now
                self._ask_for_counters(connection)

    def _handle(self, connection: Connection, message: dict[str, Any]) -> list[Change]:
        if message.get("error"):
            raise Unavailable(
                f"{connection.remote} refused {message.get('id')}: {message['error']}",
                f"Point --ovsdb at the server that holds the {DATABASE} database.",
            )
        if message.get("id") == "counters":
            return self._rates(message["result"])
        if message.get("id") == "schema":
            self._loading, self._early = SwitchMirror(message["result"]), []
            if not self._begun:
                _send(connection, *self._loading.requests())
            elif self._loading.requests() != opening.USUAL:
                raise _AskAgain
        elif self._loading:
            return self._load(connection, self._loading, message)
        elif message.get("method") == "update2" and self._switch:
            changes = self._switch.apply(*message["params"])
            _send(connection, self._switch.follow_up())
            return self._with_marks(changes + self._switch.joined())
        return []

    def _load(
        self, connection: Connection, new: SwitchMirror, message: dict[str, Any]
    ) -> list[Change]:
        """Nothing is said until all is known, so that the old rows give way at once."""
        if message.get("method") == "update2":
            self._early += new.apply(*message["params"])
        elif message.get("id") in ("main", "rest"):
            self._early += new.apply(message["id"], message["result"])
        elif message.get("id") in (opening.LAST, opening.BONDS):
            _send(connection, request := new.follow_up())
            self._early += new.joined()
            if request:
                return []
            old, changes = self._switch, self._early
            self._switch, self._loading, self._early = new, None, []
            self._ports = {each.name: each for each in changes if type(each) is Port}
            gone = old.keys() - new.keys() if old else ()
            return [*(Delete(kind, key) for kind, key in gone), *changes]
        return []

    def _with_marks(self, changes: list[Change]) -> list[Change]:
        marks, now = [], time.time()
        for change in changes:
            if isinstance(change, Port):
                marks += marks_between(self._ports.get(change.name), change, now)
                self._ports[change.name] = change
            elif isinstance(change, Delete) and change.kind is Port:
                marks += marks_between(self._ports.pop(str(change.key), None), None, now)
        return [*changes, *marks]

    def _ask_for_counters(self, connection: Connection) -> None:
        if self._asked is not None or self._switch is None:
            return
        uuids = self._switch.uuid_of
        ports = [port for port in self._shown if port in uuids]
        self.emit(self._meter.keep_only(ports))
        if ports:
            self._asked = ports
            # By UUID, which the server looks up. Any other condition scans the table.
            select: dict[str, object] = {
                "op": "select",
                "table": "Interface",
                "columns": ["statistics"],
            }
            selects = [select | {"where": [["_uuid", "==", ["uuid", uuids[p]]]]} for p in ports]
            connection.request("counters", "transact", DATABASE, *selects)

    def _rates(self, results: list[Any]) -> list[Change]:
        ports, self._asked = self._asked or [], None
        interval = self._switch.stats_interval if self._switch else 5.0
        changes: list[Change] = []
        for port, result in zip(ports, results, strict=False):
            for row in (result or {}).get("rows", ()):
                stats = dict(row["statistics"][1])
                changes += self._meter.sample(port, stats, time.monotonic(), interval)
        return changes


def _send(connection: Connection, *requests: opening.Request | None) -> None:
    for name, method, params in filter(None, requests):
        connection.request(name, method, *params)
