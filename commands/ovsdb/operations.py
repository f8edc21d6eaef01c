"""The operations of an OVSDB transaction, as RFC 7047 spells them."""

from collections.abc import Iterable, Mapping, Sequence

Operation = dict[str, object]
Clause = Sequence[object]


def identified(uuid: str) -> Clause:
    return "_uuid", "==", ("uuid", uuid)


def named(name: str) -> Clause:
    return "name", "==", name


def references(uuids: Iterable[str]) -> object:
    return "set", [("uuid", each) for each in uuids]


def pairs(mapping: Mapping[str, str]) -> object:
    return "map", list(mapping.items())


def insert(table: str, uuid: str, **row: object) -> Operation:
    """ovsdb-server, beyond the RFC, lets the caller choose the id, so a lost answer hides none."""
    return {"op": "insert", "table": table, "uuid": uuid, "row": row}


def update(table: str, where: Clause, **row: object) -> Operation:
    return {"op": "update", "table": table, "where": [where], "row": row}


def mutate(table: str, where: Sequence[Clause], *mutations: Sequence[object]) -> Operation:
    return {"op": "mutate", "table": table, "where": where, "mutations": mutations}


def delete(table: str, where: Clause) -> Operation:
    return {"op": "delete", "table": table, "where": [where]}


def present(table: str, *where: Clause, seconds: float = 0) -> Operation:
    """Fails the whole transaction unless such a row is there, or comes within ``seconds``."""
    wait = {"op": "wait", "timeout": round(seconds * 1000), "until": "!="}
    return {**wait, "table": table, "where": where, "columns": ["_uuid"], "rows": []}


def absent(table: str, *where: Clause) -> Operation:
    return present(table, *where) | {"until": "=="}


def exactly(table: str, column: str, values: Iterable[object]) -> Operation:
    """Fails the whole transaction unless the column has these values and no other."""
    return absent(table) | {"columns": [column], "rows": [{column: each} for each in values]}
