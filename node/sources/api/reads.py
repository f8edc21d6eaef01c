"""The questions that neutop asks Neutron, each filtered and limited to the fields it needs."""

from collections.abc import Iterable, Mapping
from ipaddress import ip_address, ip_network

from neutop.node.dvr import ROUTER_INTERFACE_OWNERS
from neutop.node.model.cloud import (
    AddressPair,
    FixedIp,
    NeutronPort,
    Router,
    RouterInterface,
    Subnet,
    Subport,
    Trunk,
)
from neutop.node.model.kernel import canonical_ip
from neutop.node.sources.api.client import Json, Neutron, Refused

_PORT_FIELDS = (
    "id", "name", "network_id", "mac_address", "status", "admin_state_up", "device_owner",
    "device_id", "binding:host_id", "binding:vif_type", "fixed_ips", "allowed_address_pairs",
)  # fmt: skip
_TRUNK_FIELDS = "id", "name", "status", "admin_state_up", "port_id", "sub_ports"


def _port(data: Json) -> NeutronPort:
    mac, pairs = data["mac_address"].lower(), []
    for pair in data.get("allowed_address_pairs") or ():
        network = ip_network(pair["ip_address"], strict=False)
        if network.num_addresses == 1:
            ip = canonical_ip(str(network.network_address))
            pairs.append(AddressPair(ip, (pair.get("mac_address") or mac).lower()))
    fixed = [FixedIp(f["subnet_id"], canonical_ip(f["ip_address"])) for f in data["fixed_ips"]]
    return NeutronPort(
        data["id"],
        data["network_id"],
        mac,
        data.get("name") or "",
        data["status"],
        data["admin_state_up"],
        data.get("device_owner") or "",
        data.get("device_id") or "",
        data.get("binding:host_id") or None,
        data.get("binding:vif_type"),
        tuple(sorted(fixed, key=lambda each: (ip_address(each.ip).version, each.ip))),
        tuple(sorted(pairs, key=lambda each: (each.ip, each.mac))),
    )


def ports(api: Neutron, key: str, values: Iterable[str]) -> list[NeutronPort]:
    return [_port(data) for data in api.list_by("ports", _PORT_FIELDS, key, values)]


def _optional(
    api: Neutron, resource: str, fields: Iterable[str], key: str, values: Iterable[str]
) -> list[Json]:
    """For a resource that belongs to a service plugin, which the cloud may not run."""
    try:
        return list(api.list_by(resource, list(fields), key, values))
    except Refused as error:
        if error.status != 404:
            raise
        return []


def trunks(api: Neutron, key: str, values: Iterable[str]) -> list[Trunk]:
    return [
        Trunk(
            data["id"],
            data["port_id"],
            data.get("name") or "",
            data["status"],
            data["admin_state_up"],
            tuple(
                Subport(sub["port_id"], sub.get("segmentation_id"))
                for sub in sorted(data["sub_ports"], key=lambda sub: sub["port_id"])
            ),
        )
        for data in _optional(api, "trunks", _TRUNK_FIELDS, key, values)
    ]


def router_names(api: Neutron, ids: Iterable[str]) -> dict[str, str]:
    return {r["id"]: r["name"] or "" for r in _optional(api, "routers", ("id", "name"), "id", ids)}


def routers(
    api: Neutron, devices: Mapping[str, Mapping[str, str]]
) -> tuple[list[Router], list[NeutronPort]]:
    """Routers, and every port on the networks of the distributed ones.

    ``devices`` gives the name and MAC of each ``qr-`` device of each router. Router interfaces
    are looked up by those MACs, because listing ports by ``device_id`` is slow on a server with
    many subports.
    """
    found = _optional(api, "routers", ("id", "name", "distributed"), "id", devices)
    macs = [mac for r in found if r.get("distributed") for mac in devices[r["id"]].values()]
    owned = {
        (port.device_id, port.mac): port
        for port in ports(api, "mac_address", macs)
        if port.owner in ROUTER_INTERFACE_OWNERS and port.device_id in devices
    }
    subnet_ids = {fixed.subnet_id for port in owned.values() for fixed in port.fixed_ips}
    cidrs = {s["id"]: s["cidr"] for s in api.list_by("subnets", ("id", "cidr"), "id", subnet_ids)}
    neighbours = ports(api, "network_id", {port.network_id for port in owned.values()})
    # Without the bindings there is no telling which ports count, so nothing may be judged.
    blind = any(port.vif_type is None for port in owned.values())
    result = []
    for data in found:
        interfaces = []
        for device, mac in sorted(devices[data["id"]].items()):
            if not blind and (port := owned.get((data["id"], mac))):
                ids = sorted({fixed.subnet_id for fixed in port.fixed_ips} & cidrs.keys())
                subnets = tuple(Subnet(each, cidrs[each]) for each in ids)
                interfaces.append(RouterInterface(device, port.network_id, subnets))
        distributed = None if blind else data.get("distributed")
        result.append(Router(data["id"], data.get("name") or "", distributed, tuple(interfaces)))
    return result, neighbours
