"""A port's interfaces and addresses, and the ports that depend on a device or a router."""

from collections.abc import Iterable

from neutop.node.backends.choice import backend_of
from neutop.node.diagnosis.network.fault import Cut
from neutop.node.engine.state import Node
from neutop.node.evidence.boot import Boot
from neutop.node.evidence.networks import PortNetwork
from neutop.node.model import indexes
from neutop.node.model.facts import Index
from neutop.node.model.kernel import Neighbour
from neutop.node.model.network import INTEGRATION_BRIDGE, LocalVlan, Underlay
from neutop.node.model.ovn import Binding, LogicalSwitch
from neutop.node.model.routing import DhcpAnswer, DhcpServer, Routing
from neutop.node.model.status import Health
from neutop.node.model.switch import DEAD_VLAN, Port, Switch

ROUTING_BY_DEVICE = Index(Routing, lambda routing: [each.name for each in routing.devices])
_SWITCHES_BY_ROUTER = Index(LogicalSwitch, lambda switch: switch.routers)
_NEIGHBOURS_BY_MAC = Index(Neighbour, lambda n: [n.mac] if n.device.startswith("qr-") else [])
WIRED_INPUTS = Port, Switch, LocalVlan, Underlay, Binding, LogicalSwitch, Routing, Health
"""The kinds of fact that ``wired`` and ``cut_with`` read."""


def _wired(node: Node) -> list[tuple[Port, PortNetwork]]:
    network_of = backend_of(node).network_of
    return [
        (port, network)
        for port in node.find(indexes.PORTS_BY_BRIDGE, INTEGRATION_BRIDGE)
        if port.iface_id and port.has_ofport and port.tag != DEAD_VLAN
        if (network := network_of(node, port))
    ]


def wired(node: Node) -> list[tuple[Port, PortNetwork]]:
    """The ports on br-int that should pass traffic now, each with its network."""
    return node.derived(_wired, *WIRED_INPUTS)


def on_vlan(node: Node, vlan: int | None) -> list[LocalVlan]:
    return [each for each in node.all(LocalVlan).values() if each.recorded == vlan]


def interfaces_of(node: Node, boot: Boot) -> list[Port]:
    """A trunk's parent has several."""
    return list(node.find(indexes.PORTS_BY_IFACE_ID, boot.port.iface_id)) if boot.port else []


def addresses_of(node: Node, boot: Boot) -> set[str]:
    """Its MAC and IP addresses, from whatever has them. Other words for it may be among them."""
    found = {word for mark in boot.timeline.marks for word in mark.aliases.lower().split()}
    if boot.neutron_port:
        found |= {boot.neutron_port.mac, *(each.ip for each in boot.neutron_port.fixed_ips)}
    if binding := node.get(Binding, boot.port_id):
        found.update(binding.addresses)
    for port in interfaces_of(node, boot):
        vlan = node.get(LocalVlan, port.name)
        server = node.get(DhcpServer, f"qdhcp-{vlan.network}") if vlan else None
        found.update(ip for mac, ip in (server and server.hosts) or () if mac == port.mac)
        found.update(each.ip for each in node.find(_NEIGHBOURS_BY_MAC, port.mac) if port.mac)
        found.add(port.mac or port.name)
    return found | {it.ip for word in found if (it := node.get(DhcpAnswer, word)) and it.ip}


def networks_of(node: Node, routing: Routing, *, active: bool = True) -> frozenset[str]:
    """Those behind a router's namespace. An HA backup has no addresses, and serves none."""
    inner = (each for each in routing.named("qr-", "sg-") if each.addresses or not active)
    return frozenset(vlan.network for each in inner if (vlan := node.get(LocalVlan, each.name)))


def behind(node: Node, routing: Routing) -> Cut:
    if not routing.namespace.startswith("fip-"):
        return Cut(networks=networks_of(node, routing))
    ends = (f"rfp-{device.name[4:]}" for device in routing.named("fpr-"))
    routers = (router for end in ends for router in node.find(ROUTING_BY_DEVICE, end))
    return Cut(addresses=frozenset(ip for router in routers for ip in router.routed_sources))


def behind_logical(node: Node, router: str) -> Cut:
    switches = node.find(_SWITCHES_BY_ROUTER, router)
    return Cut(networks=frozenset(each.network for each in switches if not each.physnets))


def cut_with(node: Node, names: Iterable[str]) -> Cut:
    """These interfaces, and what is behind those that belong to a router or a DHCP server."""
    own = frozenset(names)
    cuts = [Cut(own)]
    for name in own:
        vlan = node.get(LocalVlan, name)
        server = node.get(DhcpServer, f"qdhcp-{vlan.network}") if vlan else None
        routers = node.find(ROUTING_BY_DEVICE, name)
        devices = [d for each in routers for d in each.devices] + list(
            server.devices if server else ()
        )
        if not any(device.name == name and device.addresses for device in devices):
            continue
        if name.startswith(("qg-", "fg-")):
            cuts += [behind(node, each) for each in routers]
        elif vlan:
            cuts.append(Cut(networks=frozenset([vlan.network])))
    return Cut.of(cuts)
