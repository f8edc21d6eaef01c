"""The operations of an OVSDB transaction (RFC 7047), its databases, and how it can fail."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from neutop.node.clients.ovsdb.query import Clause
from neutop.node.common.errors import Unavailable

Operation = dict[str, object]


class Schema(NamedTuple):
    name: str
    root: str
    """The table of its one global row."""
    requested: str
    """The sequence number that a client increments."""
    applied: str
    """Where the daemon copies that number when it has applied the change."""


VSWITCH = Schema("Open_vSwitch", "Open_vSwitch", "next_cfg", "cur_cfg")
NORTHBOUND = Schema("OVN_Northbound", "NB_Global", "nb_cfg", "sb_cfg")
SOUTHBOUND = Schema("OVN_Southbound", "SB_Global", "nb_cfg", "nb_cfg")


class Unconfirmed(Unavailable):
    """The server did not confirm the commit. Only reading back shows whether it happened."""


class Rejected(Unconfirmed):
    """A guard failed, so the server wrote nothing."""


def identified(uuid: str) -> Clause:
    return "_uuid", "==", ("uuid", uuid)


def named(name: str) -> Clause:
    return "name", "==", name


def references(uuids: Iterable[str]) -> object:
    return "set", [("uuid", each) for each in uuids]


def pairs(mapping: Mapping[str, str]) -> object:
    return "map", list(mapping.items())


def insert(table: str, uuid: str, **row: object) -> Operation:
    """The caller chooses the id (not in the RFC), and so knows it even if the reply is lost."""
    return {"op": "insert", "table": table, "uuid": uuid, "row": row}


def update(table: str, where: Clause, **row: object) -> Operation:
    return {"op": "update", "table": table, "where": [where], "row": row}


def mutate(table: str, where: Sequence[Clause], *mutations: Sequence[object]) -> Operation:
    return {"op": "mutate", "table": table, "where": where, "mutations": mutations}


def delete(table: str, where: Clause) -> Operation:
    return {"op": "delete", "table": table, "where": [where]}


def present(table: str, *where: Clause, seconds: float = 0) -> Operation:
    """Fails the transaction unless such a row exists, or appears within ``seconds``."""
    wait = {"op": "wait", "timeout": round(seconds * 1000), "until": "!="}
    return {**wait, "table": table, "where": where, "columns": ["_uuid"], "rows": []}


def absent(table: str, *where: Clause) -> Operation:
    return present(table, *where) | {"until": "=="}


def exactly(table: str, column: str, values: Iterable[object]) -> Operation:
    """Fails the transaction unless the column has these values and no other."""
    return absent(table) | {"columns": [column], "rows": [{column: each} for each in values]}
