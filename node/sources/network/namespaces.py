"""Reads one namespace of the L3 agent or of the DHCP agent."""

import os
import re
import socket
from dataclasses import replace

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.netlink import namespaces, sysctls, wire
from neutop.node.clients.netlink.tables import listening_ports
from neutop.node.common import debug_log
from neutop.node.model.kernel import HOST
from neutop.node.model.routing import (
    IPV4_FORWARDING,
    IPV6_FORWARDING,
    Device,
    DhcpServer,
    Routing,
)

_VRRP, _DHCP, _FLOATING_TABLE = 112, 67, 16
_LARGEST_FILE = 4 << 20
_ROUTED = "qr-", "qg-", "sg-", "fg-", "rfp-", "fpr-"
_HOST_LINE = re.compile(r"^([0-9a-f:]{17}),.*?(\d+\.\d+\.\d+\.\d+|(?<=\[)[0-9a-f:]+)[\],\n]", re.M)


def state_directory(discovery: Discovery, agent: str, option: str, name: str) -> str:
    """Where an agent keeps a directory for each router or network, in its own container."""
    service = discovery.daemon(f"neutron-{agent}")
    config = discovery.config_or_empty(service)
    state = config.get("DEFAULT", "state_path") or "/var/lib/neutron"
    own = (config.get("DEFAULT", option) or f"{state}/{name}").replace("$state_path", state)
    return service.process.path(own) if service else own


def _text(path: str) -> str | None:
    with debug_log.ignored(OSError), open(path, errors="replace") as file:
        return file.read(_LARGEST_FILE)
    return None


def _made(namespace: str) -> float:
    return os.stat(f"{namespaces.DIRECTORY}/{namespace}").st_ctime


def _devices(sock: socket.socket) -> tuple[Device, ...]:
    cidrs: dict[int, list[str]] = {}
    for index, cidr in wire.addresses(sock):
        if not cidr.startswith("fe80:"):
            cidrs.setdefault(index, []).append(cidr)
    return tuple(
        Device(each.name, each.state in ("UP", "UNKNOWN"), tuple(cidrs.get(each.ifindex, ())))
        for each in wire.devices(sock)
        if each.ethernet and each.mac != "00:00:00:00:00:00"
    )


def _forwarding_off(devices: tuple[Device, ...]) -> tuple[str, ...]:
    """An HA backup has no addresses, and the agent turns its IPv6 forwarding off."""
    routed = [each for each in devices if each.name.startswith(_ROUTED)]
    needed = [f"net.ipv4.conf.{each.name}.forwarding" for each in routed if each.ipv4]
    if needed and sysctls.read(IPV4_FORWARDING) == "0":
        needed = [IPV4_FORWARDING]
    inner = (each for each in routed if each.name.startswith(("qr-", "sg-")))
    if any(":" in address for each in inner for address in each.addresses):
        needed.append(IPV6_FORWARDING)
    return tuple(name for name in needed if sysctls.read(name) == "0")


def routing(namespace: str, ha_directory: str = "") -> Routing:
    """Without its NAT rules. Raises OSError."""
    with namespaces.entered(namespace), wire.open_socket(HOST) as sock:
        devices = _devices(sock)
        found = Routing(namespace, devices, _forwarding_off(devices), made=_made(namespace))
        if found.named("fpr-"):
            found = replace(found, host_routes=tuple(sysctls.host_routes()))
        if found.named("rfp-"):
            sources = sysctls.rule_sources(sock, _FLOATING_TABLE)
            found = replace(found, routed_sources=tuple(sources))
        if found.named("ha-"):
            state = _text(f"{ha_directory}/{namespace.partition('-')[2]}/state") or ""
            known = {"master": "primary"} | {each: each for each in ("primary", "backup", "fault")}
            has_socket = _VRRP in sysctls.sockets("raw")
            found = replace(found, vrrp=has_socket, ha_state=known.get(state.strip(), ""))
    return found


def dhcp_server(namespace: str, directory: str) -> DhcpServer:
    """Raises OSError."""
    with namespaces.entered(namespace), wire.open_socket(HOST) as sock:
        devices, udp = _devices(sock), sysctls.sockets("udp")
    own = f"{directory}/{namespace.partition('-')[2]}"
    changed = _made(namespace)
    with debug_log.ignored(OSError):
        changed = max(changed, os.stat(own).st_mtime)
    text = _text(f"{own}/host")
    hosts = None if text is None else tuple(_HOST_LINE.findall(text))
    ports, proxy = frozenset(udp) & {53, _DHCP, 547}, 80 in listening_ports(namespace)
    return DhcpServer(namespace, devices, ports, bool(udp.get(_DHCP)), proxy, changed, hosts)
