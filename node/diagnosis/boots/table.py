"""A row for each boot."""

from collections.abc import Hashable, Iterator
from typing import Annotated, NamedTuple

from neutop.node.backends.choice import ON_BACKEND
from neutop.node.common import units
from neutop.node.diagnosis.boots import boot as boots
from neutop.node.diagnosis.boots.verdict import waits_on
from neutop.node.engine.rows import Column, Rows, Within, duration, everything, on_health
from neutop.node.engine.state import Node
from neutop.node.evidence.boot import Boot
from neutop.node.evidence.timeline import WAITING_FOR
from neutop.node.model.agents import Settings
from neutop.node.model.cloud import NeutronPort
from neutop.node.model.facts import Index
from neutop.node.model.ovn import Absent, Binding
from neutop.node.model.status import Health
from neutop.node.model.switch import Port
from neutop.node.model.timeline import STEM, Mark

BootKey = tuple[str, float]
NOT_BOUND = "it is not bound"
_MARKS_BY_BRIDGE = Index(Mark, lambda m: [m.bridge] if (m.bridge or "").startswith("tbr-") else [])


def _left(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds > 0 else "past"


class BootRow(NamedTuple):
    name: Annotated[str, Column("Port", "Its name, or its id")]
    started: Annotated[
        float | None, Column("Began", "The time of its first evidence", moment=True, drop=2)
    ]
    outcome: Annotated[
        str, Column("Outcome", "waiting, up, timeout, failed, disabled, deleted or unknown", drop=1)
    ]
    seconds: Annotated[
        float | None, duration("Took", "From the interface's arrival until it is up, or until now")
    ]
    nova_left: Annotated[
        float | None, Column("Time left", "Time left of Nova's vif_plugging_timeout", _left, True)
    ]
    note: Annotated[str | None, Column("Why", "What it waits on, or its slowest stage")]
    port_id: Annotated[str, Column("", "The port's id; only its start, if no log gave more")]
    vm_id: Annotated[str | None, Column("", "The server's id")]
    slowest_stage: Annotated[str | None, Column("", "The stage that took longest")]


def boot_at(node: Node, key: BootKey) -> Boot | None:
    return {boot.timeline.began or 0.0: boot for boot in boots.boots_of(node, key[0])}.get(key[1])


def boot_of(node: Node, row: BootRow) -> Boot | None:
    return boot_at(node, (row.port_id[:STEM], row.started or 0.0))


def row_of(node: Node, boot: Boot) -> BootRow:
    stage, waiting, seconds = boot.slowest, boot.outcome == "waiting", boot.elapsed(node.now)
    note = None
    if stage:
        note = f"{units.duration(stage.seconds or 0)} waiting for {WAITING_FOR[stage.name]}"
    if waiting:
        note = waits_on(node, boot).text
    elif boot.outcome == "failed":
        note = "its subports were not wired" if "trunk-failed" in boot.timeline.first else NOT_BOUND
    return BootRow(
        boot.name,
        boot.timeline.began,
        boot.outcome,
        None if seconds is None else round(seconds, 3),
        round(boot.deadline - node.now) if waiting and boot.deadline else None,
        note,
        boot.port_id,
        boot.port.vm_id if boot.port else None,
        stage.name if stage else None,
    )


def _boot_row(node: Node, key: BootKey) -> BootRow | None:
    boot = boot_at(node, key)
    return row_of(node, boot) if boot else None


def _keys(node: Node, stem: str) -> list[BootKey]:
    return [(stem, boot.timeline.began or 0.0) for boot in boots.boots_of(node, stem)]


def _marked(node: Node, mark: Mark) -> Iterator[Hashable]:
    yield Within(mark.subject)
    yield from {Within(each.subject) for each in node.find(_MARKS_BY_BRIDGE, mark.subject)}


BOOT_ROWS = Rows(
    name="boots",
    row_type=BootRow,
    keys=lambda node: [key for stem in boots.stems(node) for key in _keys(node, stem)],
    keys_within=_keys,
    ages=lambda row: row.outcome == "waiting",
    row=_boot_row,
    on={
        Mark: _marked,
        Port: lambda node, port: [Within(port.iface_id[:STEM])] if port.is_vm else [],
        NeutronPort: lambda node, port: [Within(port.id[:STEM])],
        Health: on_health("ovsdb", "logs", "api", "ovn-nb", "ovn-sb"),
        Settings: everything,
        **ON_BACKEND,
        Absent: lambda node, absent: [Within(absent.port[:STEM])],
        Binding: lambda node, binding: [] if binding.parent else [Within(binding.name[:STEM])],
    },
)
