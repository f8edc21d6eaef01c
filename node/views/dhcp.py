"""DHCP and metadata, for each network and for each VM's port."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

from neutop.node.backends.choice import backend_of
from neutop.node.common import units
from neutop.node.diagnosis.network.ports import WIRED_INPUTS, networks_of, wired
from neutop.node.diagnosis.network.services import server_problem
from neutop.node.engine.rows import Column, count
from neutop.node.engine.state import Node
from neutop.node.model.agents import Settings
from neutop.node.model.cloud import NeutronPort
from neutop.node.model.kernel import Listeners
from neutop.node.model.network import DHCP_FLOWS, NAMESPACES, NETWORK, DhcpClients
from neutop.node.model.ovn import Binding
from neutop.node.model.routing import DhcpAnswer, DhcpServer, MetadataAnswer, Routing
from neutop.node.views.listing import natural
from neutop.node.views.view import Relation, View
from neutop.node.views.whole import all_at_once, unread

_INPUTS = (
    *(DhcpServer, DhcpClients, DhcpAnswer, MetadataAnswer, NeutronPort, Listeners, Settings),
    *WIRED_INPUTS,
)
_USES = NETWORK, "ovsdb", "ovn-sb", "logs", "config", "api"


class DhcpPortRow(NamedTuple):
    port: Annotated[str, Column("Port", "The VM's interface")]
    name: Annotated[str | None, Column("Neutron port", "Its name in the API", drop=2)]
    ip: Annotated[str | None, Column("Address", "Its first address")]
    known: Annotated[bool | None, Column("Known", "dnsmasq here, or ovn-controller, has its MAC")]
    answer: Annotated[str | None, Column("DHCP", "The last logged answer: ACK, OFFER, NAK or NONE")]
    answered: Annotated[float | None, Column("At", "When that was", moment=True)]
    status: Annotated[int | None, Column("Metadata", "The last logged status for its address")]
    asked: Annotated[float | None, Column("At", "When that was", moment=True, drop=1)]
    tries: Annotated[int | None, Column("", "Answers in a row that gave no lease")]
    mac: Annotated[str | None, Column("", "Its MAC")]
    network: Annotated[str, Column("", "Its network's id")]


def _port_rows(node: Node) -> Iterator[tuple[str, DhcpPortRow]]:
    files = {
        n: dict(it.hosts[::-1]) for n, it in node.all(DhcpServer).items() if it.hosts is not None
    }
    clients = node.get(DhcpClients, None)
    for port, network in wired(node):
        if not (network.id and (port.is_vm or port.name.startswith(("tpi-", "spi-")))):
            continue
        hosts, dhcp = files.get(f"qdhcp-{network.id}"), node.get(DhcpAnswer, port.mac)
        known = clients.macs if clients else hosts
        binding, listed = node.get(Binding, port.iface_id), node.get(NeutronPort, port.iface_id)
        ips = [(hosts or {}).get(port.mac or ""), *(binding.addresses[1:] if binding else ())]
        ips += [
            *(each.ip for each in (listed.fixed_ips if listed else ())),
            dhcp.ip if dhcp else None,
        ]
        ip = next(filter(None, ips), None)
        metadata = node.get(MetadataAnswer, ip)
        yield port.name, DhcpPortRow(
            port.name, (listed and listed.name) or None, ip,
            None if known is None else port.mac in known,
            dhcp.kind if dhcp else None, dhcp.time if dhcp else None,
            metadata.status if metadata else None, metadata.time if metadata else None,
            dhcp.tries if dhcp else None, port.mac, network.id,
        )  # fmt: skip


DHCP_PORTS = View(
    name="dhcp-ports",
    help="Whether DHCP knows each VM's port, and the last answers of DHCP and metadata",
    row_type=DhcpPortRow,
    **all_at_once(_port_rows, *_INPUTS),
    needs=("netlink",),
    uses=_USES,
    wants=(NAMESPACES, DHCP_FLOWS),
    own_gaps=unread(NAMESPACES, "the DHCP namespaces"),
    empty="No VM has a port here.",
    tone=lambda row: (
        "warn" if row.known is False or (row.tries or 0) > 1 or (row.status or 0) >= 500 else None
    ),
    related=lambda node, row: [Relation(f"Port {row.port}", "ports", row.port)],
)


class DhcpRow(NamedTuple):
    network: Annotated[str, Column("Network", "Its id", units.short)]
    dhcp: Annotated[str, Column("DHCP", "What serves it on this host")]
    hosts: Annotated[int | None, count("Hosts", "The MACs that dnsmasq knows", drop=2)]
    ports: Annotated[int, count("VMs", "The VMs' ports on this host", drop=3)]
    answered: Annotated[
        float | None, Column("Last answer", "The last logged one for those", moment=True, drop=1)
    ]
    metadata: Annotated[str, Column("Metadata", "Where a proxy listens on this host")]
    problem: Annotated[str | None, Column("Problem", "What is wrong with its dnsmasq")]


def _proxies(node: Node) -> dict[str, str]:
    """By network. A router's proxy serves each network that it has an address on."""
    settings = node.get(Settings, "l3-agent") or Settings("", "")
    found = {}
    for name, listeners in node.all(Listeners).items():
        if name.startswith("ovnmeta-") and 80 in listeners.ports:
            found[name.removeprefix("ovnmeta-")] = "ovnmeta- namespace"
        elif (routing := node.get(Routing, name)) and settings.metadata_port in listeners.ports:
            found |= dict.fromkeys(networks_of(node, routing), "router")
    servers = (name for name, server in node.all(DhcpServer).items() if server.proxy)
    return found | {name.removeprefix("qdhcp-"): "qdhcp- namespace" for name in servers}


def _network_rows(node: Node) -> Iterator[tuple[str, DhcpRow]]:
    ports: dict[str, list[DhcpPortRow]] = {
        n.removeprefix("qdhcp-"): [] for n in node.all(DhcpServer)
    }
    for _, row in _port_rows(node):
        ports.setdefault(row.network, []).append(row)
    proxies, backend = _proxies(node), backend_of(node)
    for network, rows in ports.items():
        server = node.get(DhcpServer, f"qdhcp-{network}")
        serves = "not on this host" if backend.l2_agent else backend.wiring_daemon
        yield network, DhcpRow(
            network,
            ("dnsmasq" if server.udp else "nothing") if server else serves,
            len({mac for mac, _ in server.hosts}) if server and server.hosts is not None else None,
            len(rows),
            max((row.answered for row in rows if row.answered), default=None),
            proxies.get(network, "not on this host"),
            server_problem(server) if server else None,
        )  # fmt: skip


DHCP = View(
    name="dhcp",
    help="What serves DHCP and metadata for each network",
    row_type=DhcpRow,
    **all_at_once(_network_rows, *_INPUTS),
    needs=("netlink",),
    uses=_USES,
    wants=(NAMESPACES,),
    own_gaps=DHCP_PORTS.own_gaps,
    order=lambda row: natural(row.network),
    empty="No network has a VM or a DHCP server here.",
    tone=lambda row: "bad" if row.problem else None,
)
