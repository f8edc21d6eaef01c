"""Trunks that are not what the API says."""

from collections.abc import Iterable, Iterator

from neutop.node.backends.choice import ML2_OVS, wiring_of
from neutop.node.backends.trunks import NO_VM, UNKNOWN, SubportRow
from neutop.node.common import units
from neutop.node.diagnosis.findings.rule import Symptom, rule
from neutop.node.diagnosis.findings.symptoms import about_ports, horizon
from neutop.node.diagnosis.trunks import SUBPORT_ROWS, TRUNK_ROWS, TrunkRow, remedy_for
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.evidence import rpc
from neutop.node.evidence.servers import MARKS_BY_SUBJECT
from neutop.node.model import indexes
from neutop.node.model.cloud import NeutronPort, Reading, Trunk
from neutop.node.model.facts import Index
from neutop.node.model.remedy import Remedy, recover_subports
from neutop.node.model.switch import Port
from neutop.node.model.timeline import Mark, NamedLogs

_BR_INT_PATCHES = Index(Port, lambda port: [True] if port.name.startswith(("tpi-", "spi-")) else [])
_FAILURES = Index(Mark, lambda mark: [True] if mark.event == "trunk-failed" else [])
_WIRING = 30.0
"""How long the agent may take over a trunk's subports while no call of it is open."""


def _read_at(node: Node, trunk: TrunkRow) -> float | None:
    reading = node.get(Reading, ("trunk", trunk.parent_id))
    return reading.time if reading and node.live("api") else None


@rule("trunk-half-wired", "critical", grace=3, explains="rpc-timeout boot-slow trunk-status")
def trunk_half_wired(engine: Engine) -> Iterator[Symptom]:
    """Subports that the API lists have no patch ports here, so their VLANs pass no traffic, even if
    the trunk is ACTIVE. Usually one update_subport_bindings call took longer than
    rpc_response_timeout, and the agent never tries again. `neutop subports recover` wires them with
    no restart. On OVN they are not up in southbound, and wait for northd or for ovn-controller."""
    node = engine.node
    rows = engine.table(TRUNK_ROWS).rows.values() if node.live("ovsdb") else ()
    if trunks := [each for each in rows if each.problem not in (None, NO_VM, UNKNOWN)]:
        faulty, pending = engine.table(SUBPORT_ROWS).derived(_faulty), rpc.pending_calls(node)
        calls = {call.subject: call for call in reversed(pending) if call.subject}
        for trunk in trunks:
            if not wiring_of(key := trunk.trunk_key).waits_for_parent(node, key):
                yield _half_wired(node, trunk, faulty.get(key, []), calls.get(trunk.trunk_id or ""))
    for mark in node.find(_FAILURES, True) if node.get(NamedLogs, None) else ():
        if mark.time >= horizon(node) and mark.subject not in engine.table(TRUNK_ROWS).rows:
            summary = f"the agent gave up wiring it at {node.clock.show(mark.time)}"
            remedy = recover_subports(mark.subject)
            yield Symptom(
                f"trunk {mark.subject}", summary, remedy, (mark.evidence,), since=mark.time
            )


def _faulty(subports: Iterable[SubportRow]) -> dict[str, list[SubportRow]]:
    """The first few of each trunk, with those that are not wired first."""
    found: dict[str, list[SubportRow]] = {}
    for each in sorted((s for s in subports if s.problem), key=lambda s: (s.wired, s.vlan or 0)):
        found.setdefault(each.trunk_key, []).append(each)
    return {key: rows[:10] for key, rows in found.items()}


def _half_wired(
    node: Node, trunk: TrunkRow, faulty: list[SubportRow], call: rpc.CallRow | None
) -> Symptom:
    last = max(node.find(MARKS_BY_SUBJECT, trunk.bridge), key=lambda mark: mark.time, default=None)
    summary, remedy, since = trunk.problem or "", remedy_for(node, trunk), None
    parents = node.find(indexes.PORTS_BY_IFACE_ID, trunk.parent_id)
    # The agent does not wire again what it has wired once.
    is_lost = any(not s.wired and s.port_id in p.subport_ids for s in faulty for p in parents)
    grace = None if is_lost else _WIRING
    evidence = [f"VLAN {each.vlan} {each.port_id}: {each.problem}" for each in faulty]
    if call:
        waited, limit = call.seconds or 0, call.timeout or 0
        summary += f"; binding call pending {waited:.0f} s of {limit:g} s"
        since, grace = call.time, limit / 2
    elif last and last.event == "trunk-failed":
        summary += f"; the agent gave up at {node.clock.show(last.time)}"
        since, grace, evidence = last.time, 0, [last.evidence, *evidence]
    members = [each.port_id for each in faulty] or [""]
    return Symptom(
        f"trunk {trunk.name}",
        summary,
        remedy,
        tuple(evidence),
        "trunks",
        trunk.trunk_key,
        since,
        members,
        grace=grace,
    )


@rule("trunk-orphan", "warning", needs="ovsdb", grace=20)
def trunk_orphan(engine: Engine) -> Iterator[Symptom]:
    """A trunk's bridge has no VM, or patch ports on br-int lead to a bridge that is gone. That is
    normal while a VM is being deleted. If the VM still runs, its trunk bridge was lost, and a hard
    reboot makes it again. If not, check the ports' bindings, and then delete the bridge and the
    patch ports."""
    node = engine.node
    remedy = Remedy("Hard reboot the VM if it should run here; otherwise delete these ports.")
    for trunk in engine.table(TRUNK_ROWS).rows.values():
        if trunk.problem == NO_VM:
            yield Symptom(
                f"bridge {trunk.bridge}", NO_VM, remedy, view="trunks", filter=trunk.bridge
            )
    if ports := node.derived(_unpatched, Port, Trunk):
        evidence = [f"{port.name}: no peer {port.peer}" for port in ports]
        yield about_ports(
            ports, "its patch peer is gone", remedy, evidence, "|".join(p.name for p in ports[:20])
        )


def _unpatched(node: Node) -> list[Port]:
    """If a trunk here still needs the port, that trunk is reported as half wired instead."""
    ends = [port for port in node.find(_BR_INT_PATCHES, True) if not node.get(Port, port.peer)]
    return [port for port in ends if not ML2_OVS.trunks.keys_with(node, port.iface_id or "")]


@rule("subport-elsewhere", "critical", needs="ovsdb api", grace=30, explains="port-disagrees")
def subport_elsewhere(engine: Engine) -> Iterator[Symptom]:
    """A subport is bound to another host than its trunk's parent, as after a live migration, and
    stays DOWN. Removing it from the trunk and adding it again binds it here."""
    node = engine.node
    for row in engine.table(TRUNK_ROWS).rows.values():
        trunk, parent = node.get(Trunk, row.parent_id), node.get(NeutronPort, row.parent_id)
        if trunk and parent and parent.host and not parent.migrating:
            ports = filter(None, (node.get(NeutronPort, each) for each in trunk.vlans))
            if stray := {p.id: p.host for p in ports if p.host not in (None, parent.host)}:
                yield Symptom(
                    f"trunk {row.name}",
                    f"{units.plural(len(stray), 'subport')} bound to another host",
                    remedy_for(node, row),
                    tuple(f"{port_id}: {host}" for port_id, host in stray.items())[:10],
                    "trunks",
                    row.trunk_key,
                    members=stray,
                )


@rule("trunk-status", "warning", needs="ovsdb api", grace=30)
def trunk_status(engine: Engine) -> Iterator[Symptom]:
    """The trunk is fully wired here, but the API does not call it ACTIVE. Traffic flows; tools that
    wait for the status hang. It is seen after live migrations, and when a status update failed."""
    node = engine.node
    for row in engine.table(TRUNK_ROWS).rows.values():
        if row.problem is None and row.status not in (None, "ACTIVE"):
            summary, remedy = f"wired, but {row.status} in the API", remedy_for(node, row)
            yield Symptom(
                f"trunk {row.name}", summary, remedy, (), "trunks", row.trunk_key,
                members=[row.subports], checked=_read_at(node, row),
            )  # fmt: skip
