"""Kernel tables that send no events, and so are polled."""

import socket
import struct
from collections.abc import Iterator
from pathlib import Path

from neutop.node.clients.netlink import wire
from neutop.node.common import debug_log
from neutop.node.model.kernel import HOST, Conntrack, NeighbourTable

NETFILTER = Path("/proc/sys/net/netfilter")
_NDTA_THRESH3, _NDTA_CONFIG, _NDTA_STATS = 4, 5, 7
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _TCP_LISTEN = 4, 20, 10


def neighbour_tables() -> Iterator[NeighbourTable]:
    """Unlike /proc/net/stat, this works in any namespace. pyroute2 does not decode overflows."""
    for family, name in (socket.AF_INET, "IPv4"), (socket.AF_INET6, "IPv6"):
        with wire.open_socket(HOST) as sock:
            wire.ask_for_dump(sock, wire.RTM_GETNEIGHTBL, bytes([family, 0, 0, 0]))
            # The table comes first. The message for each of thousands of devices is not read.
            kind, _, _, message = next(wire.receive(sock))
        found = {} if kind == wire.NLMSG_ERROR else wire.attributes(message, 20)
        if _NDTA_CONFIG in found:  # With IPv6 turned off, it has no table.
            (entries,) = struct.unpack_from("=I", found[_NDTA_CONFIG], 4)
            (limit,) = struct.unpack("=I", found[_NDTA_THRESH3])
            (overflows,) = struct.unpack_from("=Q", found[_NDTA_STATS], 80)
            yield NeighbourTable(name, entries, limit, overflows)


def conntrack() -> list[Conntrack]:
    """The table of this thread's namespace, or nothing if the module is not loaded."""
    paths = NETFILTER / "nf_conntrack_count", NETFILTER / "nf_conntrack_max"
    with debug_log.ignored(OSError):
        return [Conntrack(*(int(path.read_bytes()) for path in paths))]
    return []


def listening_ports(namespace: str) -> frozenset[int]:
    """The TCP ports that have a listener, from sock_diag(7). This sends no packet."""
    ports = set()
    with wire.open_socket(namespace, protocol=_NETLINK_SOCK_DIAG) as sock:
        for family in socket.AF_INET, socket.AF_INET6:
            request = struct.pack("=BBxxI48x", family, socket.IPPROTO_TCP, 1 << _TCP_LISTEN)
            for _, message in wire.dump(sock, _SOCK_DIAG_BY_FAMILY, request):
                ports.add(int.from_bytes(message[20:22], "big"))
    return frozenset(ports)
