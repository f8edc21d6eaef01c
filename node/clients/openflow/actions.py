"""A flow's instructions, as a flat list of actions. Only the common ones have their arguments."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from neutop.node.clients.openflow import fields

_GOTO_TABLE, _WRITE_METADATA, _WRITE_ACTIONS, _APPLY_ACTIONS, _METER = 1, 2, 3, 4, 6
_OUTPUT, _GROUP, _SET_FIELD, _EXPERIMENTER = 0, 22, 25, 0xFFFF
_PLAIN = {17: "push_vlan", 18: "pop_vlan", 21: "set_queue", 23: "set_ttl", 24: "dec_ttl"}
_PORTS = {0xFFFFFFF8: "IN_PORT", 0xFFFFFFFA: "NORMAL", 0xFFFFFFFB: "FLOOD", 0xFFFFFFFC: "ALL"}
_PORTS |= {0xFFFFFFFD: "CONTROLLER", 0xFFFFFFFE: "LOCAL"}
_MOVE, _LOAD, _RESUBMIT, _LOAD2, _CONJUNCTION, _CT, _CLONE = 6, 7, 14, 33, 34, 35, 42
_NICIRA = {
    1: "resubmit",
    2: "set_tunnel",
    4: "set_queue",
    5: "pop_queue",
    8: "note",
    9: "set_tunnel",
    10: "multipath",
    12: "bundle",
    13: "bundle_load",
    15: "output_reg",
    16: "learn",
    17: "exit",
    18: "dec_ttl",
    20: "controller",
    21: "dec_ttl",
    27: "push",
    28: "pop",
    32: "output_reg",
    29: "sample",
    36: "nat",
    37: "controller",
    38: "sample",
    41: "sample",
    43: "ct_clear",
    44: "resubmit_ct",
    49: "check_pkt_larger",
    51: "sample",
}
_NO_TABLE, _DEEPEST = 255, 8


class Action(NamedTuple):
    text: str
    output: int | None = None
    """The number of the port that it sends to."""
    sets: tuple[str, int] | None = None
    """The field that it sets as a whole, and the value."""


def _entries(data: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at + 8 <= len(data):
        kind, size = struct.unpack_from("!HH", data, at)
        yield kind, data[at : at + size]
        at += max(size, 8)


def read(instructions: bytes) -> list[Action]:
    """An empty list means that the flow drops the packet."""
    found: list[Action] = []
    for kind, data in _entries(instructions):
        if kind in (_APPLY_ACTIONS, _WRITE_ACTIONS):
            found += _actions(data[8:], 0)
        elif kind == _GOTO_TABLE:
            found.append(Action(f"goto_table:{data[4]}"))
        elif kind == _WRITE_METADATA:
            found.append(_set(("metadata", int.from_bytes(data[8:16], "big"), None)))
        else:
            found.append(Action("meter" if kind == _METER else f"instruction_{kind}"))
    return found


def _actions(data: bytes, depth: int) -> Iterator[Action]:
    for kind, body in _entries(data):
        number = int.from_bytes(body[4:8], "big")
        if kind == _OUTPUT:
            yield Action(_PORTS[number]) if number in _PORTS else Action(f"output:{number}", number)
        elif kind == _GROUP:
            yield Action(f"group:{number}")
        elif kind == _SET_FIELD:
            yield from map(_set, fields.read(body[4:]))
        elif kind == _EXPERIMENTER and len(body) >= 16:
            yield from _extension(body, depth)
        else:
            yield Action(_PLAIN.get(kind, f"action_{kind}"))


def _set(field: fields.Field) -> Action:
    name, value, mask = field
    whole = (name, value) if mask is None else None
    return Action(f"set:{name}={fields.value_text(*field)}", sets=whole)


def _extension(body: bytes, depth: int) -> Iterator[Action]:
    """Nicira's actions, and ONF's copy of a field."""
    vendor, kind = struct.unpack_from("!IH", body, 4)
    inner = _actions(body[24 if kind == _CT else 16 :], depth + 1) if depth < _DEEPEST else ()
    if vendor != 0x2320:
        is_copy = kind == 3200 and len(body) >= 28
        yield _move(body[20:28]) if is_copy else Action(f"extension_{vendor:x}_{kind}")
    elif kind == _RESUBMIT:
        yield Action(f"resubmit:{body[12]}")
    elif kind == _LOAD2:
        yield from map(_set, fields.read(body[10:]))
    elif kind == _LOAD and len(body) >= 24:
        place, value = struct.unpack_from("!H4xQ", body, 10)
        offset, mask = place >> 6, (1 << (place & 63) + 1) - 1
        is_whole = (place & 63) + 1 == body[15] * 8
        name = fields.name_of(body[12:16])
        yield _set((name, value << offset, None if is_whole else mask << offset))
    elif kind == _MOVE and len(body) >= 24:
        yield _move(body[16:24])
    elif kind == _CONJUNCTION:
        number = int.from_bytes(body[12:16], "big")
        yield Action(f"conjunction({number},{body[10] + 1}/{body[11]})")
    elif kind == _CT and len(body) >= 24:
        parts = ["commit"] if body[11] & 1 else []
        parts += [] if body[18] == _NO_TABLE else [f"table={body[18]}"]
        zone = fields.name_of(body[12:16]) if any(body[12:16]) else body[16] << 8 | body[17]
        yield Action(f"ct({','.join([*parts, f'zone={zone}', *(each.text for each in inner)])})")
    elif kind == _CLONE:
        yield Action(f"clone({','.join(each.text for each in inner)})")
    else:
        yield Action(_NICIRA.get(kind, f"extension_{kind}"))


def _move(headers: bytes) -> Action:
    return Action(f"move:{fields.name_of(headers[:4])}->{fields.name_of(headers[4:])}")
