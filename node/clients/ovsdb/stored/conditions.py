"""Picks rows by the conditions of RFC 7047, section 5.1."""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from neutop.node.clients.ovsdb.stored.database import Database, Row
from neutop.node.clients.ovsdb.values import UUID_COLUMN, Column, Members


def _ordered(compare: Callable[[Any, Any], bool]) -> Callable[[Members, Members], bool]:
    return lambda held, given: any(compare(a, b) for a in held for b in given)


_FUNCTIONS: dict[str, Callable[[Members, Members], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "includes": lambda held, given: given.items() <= held.items(),
    "excludes": lambda held, given: given.items().isdisjoint(held.items()),
    "<": _ordered(operator.lt),
    "<=": _ordered(operator.le),
    ">": _ordered(operator.gt),
    ">=": _ordered(operator.ge),
}


class Table:
    def __init__(self, database: Database, name: str) -> None:
        self.rows = database.tables[name]
        self.columns: dict[str, Column] = {"_uuid": UUID_COLUMN, **database.columns[name]}
        self._indexes: dict[str, dict[frozenset[Any], list[str]]] = {}

    def value(self, uuid: str, name: str) -> Members:
        row: Row = self.rows[uuid]
        return {uuid: None} if name == "_uuid" else row.get(name, self.columns[name].default)

    def all_of(self, where: list[Any]) -> list[str]:
        """In a transaction, a row must meet every condition."""
        found = [self._meeting(clause) for clause in where or [True]]
        others = list(map(set, found[1:]))
        return [uuid for uuid in found[0] if all(uuid in each for each in others)]

    def any_of(self, where: list[Any]) -> dict[str, None]:
        """In a monitor, a row must meet one condition."""
        return {uuid: None for clause in where or [True] for uuid in self._meeting(clause)}

    def _meeting(self, clause: Any) -> Iterable[str]:
        if isinstance(clause, bool):
            return self.rows if clause else ()
        name, function, value = clause
        given = self.columns[name].read(value)
        if function != "==":
            test = _FUNCTIONS[function]
            return [uuid for uuid in self.rows if test(self.value(uuid, name), given)]
        # A monitor may name thousands of ports, each in a clause of its own.
        if name not in self._indexes:
            index = self._indexes[name] = {}
            for uuid in self.rows:
                index.setdefault(frozenset(self.value(uuid, name).items()), []).append(uuid)
        return self._indexes[name].get(frozenset(given.items()), ())
