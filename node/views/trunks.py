"""Trunks and their subports: what the API says beside what is wired.

ML2/OVS gives each trunk a bridge, ``tbr-``. It holds the VM's interface, ``tpt-`` for the parent
and an ``spt-`` for each subport; those are patched to ``tpi-`` and ``spi-`` on br-int.
OVN has none of these: a subport is a logical port with a parent and a tag. So a trunk's key is its
bridge, or on OVN its parent's id.
"""

from collections.abc import Collection, Hashable, Iterator, Mapping
from typing import Annotated, NamedTuple

from neutop.node import indexes, logical, units
from neutop.node.model.agents import LoggedCall, WireCall
from neutop.node.model.cloud import NeutronPort, Trunk, Unlisted
from neutop.node.model.ovn import Binding, Chassis, Role
from neutop.node.model.status import Clock, Health
from neutop.node.model.switch import DEAD_VLAN, Bridge, Port, bridge_of_trunk
from neutop.node.state import Index, Node
from neutop.node.views import rpc
from neutop.node.views.bridges import api_age, describe, port_relations
from neutop.node.views.view import Column, Relation, Tone, View, Within, everything, on_health

_KEY = Column("", "The trunk's bridge, or on OVN its parent's id")
NO_VM = "the bridge has no VM interface"

_PARENTS_BY_BRIDGE = Index(Port, lambda port: [port.bridge] if port.is_trunk_parent else [])
_PARENTS_BY_SUBPORT = Index(Port, lambda port: port.subport_ids if port.is_trunk_parent else [])


def _parent(node: Node, bridge: str) -> Port | None:
    """The VM's interface, or failing that the parent's patch port."""
    ports = node.find(_PARENTS_BY_BRIDGE, bridge)
    return min(ports, key=lambda port: (port.name.startswith("tpt-"), port.name), default=None)


def _trunk(node: Node, parent: Port | None) -> Trunk | None:
    """What the API says, unless that may be out of date."""
    return node.get(Trunk, parent.iface_id) if parent and node.live("api") else None


class _Wanted(NamedTuple):
    trunk_id: str | None
    listed: Mapping[str, int | None] | None
    """By the API, with their VLANs."""
    recorded: Collection[str] = ()
    """By the agent, on the VM's interface. This stands in when the API cannot be asked."""


def _wanted(node: Node, bridge: str) -> _Wanted:
    parent = _parent(node, bridge)
    if trunk := _trunk(node, parent):
        return _Wanted(trunk.id, trunk.vlans)
    return _Wanted(parent.trunk_id, None, parent.subport_ids) if parent else _Wanted(None, None)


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
    trunk_key: Annotated[str, _KEY] = ""


def _is_disabled(node: Node, port_id: str) -> bool:
    port = node.get(NeutronPort, port_id)
    return port is not None and not port.admin_up


def _subport(node: Node, bridge: str, port_id: str, wanted: _Wanted) -> SubportRow | None:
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


def _logical_subport(node: Node, parent_id: str, port_id: str) -> SubportRow | None:
    parent, binding = logical.trunk_parent(node, parent_id), node.get(Binding, port_id)
    trunk, tag = _trunk(node, parent), binding.tag if binding else None
    listed = trunk is not None and port_id in trunk.vlans
    if parent is None or not (listed or (binding and binding.parent == parent_id)):
        return None
    problem = logical.subport_problem(node, binding, parent_id)
    wired, vlan = problem is None, trunk.vlans[port_id] if trunk and listed else tag
    if wired and trunk and not listed:
        problem = "wired, but not on the trunk in the API"
    elif wired and tag != vlan:
        problem = f"wired to VLAN {tag}"
    (name, status, ips), trunk_id = describe(node, port_id), trunk.id if trunk else None
    return SubportRow(
        vlan, name, status, wired, None, ips, parent.bridge, problem, trunk_id, port_id, parent_id
    )


def _subport_keys(node: Node, bridge: str) -> set[tuple[str, str]]:
    if not bridge.startswith("tbr-"):
        trunk = _trunk(node, logical.trunk_parent(node, bridge))
        bound = [binding.name for binding in node.find(logical.BINDINGS_BY_PARENT, bridge)]
        return {(bridge, port_id) for port_id in (*bound, *(trunk.vlans if trunk else ()))}
    wanted = _wanted(node, bridge)
    ports = node.find(indexes.PORTS_BY_BRIDGE, bridge)
    wired = [port.iface_id for port in ports if port.iface_id and port.name.startswith("spt-")]
    return {(bridge, port_id) for port_id in (*wired, *wanted.recorded, *(wanted.listed or ()))}


def _subport_row(node: Node, key: tuple[str, str]) -> SubportRow | None:
    if not key[0].startswith("tbr-"):
        return _logical_subport(node, *key)
    if node.get(Bridge, key[0]) is None:
        return None
    return _subport(node, *key, _wanted(node, key[0]))


def bridges_with(node: Node, port_id: str | None) -> set[str]:
    """The trunk bridges on which a Neutron port is, or should be, the parent or a subport."""
    parents = [trunk.parent_id for trunk in node.find(indexes.TRUNKS_BY_SUBPORT, port_id)]
    ports = [p for each in (port_id, *parents) for p in node.find(indexes.PORTS_BY_IFACE_ID, each)]
    ports += node.find(_PARENTS_BY_SUBPORT, port_id)
    return {port.bridge for port in ports if port.bridge.startswith("tbr-")}


def _trunks_with(node: Node, port_id: str) -> set[str]:
    """The same, with OVN's trunks."""
    binding = node.get(Binding, port_id)
    listing = [trunk.parent_id for trunk in node.find(indexes.TRUNKS_BY_SUBPORT, port_id)]
    return {*bridges_with(node, port_id), port_id, *listing, (binding and binding.parent) or ""}


def _every_trunk(node: Node) -> list[str]:
    return [*node.all(Bridge), *logical.trunk_parents(node)]


def _subports_of_binding(node: Node, binding: Binding) -> list[Hashable]:
    parents = {*_trunks_with(node, binding.name), binding.parent or ""}
    # Where the API's word alone does not make a trunk, its first or last binding does.
    whole = [Within(binding.parent)] if binding.parent and not logical.is_chassis(node) else []
    return [*whole, *((parent, binding.name) for parent in parents)]


def _subports_of_port(node: Node, port: Port) -> Iterator[Hashable]:
    if node.find(logical.BINDINGS_BY_PARENT, port.iface_id) or node.get(Trunk, port.iface_id):
        yield Within(port.iface_id)
    if port.is_trunk_parent:
        yield Within(port.bridge)
    for bridge in {port.bridge, *bridges_with(node, port.iface_id)} if port.iface_id else ():
        yield bridge, port.iface_id


def _subports_of(node: Node, port: NeutronPort | Unlisted) -> list[Hashable]:
    return [(bridge, port.id) for bridge in _trunks_with(node, port.id)]


def _subport_tone(row: SubportRow) -> Tone:
    if not row.wired:
        return "bad"
    return "warn" if row.problem or row.status not in (None, "ACTIVE") else None


SUBPORTS = View(
    name="subports",
    help="Each subport that the API lists or that is wired here",
    row_type=SubportRow,
    keys=lambda node: [key for each in _every_trunk(node) for key in _subport_keys(node, each)],
    keys_within=_subport_keys,
    row=_subport_row,
    on={
        Bridge: lambda node, bridge: [Within(bridge.name)],
        Port: _subports_of_port,
        Trunk: lambda node, trunk: map(Within, _trunks_with(node, trunk.parent_id)),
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


class TrunkRow(NamedTuple):
    name: Annotated[str, Column("Trunk", "Its name, or else its id or its bridge")]
    status: Annotated[str | None, Column("API", "Its status, which says little of its subports")]
    parent: Annotated[
        str | None, Column("Parent", "The parent port's name, or else its id", spare=3)
    ]
    subports: Annotated[int, Column("Subports", "Subports listed or wired", units.count, True)]
    wired: Annotated[int, Column("Wired", "Those that are wired here", units.count, True)]
    active: Annotated[
        int | None, Column("Active", "Subports that are ACTIVE in the API", units.count, True, 1)
    ]
    vlans: Annotated[str, Column("VLANs", "The guest's VLANs", spare=3)]
    bridge: Annotated[str, Column("Bridge", "The trunk's bridge", spare=4)]
    vm_id: Annotated[str | None, Column("VM", "The server's id", units.short, spare=5)]
    problem: Annotated[str | None, Column("Problem", "What is wrong with its wiring", spare=2)]
    call: Annotated[
        str | None, Column("Binding call", "One that is pending, or that timed out", spare=1)
    ]
    trunk_id: Annotated[str | None, Column("", "The trunk's id")]
    parent_id: Annotated[str | None, Column("", "The parent port's id")]
    listed: Annotated[int | None, Column("", "Subports that the API lists")]
    trunk_key: Annotated[str, _KEY] = ""


def spans(numbers: set[int]) -> str:
    """``100-199,300``."""
    starts = sorted(number for number in numbers if number - 1 not in numbers)
    ends = sorted(number for number in numbers if number + 1 not in numbers)
    return ",".join(f"{a}-{b}" if a != b else str(a) for a, b in zip(starts, ends, strict=True))


def _trunk_problem(
    node: Node, parent: Port | None, wanted: _Wanted, subports: list[SubportRow]
) -> str | None:
    if parent is None or parent.name.startswith("tpt-"):
        return NO_VM
    if not (parent.is_trunk_parent or node.live("ovn-sb")):
        return logical.UNKNOWN
    ends = {port.name[:4] for port in node.find(indexes.PORTS_BY_IFACE_ID, parent.iface_id)}
    wired = sum(subport.wired for subport in subports)
    if wired < len(subports):
        return f"{units.count(wired)} of {units.plural(len(subports), 'subport')} wired"
    if not ({"tpt-", "tpi-"} <= ends if parent.is_trunk_parent else parent.installed):
        return "the parent is not wired"
    if faulty := sum(subport.problem is not None for subport in subports):
        return f"{units.plural(faulty, 'subport')} wired wrongly"
    # The agent records the trunk on the VM's interface last of all.
    unfinished = parent.is_trunk_parent and wanted.trunk_id is None
    return "the agent has not finished wiring it" if unfinished else None


def _binding_bridge(call: WireCall | None) -> list[str]:
    binds = call is not None and call.method == "update_subport_bindings"
    return [bridge_of_trunk(call.subject)] if binds and call and call.subject else []


_BINDINGS_BY_BRIDGE = Index(WireCall, _binding_bridge)


def _binding_call(node: Node, bridge: str) -> str | None:
    latest = max(
        node.find(_BINDINGS_BY_BRIDGE, bridge), key=lambda call: call.started, default=None
    )
    call = rpc.call_row(node, latest.message_id) if latest else None
    if call and call.outcome == "pending":
        return f"pending {call.seconds:.0f} s of {call.timeout:g} s"
    return "timed out" if call and call.outcome == "timeout" else None


def _bridges_binding(node: Node, _: Clock) -> list[str]:
    return [
        bridge for call in node.find(rpc.OPEN_ON_WIRE, True) for bridge in _binding_bridge(call)
    ]


def trunk_row(node: Node, key: str) -> TrunkRow | None:
    if key.startswith("tbr-") and node.get(Bridge, key):
        parent, wanted, bridge = _parent(node, key), _wanted(node, key), key
        rows = (_subport(node, *each, wanted) for each in _subport_keys(node, key))
    elif parent := logical.trunk_parent(node, key):
        trunk, bridge = _trunk(node, parent), parent.bridge
        wanted = _Wanted(trunk.id if trunk else None, None)
        rows = (_logical_subport(node, *each) for each in _subport_keys(node, key))
    else:
        return None
    parent_id, subports = parent.iface_id if parent else None, list(filter(None, rows))
    trunk, last_known = _trunk(node, parent), node.get(Trunk, parent_id)
    statuses = [subport.status for subport in subports]
    problem = _trunk_problem(node, parent, wanted, subports)
    return TrunkRow(
        name=(last_known and last_known.name) or units.short(wanted.trunk_id or key),
        status=trunk.status if trunk else None,
        parent=describe(node, parent_id)[0] if parent_id else None,
        subports=len(subports),
        wired=sum(subport.wired for subport in subports),
        active=statuses.count("ACTIVE") if trunk and None not in statuses else None,
        vlans=spans({subport.vlan for subport in subports if subport.vlan is not None}),
        bridge=bridge,
        vm_id=parent.vm_id if parent else None,
        problem=problem,
        call=_binding_call(node, bridge) if problem else None,
        trunk_id=wanted.trunk_id,
        parent_id=parent_id,
        listed=len(trunk.subports) if trunk else None,
        trunk_key=key,
    )


def _trunk_relations(node: Node, row: TrunkRow) -> Iterator[Relation]:
    yield Relation(f"Bridge {row.bridge}", "bridges", row.bridge)
    on_ovn = row.trunk_key != row.bridge
    if row.trunk_id and not on_ovn:
        yield Relation("RPC calls about it", "rpc", filter=row.trunk_id)
    if row.parent_id:
        yield from (each for each in port_relations(node, row.parent_id) if each.view != "logs")
    yield Relation(
        "Log lines", "logs", filter=f"{'' if on_ovn else row.bridge[4:]}|{row.parent_id or ''}"
    )


TRUNKS = View(
    name="trunks",
    help="The trunks on this node",
    row_type=TrunkRow,
    keys=_every_trunk,
    row=trunk_row,
    on={
        Bridge: lambda node, bridge: [bridge.name],
        Port: lambda node, port: [port.bridge, *_trunks_with(node, port.iface_id or "")],
        Trunk: lambda node, trunk: _trunks_with(node, trunk.parent_id),
        NeutronPort: lambda node, port: _trunks_with(node, port.id),
        Unlisted: lambda node, port: _trunks_with(node, port.id),
        Binding: lambda node, it: [it.parent or "", *_trunks_with(node, it.name)],
        Role: everything,
        WireCall: lambda node, call: _binding_bridge(call),
        LoggedCall: lambda node, call: _binding_bridge(node.get(WireCall, call.key)),
        Clock: _bridges_binding,
        Health: on_health("api", "ovn-sb"),
    },
    needs=("ovsdb",),
    uses=("api", "ovn-sb"),
    empty="No trunk is on this node.",
    tone=lambda row: "bad" if row.problem else None if row.status in (None, "ACTIVE") else "warn",
    detail=lambda node, row: api_age(node, "trunk", row.parent_id),
    related=_trunk_relations,
)
