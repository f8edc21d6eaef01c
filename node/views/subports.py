"""Subports: what the API says beside what is wired.

ML2/OVS gives each trunk a bridge, ``tbr-``. It holds the VM's interface, ``tpt-`` for the parent
and an ``spt-`` for each subport; those are patched to ``tpi-`` and ``spi-`` on br-int.
OVN has none of these: a subport is a logical port with a parent and a tag. So a trunk's key is its
bridge, or on OVN its parent's id.
"""

from collections.abc import Collection, Hashable, Iterator, Mapping
from typing import Annotated, NamedTuple

from neutop.node.backends.ml2_ovn import bindings
from neutop.node.engine.state import Node
from neutop.node.model import indexes
from neutop.node.model.cloud import NeutronPort, Trunk, Unlisted
from neutop.node.model.facts import Index
from neutop.node.model.ovn import Binding, Chassis, Role
from neutop.node.model.status import Health
from neutop.node.model.switch import DEAD_VLAN, Bridge, Port
from neutop.node.views.bridges import api_age, describe, port_relations
from neutop.node.views.view import Column, Relation, Tone, View, Within, everything, on_health

KEY = Column("", "The trunk's bridge, or on OVN its parent's id")

_PARENTS_BY_BRIDGE = Index(Port, lambda port: [port.bridge] if port.is_trunk_parent else [])
_PARENTS_BY_SUBPORT = Index(Port, lambda port: port.subport_ids if port.is_trunk_parent else [])


def parent_of(node: Node, bridge: str) -> Port | None:
    """The VM's interface, or failing that the parent's patch port."""
    ports = node.find(_PARENTS_BY_BRIDGE, bridge)
    return min(ports, key=lambda port: (port.name.startswith("tpt-"), port.name), default=None)


def listed_trunk(node: Node, parent: Port | None) -> Trunk | None:
    """What the API says, unless that may be out of date."""
    return node.get(Trunk, parent.iface_id) if parent and node.live("api") else None


class Wanted(NamedTuple):
    trunk_id: str | None
    listed: Mapping[str, int | None] | None
    """By the API, with their VLANs."""
    recorded: Collection[str] = ()
    """By the agent, on the VM's interface. This stands in when the API cannot be asked."""


def wanted_on(node: Node, bridge: str) -> Wanted:
    parent = parent_of(node, bridge)
    if trunk := listed_trunk(node, parent):
        return Wanted(trunk.id, trunk.vlans)
    return Wanted(parent.trunk_id, None, parent.subport_ids) if parent else Wanted(None, None)


class SubportRow(NamedTuple):
    vlan: Annotated[int | None, Column("VLAN", "The guest's VLAN", number=True)]
    name: Annotated[str, Column("Subport", "The port's name, or else its id")]
    status: Annotated[str | None, Column("API", "The port's status in Neutron")]
    wired: Annotated[bool, Column("Wired", "Both patch ports exist; on OVN, it is up here")]
    local_vlan: Annotated[int | None, Column("Local", "Its VLAN on br-int", number=True, spare=2)]
    ips: Annotated[str | None, Column("Address", "Its fixed addresses", spare=3)]
    bridge: Annotated[str, Column("Bridge", "The trunk's bridge", spare=4)]
    problem: Annotated[str | None, Column("Problem", "How the API and the wiring differ")]
    trunk_id: Annotated[str | None, Column("", "The trunk's id")]
    port_id: Annotated[str, Column("", "The Neutron port's id")]
    trunk_key: Annotated[str, KEY] = ""


def _is_disabled(node: Node, port_id: str) -> bool:
    port = node.get(NeutronPort, port_id)
    return port is not None and not port.admin_up


def patched_subport(node: Node, bridge: str, port_id: str, wanted: Wanted) -> SubportRow | None:
    ends = sorted(node.find(indexes.PORTS_BY_IFACE_ID, port_id), key=lambda end: end.name)
    outer = next((e for e in ends if e.bridge == bridge and e.name.startswith("spt-")), None)
    inner = next((e for e in ends if e.name.startswith("spi-")), None)
    listed = wanted.listed is not None and port_id in wanted.listed
    if not (outer or listed or port_id in wanted.recorded):
        return None
    vlan = wanted.listed[port_id] if wanted.listed and listed else outer.tag if outer else None
    problem = None
    if outer is None or inner is None:
        problem = "one patch port is gone" if outer or inner else "not wired"
    elif outer.error or inner.error:
        problem = outer.error or inner.error
    elif wanted.listed is not None and not listed:
        problem = "wired, but not on the trunk in the API"
    elif outer.tag != vlan:
        problem = f"wired to VLAN {outer.tag}"
    elif inner.tag in (None, DEAD_VLAN) and not _is_disabled(node, port_id):
        problem = "on the dead VLAN" if inner.tag else "no local VLAN yet"
    name, status, ips = describe(node, port_id)
    wired, local = bool(outer and inner), inner.tag if inner else None
    return SubportRow(
        vlan, name, status, wired, local, ips, bridge, problem, wanted.trunk_id, port_id, bridge
    )


def logical_subport(node: Node, parent_id: str, port_id: str) -> SubportRow | None:
    parent, binding = bindings.trunk_parent(node, parent_id), node.get(Binding, port_id)
    trunk, tag = listed_trunk(node, parent), binding.tag if binding else None
    listed = trunk is not None and port_id in trunk.vlans
    if parent is None or not (listed or (binding and binding.parent == parent_id)):
        return None
    problem = bindings.subport_problem(node, binding, parent_id)
    wired, vlan = problem is None, trunk.vlans[port_id] if trunk and listed else tag
    if wired and trunk and not listed:
        problem = "wired, but not on the trunk in the API"
    elif wired and tag != vlan:
        problem = f"wired to VLAN {tag}"
    (name, status, ips), trunk_id = describe(node, port_id), trunk.id if trunk else None
    return SubportRow(
        vlan, name, status, wired, None, ips, parent.bridge, problem, trunk_id, port_id, parent_id
    )


def subport_keys(node: Node, bridge: str) -> set[tuple[str, str]]:
    if not bridge.startswith("tbr-"):
        trunk = listed_trunk(node, bindings.trunk_parent(node, bridge))
        bound = [binding.name for binding in node.find(indexes.BINDINGS_BY_PARENT, bridge)]
        return {(bridge, port_id) for port_id in (*bound, *(trunk.vlans if trunk else ()))}
    wanted = wanted_on(node, bridge)
    ports = node.find(indexes.PORTS_BY_BRIDGE, bridge)
    wired = [port.iface_id for port in ports if port.iface_id and port.name.startswith("spt-")]
    return {(bridge, port_id) for port_id in (*wired, *wanted.recorded, *(wanted.listed or ()))}


def _subport_row(node: Node, key: tuple[str, str]) -> SubportRow | None:
    if not key[0].startswith("tbr-"):
        return logical_subport(node, *key)
    if node.get(Bridge, key[0]) is None:
        return None
    return patched_subport(node, *key, wanted_on(node, key[0]))


def bridges_with(node: Node, port_id: str | None) -> set[str]:
    """The trunk bridges on which a Neutron port is, or should be, the parent or a subport."""
    parents = [trunk.parent_id for trunk in node.find(indexes.TRUNKS_BY_SUBPORT, port_id)]
    ports = [p for each in (port_id, *parents) for p in node.find(indexes.PORTS_BY_IFACE_ID, each)]
    ports += node.find(_PARENTS_BY_SUBPORT, port_id)
    return {port.bridge for port in ports if port.bridge.startswith("tbr-")}


def trunks_with(node: Node, port_id: str) -> set[str]:
    """The same, with OVN's trunks."""
    binding = node.get(Binding, port_id)
    listing = [trunk.parent_id for trunk in node.find(indexes.TRUNKS_BY_SUBPORT, port_id)]
    return {*bridges_with(node, port_id), port_id, *listing, (binding and binding.parent) or ""}


def every_trunk(node: Node) -> list[str]:
    return [*node.all(Bridge), *bindings.trunk_parents(node)]


def _subports_of_binding(node: Node, binding: Binding) -> list[Hashable]:
    parents = {*trunks_with(node, binding.name), binding.parent or ""}
    # Where the API's word alone does not make a trunk, its first or last binding does.
    whole = [Within(binding.parent)] if binding.parent and not bindings.is_chassis(node) else []
    return [*whole, *((parent, binding.name) for parent in parents)]


def _subports_of_port(node: Node, port: Port) -> Iterator[Hashable]:
    if node.find(indexes.BINDINGS_BY_PARENT, port.iface_id) or node.get(Trunk, port.iface_id):
        yield Within(port.iface_id)
    if port.is_trunk_parent:
        yield Within(port.bridge)
    for bridge in {port.bridge, *bridges_with(node, port.iface_id)} if port.iface_id else ():
        yield bridge, port.iface_id


def _subports_of(node: Node, port: NeutronPort | Unlisted) -> list[Hashable]:
    return [(bridge, port.id) for bridge in trunks_with(node, port.id)]


def _subport_tone(row: SubportRow) -> Tone:
    if not row.wired:
        return "bad"
    return "warn" if row.problem or row.status not in (None, "ACTIVE") else None


SUBPORTS = View(
    name="subports",
    help="Each subport that the API lists or that is wired here",
    row_type=SubportRow,
    keys=lambda node: [key for each in every_trunk(node) for key in subport_keys(node, each)],
    keys_within=subport_keys,
    row=_subport_row,
    on={
        Bridge: lambda node, bridge: [Within(bridge.name)],
        Port: _subports_of_port,
        Trunk: lambda node, trunk: map(Within, trunks_with(node, trunk.parent_id)),
        Binding: _subports_of_binding,
        Chassis: everything,
        Role: everything,
        NeutronPort: _subports_of,
        Unlisted: _subports_of,
        Health: on_health("api", "ovn-sb"),
    },
    needs=("ovsdb",),
    uses=("api", "ovn-sb"),
    empty="No subports.",
    tone=_subport_tone,
    detail=lambda node, row: api_age(node, "port", row.port_id),
    related=lambda node, row: [
        Relation("Its trunk", "trunks", row.trunk_key),
        *port_relations(node, row.port_id),
    ],
)
