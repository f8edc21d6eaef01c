"""An OVN router that lacks its next hop's MAC: can anything answer when it asks?"""

import re
from ipaddress import IPv4Address, IPv6Address

from neutop.node.backends.endpoints import Stop
from neutop.node.backends.ml2_ovn.topology import ROUTER_PORTS, OvnPorts, addresses_in
from neutop.node.clients.ovsdb.query import Row
from neutop.node.clients.tracing.ofproto import Step
from neutop.node.model.packet import Packet, contains
from neutop.node.model.remedy import Remedy
from neutop.node.model.trace import UNKNOWN

# northd keeps the next hop in reg0, or in xxreg0 for IPv6.
_IPV4 = re.compile(r"-> NXM_NX_REG0\[\] is now (0x[0-9a-f]{1,8})")
_IPV6 = re.compile(
    r"-> NXM_NX_XXREG0\[\] is now (0x[0-9a-f]{1,32})|set_field:(0x[0-9a-f]{1,32})->xxreg0"
)


def unresolved(
    ports: OvnPorts, place: str, steps: list[Step], outport: Row | None, packet: Packet
) -> Stop:
    ip, peer = _next_hop(steps, packet.is_ipv6), ports.peer(outport) if outport else None
    if ip and outport and peer and not _may_be_answered(ports, outport, peer, ip):
        network = ports.label(peer["datapath"])
        if ip == packet.destination:
            advice = "Check the address, and that its port exists."
            return Stop(place, "no-neighbour", f"no port on {network} has {ip}", Remedy(advice))
        text = f"its route to {packet.destination} leads to {ip}, which no port on {network} has"
        advice = "Correct or remove the route. See: openstack router show ROUTER -c routes"
        return Stop(place, "no-neighbour", text, Remedy(advice))
    question = "neighbour discovery" if packet.is_ipv6 else "ARP"
    text = f"it has no MAC for {ip or 'the next hop'} yet, and asks by {question}"
    advice = "Send one real packet, and trace again. If this stays, nothing answers."
    return Stop(place, "not-resolved", text, Remedy(advice), result=UNKNOWN)


def _next_hop(steps: list[Step], is_ipv6: bool) -> str:
    pattern, address = (_IPV6, IPv6Address) if is_ipv6 else (_IPV4, IPv4Address)
    found = [it for step in steps for it in map(pattern.fullmatch, step.actions) if it]
    return str(address(int(found[-1][1] or found[-1][2], 16))) if found else ""


def _may_be_answered(ports: OvnPorts, outport: Row, peer: Row, ip: str) -> bool:
    """An uplink, another router and a VM with no port security can answer for any address."""
    router, network = outport["datapath"], ports.network_of(peer["datapath"])
    if ports.is_physical(network):
        return True
    for row in ports.south.bindings(ports.on(network)):
        if row["type"] in ROUTER_PORTS:
            if (ports.peer(row) or {}).get("datapath") != router:
                return True
            continue
        allowed = addresses_in(row.get("port_security"))
        if any(contains(each, ip) for each in (*addresses_in(row["mac"]), *allowed)):
            return True
        if not allowed and row["type"] != "localport":
            return True
    return False
