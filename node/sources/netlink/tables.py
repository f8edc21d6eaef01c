"""The size, limit and overflows of the kernel's neighbour tables.

/proc/net/stat and the gc_thresh sysctls exist only in the first network namespace; this
request works in any. pyroute2's decoder stops short of the overflow counter.
"""

import socket
import struct
from pathlib import Path

from neutop.node.model.kernel import Conntrack, NeighbourTable
from neutop.node.sources.netlink import wire

_NDTA_THRESH3, _NDTA_CONFIG, _NDTA_STATS = 4, 5, 7
_FAMILIES = {int(socket.AF_INET): "IPv4", int(socket.AF_INET6): "IPv6"}


def neighbour_tables(sock: socket.socket) -> list[NeighbourTable]:
    tables = []
    for _, message in wire.dump(sock, wire.RTM_GETNEIGHTBL):
        found = wire.attributes(message, 20)
        if _NDTA_CONFIG in found and message[16] in _FAMILIES:  # Others describe one device.
            (entries,) = struct.unpack_from("=I", found[_NDTA_CONFIG], 4)
            (limit,) = struct.unpack("=I", found[_NDTA_THRESH3])
            (overflows,) = struct.unpack_from("=Q", found[_NDTA_STATS], 80)
            tables.append(NeighbourTable(_FAMILIES[message[16]], entries, limit, overflows))
    return tables


def conntrack() -> list[Conntrack]:
    """Nothing if the module is not loaded."""
    try:
        files = (Path(f"/proc/sys/net/netfilter/nf_conntrack_{name}") for name in ("count", "max"))
        return [Conntrack(*(int(file.read_text()) for file in files))]
    except OSError:
        return []
