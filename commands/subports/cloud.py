"""What subport jobs read from Neutron."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from neutop.node.clients.neutron import reads
from neutop.node.clients.neutron.client import Json, Neutron, ignoring
from neutop.node.common.errors import BadInput, Unavailable, nearest
from neutop.node.model import UUID
from neutop.node.model.cloud import NeutronPort, Trunk

_UUID = re.compile(UUID, re.IGNORECASE)
NETWORK_FIELDS = "id", "name", "mtu", "subnets"


@dataclass(frozen=True, slots=True)
class Network:
    id: str
    name: str = ""
    mtu: int = 0
    has_subnet: bool = True


def parse_network(data: Json) -> Network:
    return Network(data["id"], data.get("name") or "", data.get("mtu") or 0, bool(data["subnets"]))


def trunks(api: Neutron, **filters: object) -> list[Trunk]:
    with ignoring(404):
        return list(map(reads.parse_trunk, api.list("trunks", reads.TRUNK_FIELDS, **filters)))
    raise Unavailable("this cloud has no trunks", "Add trunk to Neutron's service_plugins.")


def trunk(api: Neutron, trunk_id: str) -> Trunk:
    for found in trunks(api, id=trunk_id):
        return found
    raise BadInput(f"trunk {trunk_id} is not at {api.endpoint}; was it deleted?")


def find_trunk(api: Neutron, wanted: str) -> Trunk:
    """By id, name, or the start of an id."""
    if not wanted:
        raise BadInput("give the trunk's name or id")
    key, value = ("id", wanted.lower()) if _UUID.fullmatch(wanted) else ("name", wanted[:256])
    found = trunks(api, **{key: value})
    if not found:
        known = trunks(api)
        prefix = wanted.removeprefix("tbr-").lower()
        found = [each for each in known if len(prefix) >= 8 and each.id.startswith(prefix)]
        if not found:
            hint = nearest(wanted[:100], [each.name for each in known])
            raise BadInput(f"no trunk {wanted[:100]}{hint}; see `openstack network trunk list`")
    if len(found) > 1:
        ids = ", ".join(each.id for each in found[:5])
        raise BadInput(f"{len(found)} trunks match {wanted}; give the id of one: {ids}")
    return found[0]


def ports(api: Neutron, ids: Iterable[str]) -> dict[str, NeutronPort]:
    return {port.id: port for port in reads.ports(api, "id", ids)}


def parent(api: Neutron, of: Trunk) -> NeutronPort:
    for port in reads.ports(api, "id", [of.parent_id]):
        return port
    raise BadInput(f"the parent port of trunk {of.label} cannot be read; use an admin's account")


def active(api: Neutron, ids: Collection[str]) -> set[str]:
    """The server filters, so polling is cheap for it while the ports are DOWN."""
    return {data["id"] for data in api.list_by("ports", ["id"], "id", ids, status="ACTIVE")}


def networks(api: Neutron, ids: Iterable[str]) -> list[Network]:
    return list(map(parse_network, api.list_by("networks", NETWORK_FIELDS, "id", ids)))


def _named(api: Neutron, resource: str, fields: Sequence[str], names: set[str]) -> Iterable[Json]:
    """All that have one of these as their id or their name."""
    ids = {name.lower() for name in names if _UUID.fullmatch(name)}
    found = {data["id"]: data for data in api.list_by(resource, fields, "id", ids)}
    others = [name for name in names if name and name.lower() not in found]
    found.update((data["id"], data) for data in api.list_by(resource, fields, "name", others))
    return found.values()


def ports_named(api: Neutron, names: set[str]) -> list[NeutronPort]:
    return list(map(reads.parse_port, _named(api, "ports", reads.PORT_FIELDS, names)))


def networks_named(api: Neutron, names: set[str]) -> list[Network]:
    return list(map(parse_network, _named(api, "networks", NETWORK_FIELDS, names)))


def marked(api: Neutron, resource: str, fields: Sequence[str], mark: str) -> Iterable[Json]:
    """The description is compared here too, because a server may ignore an unknown filter."""
    listed = api.list(resource, [*fields, "description"], description=mark)
    return [data for data in listed if data.get("description") == mark]
