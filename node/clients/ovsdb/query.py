"""Reads rows with a transaction, without a monitor."""

from collections.abc import Sequence
from typing import Any

from neutop.node.clients.ovsdb.connection import Connection
from neutop.node.clients.ovsdb.values import Row as Row
from neutop.node.clients.ovsdb.values import decode
from neutop.node.clients.ovsdb.values import members as members
from neutop.node.common.deadline import Deadline
from neutop.node.common.errors import Unavailable

Clause = Sequence[object]


def includes(column: str, key: str, value: str) -> list[object]:
    return [column, "includes", ["map", [[key, value]]]]


def selection(table: str, columns: str, *where: Clause) -> dict[str, object]:
    return {"op": "select", "table": table, "columns": columns.split(), "where": where}


def rows_of(answer: Any, remote: str, table: str) -> list[Row]:
    if "rows" not in (answer or ()):
        raise Unavailable(f"{remote} refused to list {table}: {answer}")
    found: list[Row] = answer["rows"]
    for row in found:  # In place, since there can be many, and most values need no decoding.
        for name, value in row.items():
            if type(value) is list:
                row[name] = decode(value)
    return found


def rows(
    connection: Connection, database: str, select: dict[str, object], deadline: Deadline
) -> list[Row]:
    answer = connection.call("transact", database, select, deadline=deadline)[0]
    return rows_of(answer, connection.remote, str(select["table"]))
