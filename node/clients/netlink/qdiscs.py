"""The root qdiscs that drop packets at any rate of traffic. See tc(8)."""

import socket
import struct
from typing import NamedTuple

from neutop.node.clients.netlink import namespaces, wire

_RTM_GETQDISC = 38
_TCA_KIND, _TCA_OPTIONS = 1, 2
_ROOT = _ALWAYS = 0xFFFFFFFF
_TCMSG = struct.Struct("=4xi4xI4x")
"""The device's index, and the parent."""


class Loss(NamedTuple):
    qdisc: str
    """In the words of tc."""
    is_total: bool


def losses(namespace: str) -> dict[str, Loss]:
    """By device. They apply to what the device sends, which for a tap is what its VM receives."""
    with wire.open_socket(namespace) as sock:
        listed = wire.dump(sock, _RTM_GETQDISC, bytes(_TCMSG.size))
    found = {}
    for _, message in listed:
        index, parent = _TCMSG.unpack_from(message, wire.HEADER.size)
        if parent == _ROOT and (loss := _loss(message)):
            with namespaces.entered(namespace):
                found[socket.if_indextoname(index)] = loss
    return found


def _loss(message: bytes) -> Loss | None:
    attributes = wire.attributes(message, wire.HEADER.size + _TCMSG.size)
    kind, options = attributes[_TCA_KIND].rstrip(b"\0").decode(), attributes.get(_TCA_OPTIONS, b"")
    if kind == "blackhole":
        return Loss(kind, True)
    if kind in ("pfifo", "bfifo") and options == bytes(4):
        return Loss(f"{kind} limit 0", True)
    if kind == "netem" and (chance := struct.unpack_from("=I", options, 8)[0]):
        return Loss(f"netem loss {100 * chance / _ALWAYS:.4g}%", chance == _ALWAYS)
    return None
