"""A device on a network's path that is too small for its packets."""

from collections.abc import Iterator
from dataclasses import replace

from neutop.node.common import units
from neutop.node.diagnosis.network import uplinks
from neutop.node.diagnosis.network.fault import Cut, Fault, kept_until
from neutop.node.diagnosis.network.ports import cut_with, wired
from neutop.node.diagnosis.network.tunnels import HOST_LINKS_BY_ADDRESS, same_form
from neutop.node.engine.state import Node
from neutop.node.evidence.networks import PortNetwork
from neutop.node.model import indexes
from neutop.node.model.kernel import HOST, Link
from neutop.node.model.network import Physnet, Tunnel, Underlay
from neutop.node.model.ovn import Binding
from neutop.node.model.remedy import Remedy
from neutop.node.model.switch import Port

_HEADERS = {"vxlan": 30, "geneve": 30, "gre": 22, "ip6gre": 22}
"""Without the outer IP header."""
_OVN_OPTION = 8
Sized = list[tuple[Link, PortNetwork]]


def _sized(node: Node) -> Sized:
    """OVN's metadata agent leaves its devices at 1500, whatever the network has."""
    return [
        (link, network)
        for port, network in wired(node)
        if not port.is_metadata
        for link in list(node.find(indexes.LINKS_BY_NAME, port.name))[:1]
    ]


def _widest(node: Node, nics: list[Port]) -> list[tuple[str, int]]:
    """Any member of a bond may get a packet. Of other NICs, a smaller one may have another use."""
    known = [
        (nic, mtu) for nic in nics if uplinks.works(nic) and (mtu := uplinks.mtu_of(node, nic))
    ]
    widest = max(known, key=lambda each: each[1])[0] if known else None
    return [
        (n.name, m)
        for n, m in known
        if widest and (n is widest or (n.bond and n.bond == widest.bond))
    ]


def _underlay_devices(node: Node, address: str) -> list[tuple[str, int]]:
    """An address on the loopback or on a dummy device is routed, and its way is not known."""
    found = []
    for link in node.find(HOST_LINKS_BY_ADDRESS, address):
        if link.name != "lo" and not {f"{address}/32", f"{address}/128"} & set(link.addresses):
            found.append((link.name, link.mtu))
            if port := node.get(Port, link.name):
                found += _widest(node, uplinks.uplink_of(node, port.bridge).nics)
    return found


def _fault(
    node: Node, device: tuple[str, int], users: Sized, added: int, why: str
) -> Iterator[Fault]:
    name, mtu = device
    if large := [link for link, _ in users if link.mtu + added > mtu]:
        largest = max(large, key=lambda link: (link.mtu, link.name))
        needed = largest.mtu + added
        command = f"ip link set {name} mtu {needed}"
        if (port := node.get(Port, name)) and port.type in ("internal", "dpdk"):
            command = f"ovs-vsctl set Interface {name} mtu_request={needed}"
        yield Fault(
            "mtu-too-small", f"device {name}",
            f"has MTU {mtu}, but {why} needs {needed}, so large packets are lost",
            Remedy(f"If the physical network allows it, run: {command}"),
            (f"netlink: {largest.name} carries {largest.mtu} bytes; headers add {added}",),
            "links", f"name={name}|{largest.name}", cut_with(node, (link.name for link in large)),
        )  # fmt: skip


@kept_until(Tunnel, *uplinks.INPUTS)
def too_small(node: Node) -> Iterator[Fault]:
    underlay = node.get(Underlay, None)
    if underlay is None or not underlay.is_local:
        return
    found = _sized(node)
    known = _network_mtus(node, found)
    # After a network's MTU is lowered, a tap keeps the old one, and its guest learns the new one.
    sized = [
        (replace(link, mtu=min(link.mtu, known.get(network.id, (link.mtu,))[0])), network)
        for link, network in found
    ]
    kinds = {tunnel.kind for tunnel in node.all(Tunnel).values()}
    for address in map(same_form, underlay.addresses if kinds else ()):
        kind = min(kinds, key=_HEADERS.__getitem__)
        added = _HEADERS[kind] + (40 if ":" in address else 20)
        added += _OVN_OPTION if kind == "geneve" and not underlay.tunnel_bridge else 0
        users = [each for each in sized if each[1].tunnelled]
        for device in _underlay_devices(node, address):
            yield from _fault(node, device, users, added, f"a {kind} network")
    for physnet in node.all(Physnet).values():
        users = [each for each in sized if physnet.name in each[1].physnets]
        for device in _widest(node, uplinks.uplink_of(node, physnet.bridge).nics) if users else ():
            yield from _fault(node, device, users, 0, f"a network on {physnet.name}")
    yield from _small_taps(found, known)


def _network_mtus(node: Node, sized: Sized) -> dict[str, tuple[int, str]]:
    """Each with its evidence. The agents keep their own devices at the network's MTU."""
    found = []
    for link, network in sized:
        port = node.get(Port, link.name)
        if port and (binding := node.get(Binding, port.iface_id)) and binding.mtu:
            found.append((network.id, (binding.mtu, f"southbound: neutron:mtu={binding.mtu}")))
        elif link.namespace != HOST:
            evidence = f"netlink: {link.name} in {link.namespace} has MTU {link.mtu}"
            found.append((network.id, (link.mtu, evidence)))
    return {network: least for network, least in sorted(found, reverse=True) if network}


def _small_taps(sized: Sized, known: dict[str, tuple[int, str]]) -> Iterator[Fault]:
    for link, network in sized:
        mtu, evidence = known.get(network.id, (0, ""))
        if link.namespace == HOST and link.mtu < mtu:
            yield Fault(
                "mtu-too-small", f"port {link.name}",
                f"has MTU {link.mtu}, but its network {units.short(network.id)} has {mtu}",
                Remedy(f"Hard reboot its VM, or run: ip link set {link.name} mtu {mtu}"),
                (evidence,), "links", f"name={link.name}", Cut(frozenset([link.name])),
            )  # fmt: skip
