"""A copy of some columns of a database, kept current from ``monitor_cond`` updates."""

from collections.abc import Collection, Mapping
from typing import Any

from neutop.node.clients.ovsdb.values import Column, Row, apply_difference, decode, members

RowChange = tuple[str, Row, bool, Row]
"""The UUID; the row, which keeps its last values if deleted; whether it was deleted; and the delta.
A set column's delta is the members added or removed. A new or deleted row is its own delta."""


class Mirror:
    """In its rows, a set column is a ``set``, and a column at its default may be missing."""

    def __init__(self, schema: Mapping[str, Any], wanted: Mapping[str, Collection[str]]) -> None:
        """Columns and tables that this version of the schema does not have are left out."""
        self.columns = {
            table: {name: Column(known[name]) for name in names if name in known}
            for table, names in wanted.items()
            if (known := schema["tables"].get(table, {}).get("columns")) is not None
        }
        self.tables: dict[str, dict[str, Row]] = {table: {} for table in wanted}

    def monitor_request(self, **where: list[Any]) -> dict[str, Any]:
        """``where`` has conditions by table. Other tables are monitored completely."""
        return {
            table: [{"columns": list(columns), "where": where.get(table, [])}]
            for table, columns in self.columns.items()
        }

    def apply(self, updates: Mapping[str, Mapping[str, Any]]) -> dict[str, list[RowChange]]:
        """``updates`` is a <table-updates2> of ovsdb-server(7). It is decoded in place."""
        return {table: self._apply(table, rows) for table, rows in updates.items()}

    def _apply(self, table: str, updates: Mapping[str, Any]) -> list[RowChange]:
        rows = self.tables[table]
        sets = {name for name, column in self.columns[table].items() if column.is_set}
        changes: list[RowChange] = []
        for uuid, update in updates.items():
            action, delta = update.popitem()
            if action == "delete":
                row = rows.pop(uuid)
                changes.append((uuid, row, True, row))
                continue
            for column, value in delta.items():
                if column in sets:
                    delta[column] = set(members(decode(value)))
                elif type(value) is list:
                    delta[column] = decode(value)
            if action == "modify":
                _patch(row := rows[uuid], delta)
            else:
                row = rows[uuid] = delta
            changes.append((uuid, row, False, delta))
        return changes


def _patch(row: Row, delta: Row) -> None:
    """In place, so that one port's change costs the same on a bridge of any size."""
    for column, value in delta.items():
        if isinstance(value, set):
            row.setdefault(column, set()).symmetric_difference_update(value)
        elif isinstance(value, dict):
            apply_difference(row.setdefault(column, {}), value)
        else:
            row[column] = value
