"""Answers a connection from a database in memory, as ovsdb-server would, and changes nothing."""

import errno
import socket
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import orjson

from neutop.node.clients.ovsdb.framing import Framer
from neutop.node.clients.ovsdb.stored.conditions import Table
from neutop.node.clients.ovsdb.stored.database import MALFORMED, Database


class _Refusal(Exception):
    """The error and the details of an answer."""


@dataclass
class _Monitored:
    columns: list[str]
    rows: dict[str, None]


class StandIn:
    """It has the calls of ``ovs.stream.Stream`` that a connection makes, and no thread: each
    answer is made as its request is sent."""

    def __init__(self, database: Database, label: str) -> None:
        self.label = label
        self.socket, self._wakeup_write = socket.socketpair()
        """Readable while there is something to receive."""
        self._database = database
        self._tables = {name: Table(database, name) for name in database.tables}
        self._framer = Framer()
        self._outbox: deque[bytes] = deque()
        self._monitors: dict[str, dict[str, _Monitored]] = {}
        self._methods: dict[str, Callable[..., Any]] = {
            "echo": lambda *params: params,
            "list_dbs": lambda *_: [database.name],
            "get_schema": self._schema,
            "monitor_cond": self._monitor,
            "monitor_cond_change": self._change_conditions,
            "transact": self._transact,
        }

    def close(self) -> None:
        self.socket.close()
        self._wakeup_write.close()

    def recv(self, size: int) -> tuple[int, bytes]:
        """A whole message, whatever its size, which is the fastest to parse."""
        if not self._outbox:
            return errno.EAGAIN, b""
        if len(self._outbox) == 1:
            self.socket.recv(1)
        return 0, self._outbox.popleft()

    def send(self, data: bytes) -> int:
        for request in self._framer.feed(data):
            result, error = None, None
            try:
                if request["method"] not in self._methods:
                    raise _Refusal("unknown method", "a file answers only what reads it")
                result = self._methods[request["method"]](*request["params"])
            except (_Refusal, *MALFORMED) as fault:
                error = _error(fault)
            self._post({"id": request["id"], "result": result, "error": error})
        return len(data)

    def _post(self, message: object) -> None:
        if not self._outbox:
            self._wakeup_write.send(b"!")
        self._outbox.append(orjson.dumps(message))

    def _schema(self, database: str) -> Any:
        if database != self._database.name:
            raise _Refusal("unknown database", f"the file holds {self._database.name}")
        return self._database.schema

    def _monitor(self, database: str, monitor_id: Any, requests: dict[str, Any]) -> Any:
        self._schema(database)
        monitor, updates = {}, {}
        for name, request in requests.items():
            table, parts = self._tables[name], _parts(request)
            every = self._database.columns[name]
            columns = [column for part in parts for column in part.get("columns", every)]
            if unknown := set(columns) - table.columns.keys():
                raise KeyError(min(unknown))
            rows = table.any_of(_where(parts))
            monitor[name] = _Monitored(columns, rows)
            if rows and any(part.get("select", {}).get("initial", True) for part in parts):
                updates[name] = {uuid: {"initial": _sparse(table, uuid, columns)} for uuid in rows}
        self._monitors[repr(monitor_id)] = monitor
        return updates

    def _change_conditions(self, old_id: Any, new_id: Any, requests: dict[str, Any]) -> Any:
        monitor, updates = self._monitors[repr(old_id)], {}
        for name, request in requests.items():
            table, watched = self._tables[name], monitor[name]
            before, watched.rows = watched.rows, table.any_of(_where(_parts(request)))
            changes: dict[str, Any] = {u: {"delete": None} for u in before if u not in watched.rows}
            for uuid in watched.rows:
                if uuid not in before:
                    changes[uuid] = {"insert": _sparse(table, uuid, watched.columns)}
            if changes:
                updates[name] = changes
        self._monitors[repr(new_id)] = self._monitors.pop(repr(old_id))
        if updates:
            self._post({"id": None, "method": "update2", "params": [new_id, updates]})
        return {}

    def _transact(self, database: str, *operations: dict[str, Any]) -> Any:
        self._schema(database)
        results: list[Any] = []
        try:
            for operation in operations:
                results.append(self._select(operation))
        except (_Refusal, *MALFORMED) as fault:
            results.append(_error(fault))
        return results + [None] * (len(operations) - len(results))

    def _select(self, operation: dict[str, Any]) -> Any:
        if operation["op"] != "select":
            raise _Refusal("not allowed", "neutop never writes to a database file")
        table = self._tables[operation["table"]]
        columns = {name: table.columns[name] for name in operation.get("columns", table.columns)}
        rows = (
            {name: column.write(table.value(uuid, name)) for name, column in columns.items()}
            for uuid in table.all_of(operation["where"])
        )
        return {"rows": list({repr(row): row for row in rows}.values())}  # Distinct, by the RFC.


def _error(fault: Exception) -> dict[str, str]:
    error, details = fault.args if isinstance(fault, _Refusal) else ("syntax error", repr(fault))
    return {"error": error, "details": details}


def _parts(request: Any) -> list[Any]:
    return request if isinstance(request, list) else [request]


def _where(parts: list[Any]) -> list[Any]:
    return [clause for part in parts for clause in part.get("where", ())]


def _sparse(table: Table, uuid: str, names: list[str]) -> dict[str, Any]:
    """A monitor leaves out the columns that are at their default."""
    row, columns = table.rows[uuid], table.columns
    return {
        name: columns[name].write(row[name])
        for name in names
        if name in row and row[name] != columns[name].default
    }
