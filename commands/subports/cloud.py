"""What these operations ask Neutron, and the answers as plain values."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from neutop.node.clients.neutron.client import Json, Neutron, Refused
from neutop.node.common import units
from neutop.node.common.errors import BadInput, Unavailable, nearest
from neutop.node.model import UUID

SUBPORT_OWNER = "trunk:subport"
_UUID = re.compile(UUID, re.IGNORECASE)
_PORT_FIELDS = (
    "id", "name", "description", "network_id", "mac_address", "status", "admin_state_up",
    "device_owner", "device_id", "binding:host_id", "binding:vif_type", "binding:vif_details",
)  # fmt: skip
_NETWORK_FIELDS = "id", "name", "description", "mtu", "subnets"
_TRUNK_FIELDS = "id", "name", "status", "admin_state_up", "port_id", "project_id", "sub_ports"


@dataclass(frozen=True, slots=True)
class Port:
    id: str
    name: str = ""
    network_id: str = ""
    mac: str = ""
    active: bool = False
    admin_up: bool = True
    owner: str = ""
    device_id: str = ""
    host: str = ""
    vif_type: str = ""
    description: str = ""
    on_ovn: bool = False
    shows_binding: bool = True
    """Only an admin sees bindings. To others, every port has no host."""

    @property
    def label(self) -> str:
        return self.name or self.id


@dataclass(frozen=True, slots=True)
class Network:
    id: str
    name: str = ""
    mtu: int = 0
    has_subnet: bool = True
    description: str = ""


@dataclass(frozen=True, slots=True)
class Trunk:
    id: str
    parent_id: str
    name: str = ""
    status: str = "DOWN"
    admin_up: bool = True
    project_id: str = ""
    vlans: Mapping[str, int] = field(default_factory=dict)
    """By port id."""

    @property
    def label(self) -> str:
        return self.name or units.short(self.id)

    @property
    def hold(self) -> str:
        return f"trunk {self.id}"


def _port(data: Json) -> Port:
    return Port(
        data["id"],
        data.get("name") or "",
        data["network_id"],
        data["mac_address"].lower(),
        data["status"] == "ACTIVE",
        data["admin_state_up"],
        data.get("device_owner") or "",
        data.get("device_id") or "",
        data.get("binding:host_id") or "",
        data.get("binding:vif_type") or "",
        data.get("description") or "",
        _is_ovns(data.get("binding:vif_details") or {}),
        "binding:host_id" in data,
    )


def _is_ovns(details: Json) -> bool:
    """An older server does not name the driver, but only the agent's sets ``ovs_hybrid_plug``."""
    if drivers := details.get("bound_drivers"):
        return "ovn" in drivers.values()
    return bool(details.get("port_filter")) and "ovs_hybrid_plug" not in details


def _network(data: Json) -> Network:
    name, description = data.get("name") or "", data.get("description") or ""
    return Network(data["id"], name, data.get("mtu") or 0, bool(data["subnets"]), description)


def _trunk(data: Json) -> Trunk:
    vlans = {each["port_id"]: each["segmentation_id"] for each in data["sub_ports"]}
    name, project = data.get("name") or "", data.get("project_id") or ""
    return Trunk(
        data["id"], data["port_id"], name, data["status"], data["admin_state_up"], project, vlans
    )


def trunks(api: Neutron, **filters: object) -> list[Trunk]:
    try:
        return [_trunk(data) for data in api.list("trunks", _TRUNK_FIELDS, **filters)]
    except Refused as error:
        if error.status != 404:
            raise
        remedy = "Add trunk to Neutron's service_plugins."
        raise Unavailable("this cloud has no trunks", remedy) from None


def trunk(api: Neutron, trunk_id: str) -> Trunk:
    for found in trunks(api, id=trunk_id):
        return found
    raise BadInput(f"trunk {trunk_id} is not at {api.endpoint}; was it deleted?")


def find_trunk(api: Neutron, wanted: str) -> Trunk:
    """By id, name, or the start of an id."""
    if not wanted:
        raise BadInput("name the trunk, by its name or id")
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
        raise BadInput(f"{len(found)} trunks match {wanted}; give one's id: {ids}")
    return found[0]


def ports(api: Neutron, ids: Iterable[str]) -> dict[str, Port]:
    return {data["id"]: _port(data) for data in api.list_by("ports", _PORT_FIELDS, "id", ids)}


def ports_where(api: Neutron, **filters: object) -> list[Port]:
    return [_port(data) for data in api.list("ports", _PORT_FIELDS, **filters)]


def parent(api: Neutron, of: Trunk) -> Port:
    for port in ports(api, [of.parent_id]).values():
        return port
    raise BadInput(f"the parent port of trunk {of.label} cannot be read; use an admin's account")


def active(api: Neutron, ids: Collection[str]) -> set[str]:
    """The server filters, so polling costs it little until a port has something to say."""
    return {data["id"] for data in api.list_by("ports", ["id"], "id", ids, status="ACTIVE")}


def networks(api: Neutron, ids: Iterable[str]) -> list[Network]:
    return [_network(data) for data in api.list_by("networks", _NETWORK_FIELDS, "id", ids)]


def networks_where(api: Neutron, **filters: object) -> list[Network]:
    return [_network(data) for data in api.list("networks", _NETWORK_FIELDS, **filters)]


def _named(api: Neutron, resource: str, fields: tuple[str, ...], names: set[str]) -> list[Json]:
    ids = {name.lower() for name in names if _UUID.fullmatch(name)}
    found = {data["id"]: data for data in api.list_by(resource, fields, "id", ids)}
    others = sorted(name for name in names if name and name.lower() not in found)
    found.update((data["id"], data) for data in api.list_by(resource, fields, "name", others))
    return list(found.values())


def ports_named(api: Neutron, names: set[str]) -> list[Port]:
    """Every port that has one of these as its id or its name."""
    return [_port(data) for data in _named(api, "ports", _PORT_FIELDS, names)]


def networks_named(api: Neutron, names: set[str]) -> list[Network]:
    return [_network(data) for data in _named(api, "networks", _NETWORK_FIELDS, names)]


def cidrs(api: Neutron, project_id: str) -> list[str]:
    return [data["cidr"] for data in api.list("subnets", ["cidr"], project_id=project_id)]


def room(api: Neutron, project_id: str) -> dict[str, int] | None:
    """How many more of each limited resource the project may have. None if it cannot be read."""
    try:
        quota = api.request("GET", f"/quotas/{project_id}/details")["quota"]
    except Refused as error:
        if error.status not in (403, 404):
            raise
        return None
    return {
        resource: max(each["limit"] - each["used"] - each["reserved"], 0)
        for resource, each in quota.items()
        if each["limit"] >= 0
    }


def sees(api: Neutron, project_id: str) -> bool:
    """Whether the account is that project's, or an admin. To others its things seem not to be."""
    try:
        api.request("GET", f"/quotas/{project_id}")
    except Refused as error:
        if error.status not in (403, 404):
            raise
        return error.status == 404
    return True


def agent_is_down(api: Neutron, port: Port) -> bool:
    """On that port's host. False also where that cannot be told: only an admin sees agents."""
    host = port.host
    if port.on_ovn or not host:  # Listing OVN's agents wakes every chassis in the cloud.
        return False
    try:
        agents = list(api.list("agents", ["alive"], host=host, agent_type="Open vSwitch agent"))
    except Refused as error:
        if error.status not in (403, 404):
            raise
        return False
    return bool(agents) and not any(agent["alive"] for agent in agents)
