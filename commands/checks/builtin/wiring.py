"""Whether the bridges, address and MTU that the config counts on are there."""

import contextlib
import socket
from ipaddress import IPv4Address, IPv6Address, ip_address

from neutop.commands.checks.check import Fail, Skip, check
from neutop.commands.checks.host import Host, mappings
from neutop.node.clients.netlink import wire
from neutop.node.clients.ovsdb.query import includes, members
from neutop.node.common.errors import Unavailable, nearest
from neutop.node.model.kernel import HOST

Address = IPv4Address | IPv6Address
# As Neutron counts them, without the outer IP header. OVN's options make Geneve 8 longer.
_HEADERS = {"vxlan": 30, "geneve": 30, "gre": 22}
_IFA_ADDRESS, _IFA_LOCAL = 1, 2


def _setting(host: Host, section: str, option: str, ovn_key: str) -> list[str]:
    """From the OVS agent's config, or else from where ovn-controller keeps the same thing."""
    if found := host.config.items(section, option):
        return found
    try:
        settings = host.ovn_settings
    except Unavailable:
        if "ovn" in host.config.items("ml2", "mechanism_drivers") or not host.config.paths:
            raise
        settings = {}
    return [each.strip() for each in settings.get(ovn_key, "").split(",") if each.strip()]


def mapped_bridges(host: Host) -> list[tuple[str, str]]:
    listed = _setting(host, "ovs", "bridge_mappings", "ovn-bridge-mappings")
    return mappings(listed, "bridge_mappings")


@check(
    why="The OVS agent exits without them, and OVN leaves those networks unconnected.",
    fix="Make the bridge and add its uplink, or mend the mapping.",
)
def bridge_mappings(host: Host) -> str:
    """Each physical network is mapped to a bridge that exists."""
    if not (mapped := mapped_bridges(host)):
        raise Skip("no bridge is mapped")
    physnets = [physnet for physnet, _ in mapped]
    if twice := [each for each in physnets if physnets.count(each) > 1]:
        raise Fail(f"{twice[0]} is mapped twice", "Map each physical network once.")
    present = {row["name"] for row in host.ovsdb.rows("Bridge", "name")}
    if lost := [(physnet, name) for physnet, name in mapped if name not in present]:
        raise Fail("; ".join(f"no bridge {b} for {p}{nearest(b, present)}" for p, b in lost))
    return ", ".join(f"{physnet} is on {name}" for physnet, name in mapped)


def _tunnel_types(host: Host) -> list[str]:
    return _setting(host, "agent", "tunnel_types", "ovn-encap-type")


def _endpoints(host: Host) -> list[tuple[Address, wire.Device]]:
    texts = _setting(host, "ovs", "local_ip", "ovn-encap-ip")
    if not texts and _tunnel_types(host):
        raise Fail("tunnels are configured, but no local_ip is", "Set [ovs] local_ip.")
    if not texts:
        raise Skip("no tunnels are configured")
    with wire.open_socket(HOST) as sock:
        links = [wire.device(message) for _, message in wire.dump(sock, wire.RTM_GETLINK)]
        addresses = wire.dump(sock, wire.RTM_GETADDR)
    devices, holders = {link.ifindex: link for link in links}, {}
    for _, message in addresses:
        found = wire.attributes(message, 24)
        index = memoryview(message)[20:24].cast("I")[0]
        with contextlib.suppress(KeyError):
            if message[16] in (socket.AF_INET, socket.AF_INET6):
                holders[ip_address(found.get(_IFA_LOCAL) or found[_IFA_ADDRESS])] = devices[index]
    endpoints = []
    for text in texts:
        try:
            endpoints.append((ip_address(text), holders[ip_address(text)]))
        except ValueError:
            raise Fail(f"{text!r} is not an IP address", "Mend [ovs] local_ip.") from None
        except KeyError:
            raise Fail(f"no interface has {text}") from None
    return endpoints


@check(
    why="Tunnels start and end at this address.",
    fix="Put the address on the underlay interface and bring it up, or mend local_ip.",
)
def local_ip(host: Host) -> str:
    """The tunnel address is on an interface that is up."""
    endpoints = _endpoints(host)
    for address, device in endpoints:
        if device.state not in ("UP", "UNKNOWN"):
            raise Fail(f"{address} is on {device.name}, which is {device.state}")
    return ", ".join(f"{address} is on {device.name}" for address, device in endpoints)


def _carriers(device: wire.Device) -> list[wire.Device]:
    """An address on the loopback is routed, so its tunnels leave by the links with gateways."""
    if device.name != "lo":
        return [device]
    from pyroute2 import IPRoute

    indexes = set()
    with IPRoute() as route:
        for each in route.get_routes(family=socket.AF_UNSPEC, table=254):
            for hop in each.get_attr("RTA_MULTIPATH") or [each]:
                if hop.get_attr("RTA_GATEWAY") or hop.get_attr("RTA_VIA"):
                    indexes.add(hop.get("oif") or hop.get_attr("RTA_OIF"))
    with wire.open_socket(HOST) as sock:
        links = [wire.device(message) for _, message in wire.dump(sock, wire.RTM_GETLINK)]
    return [link for link in links if link.ifindex in indexes]


def _widest_port(host: Host, kind: str, above: int) -> tuple[int, str] | None:
    """The OVS agent notes each port's network type. OVN does not."""
    wide = host.ovsdb.rows("Interface", "_uuid name mtu", ["mtu", ">", above])
    tunnelled = includes("other_config", "network_type", kind)
    ports = host.ovsdb.rows("Port", "interfaces", tunnelled) if wide else []
    ids = {each for port in ports for each in members(port["interfaces"])}
    return max(((row["mtu"], row["name"]) for row in wide if row["_uuid"] in ids), default=None)


@check(
    why="Otherwise small packets pass and full ones vanish, so ping works and transfers hang.",
    fix="Raise the underlay's MTU, or lower [ml2] path_mtu and the MTU of existing networks.",
)
def underlay_mtu(host: Host) -> str:
    """The underlay carries a tenant's largest packet with its tunnel headers."""
    try:
        endpoints = _endpoints(host)
    except Fail as failure:
        raise Unavailable(f"the underlay is unknown: {failure}", "Mend local_ip first.") from None
    if not (kinds := [kind for kind in _tunnel_types(host) if kind in _HEADERS]):
        raise Skip("no tunnels are configured")
    config, on_ovn = host.config, not host.config.items("agent", "tunnel_types")
    limits = (
        config.number("DEFAULT", "global_physnet_mtu", 1500),
        config.number("ml2", "path_mtu", 0),
    )
    promised = int(min((limit for limit in limits if limit > 0), default=1500))
    stated = config.get("DEFAULT", "global_physnet_mtu") or config.get("ml2", "path_mtu")
    basis = "the config" if stated else "the default global_physnet_mtu"
    observed = []
    for address, holder in endpoints:
        if not (carriers := _carriers(holder)):
            raise Skip(f"{address} is on lo, and no route with a gateway shows the underlay")
        # Among several, the narrow ones may be for management, which carries no tunnels.
        device = max(carriers, key=lambda each: each.mtu)
        for kind in kinds:
            overhead = _HEADERS[kind] + (20 if address.version == 4 else 40)
            overhead += 8 * (on_ovn and kind == "geneve")
            has = f"{device.name} has MTU {device.mtu}"
            if device.mtu < promised:
                needs = f"{promised - overhead} + {overhead}"
                raise Fail(f"{has}, but by {basis} a {kind} network needs {needs}")
            if port := _widest_port(host, kind, device.mtu - overhead):
                raise Fail(f"{has}, but {port[1]} needs {port[0]} + {overhead} for {kind}")
            observed.append(f"{has}, room for {device.mtu - overhead} inside {kind}")
    return "; ".join(observed)
