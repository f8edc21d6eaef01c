"""The size, limit and overflows of the kernel's neighbour tables.

/proc/net/stat and the gc_thresh sysctls exist only in the first network namespace; this
request works in any. pyroute2's decoder stops short of the overflow counter.
"""

import socket
import struct
from collections.abc import Iterator
from itertools import islice

from neutop.node.clients.netlink import wire
from neutop.node.model.kernel import HOST, Conntrack, NeighbourTable

_NDTA_THRESH3, _NDTA_CONFIG, _NDTA_STATS = 4, 5, 7
_FAMILIES = {int(socket.AF_INET): "IPv4", int(socket.AF_INET6): "IPv6"}


def neighbour_tables() -> list[NeighbourTable]:
    return [table for family in _FAMILIES for table in _table(family)]


def _table(family: int) -> Iterator[NeighbourTable]:
    """The table comes first, and then a message for each device, of which a hypervisor has
    thousands. So only the first datagram is read."""
    with wire.open_socket(HOST) as sock:
        wire.ask_for_dump(sock, wire.RTM_GETNEIGHTBL, bytes([family, 0, 0, 0]))
        for kind, _, _, message in islice(wire.messages(sock.recv(1 << 16)), 1):
            found = {} if kind == wire.NLMSG_ERROR else wire.attributes(message, 20)
            if _NDTA_CONFIG in found:  # With IPv6 turned off, it has no table.
                (entries,) = struct.unpack_from("=I", found[_NDTA_CONFIG], 4)
                (limit,) = struct.unpack("=I", found[_NDTA_THRESH3])
                (overflows,) = struct.unpack_from("=Q", found[_NDTA_STATS], 80)
                yield NeighbourTable(_FAMILIES[family], entries, limit, overflows)


def conntrack() -> list[Conntrack]:
    """Nothing if the module is not loaded."""
    try:
        return [Conntrack(_sysctl("nf_conntrack_count"), _sysctl("nf_conntrack_max"))]
    except OSError:
        return []


def _sysctl(name: str) -> int:
    with open(f"/proc/sys/net/netfilter/{name}", "rb", buffering=0) as file:
        return int(file.read(32))
