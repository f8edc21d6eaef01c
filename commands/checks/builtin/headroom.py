"""Kernel tables that drop traffic when they are full."""

from collections import Counter
from collections.abc import Iterator

from neutop.commands.checks.check import Fail, Skip, check
from neutop.commands.checks.host import CheckedHost
from neutop.node.clients.netlink import namespaces, wire
from neutop.node.clients.netlink.tables import conntrack, neighbour_tables
from neutop.node.common import debug_log
from neutop.node.model.kernel import HOST, PERMANENT, NeighbourTable

_NEARLY_FULL = 0.8


def _namespaces(host: CheckedHost) -> Iterator[str]:
    for name in namespaces.mounted():
        host.deadline.slice("the namespaces to be read")
        yield name


def _permanent(host: CheckedHost) -> Counter[str]:
    counts = Counter[str]()
    for name in _namespaces(host):
        with debug_log.ignored(FileNotFoundError), wire.open_socket(name) as sock:
            ips = [entry.ip for entry in wire.entries(sock) if entry.state == PERMANENT]
            counts.update("IPv6" if ":" in ip else "IPv4" for ip in ips)
    return counts


def _usage(table: NeighbourTable, count: int) -> str:
    usage = f"{table.family} {count:,} of {table.limit:,}"
    return f"{usage}, overflowed {table.overflows:,} times since boot" if table.overflows else usage


@check(
    why="One table serves every namespace. When it is full, new neighbours cannot be reached.",
    fix="Raise net.ipv4.neigh.default.gc_thresh1, 2 and 3, and the same under net.ipv6.",
)
def neighbour_table_headroom(host: CheckedHost) -> str:
    """The kernel's neighbour tables are under 80% of gc_thresh3."""
    if not (tables := list(neighbour_tables())):
        raise OSError("the kernel reported no neighbour table")
    # PERMANENT entries do not count, but finding them means reading every namespace.
    nearly_full = any(table.entries >= table.limit * _NEARLY_FULL for table in tables)
    permanent = _permanent(host) if nearly_full else Counter[str]()
    used = {table: max(table.entries - permanent[table.family], 0) for table in tables}
    observed = "; ".join(_usage(table, count) for table, count in used.items())
    if any(count >= table.limit * _NEARLY_FULL for table, count in used.items()):
        raise Fail(observed)
    return observed


@check(
    why="When it is full, the first packet of each new connection is dropped.",
    fix="Raise net.netfilter.nf_conntrack_max and nf_conntrack_buckets, and find the busy guest.",
)
def conntrack_headroom(host: CheckedHost) -> str:
    """No namespace's connection table is over 80% of nf_conntrack_max."""
    if not (tables := conntrack()):
        raise Skip("nf_conntrack is not loaded")
    limit, counts = tables[0].limit, {}
    for name in _namespaces(host):  # The limit is one setting, and applies to each separately.
        with debug_log.ignored(FileNotFoundError), namespaces.entered(name):
            counts[name] = sum(table.entries for table in conntrack())
    fullest = max(counts, key=counts.__getitem__)
    where = "on the host" if fullest == HOST else f"in {fullest}"
    if not limit:
        return f"{counts[fullest]:,} connections {where}, and no limit"
    observed = f"{counts[fullest]:,} of {limit:,} connections {where}"
    if counts[fullest] >= limit * _NEARLY_FULL:
        raise Fail(observed)
    return observed
