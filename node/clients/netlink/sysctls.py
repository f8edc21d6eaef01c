"""The sysctls and socket tables of the calling thread's network namespace."""

import socket
import sys
from pathlib import Path

from neutop.node.clients.netlink import wire
from neutop.node.common import debug_log

_NET = Path("/proc/thread-self/net")
_RTM_GETRULE, _FRA_SRC = 34, 2


def _path(name: str) -> Path:
    return Path("/proc/sys", *name.split("."))


def read(name: str) -> str | None:
    """None if there is no such sysctl, as when IPv6 is off or a device is gone."""
    with debug_log.ignored(FileNotFoundError):
        return _path(name).read_text().strip()
    return None


def write(name: str, value: str) -> None:
    _path(name).write_text(value)


def _rows(table: str) -> list[list[str]]:
    with debug_log.ignored(FileNotFoundError):
        return [line.split() for line in (_NET / table).read_text().splitlines()[1:]]
    return []


def sockets(protocol: str) -> dict[int, int]:
    """For ``udp``, the bytes that wait at each bound port. For ``raw``, by IP protocol."""
    found: dict[int, int] = {}
    for row in _rows(protocol) + _rows(f"{protocol}6"):
        port = int(row[1].rpartition(":")[2], 16)
        found[port] = found.get(port, 0) + int(row[4].partition(":")[2], 16)
    return found


def has_legacy_nat() -> bool:
    with debug_log.ignored(OSError):
        return "nat" in (_NET / "ip_tables_names").read_text().split()
    return False


def host_routes() -> list[tuple[str, str]]:
    """The address and device of each /32 route in the main table."""
    return [
        (socket.inet_ntoa(int(row[1], 16).to_bytes(4, sys.byteorder)), row[0])
        for row in _rows("route")
        if row[7] == "FFFFFFFF"
    ]


def rule_sources(sock: socket.socket, table: int) -> list[str]:
    """The IPv4 addresses that a policy rule sends to that table, whose number is under 256."""
    rules = wire.dump(sock, _RTM_GETRULE, bytes([socket.AF_INET]) + bytes(11))
    sources = (wire.attributes(rule, 28).get(_FRA_SRC) for _, rule in rules if rule[20] == table)
    return [socket.inet_ntoa(each) for each in sources if each]
