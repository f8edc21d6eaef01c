"""A database in memory, built up from the transactions of its file."""

from collections.abc import Mapping
from typing import Any

from neutop.node.clients.ovsdb.values import Column, Members, apply_difference

Row = dict[str, Members]
"""A column at its default may be missing."""

MALFORMED = ValueError, TypeError, LookupError, AttributeError, OverflowError
"""What JSON of the wrong shape raises here."""


class Database:
    def __init__(self, schema: Mapping[str, Any]) -> None:
        self.tables: dict[str, dict[str, Row]] = {}
        self.date: float | None = None
        """When it was last changed, if the file says."""
        self.damage = ""
        """Why data may be missing."""
        self.convert(schema)

    def convert(self, schema: Mapping[str, Any]) -> None:
        """Keeps the tables and columns that the new schema also has."""
        self.schema, self.name = schema, str(schema["name"])
        self.columns = {
            table: {name: Column(column) for name, column in definition["columns"].items()}
            for table, definition in schema["tables"].items()
        }
        self.tables = {
            table: {
                uuid: {name: value for name, value in row.items() if name in columns}
                for uuid, row in self.tables.get(table, {}).items()
            }
            for table, columns in self.columns.items()
        }

    def commit(self, transaction: Mapping[str, Any]) -> None:
        """A transaction record of ovsdb(5)."""
        is_diff = bool(transaction.get("_is_diff"))
        if 0 < (date := transaction.get("_date", 0)) < 1e14:
            self.date = date / 1000 if date >= 1 << 32 else date  # Early releases wrote seconds.
        for table, changes in transaction.items():
            if table.startswith("_"):
                continue
            rows, columns = self.tables[table], self.columns[table]
            for uuid, change in changes.items():
                if change is None:
                    del rows[uuid]
                elif (row := rows.get(uuid)) is None:
                    rows[uuid] = {name: columns[name].read(v) for name, v in change.items()}
                else:
                    for name, value in change.items():
                        column = columns[name]
                        if is_diff and column.is_composite:
                            old = row.setdefault(name, dict(column.default))
                            apply_difference(old, column.read(value))
                        else:
                            row[name] = column.read(value)
