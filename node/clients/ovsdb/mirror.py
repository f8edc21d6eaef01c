"""A copy of some columns of a database, kept current from ``monitor_cond`` updates."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

Row = dict[str, Any]
"""Column to value: an atom or None, a set, or a dict. A column at its default may be missing."""


RowChange = tuple[str, Row, bool, Row]
"""The UUID; the row, which keeps its last values if deleted; whether it was deleted; and the delta.
A set column's delta is the members that came or went. A new or deleted row is its own delta."""


def _atom(value: Any) -> Any:
    return value[1] if type(value) is list else value


def _optional(value: Any) -> Any:
    if type(value) is not list:
        return value
    if value[0] == "set":
        return _atom(value[1][0]) if value[1] else None
    return value[1]


def _set(value: Any) -> set[Any]:
    if type(value) is not list:
        return {value}
    if value[0] == "set":
        return {each[1] if type(each) is list else each for each in value[1]}
    return {value[1]}


def _string_map(value: Any) -> dict[Any, Any]:
    return dict(value[1])


def _map(value: Any) -> dict[Any, Any]:
    return {_atom(key): _atom(item) for key, item in value[1]}


def _decoder(kind: Any) -> Callable[[Any], Any]:
    if isinstance(kind, str):
        return _optional
    if "value" in kind:
        return _string_map if kind["key"] == kind["value"] == "string" else _map
    return _optional if kind.get("max", 1) == 1 else _set


class Mirror:
    def __init__(self, schema: Mapping[str, Any], wanted: Mapping[str, Collection[str]]) -> None:
        """Columns and tables that this version of the schema lacks are left out."""
        self._decoders = {
            table: {
                column: _decoder(definition["type"])
                for column, definition in schema["tables"][table]["columns"].items()
                if column in columns
            }
            for table, columns in wanted.items()
            if table in schema["tables"]
        }
        self.tables: dict[str, dict[str, Row]] = {table: {} for table in wanted}

    def monitor_request(self) -> dict[str, Any]:
        return {table: [{"columns": list(columns)}] for table, columns in self._decoders.items()}

    def apply(self, updates: Mapping[str, Mapping[str, Any]]) -> dict[str, list[RowChange]]:
        """``updates`` is a <table-updates2> of ovsdb-server(7)."""
        return {table: self._apply(table, rows) for table, rows in updates.items()}

    def _apply(self, table: str, updates: Mapping[str, Any]) -> list[RowChange]:
        rows, decoders = self.tables[table], self._decoders[table]
        sets = {column for column, decoder in decoders.items() if decoder is _set}
        changes: list[RowChange] = []
        for uuid, update in updates.items():
            action, delta = update.popitem()
            if action == "delete":
                row = rows.pop(uuid)
                changes.append((uuid, row, True, row))
                continue
            # The message is ours, so it is decoded in place. Most values need nothing done.
            for column, value in delta.items():
                if type(value) is list or column in sets:
                    delta[column] = decoders[column](value)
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
            pairs = row.setdefault(column, {})
            for key, item in value.items():
                if pairs.get(key) == item:  # A pair that is sent unchanged was removed.
                    del pairs[key]
                else:
                    pairs[key] = item
        else:
            row[column] = value
