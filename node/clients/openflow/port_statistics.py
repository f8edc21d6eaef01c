"""The counters of all of a bridge's ports, in one request."""

import struct

from neutop.node.clients.openflow.connection import PORT_STATISTICS, Connection
from neutop.node.common.errors import Unavailable

Counters = tuple[int, ...]
"""Packets in and out, bytes in and out, and packets dropped on the way in and out."""
UNSUPPORTED = 2**64 - 1
"""The value of a counter that a kind of port does not have."""
_ENTRY = struct.Struct("!2xH4x6Q56x")
"""OVS's own port numbers have 16 bits, so the low half of LOCAL is OVSDB's 65534."""
_EVERY_PORT = struct.pack("!I4x", 0xFFFFFFFF)


def port_counters(connection: Connection) -> dict[int, Counters]:
    """By OpenFlow port number. Raises Unavailable."""
    data = b"".join(connection.multipart(PORT_STATISTICS, _EVERY_PORT))
    if len(data) % _ENTRY.size:
        raise Unavailable(f"{connection.path}: the port statistics are damaged")
    return {entry[0]: entry[1:] for entry in _ENTRY.iter_unpack(data)}
