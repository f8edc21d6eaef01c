"""Goes on with a trace at the other end of a tunnel, with the packet as it was sent."""

from dataclasses import replace
from typing import NamedTuple

from neutop.node.backends.endpoints import ELSEWHERE, ROUTER, Endpoint, Stop, own_address
from neutop.node.backends.topology import Topology
from neutop.node.clients.tracing.actions import Tunnel
from neutop.node.diagnosis.trace import link, walk
from neutop.node.diagnosis.trace.path import Arrival, Path
from neutop.node.model.kernel import HOST
from neutop.node.model.packet import BROADCAST, UNKNOWN_MAC, Packet, as_address, bare, contains
from neutop.node.model.remedy import Remedy

_MOST_FLOODED = 200


class Handover(NamedTuple):
    packet: Packet
    tunnel: Tunnel
    next_hop: str
    """The address that the sender would ask for by ARP, if it does not know the MAC."""


def handovers(path: Path) -> list[Handover]:
    """There are several for a frame that is flooded."""
    return [
        Handover(it.packet, _with_source(path.topology, it.tunnel), path.next_hop)
        for it in path.tunnels
        if it.tunnel
    ]


def _with_source(topology: Topology, tunnel: Tunnel) -> Tunnel:
    """The kernel's datapath names no source for a tunnel that has no ``local_ip``."""
    if tunnel.local or not tunnel.vni:
        return tunnel
    named = topology.tunnel_address(topology.switch.tunnel_to(tunnel.remote))
    return tunnel._replace(local=as_address(named) or "")


def own_addresses(topology: Topology) -> list[str]:
    """Those that other nodes can send a tunnel's packets to."""
    tunnels = (each for each in topology.switch.listed.values() if "remote_ip" in each.options)
    named = {topology.tunnel_address(each) for each in (*tunnels, None)}
    devices = topology.readers.kernel.namespace(HOST).devices.values()
    held = {bare(cidr) for device in devices for cidr in device.addresses}
    return sorted(filter(None, map(as_address, named | held)))


def arrive(path: Path, given: Handover) -> Arrival | None:
    """None if the frame was flooded, and is for no port here. Raises Stop."""
    topology, packet = path.topology, given.packet
    entrance = _entrance(topology, given)
    if packet.destination_mac != UNKNOWN_MAC:
        rows = topology.switch.having("attached-mac", packet.destination_mac)
        target = next(filter(None, (topology.port(row.port_id) for row in rows)), None)
    elif (target := _answers_arp(path, entrance, given)) is None:
        return None
    else:
        packet = packet._replace(destination_mac=target.mac)
        path.unchecked.append(f"the answer to ARP for {given.next_hop}, on its way back")
    path.add(entrance.interface, f"comes in from {given.tunnel.local} with VNI {given.tunnel.vni}")
    if fault := link.wiring_fault(path, target):
        raise fault
    entrance = replace(entrance, network=target.network if target else "")
    return walk.onward(path, link.deliver(path, entrance, packet, target))


def _entrance(topology: Topology, given: Handover) -> Endpoint:
    tunnel, switch = given.tunnel, topology.switch
    if not topology.readers.kernel.namespace(HOST).has_address(tunnel.remote):
        text = f"the tunnel leads to {tunnel.remote}, but no interface has that address"
        advice = f"Give {tunnel.remote} to the tunnel's interface, or correct the configuration."
        raise Stop("tunnel", "tunnel-address-wrong", text, Remedy(advice))
    listed = switch.tunnel_to(tunnel.local) or switch.tunnel_to("flow")
    if listed is None:
        text = f"the switch has no tunnel to {tunnel.local}, so it drops what comes from there"
        advice = "Restart neutron-openvswitch-agent or ovn-controller, which makes the tunnels."
        raise Stop("tunnel", "tunnel-missing", text, Remedy(advice))
    fields = f"tun_id={tunnel.vni},"
    fields += "" if tunnel.option is None else f"tun_metadata0={tunnel.option:#x},"
    mac = given.packet.source_mac
    return Endpoint(listed.name, ELSEWHERE, mac=mac, interface=listed.name, fields=fields)


def _answers_arp(path: Path, entrance: Endpoint, given: Handover) -> Endpoint | None:
    """A sender's node that knows no gateway asks for the destination. A router then takes it."""
    topology, ip = path.topology, given.next_hop
    question = Packet("neighbour", given.packet.source, ip, destination_mac=BROADCAST)
    crossing = link.send(path, entrance, question)
    if holder := next((p for p in topology.local_holders(ip) if link.reaches(crossing, p)), None):
        return holder
    if ip != given.packet.destination:
        return None
    names = [it.interface.name for it in crossing.outputs[:_MOST_FLOODED] if it.interface]
    ports = filter(None, (topology.at(name, None) for name in names if name.startswith("qr-")))
    # A router has a port for each IPv4 subnet of the network, and another for IPv6.
    routers = (port for port in ports if port.kind == ROUTER and own_address(port, ip))
    source = given.packet.source
    router = max(routers, key=lambda port: _is_on_link(topology, port, source), default=None)
    return router if router and not _is_on_link(topology, router, ip) else None


def _is_on_link(topology: Topology, router: Endpoint, ip: str) -> bool:
    device = topology.readers.kernel.namespace(router.namespace).devices[router.device]
    return any(contains(cidr, ip) for cidr in device.addresses)
