"""The node at a glance: its sources, its counts and their trends, and what needs attention."""

from collections.abc import Callable, Iterator, Sized
from typing import Annotated, NamedTuple

from neutop.node.backends.choice import backend_of
from neutop.node.common import units
from neutop.node.diagnosis.trunks import trunk_keys
from neutop.node.engine.rows import Column, everything, own_key
from neutop.node.engine.state import Node
from neutop.node.evidence import rpc, timeouts
from neutop.node.model.host import RESOURCES, Pressure
from neutop.node.model.kernel import Namespace, Neighbour
from neutop.node.model.ovn import OVN_SOURCES
from neutop.node.model.status import Clock, Finding, Gap, Health, Loss, Sample
from neutop.node.model.switch import Bridge, Port
from neutop.node.views.view import Relation, Tone, View

NODE_SOURCES = (
    *("ovsdb", "netlink", "amqp", *OVN_SOURCES, "logs", "api", "config", "libvirt"),
    *("network", "datapath", "host", "stacks", "recorder"),
)


class SourceRow(NamedTuple):
    name: Annotated[str, Column("Source", "Where the data comes from")]
    state: Annotated[str, Column("State", "starting, live, stale, absent or denied")]
    reason: Annotated[str, Column("Detail", "What it reads, or why it cannot")]
    remedy: Annotated[str | None, Column("", "What to do about it")]
    since: Annotated[float, Column("", "When it entered this state", moment=True)]
    skipped: Annotated[int, Column("", "Unreadable log lines, or dropped packets")]


def source_row(node: Node, name: str) -> SourceRow | None:
    health, loss = node.get(Health, name), node.get(Loss, name)
    if health is None:
        return None
    reason = health.reason + (f"; {units.plural(loss.count, loss.unit)}" if loss else "")
    skipped = loss.count if loss else 0
    if gaps := [gap.reason for gap in node.all(Gap).values() if gap.source == name]:
        reason = f"incomplete: {'; '.join(sorted(gaps))}. {reason}"
    return SourceRow(name, health.state, reason, health.remedy or None, health.since, skipped)


def _tried(node: Node, row: SourceRow) -> list[tuple[str, str]]:
    health = node.get(Health, row.name)
    return [("tried", place) for place in health.tried] if health else []


_SOURCE_TONES: dict[str, Tone] = {"stale": "bad", "absent": "warn", "denied": "warn"}

SOURCES = View(
    name="sources",
    help="Each source's health",
    row_type=SourceRow,
    keys=lambda node: node.all(Health),
    row=source_row,
    on={Health: own_key, Loss: own_key, Gap: lambda node, gap: [gap.source]},
    uses=NODE_SOURCES,
    order=lambda row: (*NODE_SOURCES, row.name).index(row.name),
    tone=lambda row: _SOURCE_TONES.get(row.state),
    detail=_tried,
)


def _size(source: str, facts: Callable[[Node], Sized]) -> Callable[[Node], float | None]:
    return lambda node: len(facts(node)) if node.live(source) else None


def _trunks(node: Node) -> float | None:
    return len(trunk_keys(node)) if all(map(node.live, backend_of(node).trunk_sources)) else None


def _timeouts(node: Node) -> float | None:
    return timeouts.total(node, node.now - 3600) if node.live("logs") else None


def _latency(percent: int) -> Callable[[Node], float | None]:
    return lambda node: units.percentile(rpc.latencies_since(node, node.now - 60), percent)


MEASURES: dict[str, Callable[[Node], float | None]] = {
    "bridges": _size("ovsdb", lambda node: node.all(Bridge)),
    "ports": _size("ovsdb", lambda node: node.all(Port)),
    "trunks": _trunks,
    "namespaces": _size("netlink", lambda node: node.all(Namespace)),
    "neighbours": _size("netlink", lambda node: node.all(Neighbour)),
    "rpc_pending": lambda node: len(rpc.all_pending(node)) if rpc.sees_pending(node) else None,
    "rpc_p50_seconds": _latency(50),
    "rpc_p99_seconds": _latency(99),
    "rpc_timeouts": _timeouts,
}


def sample(node: Node) -> Sample:
    measures = ((name, measure(node)) for name, measure in MEASURES.items())
    pressures = ((it.resource, it.ten_seconds) for it in node.all(Pressure).values())
    return Sample(node.now, (*measures, *pressures))


class MeasureRow(NamedTuple):
    measure: Annotated[
        str, Column("Measure", "Latencies cover the last minute, and timeouts the last hour")
    ]
    value: Annotated[float | None, Column("Value", "None if unknown", "{:,g}".format, True)]
    trend: Annotated[tuple[float | None, ...], Column("", "Earlier values, 5 s apart")]


def _trends(node: Node) -> dict[str, tuple[float | None, ...]]:
    samples = [dict(each.values) for each in node.all(Sample).values()]
    return {name: tuple([each.get(name) for each in samples]) for name in (*MEASURES, *RESOURCES)}


def _measure_row(node: Node, name: str) -> MeasureRow:
    return MeasureRow(name, MEASURES[name](node), node.derived(_trends, Sample)[name])


def pressure_row(node: Node, resource: str) -> MeasureRow:
    it = node.get(Pressure, resource) if node.live("host") else None
    trend = node.derived(_trends, Sample)[resource]
    return MeasureRow(resource, it.ten_seconds if it else None, trend)


OVERVIEW = View(
    name="overview",
    help="Counts and their trends",
    row_type=MeasureRow,
    keys=lambda node: MEASURES,
    row=_measure_row,
    on={Clock: everything},  # The clock moves with every batch of changes.
    uses=("ovsdb", "netlink", "amqp", "logs", "config", "ovn-sb", "stacks"),
    order=lambda row: list(MEASURES).index(row.measure),
)


class FindingRow(NamedTuple):
    severity: Annotated[str, Column("Severity", "critical, warning or info")]
    subject: Annotated[str, Column("Subject", "What it is about")]
    summary: Annotated[str, Column("Finding", "What is wrong")]
    code: Annotated[str, Column("Code", "A name that stays the same in every release", drop=2)]
    since: Annotated[float, Column("Since", "When it was first seen", moment=True, drop=1)]
    cure: Annotated[str | None, Column("", "What to run or do")]
    evidence: Annotated[
        tuple[str, ...], Column("", "The log lines, rows or frames that show it", lambda lines: "")
    ]


def _finding_row(node: Node, key: tuple[str, str]) -> FindingRow | None:
    if (it := node.get(Finding, key)) is None:
        return None
    cure = it.cure or None
    return FindingRow(it.severity, it.subject, it.summary, it.code, it.since, cure, it.evidence)


def finding_of(node: Node, row: FindingRow) -> Finding | None:
    return next((f for key, f in node.all(Finding).items() if _finding_row(node, key) == row), None)


def _evidence(node: Node, row: FindingRow) -> list[tuple[str, str]]:
    finding = finding_of(node, row)
    if finding is None:
        return []
    return [("runbook", finding.runbook), *(("evidence", line) for line in finding.evidence)]


def _finding_relations(node: Node, row: FindingRow) -> Iterator[Relation]:
    if (finding := finding_of(node, row)) and finding.view:
        yield Relation("The rows that show it", finding.view, filter=finding.filter)


_SEVERITIES: dict[str, Tone] = {"critical": "bad", "warning": "warn", "info": None}

FINDINGS = View(
    name="findings",
    help="What needs attention",
    row_type=FindingRow,
    keys=lambda node: node.all(Finding),
    row=_finding_row,
    on={Finding: own_key},
    uses=(*NODE_SOURCES, "history"),
    order=lambda row: (list(_SEVERITIES).index(row.severity), row.code, row.subject),
    empty="No fault found in the sources that can be read.",
    tone=lambda row: _SEVERITIES[row.severity],
    detail=_evidence,
    related=_finding_relations,
)
