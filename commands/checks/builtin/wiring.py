"""Whether the bridges, address and MTU that the config needs exist."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_interface

from neutop.commands.checks.builtin import ovn
from neutop.commands.checks.check import Fail, Skip, check
from neutop.commands.checks.host import CheckedHost, mappings
from neutop.node.clients.netlink import iproute, wire
from neutop.node.clients.ovsdb.query import includes, members
from neutop.node.common.errors import Unavailable, nearest
from neutop.node.model.kernel import HOST

Address = IPv4Address | IPv6Address
# Tunnel header sizes as Neutron counts them, without the outer IP header.
_AGENT_HEADERS = {"vxlan": 30, "geneve": 30, "gre": 22}
_CONTROLLER_HEADERS = _AGENT_HEADERS | {"geneve": 38}


def mapped_bridges(host: CheckedHost) -> list[tuple[str, str]]:
    listed = host.config.items("ovs", "bridge_mappings")
    return mappings(
        listed or ovn.controller_setting(host, "ovn-bridge-mappings"), "bridge_mappings"
    )


@check(
    why="The OVS agent exits without them, and OVN leaves those networks unconnected.",
    fix="Make the bridge and add its uplink, or fix the mapping.",
)
def bridge_mappings(host: CheckedHost) -> str:
    """Each physical network is mapped to a bridge that exists."""
    if not (mapped := mapped_bridges(host)):
        raise Skip("no bridge is mapped")
    physnets = [physnet for physnet, _ in mapped]
    if twice := [each for each in physnets if physnets.count(each) > 1]:
        raise Fail(f"{twice[0]} is mapped twice", "Map each physical network once.")
    present = {row["name"] for row in host.ovsdb.rows("Bridge", "name")}
    if missing := [(physnet, name) for physnet, name in mapped if name not in present]:
        raise Fail("; ".join(f"no bridge {b} for {p}{nearest(b, present)}" for p, b in missing))
    return ", ".join(f"{physnet} is on {name}" for physnet, name in mapped)


def _tunnel_headers(host: CheckedHost) -> dict[str, int | None]:
    """Each configured tunnel type, with the size of its header if that is known."""
    if kinds := host.config.items("agent", "tunnel_types"):
        return {kind: _AGENT_HEADERS.get(kind) for kind in kinds}
    kinds = ovn.controller_setting(host, "ovn-encap-type")
    return {kind: _CONTROLLER_HEADERS.get(kind) for kind in kinds}


def _endpoints(host: CheckedHost) -> list[tuple[Address, wire.Device]]:
    texts = host.config.items("ovs", "local_ip") or ovn.controller_setting(host, "ovn-encap-ip")
    if not texts and _tunnel_headers(host):
        raise Fail("tunnels are configured, but no local_ip is", "Set [ovs] local_ip.")
    if not texts:
        raise Skip("no tunnels are configured")
    with wire.open_socket(HOST) as sock:
        devices = {device.ifindex: device for device in wire.devices(sock)}
        addresses = wire.addresses(sock)
    owners = {ip_interface(cidr).ip: devices[i] for i, cidr in addresses if i in devices}
    endpoints = []
    for text in texts:
        try:
            endpoints.append((ip_address(text), owners[ip_address(text)]))
        except ValueError:
            raise Fail(f"{text!r} is not an IP address", "Fix [ovs] local_ip.") from None
        except KeyError:
            raise Fail(f"no interface has {text}") from None
    return endpoints


@check(
    why="Tunnels start and end at this address.",
    fix="Put the address on the underlay interface and bring it up, or fix local_ip.",
)
def local_ip(host: CheckedHost) -> str:
    """The tunnel address is on an interface that is up."""
    endpoints = _endpoints(host)
    for address, device in endpoints:
        if device.state not in ("UP", "UNKNOWN"):
            raise Fail(f"{address} is on {device.name}, which is {device.state}")
    return ", ".join(f"{address} is on {device.name}" for address, device in endpoints)


def _underlay_devices(device: wire.Device) -> list[wire.Device]:
    """An address on the loopback is routed, so its tunnels use the links with gateways."""
    if device.name != "lo":
        return [device]
    with iproute.request("read the routes") as kernel, wire.open_socket(HOST) as sock:
        indexes = kernel.devices_with_gateway()
        return [each for each in wire.devices(sock) if each.ifindex in indexes]


def _largest_port_mtu(host: CheckedHost, kind: str, above: int) -> tuple[int, str] | None:
    """The OVS agent stores each port's network type. OVN does not."""
    large = host.ovsdb.rows("Interface", "_uuid name mtu", ["mtu", ">", above])
    tunnelled = includes("other_config", "network_type", kind)
    ports = host.ovsdb.rows("Port", "interfaces", tunnelled) if large else []
    ids = {each for port in ports for each in members(port["interfaces"])}
    return max(((row["mtu"], row["name"]) for row in large if row["_uuid"] in ids), default=None)


@check(
    why="Otherwise only large packets are dropped, so ping works and transfers hang.",
    fix="Raise the underlay's MTU, or lower [ml2] path_mtu and the MTU of existing networks.",
)
def underlay_mtu(host: CheckedHost) -> str:
    """The underlay carries a tenant's largest packet with its tunnel headers."""
    try:
        endpoints = _endpoints(host)
    except Fail as failure:
        raise Unavailable(f"the underlay is unknown: {failure}", "Fix local_ip first.") from None
    if not (headers := {kind: size for kind, size in _tunnel_headers(host).items() if size}):
        raise Skip("no tunnels are configured")
    config = host.config
    physnet_mtu = config.number("DEFAULT", "global_physnet_mtu", 1500)
    limits = physnet_mtu, config.number("ml2", "path_mtu", 0)
    required = int(min((limit for limit in limits if limit > 0), default=1500))
    stated = config.get("DEFAULT", "global_physnet_mtu") or config.get("ml2", "path_mtu")
    basis = "the config" if stated else "the default global_physnet_mtu"
    observed = []
    for address, owner in endpoints:
        if not (devices := _underlay_devices(owner)):
            raise Skip(f"{address} is on lo, and no route with a gateway shows the underlay")
        # A link with a smaller MTU may be for management, and carry no tunnels.
        device = max(devices, key=lambda each: each.mtu)
        for kind, header in headers.items():
            overhead = header + (20 if address.version == 4 else 40)
            has = f"{device.name} has MTU {device.mtu}"
            if device.mtu < required:
                needs = f"{required - overhead} + {overhead}"
                raise Fail(f"{has}, but with {basis} a {kind} network needs {needs}")
            if port := _largest_port_mtu(host, kind, device.mtu - overhead):
                raise Fail(f"{has}, but {port[1]} needs {port[0]} + {overhead} for {kind}")
            observed.append(f"{has}, room for {device.mtu - overhead} inside {kind}")
    return "; ".join(observed)
