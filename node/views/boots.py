"""Boots, and how long each of their stages takes on this node."""

from collections.abc import Hashable, Iterator
from typing import Annotated, NamedTuple

from neutop.node.backends.ml2_ovn import bindings
from neutop.node.common import units
from neutop.node.diagnosis.boots import boot as boots
from neutop.node.diagnosis.boots.boot import Boot
from neutop.node.diagnosis.boots.timeline import BESIDE, LABELS
from neutop.node.diagnosis.boots.verdict import SLOW, verdict, waits_on
from neutop.node.engine.state import Node
from neutop.node.model.agents import Settings
from neutop.node.model.cloud import NeutronPort
from neutop.node.model.ovn import Absent, Binding, Role
from neutop.node.model.status import Clock, Health
from neutop.node.model.switch import Port
from neutop.node.model.timeline import STEM, Mark, NamedLogs
from neutop.node.views.bridges import port_relations
from neutop.node.views.view import Column, Relation, Tone, View, Within, everything, on_health

BootKey = tuple[str, float]
NOT_BOUND = "it is not bound"
NEEDS, USES = ("ovsdb", "logs"), ("history", "api", "config", "ovn-sb")


def _left(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds > 0 else "past"


class BootRow(NamedTuple):
    name: Annotated[str, Column("Port", "Its name, or else its id")]
    started: Annotated[float | None, Column("Began", "The first sign of it", moment=True, spare=2)]
    outcome: Annotated[
        str,
        Column("Outcome", "waiting, up, timeout, failed, disabled, deleted or unknown", spare=1),
    ]
    seconds: Annotated[
        float | None,
        Column(
            "Took",
            "From the interface's arrival until it is up, or until now",
            units.duration,
            True,
        ),
    ]
    nova_left: Annotated[
        float | None, Column("Time left", "Time left of Nova's vif_plugging_timeout", _left, True)
    ]
    note: Annotated[str | None, Column("Why", "What it waits on, or its slowest stage")]
    port_id: Annotated[str, Column("", "The port's id; only its start, if no log gave more")]
    vm_id: Annotated[str | None, Column("", "The server's id")]
    slowest_stage: Annotated[str | None, Column("", "The stage that took longest")]


def boot_at(node: Node, key: BootKey) -> Boot | None:
    return next(
        (b for b in boots.boots_of(node, key[0]) if (b.timeline.began or 0.0) == key[1]), None
    )


def boot_of(node: Node, row: BootRow) -> Boot | None:
    return boot_at(node, (row.port_id[:STEM], row.started or 0.0))


def row_of(node: Node, boot: Boot) -> BootRow:
    stage, waiting, seconds = boot.slowest, boot.outcome == "waiting", boot.elapsed(node.now)
    note = f"{LABELS[stage.name]}: {units.duration(stage.seconds or 0)}" if stage else None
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
    yield from {Within(each.subject) for each in node.find(boots.MARKS_BY_BRIDGE, mark.subject)}


def _tone(row: BootRow) -> Tone:
    if row.outcome in ("timeout", "failed"):
        return "bad"
    return (
        "warn"
        if (row.seconds or 0) >= SLOW or (row.outcome == "waiting" and row.seconds is None)
        else None
    )


def _detail(node: Node, row: BootRow) -> Iterator[tuple[str, str]]:
    if boot := boot_of(node, row):
        said = verdict(node, boot)
        yield from (("verdict", said.text), ("cure", said.cure), ("missing", said.missing))
        for stage in boot.stages:
            seen = f"{node.clock.show(stage.ended)} {stage.evidence}" if stage.ended else "unseen"
            yield stage.name, seen


def _relations(node: Node, row: BootRow) -> Iterator[Relation]:
    yield from (each for each in port_relations(node, row.port_id) if each.view != "boots")
    if bindings.is_chassis(node):
        yield Relation("OVN's engines", "ovn")
    else:
        yield Relation("The L2 agent's RPC calls", "rpc", filter="caller=openvswitch-agent")


BOOTS = View(
    name="boots",
    help="Ports that are waiting now, and then past boots, newest first",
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
        Role: everything,
        Absent: lambda node, absent: [Within(absent.port[:STEM])],
        Binding: lambda node, binding: [] if binding.parent else [Within(binding.name[:STEM])],
    },
    needs=NEEDS,
    uses=(*USES, "amqp"),
    order=lambda row: (
        (0, row.started or 0) if row.outcome == "waiting" else (1, -(row.started or 0))
    ),
    empty="No boot has been seen, now or in the last day's logs.",
    tone=_tone,
    detail=_detail,
    related=_relations,
)

_WINDOWS = {"hour": 3600, "day": 86400}
_STAGES = [*(name for name in LABELS if name not in ("logical", "nova", *BESIDE)), "total"]


class StageRow(NamedTuple):
    stage: Annotated[str, Column("Stage", "The stage", lambda name: LABELS.get(name, name))]
    window: Annotated[str, Column("Last", "hour or day; in named logs, up to their last boot")]
    boots: Annotated[int, Column("Boots", "Those in which it was seen whole", units.count, True)]
    median: Annotated[float | None, Column("Median", "Its median time", units.duration, True)]
    p90: Annotated[float | None, Column("p90", "90th percentile", units.duration, True)]
    max: Annotated[float | None, Column("Max", "Its longest time", units.duration, True)]


def _timings(node: Node) -> dict[str, list[tuple[float, float]]]:
    """For each stage, when each boot began and how long that stage took."""
    timings: dict[str, list[tuple[float, float]]] = {name: [] for name in _STAGES}
    for stem in {mark.subject for mark in node.all(Mark).values()}:
        for line in boots.timelines_of(node, stem):
            own = [(s.name, s.seconds) for s in line.stages() if s.exact and s.name in timings]
            for name, seconds in (*own, ("total", line.seconds)):
                if seconds is not None:
                    timings[name].append((line.began or 0, round(seconds, 3)))
    return timings


def _stage_row(node: Node, key: tuple[str, str]) -> StageRow | None:
    window, name = key
    timings = node.derived(_timings, Mark)
    end = node.now
    if node.get(NamedLogs, None):
        end = max((began for each in timings.values() for began, _ in each), default=0)
    seconds = sorted(took for began, took in timings[name] if began >= end - _WINDOWS[window])
    figures = (units.percentile(seconds, percent) for percent in (50, 90, 100))
    return StageRow(name, window, len(seconds), *figures) if seconds else None


BOOT_STAGES = View(
    name="boot-stages",
    help="Each stage's median, p90 and longest time, over the last hour and day",
    row_type=StageRow,
    keys=lambda node: [(window, name) for window in _WINDOWS for name in _STAGES],
    row=_stage_row,
    on={Mark: everything, Clock: everything, NamedLogs: everything},
    needs=NEEDS,
    uses=("history",),
    order=lambda row: (row.window == "day", _STAGES.index(row.stage)),
    empty="No stage of any boot has been seen whole.",
)
