"""The way from each physical network to a NIC."""

from collections.abc import Iterator
from typing import NamedTuple

from neutop.node.backends.choice import backend_of
from neutop.node.diagnosis.network.fault import Cut, Fault, kept_until
from neutop.node.diagnosis.network.ports import WIRED_INPUTS, behind_logical, cut_with, wired
from neutop.node.diagnosis.network.tunnels import is_linked
from neutop.node.engine.state import Node
from neutop.node.model import indexes
from neutop.node.model.kernel import HOST, Link
from neutop.node.model.network import (
    INTEGRATION_BRIDGE,
    Bond,
    DpdkDevice,
    Physnet,
    Underlay,
    without_member,
)
from neutop.node.model.ovn import Binding, LogicalRouter
from neutop.node.model.remedy import Remedy
from neutop.node.model.switch import Bridge, Port

INPUTS = Physnet, Bond, Bridge, Link, LogicalRouter, DpdkDevice, *WIRED_INPUTS


class Uplink(NamedTuple):
    nics: list[Port]
    """Also those of other bridges that patch ports lead to, and tunnels made by hand."""
    host_device: str | None
    """An internal port with an address. The host then routes, as with BGP or in DevStack."""


def works(nic: Port) -> bool:
    return nic.has_ofport and nic.link_state != "down"


def mtu_of(node: Node, nic: Port) -> int | None:
    device = node.get(DpdkDevice, nic.name) or node.get(Link, (HOST, nic.name))
    return device.mtu if device else None


def uplink_of(node: Node, bridge: str) -> Uplink:
    nics, host_device, bridges = [], None, [bridge]
    for each in bridges:
        for port in node.find(indexes.PORTS_BY_BRIDGE, each):
            if port.type == "patch":
                peer = node.get(Port, port.peer)
                if peer and peer.bridge not in (*bridges, INTEGRATION_BRIDGE):
                    bridges.append(peer.bridge)
            elif port.type == "internal":
                link = node.get(Link, (HOST, port.name))
                addresses = link.addresses if link and link.state != "DOWN" else ()
                if any(not address.startswith("fe80:") for address in addresses):
                    host_device = port.name
            elif not (port.iface_id or port.name.startswith("phy-")):
                nics.append(port)
    return Uplink(sorted(nics), host_device)


def _users(node: Node) -> dict[tuple[str, ...], Cut]:
    ports: dict[tuple[str, ...], list[str]] = {}
    for port, network in wired(node):
        if network.physnets and not port.is_metadata:
            ports.setdefault(network.physnets, []).append(port.name)
    found = {physnets: cut_with(node, names) for physnets, names in ports.items()}
    for router in node.all(LogicalRouter).values():
        for gateway in router.ports:
            if gateway.physnets and (own := node.get(Binding, f"cr-{gateway.name}")) and own.here:
                cuts = found.get(gateway.physnets, Cut()), behind_logical(node, router.name)
                found[gateway.physnets] = Cut.of(cuts)._replace(ports=cuts[0].ports | {own.name})
    return found


def users(node: Node) -> dict[tuple[str, ...], Cut]:
    """Who on this node needs each physical network, or one of a network's several."""
    return node.derived(_users, *INPUTS)


def problem(node: Node, physnet: Physnet) -> tuple[str, Remedy] | None:
    """Why its bridge leads nowhere. The text continues "physical network X"."""
    bridge, underlay = physnet.bridge, node.get(Underlay, None)
    if node.get(Bridge, bridge) is None:
        advice = f"Run: ovs-vsctl add-br {bridge} -- add-port {bridge} NIC"
        return f"is mapped to the bridge {bridge}, which does not exist", Remedy(advice)
    nics, host_device = uplink_of(node, bridge)
    sees_host = underlay and underlay.is_local and node.get(Link, (HOST, "lo"))
    if not (nics or host_device) and sees_host:
        advice = f"Run: ovs-vsctl add-port {bridge} NIC"
        return f"has no uplink: its bridge {bridge} has no NIC", Remedy(advice)
    if nics and not any(map(works, nics)):
        names = ", ".join(nic.name for nic in nics)
        advice = f"Run: ip link set {nics[0].name} up. If it is up, check its cable and its switch."
        return f"has no uplink: each NIC of {bridge} is down ({names})", Remedy(advice)
    bonds = [node.get(Bond, nic.bond) for nic in nics if works(nic)]
    if bonds and bonds[0] and all(bond and not bond.has_member for bond in bonds):
        text, remedy = without_member(bonds[0].name, bonds[0].lacp)
        return f"has no uplink: {text}", remedy
    return None


@kept_until(*INPUTS)
def missing(node: Node) -> Iterator[Fault]:
    underlay = node.get(Underlay, None)
    if underlay is None or not underlay.mappings_option:
        return
    for physnets, cut in users(node).items():
        mapped = [it for name in physnets if (it := node.get(Physnet, name))]
        name, option = mapped[0].name if mapped else physnets[0], underlay.mappings_option
        if not mapped:
            found = f"is not in {option}", Remedy(f"Add {name}:BRIDGE to {option}.")
        elif own := problem(node, mapped[0]):
            found = own
        elif not is_linked(node, mapped[0].bridge):
            remedy = Remedy(
                f"Restart {backend_of(node).wiring_daemon}, which adds the patch ports."
            )
            found = f"has no patch port between br-int and {mapped[0].bridge}", remedy
        else:
            continue
        evidence = [f"{option} has {each.name}:{each.bridge}" for each in mapped]
        evidence.append(f"used by {', '.join(sorted(cut.ports)[:10])}")
        yield Fault(
            "no-uplink", f"physical network {name}", *found, tuple(evidence), "uplinks", name, cut,
            # ovn-controller makes the patch ports only when the first port needs them.
            grace=10 if "patch port" in found[0] else None,
        )  # fmt: skip
