"""Tunnels, and the NICs that each physical network leads to."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

from neutop.node.diagnosis.network import uplinks
from neutop.node.diagnosis.network.tunnels import is_linked
from neutop.node.engine.rows import Column, count
from neutop.node.engine.state import Node
from neutop.node.model.network import NETWORK, SWITCH, Bond, Physnet, Tunnel
from neutop.node.model.ovn import Peers
from neutop.node.model.switch import Port
from neutop.node.views.listing import natural
from neutop.node.views.view import Relation, View
from neutop.node.views.whole import all_at_once, unread


class TunnelRow(NamedTuple):
    name: Annotated[str, Column("Tunnel", "Its interface")]
    peer: Annotated[str | None, Column("Peer", "On OVN, the host at its other end")]
    remote: Annotated[str, Column("Remote", "The address at its other end")]
    local: Annotated[str | None, Column("Local", "The address that it names for this end", drop=2)]
    type: Annotated[str, Column("Type", "vxlan, geneve or gre", drop=1)]
    bfd: Annotated[str | None, Column("BFD", "Its state, if BFD is on")]
    bridge: Annotated[str | None, Column("", "Its bridge")]
    error: Annotated[str | None, Column("Error", "Why OVS cannot use it")]


def _tunnel_rows(node: Node) -> Iterator[tuple[str, TunnelRow]]:
    peers = node.get(Peers, None)
    hosts = {ip: peer.host for peer in (peers.chassis if peers else ()) for ip in peer.addresses}
    for name, it in node.all(Tunnel).items():
        port = node.get(Port, name)
        yield name, TunnelRow(
            name, hosts.get(it.remote), it.remote, it.local or None, it.kind, it.bfd or None,
            port.bridge if port else None, port.error if port else None,
        )  # fmt: skip


TUNNELS = View(
    name="tunnels",
    help="The tunnels to other hosts",
    row_type=TunnelRow,
    **all_at_once(_tunnel_rows, Tunnel, Peers, Port),
    needs=("ovsdb",),
    uses=(NETWORK, "ovn-sb"),
    own_gaps=unread(SWITCH, "the tunnels"),
    order=lambda row: (natural(row.remote), row.name),
    empty="No tunnels.",
    tone=lambda row: "bad" if row.error or row.bfd in ("down", "init") else None,
    related=lambda node, row: [Relation(f"Port {row.name}", "ports", row.name)],
)


class UplinkRow(NamedTuple):
    physnet: Annotated[str, Column("Physnet", "The physical network")]
    bridge: Annotated[str | None, Column("Bridge", "The bridge that it is mapped to")]
    nic: Annotated[str | None, Column("NIC", "A device that the bridge leads to")]
    state: Annotated[str | None, Column("State", "up, down, or routed if the host routes for it")]
    mtu: Annotated[int | None, Column("MTU", "The NIC's MTU", number=True, drop=2)]
    bond: Annotated[str | None, Column("Bond", "Its OVS bond, with the mode", drop=1)]
    ports: Annotated[int, count("Ports", "Ports and gateways here that use the network", drop=3)]
    problem: Annotated[str | None, Column("Problem", "Why it leads nowhere")]


def _bond(node: Node, nic: Port) -> str | None:
    bond = node.get(Bond, nic.bond)
    if bond is None:
        return nic.bond
    return f"{bond.name} {bond.mode}{'' if bond.lacp == 'off' else ' LACP'}"


def _uplink_rows(node: Node) -> Iterator[tuple[object, UplinkRow]]:
    counts: dict[str, int] = {}
    for names, cut in uplinks.users(node).items():
        for name in [name for name in names if node.get(Physnet, name)] or names:
            counts[name] = counts.get(name, 0) + len(cut.ports)
    for name in counts.keys() | node.all(Physnet).keys():
        row = UplinkRow(name, None, None, None, None, None, counts.get(name, 0), "is not mapped")
        if (physnet := node.get(Physnet, name)) is None:
            yield (name, None), row
            continue
        found = uplinks.problem(node, physnet)
        problem = found[0].removeprefix("has no uplink: ") if found else None
        if row.ports and not (problem or is_linked(node, physnet.bridge)):
            problem = "has no patch port to br-int"
        row = row._replace(bridge=physnet.bridge, problem=problem)
        nics, host_device = uplinks.uplink_of(node, physnet.bridge)
        for nic in nics:
            state, mtu = "up" if uplinks.works(nic) else "down", uplinks.mtu_of(node, nic)
            yield (
                (name, nic.name),
                row._replace(nic=nic.name, state=state, mtu=mtu, bond=_bond(node, nic)),
            )
        if not nics:
            yield (name, None), row._replace(nic=host_device, state=host_device and "routed")


UPLINKS = View(
    name="uplinks",
    help="The bridge, NICs and bonds that each physical network leads to",
    row_type=UplinkRow,
    **all_at_once(_uplink_rows, *uplinks.INPUTS),
    needs=("ovsdb",),
    uses=(NETWORK, "netlink", "ovn-sb"),
    own_gaps=unread(SWITCH, "the mappings"),
    order=lambda row: (natural(row.physnet), natural(row.nic)),
    empty="No mapping of a physical network was found.",
    tone=lambda row: (
        "bad"
        if row.problem and row.ports
        else "warn"
        if row.problem or row.state == "down"
        else None
    ),
    related=lambda node, row: [Relation(f"Port {row.nic}", "ports", row.nic)] if row.nic else [],
)
