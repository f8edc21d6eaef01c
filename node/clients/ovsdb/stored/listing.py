"""Reads what ``ovsdb-client -f list dump`` and ``ovs-vsctl list`` print."""

import json
import re
from collections.abc import Collection
from typing import Any

from neutop.node.clients.ovsdb.stored.database import Database
from neutop.node.model import UUID

HEADING = re.compile(r"^(\w+) table$", re.M)
_SWITCH_TABLES = "Bridge", "Interface", "Open_vSwitch", "Port"
_CELL = re.compile(r"^(\w+) *: (.*)", re.M)
_ATOM = re.compile(r'"(?:[^"\\]|\\.)*"|[^\s,="]+')
_UUID = re.compile(UUID)
_NUMBER = re.compile(r"-?\d{1,20}(\.\d+)?(e[+-]\d{1,2})?", re.ASCII)
_TYPES = {str: "string", int: "integer", float: "real", bool: "boolean", list: "uuid"}


def _atom(text: str) -> Any:
    """A string is quoted wherever it could be read as another type."""
    if text.startswith('"'):
        return json.loads(text)
    if _UUID.fullmatch(text):
        return ["uuid", text]
    if text in ("true", "false") or _NUMBER.fullmatch(text):
        return json.loads(text)
    return text


def _cell(text: str) -> tuple[Any, dict[str, Any] | None]:
    """The value as RFC 7047 writes it, and its type unless it is empty."""
    if not text.startswith(("[", "{")):
        atom = _atom(text)
        return atom, {"key": _TYPES[type(atom)], "min": 0}
    if not text.endswith(("]", "}")):
        raise ValueError("a value is cut off")
    atoms = list(map(_atom, _ATOM.findall(text[1:-1])))
    if not atoms:
        return None, None
    kind = {"key": _TYPES[type(atoms[0])], "min": 0, "max": "unlimited"}
    if text.startswith("["):
        return ["set", atoms], kind
    pairs = list(zip(atoms[::2], atoms[1::2], strict=True))
    return ["map", pairs], kind | {"value": _TYPES[type(atoms[1])]}


def table(
    text: str, only: Collection[str] | None = None
) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """The columns' definitions, as far as the values show them, and the rows by UUID."""
    columns: dict[str, Any] = {}
    rows: dict[str, dict[str, Any]] = {}
    parsed: dict[str, Any] = {"[]": (None, None), "{}": (None, None)}
    row: dict[str, Any] = {}
    for name, cell in _CELL.findall(text):
        if name == "_uuid":
            row = rows[cell] = {}
        # Counters that never change would show as ports with no traffic.
        elif name != "statistics" and (only is None or name in only):
            value, kind = parsed.get(cell) or parsed.setdefault(cell, _cell(cell))
            if kind:
                row[name] = value
                columns.setdefault(name, {"type": kind})
    return columns, rows


def read(text: str) -> Database:
    """A dump of the switch's database. It has no schema, so one is made to fit. Raises one of
    MALFORMED."""
    _, *parts = HEADING.split(text)
    texts = dict(zip(parts[::2], parts[1::2], strict=True))
    if lacking := [name for name in _SWITCH_TABLES if name not in texts]:
        raise ValueError(f"it lists no {lacking[0]} table")
    tables = {name: table(each) for name, each in texts.items()}
    # An empty table shows no columns, and monitors ask for these whatever the schema has.
    tables["Bridge"][0].setdefault("name", {"type": "string"})
    tables["Port"][0].setdefault("interfaces", {"type": {"key": "uuid", "max": "unlimited"}})
    tables["Interface"][0]["statistics"] = {
        "type": {"key": "string", "value": "integer", "min": 0, "max": "unlimited"}
    }
    definitions = {name: {"columns": columns} for name, (columns, _) in tables.items()}
    database = Database({"name": "Open_vSwitch", "tables": definitions})
    database.commit({name: rows for name, (_, rows) in tables.items()})
    ports = database.tables["Port"]
    listed = (uuid for row in database.tables["Bridge"].values() for uuid in row.get("ports", ()))
    if not all(ports.get(uuid, {}).get("interfaces") for uuid in listed):
        raise ValueError("it is cut off before its last port")
    return database
