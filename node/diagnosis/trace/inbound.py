"""A packet from another machine: where it comes in, and whether it gets to the right port."""

from dataclasses import replace
from ipaddress import ip_address

from neutop.node.backends.endpoints import Endpoint, Floating, Stop, not_followed
from neutop.node.backends.topology import Topology
from neutop.node.diagnosis.trace import link, walk
from neutop.node.diagnosis.trace.path import Arrival, Path
from neutop.node.model.packet import OUTSIDE_ADDRESSES, Packet, contains
from neutop.node.model.remedy import Remedy

_NEEDS_FLOATING = (
    "Trace to its floating IP, or give it one. If its subnet is routed, trace from an address"
    " of the external network."
)


def floating_here(topology: Topology, port: Endpoint) -> str | None:
    """A floating IP of the port that this node serves."""
    for ip in topology.floating_ips(port) if port.interface else ():
        if (floating := topology.floating(ip)) and not floating.served_by:
            return ip
    return None


def to_floating(path: Path, packet: Packet, floating: Floating) -> Arrival:
    ip = packet.destination
    if floating.served_by:
        text = f"it does not serve the floating IP {ip}; {floating.served_by} does"
        raise not_followed("this node", text, "Run the same trace on the node that serves it.")
    if floating.fault:
        raise floating.fault
    entrance = path.topology.entrance(floating.network, None, packet.source)
    remedy = Remedy(f"Associate it again: openstack floating ip unset --port {ip}, and then set.")
    try:
        arrival = walk.from_elsewhere(path, entrance, packet, None)
    except Stop as stop:
        if stop.cause != "no-neighbour" or len(path.hops) > 1:
            raise
        text = f"this node should answer ARP for the floating IP {ip}, and does not"
        raise floating.silence or replace(
            stop, cause="floating-ip-broken", text=text, remedy=remedy
        ) from None
    owner, reached = floating.port, arrival.port
    if owner and owner.addresses and reached and not owner.has(arrival.packet.destination):
        text = f"{ip} is the floating IP of {owner.name}, but is translated to this port"
        raise Stop(reached.name, "floating-ip-broken", text, remedy)
    return arrival


def to_port(path: Path, packet: Packet, sender: Endpoint | None, port: Endpoint) -> Arrival:
    """To a fixed IP. ``sender`` is the port on another node, if one is known."""
    topology = path.topology
    path.unchecked.append(f"the path from {packet.source} to this node")
    if sender is None and (gateway := _gateway_for(topology, packet.source, port)):
        entrance = topology.entrance(gateway.network, None, packet.source)
        path.add(packet.source, f"comes in on {entrance.interface}")
        addressed = packet._replace(destination_mac=gateway.mac)
        return walk.onward(path, link.deliver(path, entrance, addressed, gateway))
    try:
        entrance = topology.entrance(port.network, port, packet.source)
    except Stop as stop:
        if stop.cause == "tunnel-missing":  # A network that nothing else reaches needs none.
            check_reachable(path, packet, port)
        raise
    return walk.from_elsewhere(path, entrance, packet, port)


def _gateway_for(topology: Topology, source: str, port: Endpoint) -> Endpoint | None:
    """The router's port on this node by which a packet from this address comes in."""
    gateway = None if topology.is_physical(port.network) else topology.gateway_here(port.network)
    if gateway is None or source in OUTSIDE_ADDRESSES:
        return gateway
    return gateway if any(contains(it.cidr, source) for it in topology.subnets(gateway)) else None


def check_reachable(path: Path, packet: Packet, port: Endpoint) -> None:
    """Raises Stop if the outside has no known way to this private address."""
    topology, ip = path.topology, packet.destination
    is_asked = packet.source in OUTSIDE_ADDRESSES and ip_address(ip).is_private
    if is_asked and not (topology.is_physical(port.network) or topology.floating_ips(port)):
        path.direction, path.hops = "request", [it for it in path.hops if it.direction == "request"]
        text = f"{ip} is a private address, and this node knows no floating IP for it"
        raise not_followed(port.name, text, _NEEDS_FLOATING)
