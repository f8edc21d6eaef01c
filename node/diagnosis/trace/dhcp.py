"""Follows a DHCP request to a server on this node, and the offer back."""

import shlex

from neutop.node.backends.endpoints import Endpoint, Stop, own_address
from neutop.node.diagnosis.trace import exits, link, namespace
from neutop.node.diagnosis.trace.path import Path
from neutop.node.model.packet import Packet, contains, dhcp_request
from neutop.node.model.remedy import Remedy
from neutop.node.model.trace import DELIVERED, LEAVES, UNKNOWN

NO_SERVER = "no-dhcp-server"
_LONGEST_READ = 0.5
_RESTART = Remedy("Restart neutron-dhcp-agent, which writes its files and starts dnsmasq again.")
_TURN_ON = Remedy("If the VM needs DHCP: openstack subnet set --dhcp SUBNET")


def follow(path: Path, port: Endpoint) -> tuple[str, str]:
    """The result and the verdict. Raises Stop."""
    topology = path.topology
    crossing = link.send(path, port, dhcp_request(port.mac))
    with link.showing(crossing):
        offered = topology.offer(crossing)
        server = topology.dhcp_port(port.network)
        reached = server is not None and link.reaches(crossing, server)
        ways = exits.exits_of(path, crossing) if topology.dhcp_can_leave(port.network) else []
        if not offered and (fault := link.wiring_fault(path, port)):
            raise fault
        if not (offered or reached or ways):
            raise link.why_not(path, crossing, port, server) or _no_server(path, port, server)
    for place, text in topology.describe(crossing, port):
        path.add(place, text, link.raw(crossing))
    if offered:
        path.add("ovn-controller", f"runs, and the flow tells it to offer {offered}")
        return DELIVERED, f"ovn-controller offers {offered}."
    if server is None:
        with link.showing(crossing):
            way = exits.leave(path, ways)
        path.add("this node", f"has no DHCP server for the network; it leaves {way}", result=LEAVES)
        return LEAVES, f"The request leaves {way}."
    try:
        if not reached:
            raise link.why_not(path, crossing, port, server) or _no_server(path, port, server)
        return DELIVERED, _answer(path, port, server)
    except Stop as stop:
        files = topology.readers.dhcp_files(port.network)
        if ways and path.direction == "request" and not (files and files.is_only_server):
            stop.result = UNKNOWN
            stop.text += "; the request also leaves the node, so another server may answer"
        raise


def _no_server(path: Path, port: Endpoint, server: Endpoint | None) -> Stop:
    place = f"network {path.topology.network_name(port.network)}"
    if path.topology.cloud.get("networks", port.network).get("admin_state_up") is False:
        remedy = Remedy(f"openstack network set --enable {port.network}")
        return Stop(place, NO_SERVER, "it is administratively down, so it has no DHCP", remedy)
    if server:
        text = f"the request does not reach {server.interface}"
        return Stop(place, "flows-missing", text, Remedy("Restart neutron-openvswitch-agent."))
    if path.topology.refuses_dhcp(port):
        remedy = Remedy("If the VM needs DHCP, remove that option from its port.")
        return Stop(port.name, NO_SERVER, "its port has the option dhcp_disabled", remedy)
    if path.topology.has_dhcp_on(port):
        text = "its subnet has DHCP on, but the request reaches no DHCP server"
        remedy = Remedy(path.topology.restore_dhcp.format(network=port.network))
        return Stop(place, NO_SERVER, text, remedy)
    return Stop(place, NO_SERVER, "the request reaches no DHCP server", _TURN_ON)


def _answer(path: Path, port: Endpoint, server: Endpoint) -> str:
    readers = path.topology.readers
    if fault := path.topology.link_fault(server):
        raise fault
    home = readers.kernel.namespace(server.namespace)
    namespace.admit(path, home, server.name, server.device, dhcp_request(port.mac))
    if not home.listens("udp", 67):
        text = f"dnsmasq does not run: nothing listens on UDP 67 in {server.namespace}"
        raise Stop(server.name, "dhcp-not-running", text, _RESTART)
    if home.is_unread(67, _LONGEST_READ):
        text = "dnsmasq does not read its requests, so it is stopped or stuck"
        raise Stop(server.name, "dhcp-not-running", text, _RESTART)
    files = readers.dhcp_files(port.network)
    leases = [ip for ip in files.hosts.get(port.mac, ()) if ":" not in ip] if files else []
    if files and not leases:
        if path.topology.api_subnets(port) and not path.topology.has_dhcp_on(port):
            raise Stop(port.name, NO_SERVER, "its subnet has DHCP off", _TURN_ON)
        text = f"dnsmasq's host file has no IPv4 address for {port.mac}"
        raise Stop(server.name, "dhcp-port-unknown", text, _RESTART)
    subnets = home.devices[server.device].addresses
    if leases and not any(contains(cidr, ip) for cidr in subnets for ip in leases):
        text = f"{server.device} has no address in the subnet of {leases[0]}"
        raise Stop(server.name, "dhcp-not-running", text, _RESTART)
    if files and leases and (other := files.leases.get(leases[0], port.mac)) != port.mac:
        text = f"dnsmasq does not offer {leases[0]}, because it is still leased to {other}"
        release = "ip", "netns", "exec", server.namespace, "dhcp_release", server.device
        remedy = Remedy(shlex.join([*release, leases[0], other]))
        raise Stop(server.name, "dhcp-lease-stale", text, remedy)
    if not files:
        path.unchecked.append("whether dnsmasq knows this port: its host file cannot be read")
    offered = leases[0] if leases else own_address(port, "0.0.0.0") or "255.255.255.255"
    path.add(
        server.name, "dnsmasq listens" + (f", and has {offered} for {port.mac}" if leases else "")
    )
    path.direction = "reply"
    own = own_address(server, offered) or "0.0.0.0"
    link.deliver(path, server, Packet("udp", own, offered, 67, 68, 328, True, "", port.mac), port)
    return f"dnsmasq offers {offered}." if leases else "dnsmasq gets the request."
