"""Each trunk and subport on this node: what the API says, beside what is wired."""

from collections.abc import Hashable
from typing import Annotated, NamedTuple

from neutop.node.backends.choice import BACKENDS, WIRINGS, wiring_of
from neutop.node.backends.ml2_ovn import northbound
from neutop.node.backends.ml2_ovn.trunks import changed_by_binding
from neutop.node.backends.trunks import (
    NO_LOCAL_VLAN,
    TRUNK_KEY,
    LocalTrunk,
    SubportRow,
    listed_trunk,
)
from neutop.node.common import units
from neutop.node.engine.rows import Column, Rows, Within, count, everything, on_health
from neutop.node.engine.state import Node
from neutop.node.evidence import rpc
from neutop.node.evidence.ports import describe
from neutop.node.model.agents import LoggedCall, WireCall
from neutop.node.model.cloud import NeutronPort, Trunk, Unlisted
from neutop.node.model.facts import Index
from neutop.node.model.jobs import Job
from neutop.node.model.ovn import Binding, LogicalPort, Role
from neutop.node.model.ovn_health import Chassis
from neutop.node.model.remedy import Remedy, recover_subports
from neutop.node.model.status import Clock, Health
from neutop.node.model.switch import Bridge, Port, bridge_of_trunk


class TrunkRow(NamedTuple):
    name: Annotated[str, Column("Trunk", "Its name, or its id or its bridge")]
    status: Annotated[str | None, Column("API", "Its status, which says little of its subports")]
    parent: Annotated[str | None, Column("Parent", "The parent port's name, or its id", drop=3)]
    subports: Annotated[int, count("Subports", "Subports listed or wired")]
    wired: Annotated[int, count("Wired", "Those that are wired here")]
    active: Annotated[int | None, count("Active", "Subports that are ACTIVE in the API", drop=1)]
    vlans: Annotated[str, Column("VLANs", "The guest's VLANs", drop=3)]
    bridge: Annotated[str, Column("Bridge", "The trunk's bridge", drop=4)]
    vm_id: Annotated[str | None, Column("VM", "The server's id", units.short, drop=5)]
    problem: Annotated[str | None, Column("Problem", "What is wrong with its wiring", drop=2)]
    call: Annotated[str | None, Column("Binding call", "One that is pending or timed out", drop=1)]
    trunk_id: Annotated[str | None, Column("", "The trunk's id")]
    parent_id: Annotated[str | None, Column("", "The parent port's id")]
    listed: Annotated[int | None, Column("", "Subports that the API lists")]
    trunk_key: Annotated[str, TRUNK_KEY] = ""
    job: Annotated[str | None, Column("", "The job that is changing its subports now")] = None


def spans(numbers: set[int]) -> str:
    """``100-199,300``."""
    starts = sorted(number for number in numbers if number - 1 not in numbers)
    ends = sorted(number for number in numbers if number + 1 not in numbers)
    return ",".join(f"{a}-{b}" if a != b else str(a) for a, b in zip(starts, ends, strict=True))


def _problem(trunk: LocalTrunk, subports: list[SubportRow], job: str | None) -> str | None:
    if trunk.unusable:
        return trunk.unusable
    ready = sum(subport.wired and not subport.problem for subport in subports)
    if job and ready < len(subports):
        return f"job {job} is running: {units.count(ready)} of {units.count(len(subports))} ready"
    wired = sum(subport.wired for subport in subports)
    if wired < len(subports):
        return f"{units.count(wired)} of {units.plural(len(subports), 'subport')} wired"
    if not trunk.parent_wired:
        return "the parent is not wired"
    if faulty := sum(subport.problem not in (None, NO_LOCAL_VLAN) for subport in subports):
        return f"{units.plural(faulty, 'subport')} wired wrongly"
    if ready < len(subports):
        return f"{units.plural(len(subports) - ready, 'subport')} with {NO_LOCAL_VLAN}"
    return None if trunk.finished else "the agent has not finished wiring it"


def _binding_bridge(call: WireCall | None) -> list[str]:
    binds = call is not None and call.method == "update_subport_bindings"
    return [bridge_of_trunk(call.subject)] if binds and call and call.subject else []


_TRUNKS_BY_NAME = Index(Trunk, lambda trunk: [trunk.name])
_RUNNING_JOBS = Index(Job, lambda job: [job.trunk] if job.state == "running" else [])
_BINDINGS_BY_BRIDGE = Index(WireCall, _binding_bridge)


def _binding_call(node: Node, bridge: str) -> str | None:
    latest = max(node.find(_BINDINGS_BY_BRIDGE, bridge), key=lambda it: it.started, default=None)
    call = rpc.call_row(node, latest.message_id) if latest else None
    if call and call.outcome == "pending":
        return f"pending {call.seconds:.0f} s of {call.timeout:g} s"
    return "timed out" if call and call.outcome == "timeout" else None


def _bridges_binding(node: Node, _: Clock) -> list[str]:
    return [name for call in node.find(rpc.OPEN_ON_WIRE, True) for name in _binding_bridge(call)]


def trunk_row(node: Node, key: str) -> TrunkRow | None:
    wiring = wiring_of(key)
    if (local := wiring.trunk(node, key)) is None:
        return None
    parent, parent_id = local.parent, local.parent.iface_id if local.parent else None
    rows = (wiring.subport(node, key, port_id) for port_id in wiring.subport_ids(node, key))
    subports = list(filter(None, rows))
    trunk, last_known = listed_trunk(node, parent), node.get(Trunk, parent_id)
    name = (last_known and last_known.name) or local.name or units.short(local.trunk_id or key)
    job = min((each.id for each in node.find(_RUNNING_JOBS, name)), default=None)
    statuses, problem = [subport.status for subport in subports], _problem(local, subports, job)
    return TrunkRow(
        name=name,
        status=trunk.status if trunk else None,
        parent=describe(node, parent_id)[0] if parent_id else None,
        subports=len(subports),
        wired=sum(subport.wired for subport in subports),
        active=statuses.count("ACTIVE") if trunk and None not in statuses else None,
        vlans=spans({subport.vlan for subport in subports if subport.vlan is not None}),
        bridge=local.bridge,
        vm_id=parent.vm_id if parent else None,
        problem=problem,
        call=_binding_call(node, local.bridge) if problem else None,
        trunk_id=local.trunk_id,
        parent_id=parent_id,
        listed=len(trunk.subports) if trunk else None,
        trunk_key=key,
        job=job,
    )


def remedy_for(node: Node, row: TrunkRow) -> Remedy:
    """It names the trunk by its name, if that is unique and can be typed."""
    trunk = node.get(Trunk, row.parent_id)
    name = trunk.name if trunk else ""
    can_be_typed = name and name.isprintable() and not name.startswith("-")
    if not (can_be_typed and len(node.find(_TRUNKS_BY_NAME, name)) == 1):
        name = row.trunk_id or row.bridge
    return wiring_of(row.trunk_key).remedy(recover_subports(name), row.trunk_id)


def trunk_keys(node: Node) -> list[str]:
    return [key for wiring in WIRINGS for key in wiring.keys(node)]


def trunks_with(node: Node, port_id: str) -> set[str]:
    return {key for wiring in WIRINGS for key in wiring.keys_with(node, port_id)}


def _subport_keys(node: Node, key: str) -> list[tuple[str, str]]:
    return [(key, port_id) for port_id in wiring_of(key).subport_ids(node, key)]


def _subports_of(node: Node, port: NeutronPort | Unlisted) -> list[Hashable]:
    return [(key, port.id) for key in trunks_with(node, port.id)]


TRUNK_ROWS = Rows(
    name="trunks",
    row_type=TrunkRow,
    keys=trunk_keys,
    row=trunk_row,
    on={
        Bridge: lambda node, bridge: [bridge.name],
        Port: lambda node, port: [port.bridge, *trunks_with(node, port.iface_id or "")],
        Trunk: lambda node, trunk: trunks_with(node, trunk.parent_id),
        NeutronPort: lambda node, port: trunks_with(node, port.id),
        Unlisted: lambda node, port: trunks_with(node, port.id),
        Binding: lambda node, it: [it.parent or "", *trunks_with(node, it.name)],
        LogicalPort: lambda node, port: northbound.trunk_keys_of(port),
        Role: everything,
        WireCall: lambda node, call: _binding_bridge(call),
        LoggedCall: lambda node, call: _binding_bridge(node.get(WireCall, call.key)),
        Clock: _bridges_binding,
        Job: lambda node, job: trunk_keys(node) if job.trunk and job.state == "running" else (),
        Health: on_health("api", "ovn-sb"),
    },
)

SUBPORT_ROWS = Rows(
    name="subports",
    row_type=SubportRow,
    keys=lambda node: [key for each in trunk_keys(node) for key in _subport_keys(node, each)],
    keys_within=_subport_keys,
    row=lambda node, key: wiring_of(key[0]).subport(node, *key),
    on={
        Bridge: lambda node, bridge: [Within(bridge.name)],
        Port: lambda node, port: [key for b in BACKENDS for key in b.trunks.changed_by(node, port)],
        Trunk: lambda node, trunk: map(Within, trunks_with(node, trunk.parent_id)),
        Binding: changed_by_binding,
        LogicalPort: northbound.changed_by,
        Chassis: everything,
        Role: everything,
        NeutronPort: _subports_of,
        Unlisted: _subports_of,
        Health: on_health("api", "ovn-sb"),
    },
)
