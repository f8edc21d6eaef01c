"""Trunks, each summed up from its subports."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

from neutop.node.backends.ml2_ovn import bindings
from neutop.node.common import units
from neutop.node.engine.state import Node
from neutop.node.evidence import rpc
from neutop.node.model import indexes
from neutop.node.model.agents import LoggedCall, WireCall
from neutop.node.model.cloud import NeutronPort, Trunk, Unlisted
from neutop.node.model.facts import Index
from neutop.node.model.ovn import Binding, Role
from neutop.node.model.status import Clock, Health
from neutop.node.model.switch import Bridge, Port, bridge_of_trunk
from neutop.node.views.bridges import api_age, describe, port_relations
from neutop.node.views.subports import (
    KEY,
    SubportRow,
    Wanted,
    every_trunk,
    listed_trunk,
    logical_subport,
    parent_of,
    patched_subport,
    subport_keys,
    trunks_with,
    wanted_on,
)
from neutop.node.views.view import Column, Relation, View, everything, on_health

NO_VM = "the bridge has no VM interface"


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
    trunk_key: Annotated[str, KEY] = ""


def spans(numbers: set[int]) -> str:
    """``100-199,300``."""
    starts = sorted(number for number in numbers if number - 1 not in numbers)
    ends = sorted(number for number in numbers if number + 1 not in numbers)
    return ",".join(f"{a}-{b}" if a != b else str(a) for a, b in zip(starts, ends, strict=True))


def _trunk_problem(
    node: Node, parent: Port | None, wanted: Wanted, subports: list[SubportRow]
) -> str | None:
    if parent is None or parent.name.startswith("tpt-"):
        return NO_VM
    if not (parent.is_trunk_parent or node.live("ovn-sb")):
        return bindings.UNKNOWN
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
        parent, wanted, bridge = parent_of(node, key), wanted_on(node, key), key
        rows = (patched_subport(node, *each, wanted) for each in subport_keys(node, key))
    elif parent := bindings.trunk_parent(node, key):
        trunk, bridge = listed_trunk(node, parent), parent.bridge
        wanted = Wanted(trunk.id if trunk else None, None)
        rows = (logical_subport(node, *each) for each in subport_keys(node, key))
    else:
        return None
    parent_id, subports = parent.iface_id if parent else None, list(filter(None, rows))
    trunk, last_known = listed_trunk(node, parent), node.get(Trunk, parent_id)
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
    keys=every_trunk,
    row=trunk_row,
    on={
        Bridge: lambda node, bridge: [bridge.name],
        Port: lambda node, port: [port.bridge, *trunks_with(node, port.iface_id or "")],
        Trunk: lambda node, trunk: trunks_with(node, trunk.parent_id),
        NeutronPort: lambda node, port: trunks_with(node, port.id),
        Unlisted: lambda node, port: trunks_with(node, port.id),
        Binding: lambda node, it: [it.parent or "", *trunks_with(node, it.name)],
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
