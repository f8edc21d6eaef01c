"""Reads the names of what a port is attached to."""

from collections.abc import Collection, Iterable

from neutop.node.clients.neutron.client import Json, Neutron, ignoring
from neutop.node.model.attachments import Attachments
from neutop.node.model.cloud import ROUTER_INTERFACE_OWNERS


def attachments(api: Neutron, port_ids: Collection[str]) -> list[Attachments]:
    ports = list(api.list_by("ports", ("network_id", "security_groups"), "id", port_ids))
    networks = _names(api, "networks", [port["network_id"] for port in ports])
    groups = _names(api, "security_groups", [i for port in ports for i in _groups(port)])
    floating: list[Json] = []
    with ignoring(403, 404):
        floating += api.list_by(
            "floatingips", ("port_id", "floating_ip_address"), "port_id", port_ids
        )
    fields, owners = ("network_id", "device_id"), list(ROUTER_INTERFACE_OWNERS)
    interfaces = list(api.list_by("ports", fields, "network_id", networks, device_owner=owners))
    routers = _names(api, "routers", [each["device_id"] for each in interfaces])
    return [
        Attachments(
            port["id"],
            networks[network],
            tuple(sorted(groups[each] for each in _groups(port))),
            tuple(sorted(f["floating_ip_address"] for f in floating if f["port_id"] == port["id"])),
            tuple(
                sorted({routers[i["device_id"]] for i in interfaces if i["network_id"] == network})
            ),
        )
        for port in ports
        for network in [port["network_id"]]
    ]


def _groups(port: Json) -> list[str]:
    return list(port.get("security_groups") or ())


def _names(api: Neutron, resource: str, ids: Iterable[str]) -> dict[str, str]:
    names = {each: each for each in ids}
    with ignoring(403, 404):
        listed = api.list_by(resource, ("name",), "id", list(names))
        names |= {each["id"]: each["name"] for each in listed if each.get("name")}
    return names
