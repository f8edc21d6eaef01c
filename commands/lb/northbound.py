"""Reads the part of the northbound database that a request needs."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cache

from neutop.commands.lb.request import BALANCER, Kind, Name
from neutop.node.clients.ovsdb.leader import LeaderClient
from neutop.node.clients.ovsdb.operations import identified
from neutop.node.clients.ovsdb.query import Row, members, selection
from neutop.node.common.errors import Unavailable
from neutop.node.model.balancers import KUBERNETES, owner_of

TABLES: Mapping[Kind, str] = {
    BALANCER: "Load_Balancer",
    "group": "Load_Balancer_Group",
    "switch": "Logical_Switch",
    "router": "Logical_Router",
}
MARK = {"neutop": "lb-apply"}
_EXTRAS = "options", "health_check", "selection_fields", "ip_port_mappings"
_BALANCER = " ".join(("_uuid _version name protocol vips external_ids", *_EXTRAS))
_HOLDER = "_uuid name external_ids load_balancer load_balancer_group"
_NEUTRON_NAMES = "neutron:network_name", "neutron:router_name"
_KUBERNETES_GROUPS = "clusterLBGroup", "clusterSwitchLBGroup", "clusterRouterLBGroup"


@dataclass(slots=True)
class Balancer:
    name: str
    protocol: str | None
    vips: dict[str, str]
    external_ids: dict[str, str]
    extras: tuple[object, ...]
    """The columns that neutop never writes."""
    version: str = field(compare=False)
    """The server changes it at each write to the row, and at a restart."""


@dataclass(slots=True)
class Holder:
    """A group, a switch or a router."""

    kind: Kind
    name: str
    external_ids: dict[str, str]
    members: frozenset[str]


@dataclass
class Snapshot:
    identity: str
    """The id of the global row, which identifies the database."""
    nb_cfg: int
    names: dict[str, Name]
    """Of every load balancer and group, and of every switch and router if those were read."""
    balancers: dict[str, Balancer]
    """Only those that were asked for."""
    holders: dict[str, Holder]

    def __post_init__(self) -> None:
        self.owner = cache(self._owner)
        self.held_by = defaultdict[str, list[str]](list)
        self._ids = defaultdict[Name, list[str]](list)
        self._aliases = defaultdict[Name, list[str]](list)
        for uuid, name in self.names.items():
            self._ids[name].append(uuid)
        for uuid, holder in self.holders.items():
            for alias in filter(None, (uuid, *map(holder.external_ids.get, _NEUTRON_NAMES))):
                self._aliases[Name(holder.kind, alias)].append(uuid)
            for member in holder.members:
                self.held_by[member].append(uuid)

    def find(self, name: Name) -> list[str]:
        """As in ovn-nbctl, a switch or router is also found by its id, or its name in Neutron."""
        return self._ids.get(name) or self._aliases.get(name, [])

    def _owner(self, uuid: str) -> str | None:
        """The system that manages the row, and would overwrite a change to it."""
        kind, name = self.names[uuid]
        row = self.balancers.get(uuid) or self.holders.get(uuid)
        keys = row.external_ids if row else {}
        if kind == "group":  # It has no external_ids.
            return KUBERNETES if name.endswith(_KUBERNETES_GROUPS) else None
        if owner := owner_of(name, keys):
            return owner
        inside = row.members if isinstance(row, Holder) else ()
        groups = (each for each in inside if each in self.holders)
        return next(filter(None, map(self.owner, groups)), None)


def read(
    client: LeaderClient, names: Collection[str], *, datapaths: bool, ids: Collection[str] = ()
) -> Snapshot:
    """The load balancers of these names or ids. ``datapaths`` adds the switches and routers."""
    kinds: list[Kind] = ["switch", "router"] if datapaths else []
    root, listed, *tables = client.select(
        selection("NB_Global", "_uuid nb_cfg"),
        selection(TABLES[BALANCER], "_uuid name"),
        selection(TABLES["group"], "_uuid name load_balancer"),
        *(selection(TABLES[kind], _HOLDER) for kind in kinds),
    )
    if not root:
        reason = f"the database at {client.remote} has never been initialised"
        raise Unavailable(reason, "Start ovn-northd on it.")
    holders = {
        row["_uuid"]: _holder(kind, row)
        for kind, rows in zip(["group", *kinds], tables, strict=True)
        for row in rows
    }
    known = {row["_uuid"]: Name(BALANCER, row["name"]) for row in listed}
    wanted = {uuid for uuid, name in known.items() if name.text in names or uuid in ids}
    balancers = _balancers(client, wanted, len(known))
    for uuid in wanted - balancers.keys():  # Deleted between the two reads.
        del known[uuid]
    known |= {uuid: Name(holder.kind, holder.name) for uuid, holder in holders.items()}
    return Snapshot(root[0]["_uuid"], root[0]["nb_cfg"], known, balancers, holders)


def _balancers(client: LeaderClient, wanted: set[str], among: int) -> dict[str, Balancer]:
    table = TABLES[BALANCER]
    if len(wanted) > among / 2:
        answers = client.select(selection(table, _BALANCER))
    else:
        answers = client.select(*(selection(table, _BALANCER, identified(u)) for u in wanted))
    return {
        row["_uuid"]: Balancer(
            row["name"],
            row["protocol"],
            row["vips"],
            row["external_ids"],
            tuple(row[column] for column in _EXTRAS),
            row["_version"],
        )
        for rows in answers
        for row in rows
        if row["_uuid"] in wanted
    }


def _holder(kind: Kind, row: Row) -> Holder:
    held = (*members(row["load_balancer"]), *members(row.get("load_balancer_group")))
    return Holder(kind, row["name"], row.get("external_ids", {}), frozenset(held))
