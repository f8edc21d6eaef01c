"""Kernel tables that drop traffic when they are full."""

import contextlib
import socket
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from neutop.commands.checks.check import Fail, Skip, check
from neutop.commands.checks.host import Host
from neutop.node.clients.netlink import namespaces, wire
from neutop.node.clients.netlink.tables import neighbour_tables
from neutop.node.model.kernel import HOST

NETFILTER = Path("/proc/sys/net/netfilter")
_NEARLY_FULL = 0.8


def _namespaces(host: Host) -> Iterator[str]:
    for name, inode in namespaces.identities().items():
        host.deadline.slice("the namespaces to be read")
        if inode:
            yield name


def _permanent(host: Host) -> Counter[str]:
    counts = Counter[str]()
    for name in _namespaces(host):
        with contextlib.suppress(FileNotFoundError), wire.open_socket(name) as sock:
            for _, message in wire.dump(sock, wire.RTM_GETNEIGH):
                if (entry := wire.entry(message)) and entry.state == "PERMANENT":
                    counts["IPv4" if message[16] == socket.AF_INET else "IPv6"] += 1
    return counts


@check(
    why="One table serves every namespace. When it is full, new neighbours cannot be reached.",
    fix="Raise net.ipv4.neigh.default.gc_thresh1, 2 and 3, and the same under net.ipv6.",
)
def neighbour_table_headroom(host: Host) -> str:
    """The kernel's neighbour tables are under 80% of gc_thresh3."""
    tables = neighbour_tables()
    if not tables:
        raise OSError("the kernel reported no neighbour table")
    # PERMANENT entries are exempt, but counting them means reading every namespace.
    crowded = any(table.entries >= table.limit * _NEARLY_FULL for table in tables)
    exempt = _permanent(host) if crowded else Counter[str]()
    used = {table: max(table.entries - exempt[table.family], 0) for table in tables}
    observed = "; ".join(
        f"{table.family} {count:,} of {table.limit:,}"
        + f", overflowed {table.overflows:,} times since boot" * bool(table.overflows)
        for table, count in used.items()
    )
    if any(count >= table.limit * _NEARLY_FULL for table, count in used.items()):
        raise Fail(observed)
    return observed


@check(
    why="When it is full, the first packet of each new connection is dropped.",
    fix="Raise net.netfilter.nf_conntrack_max and nf_conntrack_buckets, and find the busy guest.",
)
def conntrack_headroom(host: Host) -> str:
    """No namespace's connection table is over 80% of nf_conntrack_max."""
    if not (NETFILTER / "nf_conntrack_max").exists():
        raise Skip("nf_conntrack is not loaded")
    limit, counts = int((NETFILTER / "nf_conntrack_max").read_text()), {}
    for name in _namespaces(host):  # The limit is one setting, but each is held to it alone.
        with contextlib.suppress(FileNotFoundError), namespaces.entered(name):
            counts[name] = int((NETFILTER / "nf_conntrack_count").read_text())
    fullest = max(counts, key=counts.__getitem__)
    where = "on the host" if fullest == HOST else f"in {fullest}"
    if not limit:
        return f"{counts[fullest]:,} connections {where}, and no limit"
    observed = f"{counts[fullest]:,} of {limit:,} connections {where}"
    if counts[fullest] >= limit * _NEARLY_FULL:
        raise Fail(observed)
    return observed
