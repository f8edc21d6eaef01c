"""Boots that hang or fail."""

from collections.abc import Iterator

from neutop.node.backends.choice import backend_of
from neutop.node.common import units
from neutop.node.diagnosis.boots.table import BOOT_ROWS, NOT_BOUND, BootRow, boot_of
from neutop.node.diagnosis.boots.verdict import waits_on
from neutop.node.diagnosis.findings.rule import Symptom, rule
from neutop.node.diagnosis.findings.symptoms import horizon
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.model.remedy import NO_REMEDY, Remedy
from neutop.node.model.timeline import NamedLogs

_SLOW = 45


def _symptom(
    rows: list[BootRow], summary: str, remedy: Remedy, outcome: str, *, past: bool = False
) -> Symptom:
    first = min(rows, key=lambda row: row.started or 0)
    return Symptom(
        f"port {first.name}" if len(rows) == 1 else units.plural(len(rows), "port"),
        summary,
        remedy or Remedy(operation="why", target=first.port_id),
        tuple(f"{row.port_id}: {row.note}" for row in rows[:20]),
        "boots",
        f"outcome={outcome}",
        first.started,
        members=[row.port_id for row in rows],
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
        if row.outcome == "waiting" and (row.seconds is None or row.seconds > _SLOW)
        if (boot := boot_of(node, row))
        and waits_on(node, boot).code not in ("port-failed", "dead-vlan")
    ]
    if rows:
        yield _symptom(rows, f"not up: {rows[0].note}", NO_REMEDY, "waiting")


@rule("binding-failed", "critical", explains="dead-vlan")
def binding_failed(engine: Engine) -> Iterator[Symptom]:
    """The server did not bind the port to this host, so it has no network. The usual causes are an
    L2 agent that the server considers dead, and a physical network that is missing from
    bridge_mappings."""
    node = engine.node
    failed = [row for row in engine.table(BOOT_ROWS).rows.values() if row.note == NOT_BOUND]
    rows = [row for row in failed if (boot := boot_of(node, row)) and boot.port]
    remedy = backend_of(node).rebind
    if rows:
        yield _symptom(rows, "binding failed", remedy, "failed")
    elif rows := [row for row in failed if (row.started or 0) >= horizon(node)]:
        when = node.clock.show(max(row.started or 0 for row in rows))
        past = not node.get(NamedLogs, None)
        yield _symptom(rows, f"binding failed, last at {when}", remedy, "failed", past=past)


def _timeouts(engine: Engine, what: str, *, wired: bool) -> Iterator[Symptom]:
    node, rows, last = engine.node, [], 0.0
    for row in _recent(node, engine, "timeout"):
        if boot := boot_of(node, row):
            gave_up, finished = boot.timeline.first["nova-timeout"].time, boot.timeline.finished
            if wired == (finished is not None and finished < gave_up):
                rows.append(row)
                last = max(last, gave_up)
    if rows:
        past = node.now - last > 900 and not node.get(NamedLogs, None)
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
