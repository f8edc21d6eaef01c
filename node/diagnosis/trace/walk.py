"""Follows a packet from its sender through each network and namespace, and its reply back."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from ipaddress import ip_network

from neutop.node.backends.endpoints import (
    ON_LINK,
    VM,
    Endpoint,
    HostRoute,
    Stop,
    not_followed,
    own_address,
)
from neutop.node.clients.tracing.kernel import NamespaceReader
from neutop.node.diagnosis.trace import intent, link, namespace
from neutop.node.diagnosis.trace.path import Arrival, Path
from neutop.node.model.kernel import PERMANENT
from neutop.node.model.packet import METADATA_ADDRESS, UNKNOWN_MAC, Packet, contains, is_broadcast
from neutop.node.model.remedy import Remedy
from neutop.node.model.trace import UNKNOWN

_MOST_NETWORKS = 12


def next_hop(path: Path, port: Endpoint, packet: Packet) -> str:
    """Where a guest with Neutron's routes sends it. Empty if its gateway is not known."""
    topology, ip = path.topology, packet.destination
    if ip == METADATA_ADDRESS and (hop := topology.metadata_hop(port)):
        return hop
    subnets = topology.subnets(port)
    own = [each for each in subnets if contains(each.cidr, packet.source)]
    own = own or [e for e in subnets if contains(e.cidr, own_address(port, ip) or "")]
    if any(contains(each.cidr, ip) for each in own):
        return ip
    if gateway := next((each.gateway for each in own if each.gateway), ""):
        return gateway
    return ip if topology.holder(ip, port.network) else ""


def _host_route(path: Path, port: Endpoint, packet: Packet) -> HostRoute | None:
    """One that takes the packet elsewhere than to the gateway or straight to its destination."""
    ip, subnets = packet.destination, path.topology.subnets(port)
    own = [each for each in subnets if contains(each.cidr, packet.source)]
    if ip == METADATA_ADDRESS or any(contains(each.cidr, ip) for each in own):
        return None
    routes = (it for it in path.topology.host_routes(port, packet.source) if contains(it.cidr, ip))
    best = max(routes, key=lambda it: ip_network(it.cidr, strict=False).prefixlen, default=None)
    return None if best is None or best.next_hop in (each.gateway for each in own) else best


@contextmanager
def _as_next_hop(hop: str, packet: Packet, route: str) -> Iterator[None]:
    """Says why the address is asked for, if nothing answers."""
    try:
        yield
    except Stop as stop:
        if stop.cause != "no-neighbour" or hop == packet.destination or not stop.text.endswith(hop):
            raise
        remedy = Remedy(f"{stop.remedy} Or correct that route.")
        raise replace(stop, text=f"{stop.text}, the next hop of {route}", remedy=remedy) from None


def from_guest(path: Path, port: Endpoint, packet: Packet) -> Arrival:
    topology = path.topology
    row = topology.switch.interface(port.interface)
    path.largest = row.mtu or 0 if row else 0
    if path.largest and packet.size > path.largest:
        text = f"{port.interface} has MTU {path.largest}, and this packet has {packet.size} bytes"
        advice = "Send smaller packets, or raise the MTU of the network."
        raise Stop(port.name, "mtu-too-small", text, Remedy(advice))
    path.unchecked += topology.unchecked(port)
    if {"router", "classless-static-route"} & topology.dhcp_options(port).keys():
        path.unchecked.append(f"the routes in the DHCP options of {port.name}")
    if any(is_broadcast(it.cidr, packet.destination) for it in topology.subnets(port)):
        raise not_followed(port.name, f"{packet.destination} is the subnet's broadcast address")
    if route := _host_route(path, port, packet):
        hop = packet.destination if route.next_hop == ON_LINK else route.next_hop
        with _as_next_hop(hop, packet, f"the subnet's host route to {route.cidr}"):
            arrival = _to_neighbour(path, port, packet, packet.source, hop)
        return onward(path, arrival)
    if hop := next_hop(path, port, packet):
        return onward(path, _to_neighbour(path, port, packet, packet.source, hop))
    return _without_gateway(path, port, packet)


def _without_gateway(path: Path, port: Endpoint, packet: Packet) -> Arrival:
    """The node may still answer ARP for a port on another node. If not, the frame is flooded."""
    try:
        mac = link.resolve(path, port, packet.source, packet.destination, None)
        arrival = link.deliver(path, port, packet._replace(destination_mac=mac), None)
    except Stop as stop:
        if stop.cause != "no-neighbour" or stop.result == UNKNOWN:
            raise
        text = f"no port on its network has {packet.destination}, and no router is attached to it"
        advice = Remedy("openstack router add subnet ROUTER SUBNET")
        raise replace(stop, place=port.name, cause="no-route", text=text, remedy=advice) from None
    if mac == UNKNOWN_MAC:
        path.unchecked.append(f"the gateway of {port.name}, which this node does not know")
    return onward(path, arrival)


def from_elsewhere(
    path: Path, entrance: Endpoint, packet: Packet, target: Endpoint | None
) -> Arrival:
    """What comes by a tunnel has its MAC already."""
    way = "by the tunnel" if entrance.fields else "on"
    path.add(packet.source, f"comes in {way} {entrance.interface}")
    if entrance.fields and target:
        addressed = packet._replace(destination_mac=target.mac)
        return onward(path, link.deliver(path, entrance, addressed, target))
    return onward(path, _to_neighbour(path, entrance, packet, packet.source, packet.destination))


def from_namespace(path: Path, port: Endpoint, packet: Packet) -> Arrival:
    return onward(path, _through(path, port, "", packet))


def _to_neighbour(path: Path, sender: Endpoint, packet: Packet, source: str, ip: str) -> Arrival:
    target = path.topology.holder(ip, sender.network)
    intent.check_neighbour(path, sender.network, ip, target)
    mac = link.resolve(path, sender, source, ip, target)
    return link.deliver(path, sender, packet._replace(destination_mac=mac), target)


def onward(path: Path, arrival: Arrival) -> Arrival:
    for _ in range(_MOST_NETWORKS):
        port = arrival.port
        if port is None or not port.namespace or arrival.is_taken:
            return _checked(path, arrival)
        arrival = _through(path, port, port.device, arrival.packet)
    raise Stop(
        "this node",
        "no-route",
        "the packet is routed in a loop",
        Remedy("Check the static routes."),
    )


def _checked(path: Path, arrival: Arrival) -> Arrival:
    port, ip = arrival.port, arrival.packet.destination
    if port and port.kind == VM:
        path.unchecked += path.topology.unchecked(port)
        if port.addresses and not port.has(ip):
            text = f"it gets the packet, but {ip} is not its address; the guest may forward it"
            raise not_followed(port.name, text)
        if port.addresses and ip not in port.addresses:
            path.unchecked.append(f"that {port.name} has {ip}, which is an allowed address pair")
    return arrival


def _check_entry(home: NamespaceReader, place: str, routed: namespace.Routed, mac: str) -> None:
    """DVR has a permanent entry for each end of its link to the floating IPs' namespace."""
    device, ip = routed.device, routed.next_hop
    entry = home.neighbours.get((device, ip))
    if entry and entry.state == PERMANENT and entry.mac != mac:
        text = f"its neighbour entry has {ip} at {entry.mac}, but that address is at {mac}"
        command = "ip", "-n", home.name, "neigh", "replace", ip, "dev", device, "lladdr", mac
        raise Stop(place, "neighbour-wrong", text, Remedy(shlex.join(command)), routed.raw)


def _through(path: Path, port: Endpoint, device: str, packet: Packet) -> Arrival:
    """From ``device`` in the port's namespace, to the next port."""
    topology, kernel = path.topology, path.topology.readers.kernel
    home = kernel.namespace(port.namespace)
    for _ in range(_MOST_NETWORKS):
        place = topology.namespace_name(home.name) or port.name
        routed = namespace.forward(path, home, place, device, packet)
        packet = routed.packet
        if not routed.device:
            path.add(place, routed.text, routed.raw)
            return Arrival(packet, replace(port, name=place, namespace=home.name), is_taken=True)
        if routed.device[:4] not in ("rfp-", "fpr-"):
            break
        stem, outward = routed.device[4:], routed.device[:4] == "rfp-"
        device = ("fpr-" if outward else "rfp-") + stem
        other = kernel.home_of(device, "fip-" if outward else f"qrouter-{stem}")
        if other is None or not home.devices[routed.device].is_up:
            text = f"{routed.device} is down, or its other end is gone"
            raise Stop(place, "link-down", text, Remedy("Restart neutron-l3-agent."), routed.raw)
        _check_entry(home, place, routed, other.devices[device].mac)
        path.add(place, routed.text, routed.raw)
        home = other
    is_own = (home.name, routed.device) == (port.namespace, port.device)
    sender = (
        port
        if is_own
        else topology.at(routed.device, None) or topology.at(f"tap{routed.device[3:]}", None)
    )
    if sender is None:
        raise not_followed(
            place, f"it sends the packet by {routed.device}, which is not on the switch"
        )
    path.largest = home.devices[routed.device].mtu
    ip, entry = routed.next_hop, home.neighbours.get((routed.device, routed.next_hop))
    target = topology.holder(ip, sender.network)
    intent.check_neighbour(path, sender.network, ip, target)
    if entry and entry.mac and entry.state in (PERMANENT, "NOARP"):
        mac = entry.mac
        if target and ip in target.addresses and target.mac != mac:
            text = f"its neighbour entry has {ip} at {mac}, but that address is at {target.mac}"
            remedy = Remedy("", "arp-repopulate", home.name.partition("-")[2])
            raise Stop(place, "neighbour-wrong", text, remedy, routed.raw)
    elif entry and entry.mac and entry.state == "REACHABLE" and not (target and target.interface):
        mac = entry.mac
    else:
        with _as_next_hop(ip, packet, f"the route of {place} to {packet.destination}"):
            mac = link.resolve(path, sender, own_address(sender, ip) or packet.source, ip, target)
        mac = entry.mac if entry and entry.mac and mac == UNKNOWN_MAC else mac
    if entry and entry.state == "FAILED" and not (target and target.interface):
        path.warnings.append(f"{place} got no answer when it last asked for the MAC of {ip}")
    known = f"; {ip} is at {mac}" if mac != UNKNOWN_MAC else f"; the next hop is {ip}"
    path.add(place, routed.text + known, routed.raw)
    return link.deliver(path, sender, packet._replace(destination_mac=mac), target)


def reply(path: Path, arrival: Arrival, receiver: Endpoint) -> Arrival:
    path.direction = "reply"
    packet = arrival.packet.reply()
    return (from_namespace if receiver.namespace else from_guest)(path, receiver, packet)
