"""Boots, and how long each of their stages takes on this node."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

from neutop.node.backends.choice import ON_BACKEND, backend_of
from neutop.node.common import units
from neutop.node.diagnosis.boots import boot as boots
from neutop.node.diagnosis.boots.table import BOOT_ROWS, BootRow, boot_of
from neutop.node.diagnosis.boots.verdict import verdict
from neutop.node.engine.rows import Column, count, duration, everything
from neutop.node.engine.state import Node
from neutop.node.evidence import zones
from neutop.node.evidence.boot import NOVAS, SLOW, SLOW_IN_NOVA, timelines_of
from neutop.node.evidence.timeline import LABELS, PARALLEL
from neutop.node.model.status import Clock
from neutop.node.model.timeline import Guest, Mark, NamedLogs
from neutop.node.views.bridges import port_relations
from neutop.node.views.view import Relation, Tone, View

NEEDS, USES = ("ovsdb", "logs"), ("history", "api", "config", "libvirt", "ovn-sb")


def _zone_gaps(node: Node) -> list[str]:
    offset = node.derived(zones.common_offset, Mark)
    return [f"{zones.describe(offset)}, so a boot can be split into two"] if offset else []


def _tone(row: BootRow) -> Tone:
    if row.outcome in ("timeout", "failed"):
        return "bad"
    if row.slowest_stage in NOVAS and row.outcome != "waiting":
        return "warn" if (row.nova_seconds or 0) >= SLOW_IN_NOVA else None
    if row.seconds is None:
        return "warn" if row.outcome == "waiting" and row.port_id else None
    return "warn" if row.seconds >= SLOW else None


def _detail(node: Node, row: BootRow) -> Iterator[tuple[str, str]]:
    if boot := boot_of(node, row):
        said = verdict(node, boot)
        yield from (("verdict", said.text), ("remedy", str(said.remedy)), ("missing", said.missing))
        yield from (("evidence", line) for line in said.evidence)
        for stage in boot.stages:
            seen = f"{node.clock.show(stage.ended)} {stage.evidence}" if stage.ended else "unseen"
            yield stage.name, seen


def _relations(node: Node, row: BootRow) -> Iterator[Relation]:
    yield from (each for each in port_relations(node, row.port_id) if each.view != "boots")
    label, view, filter = backend_of(node).wiring_view
    yield Relation(label, view, filter=filter)


BOOTS: View[BootRow] = View(
    **vars(BOOT_ROWS),
    help="Ports that are waiting now, and then past boots, newest first",
    needs=NEEDS,
    uses=(*USES, "amqp", "host", "stacks", "recorder"),
    history=(Mark,),
    own_gaps=_zone_gaps,
    order=lambda row: (
        (0, row.started or 0) if row.outcome == "waiting" else (1, -(row.started or 0))
    ),
    empty="No boot has been seen, now or in the last day's logs.",
    tone=_tone,
    detail=_detail,
    related=_relations,
)

_WINDOWS = {"hour": 3600, "day": 86400}
_STAGES = [*(name for name in LABELS if name not in ("logical", "nova", *PARALLEL)), "total"]


class StageRow(NamedTuple):
    stage: Annotated[str, Column("Stage", "The stage", lambda name: LABELS.get(name, name))]
    window: Annotated[str, Column("Last", "hour or day; in named logs, up to their last boot")]
    boots: Annotated[int, count("Boots", "Those in which its start and its end were seen")]
    median: Annotated[float | None, duration("Median", "Its median time")]
    p90: Annotated[float | None, duration("p90", "90th percentile")]
    max: Annotated[float | None, duration("Max", "Its longest time")]


def _timings(node: Node) -> dict[str, list[tuple[float, float]]]:
    """For each stage, when each boot began and how long that stage took."""
    timings: dict[str, list[tuple[float, float]]] = {name: [] for name in _STAGES}
    for stem in {mark.subject for mark in node.all(Mark).values()}:
        for line in timelines_of(node, stem):
            stages = boots.stages_of(node, line)
            exact = [(s.name, s.seconds) for s in stages if s.exact and s.name in timings]
            for name, seconds in (*exact, ("total", line.seconds)):
                if seconds is not None:
                    timings[name].append((line.began or 0, round(seconds, 3)))
    return timings


def _stage_row(node: Node, key: tuple[str, str]) -> StageRow | None:
    window, name = key
    timings = node.derived(_timings, Mark, Guest, *ON_BACKEND)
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
    on={Mark: everything, Clock: everything, NamedLogs: everything, **ON_BACKEND},
    needs=NEEDS,
    uses=("history",),
    history=(Mark,),
    own_gaps=_zone_gaps,
    order=lambda row: (row.window == "day", _STAGES.index(row.stage)),
    empty="No stage of any boot has been timed.",
)
