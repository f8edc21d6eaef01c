"""Reads from Neutron into the model. Each request is filtered, and names the fields it needs."""

from collections.abc import Iterable, Mapping, Sequence
from ipaddress import ip_address, ip_network
from sys import intern

from neutop.node.clients.neutron.client import Json, Neutron, ignoring
from neutop.node.common import debug_log
from neutop.node.common.errors import Unavailable
from neutop.node.model.cloud import (
    ROUTER_INTERFACE_OWNERS,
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

PORT_FIELDS = (
    "id", "name", "network_id", "mac_address", "status", "admin_state_up", "device_owner",
    "device_id", "binding:host_id", "binding:vif_type", "fixed_ips", "allowed_address_pairs",
    "binding:profile", "trunk_details", "binding:vif_details", "project_id",
)  # fmt: skip
TRUNK_FIELDS = "id", "name", "status", "admin_state_up", "port_id", "project_id", "sub_ports"


def parse_port(data: Json) -> NeutronPort:
    mac, pairs = data["mac_address"].lower(), []
    for pair in data.get("allowed_address_pairs") or ():
        network = ip_network(pair["ip_address"], strict=False)
        if network.num_addresses == 1:
            ip = canonical_ip(str(network.network_address))
            pairs.append(AddressPair(ip, (pair.get("mac_address") or mac).lower()))
    # What many ports have in common is kept once.
    fixed = [
        FixedIp(intern(f["subnet_id"]), canonical_ip(f["ip_address"])) for f in data["fixed_ips"]
    ]
    vif_type = data.get("binding:vif_type")
    return NeutronPort(
        data["id"],
        intern(data["network_id"]),
        mac,
        data.get("name") or "",
        intern(data["status"]),
        data["admin_state_up"],
        intern(data.get("device_owner") or ""),
        data.get("device_id") or "",
        intern(data.get("binding:host_id") or "") or None,
        vif_type and intern(vif_type),
        tuple(sorted(fixed, key=lambda each: (ip_address(each.ip).version, each.ip))),
        tuple(sorted(pairs, key=lambda each: (each.ip, each.mac))),
        "migrating_to" in (data.get("binding:profile") or ()),
        bool(data.get("trunk_details")),
        intern(_driver(data.get("binding:vif_details") or {})),
        project_id=intern(data.get("project_id") or ""),
    )


def _driver(details: Json) -> str:
    if by_level := details.get("bound_drivers"):
        return str(by_level[max(by_level)])
    # An older server does not name the driver, but only the agent's driver sets ovs_hybrid_plug.
    return "ovn" if details.get("port_filter") and "ovs_hybrid_plug" not in details else ""


def parse_trunk(data: Json) -> Trunk:
    vlans = sorted((each["port_id"], each["segmentation_id"]) for each in data["sub_ports"])
    return Trunk(
        data["id"],
        data["port_id"],
        data.get("name") or "",
        data["status"],
        data["admin_state_up"],
        tuple(Subport(*each) for each in vlans),
        data.get("project_id") or "",
    )


def ports(api: Neutron, key: str, values: Iterable[str]) -> list[NeutronPort]:
    return [parse_port(data) for data in api.list_by("ports", PORT_FIELDS, key, values)]


def _optional(
    api: Neutron, resource: str, fields: Sequence[str], key: str, values: Iterable[str]
) -> list[Json]:
    """For a resource that belongs to a service plugin, which the cloud may not run."""
    with ignoring(404):
        return list(api.list_by(resource, fields, key, values))
    return []


def trunks(api: Neutron, key: str, values: Iterable[str]) -> list[Trunk]:
    return [parse_trunk(data) for data in _optional(api, "trunks", TRUNK_FIELDS, key, values)]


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
    # Without the bindings it is unknown which ports need an entry, so nothing can be checked.
    hidden = any(not port.shows_binding for port in owned.values())
    result = []
    for data in found:
        interfaces = []
        for device, mac in sorted(devices[data["id"]].items()):
            if not hidden and (port := owned.get((data["id"], mac))):
                ids = sorted({fixed.subnet_id for fixed in port.fixed_ips} & cidrs.keys())
                subnets = tuple(Subnet(each, cidrs[each]) for each in ids)
                interfaces.append(RouterInterface(device, port.network_id, subnets))
        distributed = None if hidden else data.get("distributed")
        result.append(Router(data["id"], data.get("name") or "", distributed, tuple(interfaces)))
    return result, neighbours


def ports_called(api: Neutron, word: str) -> list[NeutronPort]:
    """By id, name, MAC or address."""
    filters = {"id": word, "name": word}
    if word.count(":") == 5:
        filters["mac_address"] = word.lower()
    with debug_log.ignored(ValueError):
        filters["fixed_ips"] = f"ip_address={ip_address(word)}"
    for key, value in filters.items():
        if found := ports(api, key, [value]):
            return found
    return []


def routers_needed_by(api: Neutron, host: str) -> dict[str, set[str]]:
    """The distributed routers of the VMs that are bound to a host, each with those networks."""
    fields = "device_owner", "device_id", "network_id", "fixed_ips"
    bound = list(api.list_by("ports", fields, "binding:host_id", [host]))
    if not bound and not api.is_admin():
        reason = "the API does not show this user how ports are bound"
        raise Unavailable(reason, "Use an admin's credentials, unless the cloud has no port yet.")
    # Without DVR the agents may be OVN's, and listing those wakes every chassis in the cloud.
    if not bound and api.has_extension("dvr") and not any(api.list("agents", ("id",), host=host)):
        reason = f"Neutron knows no agent or port of a host called {host}"
        raise Unavailable(reason, "Give the agents' config with --config-file.")
    own = [port for port in bound if port["device_owner"].startswith(("compute:", "trunk:"))]
    subnets = {fixed["subnet_id"] for port in own for fixed in port["fixed_ips"]}
    needed: dict[str, set[str]] = {}
    networks, owner = {port["network_id"] for port in own}, "network:router_interface_distributed"
    for port in api.list_by("ports", fields, "network_id", networks, device_owner=owner):
        if any(fixed["subnet_id"] in subnets for fixed in port["fixed_ips"]):
            needed.setdefault(port["device_id"], set()).add(port["network_id"])
    routers = _optional(api, "routers", ("id", "admin_state_up"), "id", needed)
    return {router["id"]: needed[router["id"]] for router in routers if router["admin_state_up"]}
