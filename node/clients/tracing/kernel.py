"""Neutron's namespaces, as one trace sees them. A route lookup sends no packet."""

import os
import shutil
import socket
import struct
import subprocess
import time
from functools import cached_property
from typing import NamedTuple

from neutop.node.clients.netlink import namespaces, qdiscs, sysctls, tables, wire
from neutop.node.clients.processes.process import read
from neutop.node.common.deadline import Deadline
from neutop.node.common.debug_log import ignored
from neutop.node.model.packet import Packet, bare

_KINDS = "qrouter-", "snat-", "fip-", "qdhcp-", "ovnmeta-"
_RTM_GETROUTE = 26
_DST, _SRC, _IIF, _OIF, _GATEWAY, _TABLE, _MARK = 1, 2, 3, 4, 5, 15, 16
_RTN_UNICAST, _RTN_LOCAL, _RTN_ANYCAST = 1, 2, 4
_PATH = "/usr/sbin:/sbin:/usr/bin:/bin"


class Device(NamedTuple):
    name: str
    mac: str
    is_up: bool
    mtu: int
    addresses: tuple[str, ...]
    """With their prefixes, and without IPv6's link-local ones."""
    uses_arp: bool = True


class Route(NamedTuple):
    error: int = 0
    is_local: bool = False
    device: str = ""
    gateway: str = ""
    table: int = 0


class NamespaceReader:
    """Every method raises OSError if the namespace has gone, or cannot be entered."""

    def __init__(self, name: str, deadline: Deadline) -> None:
        self.name, self._deadline = name, deadline
        self._rules: dict[bool, str | None] = {}

    @cached_property
    def _by_index(self) -> dict[int, Device]:
        with wire.open_socket(self.name) as sock:
            links, addresses = wire.devices(sock), wire.addresses(sock)
        own: dict[int, list[str]] = {}
        for each in addresses:
            if not each.cidr.startswith("fe80:"):
                own.setdefault(each.ifindex, []).append(each.cidr)
        return {
            link.ifindex: Device(
                link.name,
                link.mac or "",
                link.state in ("UP", "UNKNOWN"),
                link.mtu,
                tuple(own.get(link.ifindex, ())),
                link.uses_arp,
            )
            for link in links
        }

    @cached_property
    def devices(self) -> dict[str, Device]:
        return {device.name: device for device in self._by_index.values()}

    @cached_property
    def losses(self) -> dict[str, qdiscs.Loss]:
        return qdiscs.losses(self.name)

    def has_address(self, ip: str) -> bool:
        return any(bare(cidr) == ip for each in self.devices.values() for cidr in each.addresses)

    @cached_property
    def neighbours(self) -> dict[tuple[str, str], wire.Entry]:
        """By device and address."""
        with wire.open_socket(self.name) as sock:
            known = (each for each in wire.entries(sock) if each.ifindex in self._by_index)
            return {(self._by_index[each.ifindex].name, each.ip): each for each in known}

    def route(self, packet: Packet, arrived_on: str = "", mark: int = 0) -> Route:
        """With ``arrived_on``, the kernel also applies ``forwarding`` and ``rp_filter``."""
        family = socket.AF_INET6 if packet.is_ipv6 else socket.AF_INET
        asked = {_DST: socket.inet_pton(family, packet.destination), _MARK: struct.pack("=I", mark)}
        bits = 8 * len(asked[_DST])
        for index, device in self._by_index.items():
            if device.name == arrived_on:
                asked[_IIF] = struct.pack("=I", index)
        if arrived_on or self.has_address(packet.source):
            asked[_SRC] = socket.inet_pton(family, packet.source)
        body = struct.pack(
            "=BBB5xI", family, bits, bits if _SRC in asked else 0, 0x1000 * (bits == 32)
        )
        for kind, data in asked.items():
            body += wire.ATTRIBUTE.pack(4 + len(data), kind) + data
        with wire.open_socket(self.name) as sock:
            sock.send(wire.HEADER.pack(16 + len(body), _RTM_GETROUTE, 1, 1, 0) + body)
            kind, _, _, message = next(wire.receive(sock))
        if kind == wire.NLMSG_ERROR:
            return Route(wire.error_of(message))
        if message[23] in (_RTN_LOCAL, _RTN_ANYCAST):
            return Route(is_local=True)
        found = wire.attributes(message, 28)
        (index,), (table,) = (struct.unpack("=I", found.get(k, bytes(4))) for k in (_OIF, _TABLE))
        if message[23] != _RTN_UNICAST or index not in self._by_index:
            return Route(101)  # ENETUNREACH
        gateway = socket.inet_ntop(family, found[_GATEWAY]) if _GATEWAY in found else ""
        return Route(0, False, self._by_index[index].name, gateway, table)

    def sysctl(self, path: str) -> str:
        """``path`` is below /proc/sys/net."""
        with namespaces.entered(self.name):
            return read(f"/proc/sys/net/{path}").strip()

    def listens(self, protocol: str, port: int) -> bool:
        if protocol == "tcp":
            return port in tables.listening_ports(self.name)
        with namespaces.entered(self.name):
            rows = [line.split() for line in read("/proc/thread-self/net/udp").splitlines()]
        return any(row[1].endswith(f":{port:04X}") for row in rows)

    def is_unread(self, udp_port: int, seconds: float) -> bool:
        """Datagrams wait at this port, and nothing takes one in that time."""

        def waiting() -> int:
            with namespaces.entered(self.name):
                return sysctls.sockets("udp").get(udp_port, 0)

        first, end = waiting(), time.monotonic() + seconds
        while first and waiting() >= first:
            if time.monotonic() > end:
                return True
            time.sleep(0.02)
        return False

    def iptables(self, ipv6: bool) -> str | None:
        """The output of ``iptables-save``, or None if no program here can read the rules."""
        if ipv6 not in self._rules:
            with namespaces.entered(self.name):
                self._rules[ipv6] = self._save("ip6" if ipv6 else "ip")
        return self._rules[ipv6]

    def _save(self, family: str) -> str | None:
        """An agent in a container can use the kind of iptables that the host does not. Rules of
        both kinds apply, and a mere listing with the legacy program makes a table."""
        if not read(f"/proc/thread-self/net/{family}_tables_names"):
            return self._run_save(family, "nft")
        legacy, nft = self._run_save(family, "legacy"), self._run_save(family, "nft")
        if legacy is None or (nft is None and "neutron" not in legacy):
            return nft if "neutron" in (nft or "") else None
        return legacy if nft is None or _same_rules(legacy, nft) else legacy + nft

    def _run_save(self, family: str, kind: str) -> str | None:
        exact = shutil.which(f"{family}tables-{kind}-save", path=_PATH)
        if program := exact or shutil.which(f"{family}tables-save", path=_PATH):
            with ignored(OSError, subprocess.SubprocessError):
                text = subprocess.run(
                    [program],
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    timeout=min(self._deadline.left, 3),
                    check=True,
                ).stdout.decode(errors="replace")
                return text if exact or "COMMIT" in text else None
        return None


def _same_rules(one: str, other: str) -> bool:
    """As when a host has only one program, which is run for both kinds."""
    first, second = ([it for it in text.splitlines() if it[:1] == "-"] for text in (one, other))
    return bool(first) and first == second


class KernelReader:
    def __init__(self, deadline: Deadline) -> None:
        self._deadline = deadline
        self._readers: dict[str, NamespaceReader] = {}
        self._homes: dict[str, str] = {}
        self._searched: set[str] = set()

    @cached_property
    def names(self) -> list[str]:
        exists = os.path.isdir(namespaces.DIRECTORY)
        listed = os.listdir(namespaces.DIRECTORY) if exists else []
        return sorted(name for name in listed if name.startswith(_KINDS))

    def namespace(self, name: str) -> NamespaceReader:
        return self._readers.setdefault(name, NamespaceReader(name, self._deadline))

    def has_device(self, namespace: str, prefix: str) -> bool:
        devices = self.namespace(namespace).devices if namespace in self.names else ()
        return any(name.startswith(prefix) for name in devices)

    def home_of(self, device: str, *prefixes: str) -> NamespaceReader | None:
        """The namespace that has this device, among those whose names begin so."""
        for name in self.names:
            if device in self._homes:
                break
            if name.startswith(prefixes) and name not in self._searched:
                self._searched.add(name)
                try:
                    with namespaces.entered(name):
                        self._homes.update((each, name) for _, each in socket.if_nameindex())
                except PermissionError:
                    raise
                except OSError:  # It was deleted, or nothing is mounted on the file.
                    continue
        return self.namespace(self._homes[device]) if device in self._homes else None
