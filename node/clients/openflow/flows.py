"""Flow counts for each table, and the flows of one table or of one match."""

import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from neutop.node.clients.openflow import actions, fields
from neutop.node.clients.openflow.connection import FLOWS, PORTS, TABLES, Connection

_ANY, _ALL_TABLES = 0xFFFFFFFF, 255
_FLOW = struct.Struct("!HBxI4xH10xQQQxxH")
_TABLE = struct.Struct("!B3xIQQ")


class Flow(NamedTuple):
    """Its match and actions are decoded only when they are asked for."""

    table: int
    priority: int
    cookie: int
    age: int
    packets: int
    octets: int
    raw_match: bytes
    instructions: bytes

    def match(self) -> dict[str, int]:
        """The fields that it matches exactly."""
        return {name: value for name, value, mask in fields.read(self.raw_match) if mask is None}

    def actions(self) -> list[actions.Action]:
        return actions.read(self.instructions)

    def sets(self) -> dict[str, int]:
        return dict(each.sets for each in self.actions() if each.sets)

    def match_text(self) -> str:
        return " ".join(f"{f[0]}={fields.value_text(*f)}" for f in fields.read(self.raw_match))

    def actions_text(self) -> str:
        return " ".join(each.text for each in self.actions()) or "drop"


def table_counts(connection: Connection) -> dict[int, tuple[int, int, int]]:
    """The flows, lookups and matches of each table that has flows or was looked into. The switch
    keeps these counts, so the cost does not depend on the number of flows."""
    data = b"".join(connection.multipart(TABLES))
    rows = _TABLE.iter_unpack(data[: len(data) - len(data) % _TABLE.size])
    return {row[0]: (row[1], row[2], row[3]) for row in rows if row[1] or row[2]}


def flows(
    connection: Connection,
    table: int = _ALL_TABLES,
    match: Mapping[str, int] | None = None,
    output: int = _ANY,
) -> Iterator[Flow]:
    """Those that match at least these fields, and send to that port. The switch selects them."""
    request = struct.pack("!B3xII4x16x", table, output, _ANY) + fields.pack(match or {})
    for part in connection.multipart(FLOWS, request):
        at = 0
        while at + _FLOW.size <= len(part):
            size, number, age, priority, cookie, packets, octets, used = _FLOW.unpack_from(part, at)
            raw_match = part[at + _FLOW.size : at + 48 + used]
            instructions = part[at + 48 + (used + 7 & ~7) : at + size]
            yield Flow(number, priority, cookie, age, packets, octets, raw_match, instructions)
            at += max(size, _FLOW.size)


def port_numbers(connection: Connection) -> set[int]:
    """Of the ports that the bridge has now."""
    data = b"".join(connection.multipart(PORTS))
    return {int.from_bytes(data[at : at + 4], "big") for at in range(0, len(data), 64)}
