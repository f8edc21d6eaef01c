"""The files that Neutron's DHCP agent writes for a network's dnsmasq."""

import re
from typing import NamedTuple

from neutop.node.clients.discovery import Discovery
from neutop.node.common import symlinks
from neutop.node.common.debug_log import ignored
from neutop.node.model import UUID
from neutop.node.model.packet import METADATA_ADDRESS, as_address


class DhcpFiles(NamedTuple):
    hosts: dict[str, list[str]]
    """The addresses of each MAC."""
    routers: list[str]
    metadata_hops: list[str]
    is_only_server: bool
    """The agent lists DNS servers if the subnet has its own, or has several DHCP ports."""
    routes: list[list[tuple[str, str]]]
    """For each subnet, its classless static routes: the destination and the next hop."""
    leases: dict[str, str]
    """The MAC that each IPv4 address is leased to. dnsmasq removes a lease when it ends."""


def read(discovery: Discovery, network_id: str) -> DhcpFiles | None:
    """None if this node does not have them."""
    if not re.fullmatch(UUID, network_id):
        return None
    agent = discovery.daemon("neutron-dhcp-agent")
    config = discovery.config_or_empty(agent)
    state = config.get("DEFAULT", "state_path") or "/var/lib/neutron"
    directory = f"{config.get('DEFAULT', 'dhcp_confs') or f'{state}/dhcp'}/{network_id}"
    directory = agent.process.path(directory) if agent else directory
    leases = ""
    with ignored(OSError):
        leases = _text(f"{directory}/leases")
    with ignored(OSError):
        return parse(_text(f"{directory}/host"), _text(f"{directory}/opts"), leases)
    return None


def _text(path: str) -> str:
    with open(path, errors="replace", opener=symlinks.opener) as file:
        return file.read(1 << 24)


def parse(host: str, opts: str, leases: str = "") -> DhcpFiles:
    hosts: dict[str, list[str]] = {}
    for line in host.splitlines():
        mac, *fields = line.split(",")
        found = (
            as_address(each.strip("[]")) for each in fields if each[:4] not in ("host", "tag:")
        )
        hosts.setdefault(mac.lower(), []).extend(filter(None, found))
    routers = re.findall(r"^tag:(?!port-)[^,]*,option:router,([0-9.]+)", opts, re.M)
    hops = re.findall(rf"{re.escape(METADATA_ADDRESS)}/32,([0-9.]+)", opts)
    lists = re.findall(r"^tag:(?!port-)[^,]*,option:classless-static-route,(.*)", opts, re.M)
    routes = [re.findall(r"\b([0-9.]{7,15}/\d\d?),([0-9.]{7,15})", each) for each in lists]
    leased = {ip: mac for mac, ip in re.findall(r"^\d+ ([0-9a-f:]{17}) ([0-9.]+) ", leases, re.M)}
    return DhcpFiles(hosts, routers, hops, "option:dns-server" not in opts, routes, leased)
