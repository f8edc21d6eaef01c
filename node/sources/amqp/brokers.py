"""Where this node's brokers are, and which service owns each connection to them."""

import contextlib
import os
import re
import socket
import sys
from collections.abc import Collection, Iterable, Iterator
from ipaddress import ip_interface
from typing import NamedTuple
from urllib.parse import parse_qs

from neutop.node.clients.netlink import wire
from neutop.node.clients.oslo import Config
from neutop.node.clients.processes import Service, caller_name
from neutop.node.common import debug_log
from neutop.node.model.kernel import HOST

DEFAULT_PORT, TLS_PORT = 5672, 5671
_LOOPBACK = 1
_MOST_OTHER_DEVICES = 16
Address = tuple[str, int]


def configured(config: Config) -> list[Address]:
    """The hosts and ports in ``transport_url``, without its users and passwords."""
    url = config.get("DEFAULT", "transport_url") or ""
    hosts, *path = re.split("[/?#]", url.partition("://")[2], maxsplit=1)
    with_login = ["@" in member for member in hosts.split(",")]
    # If a password has an unescaped comma or slash, a part of it would look like a host.
    if "@" in "".join(path) or with_login != sorted(with_login, reverse=True):
        return []
    found = []
    for member in hosts.split(","):
        address = member.rpartition("@")[2]
        host, colon, port = address.rpartition(":")
        if not (colon and port.isdecimal()) or (":" in host and not host.endswith("]")):
            host, port = address, str(DEFAULT_PORT)
        if host:
            found.append((host.strip("[]"), int(port)))
    return found


def uses_tls(config: Config) -> bool:
    """The URL's query overrides the driver's own section."""
    query = parse_qs((config.get("DEFAULT", "transport_url") or "").partition("?")[2])
    value = query["ssl"][0] if "ssl" in query else config.get("oslo_messaging_rabbit", "ssl") or ""
    on = value.lower() in ("true", "1", "on", "yes")
    return on or any(port == TLS_PORT for _, port in configured(config))


def uses_another_driver(config: Config) -> bool:
    """Such as ``amqp://``, which is AMQP 1.0, on the same port and with other frames."""
    scheme, found, _ = (config.get("DEFAULT", "transport_url") or "").partition("://")
    return bool(found) and not scheme.lower().startswith(("rabbit", "kombu"))


def resolve(brokers: Iterable[Address]) -> set[Address]:
    found = set()
    for host, port in brokers:
        with debug_log.ignored(OSError, UnicodeError, OverflowError):
            answers = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
            found |= {(str(answer[4][0]), port) for answer in answers}
    return found


class Established(NamedTuple):
    local_port: int
    broker: Address
    inode: str


def connections(ports: Collection[int]) -> Iterator[Established]:
    suffixes = tuple(f":{port:04X}" for port in ports)
    for family, name in (socket.AF_INET, "tcp"), (socket.AF_INET6, "tcp6"):
        with contextlib.suppress(FileNotFoundError), open(f"/proc/self/net/{name}") as table:
            for fields in map(str.split, table):
                if fields[2].endswith(suffixes) and fields[3] == "01":
                    host, _, port = fields[2].partition(":")
                    words = [int(host[i : i + 8], 16) for i in range(0, len(host), 8)]
                    packed = b"".join(word.to_bytes(4, sys.byteorder) for word in words)
                    ip = socket.inet_ntop(family, packed).removeprefix("::ffff:")
                    yield Established(int(fields[1][-4:], 16), (ip, int(port, 16)), fields[9])


def devices_for(ips: Collection[str]) -> set[str]:
    """The devices that can carry this node's traffic with these brokers.

    The other side chooses the way back. So these are all next hops of the routes to the brokers,
    and the other devices that have an address. Guests' devices have none.
    """
    indexes: set[int] = set()
    with wire.open_socket(HOST) as sock:
        for ip in ips:
            with debug_log.ignored(OSError):
                if index := wire.device_towards(sock, ip):
                    indexes.update((index, *wire.next_hop_devices(sock, ip)))
        if indexes - {_LOOPBACK}:
            indexes.update(_addressed_devices(sock, {6 if ":" in ip else 4 for ip in ips}))
    devices = set()
    for index in indexes:
        with debug_log.ignored(OSError):
            devices.add(socket.if_indextoname(index))
    return devices


def _addressed_devices(sock: socket.socket, versions: Collection[int]) -> list[int]:
    found = set()
    for version in versions:
        family = socket.AF_INET6 if version == 6 else socket.AF_INET
        for _, message in wire.dump(sock, wire.RTM_GETADDR, bytes([family]).ljust(8, b"\0")):
            address = wire.address(message)
            if address and not ip_interface(address.cidr).is_link_local:
                found.add(address.ifindex)
    return sorted(found - {_LOOPBACK})[:_MOST_OTHER_DEVICES]


def owners(services: Iterable[Service], ports: Collection[int]) -> dict[int, tuple[str, int]]:
    """The caller and the process that own each local port."""
    by_socket = {f"socket:[{each.inode}]": each.local_port for each in connections(ports)}
    found = {}
    for service in services:
        for pid in service.pids:
            with debug_log.ignored(OSError):
                for descriptor in os.listdir(f"/proc/{pid}/fd"):
                    with contextlib.suppress(OSError, KeyError):
                        port = by_socket[os.readlink(f"/proc/{pid}/fd/{descriptor}")]
                        found[port] = caller_name(service.name), pid
    return found
