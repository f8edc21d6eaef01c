"""Boots that hang or fail."""

from collections.abc import Iterator
from dataclasses import replace

from neutop.node.backends.choice import backend_of
from neutop.node.common import units
from neutop.node.diagnosis.boots import explain, failed
from neutop.node.diagnosis.boots.table import (
    BOOT_ROWS,
    FAILED_IN_NOVA,
    NOT_BOUND,
    NOT_PLUGGED,
    BootRow,
    boot_of,
)
from neutop.node.diagnosis.boots.verdict import of_departure
from neutop.node.diagnosis.boots.waiting import waits_on
from neutop.node.diagnosis.findings.rule import Symptom, rule
from neutop.node.diagnosis.findings.symptoms import horizon
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.model.facts import Index
from neutop.node.model.remedy import NO_REMEDY, Remedy
from neutop.node.model.timeline import Mark, NamedLogs

_SLOW, _RECENT = 45, 900
_MIGRATION_TIMEOUTS = Index(Mark, lambda mark: [True] if mark.event == "migration-timeout" else [])


def _symptom(
    rows: list[BootRow], summary: str, remedy: Remedy, outcome: str, *, past: bool = False
) -> Symptom:
    first = min(rows, key=lambda row: row.started or 0)
    kind = "port" if first.port_id and first.name != first.server else "server"
    return Symptom(
        f"{kind} {first.name}" if len(rows) == 1 else units.plural(len(rows), "port"),
        summary,
        remedy or Remedy(operation="why", target=first.port_id or first.vm_id or ""),
        tuple(f"{row.port_id or row.vm_id}: {row.note}" for row in rows[:20]),
        "boots",
        f"outcome={outcome}",
        first.started,
        members=[row.port_id or row.vm_id for row in rows],
        past=past,
        identity="ports",
    )


def _recent(node: Node, engine: Engine, outcome: str) -> list[BootRow]:
    rows = engine.table(BOOT_ROWS).rows.values()
    return [
        row for row in rows if row.outcome == outcome and (row.started or node.now) >= horizon(node)
    ]


@rule("boot-slow", "warning", grace=_SLOW)
def boot_slow(engine: Engine) -> Iterator[Symptom]:
    """A port has been plugged for 45 s and is not up, and no other finding says why. Nova fails
    the boot at vif_plugging_timeout. `neutop why` shows the stage that it is in."""
    node = engine.node
    rows = [
        row
        for row in engine.table(BOOT_ROWS).rows.values()
        if row.outcome == "waiting" and row.port_id and (row.seconds is None or row.seconds > _SLOW)
        if (boot := boot_of(node, row))
        and waits_on(node, boot).code not in ("port-failed", "dead-vlan", "migrating")
    ]
    if rows:
        yield _symptom(rows, f"not up: {rows[0].note}", NO_REMEDY, "waiting")


@rule("binding-failed", "critical", explains="dead-vlan")
def binding_failed(engine: Engine) -> Iterator[Symptom]:
    """The server did not bind the port to this host, so it has no network. The usual causes are an
    L2 agent that the server considers dead, and a physical network that is missing from
    bridge_mappings."""
    node = engine.node
    unbound = [row for row in engine.table(BOOT_ROWS).rows.values() if row.note == NOT_BOUND]
    rows = [row for row in unbound if (boot := boot_of(node, row)) and boot.port]
    remedy = backend_of(node).rebind
    if rows:
        yield _symptom(rows, "binding failed", remedy, "failed")
    elif rows := [row for row in unbound if (row.started or 0) >= horizon(node)]:
        last = max(row.started or 0 for row in rows)
        when, past = node.clock.show(last), _is_past(node, last)
        yield _symptom(rows, f"binding failed, last at {when}", remedy, "failed", past=past)


def _is_past(node: Node, last: float) -> bool:
    return node.now - last > _RECENT and not node.get(NamedLogs, None)


def _failures(engine: Engine, note: str, remedy: Remedy) -> Iterator[Symptom]:
    node = engine.node
    rows = [row for row in _recent(node, engine, "failed") if row.note == note]
    last = max(rows, key=lambda row: row.started or 0, default=None)
    if last and (boot := boot_of(node, last)):
        summary = f"{note}, last at {node.clock.show(last.started or 0)}"
        symptom = _symptom(rows, summary, remedy, "failed", past=_is_past(node, last.started or 0))
        yield replace(symptom, evidence=(*failed.verdict(node, boot).evidence, *symptom.evidence))


@rule("plug-failed", "critical", needs="logs")
def plug_failed(engine: Engine) -> Iterator[Symptom]:
    """os-vif, in nova-compute, could not add a port to the switch, so the boot failed before it
    had an interface. Usually it cannot reach the switch's database."""
    return _failures(engine, NOT_PLUGGED, failed.CHECK_OS_VIF)


@rule("nova-failed", "warning", needs="logs")
def nova_failed(engine: Engine) -> Iterator[Symptom]:
    """Nova could not start a server, or put it in ERROR, for a reason that is not a port's binding
    or wiring. The evidence has Nova's own error."""
    return _failures(engine, FAILED_IN_NOVA, explain.CHECK_NOVA)


@rule("migration-timeout", "warning", needs="logs")
def migration_timeout(engine: Engine) -> Iterator[Symptom]:
    """A live migration from this node was aborted, because its destination did not plug the
    port in time. The VM still runs here, and the fault is on the destination."""
    node = engine.node
    marks = [each for each in node.find(_MIGRATION_TIMEOUTS, True) if each.time >= horizon(node)]
    if marks := sorted(marks, key=lambda mark: (mark.time, mark.subject)):
        ports, last = {mark.subject for mark in marks}, marks[-1]
        yield Symptom(
            f"port {last.subject[:8]}" if len(ports) == 1 else units.plural(len(ports), "port"),
            f"a migration from here timed out, last at {node.clock.show(last.time)}",
            of_departure(node, last).remedy,
            tuple(mark.citation for mark in marks[-10:]),
            since=marks[0].time,
            past=_is_past(node, last.time),
            identity="ports",
        )


def _timeouts(engine: Engine, what: str, *, wired: bool) -> Iterator[Symptom]:
    node, rows, last = engine.node, [], 0.0
    for row in _recent(node, engine, "timeout"):
        if boot := boot_of(node, row):
            gave_up, finished = boot.timeline.first["nova-timeout"].time, boot.timeline.finished
            if wired == (finished is not None and finished < gave_up):
                rows.append(row)
                last = max(last, gave_up)
    if rows:
        past = _is_past(node, last)
        yield _symptom(
            rows, f"{what}, last at {node.clock.show(last)}", NO_REMEDY, "timeout", past=past
        )


@rule("nova-not-told", "critical", needs="logs")
def nova_not_told(engine: Engine) -> Iterator[Symptom]:
    """This node wired the port in time, and Nova still gave up waiting for network-vif-plugged. The
    fault is on the controller: the DHCP agent blocks the port, the server cannot notify Nova, or on
    OVN the server drops the event. Add the server's log with --log."""
    return _timeouts(engine, "wired, but Nova was never told", wired=True)


@rule("boot-timeout", "critical", needs="logs")
def boot_timeout(engine: Engine) -> Iterator[Symptom]:
    """Nova gave up on a boot before the port was up on this node. `neutop why` shows what took the
    time."""
    return _timeouts(engine, "Nova gave up waiting", wired=False)
