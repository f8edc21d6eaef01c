"""One question at a time to an OVSDB server, or to a daemon's control socket."""

import select
import time
from collections.abc import Sequence
from typing import Any

from neutop.node.clients.ovsdb.connection import Connection
from neutop.node.common.errors import Unavailable

Row = dict[str, Any]


def call(connection: Connection, method: str, *params: object, timeout: float = 5) -> Any:
    """After a timeout the answer may still come, so the connection is of no further use."""
    connection.request("neutop", method, *params)
    deadline, poll = time.monotonic() + timeout, select.poll()
    poll.register(connection.fileno(), select.POLLIN)
    while (left := deadline - time.monotonic()) > 0:
        poll.poll(left * 1000)
        for message in connection.receive():
            if message.get("id") == "neutop":
                return result_of(message, connection.remote, method)
    raise Unavailable(
        f"{connection.remote} did not answer {method} in {timeout:g} s",
        "Check whether it is stopped or overloaded.",
    )


def result_of(message: dict[str, Any], remote: str, method: str) -> Any:
    if message.get("error"):
        raise Unavailable(f"{remote} refused {method}: {message['error']}")
    return message["result"]


def selection(table: str, columns: str, *where: Sequence[object]) -> dict[str, object]:
    return {"op": "select", "table": table, "columns": columns.split(), "where": where}


def rows_of(answer: Any, remote: str, table: str) -> list[Row]:
    """Maps come as dictionaries. A set of one comes as its member; see ``members``."""
    if "rows" not in (answer or ()):
        raise Unavailable(f"{remote} refused to list {table}: {answer}")
    return [{name: _plain(value) for name, value in row.items()} for row in answer["rows"]]


def rows(
    connection: Connection,
    database: str,
    table: str,
    columns: str,
    *where: Sequence[object],
    timeout: float = 5,
) -> list[Row]:
    query = selection(table, columns, *where)
    answer = call(connection, "transact", database, query, timeout=timeout)[0]
    return rows_of(answer, connection.remote, table)


def _plain(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    kind, content = value
    if kind == "set":
        return [_plain(each) for each in content] or None
    return dict(content) if kind == "map" else content


def members(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def includes(column: str, key: str, value: str) -> list[object]:
    return [column, "includes", ["map", [[key, value]]]]
