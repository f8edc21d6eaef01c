"""Every metric at one moment, for prometheus_client to serve from another thread."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import get_args

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from neutop.node.diagnosis.boots.statement import FINE
from neutop.node.diagnosis.boots.table import BootRow, boot_of
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.evidence import gaps, rpc
from neutop.node.metrics import load
from neutop.node.metrics.family import labelled
from neutop.node.metrics.totals import FAILURES, UPDATED, Totals, logs_are_late
from neutop.node.model.ovn_health import Daemon
from neutop.node.model.status import Finding, Health, HealthState, Loss
from neutop.node.views.boots import BOOTS
from neutop.node.views.overview import MEASURES
from neutop.node.views.ovn import OVN

_RECENT = 900
_SIZES = {
    "bridges": "Bridges in OVSDB.",
    "ports": "Interfaces in OVSDB.",
    "trunks": "Trunks on this node.",
    "namespaces": "Network namespaces, the host's own included.",
    "neighbours": "Neighbour entries in all namespaces.",
}
_OVN_COUNTS = {
    "recomputes": "Full recomputes of a node of an OVN daemon's engine.",
    "computes": "Incremental runs of a node of an OVN daemon's engine.",
    "cancels": "Runs of such a node that were cancelled because a recompute was not allowed.",
}


class Snapshot(Collector):
    def __init__(self) -> None:
        self._families: list[Metric] = []

    def take(self, engine: Engine, totals: Totals) -> None:
        node = engine.node
        totals.count(node)
        updated = GaugeMetricFamily(UPDATED, "When these metrics were computed.", node.now)
        families = (
            updated,
            *_health(node, totals),
            *_gauges(engine),
            *_recent_boots(engine),
            *_ovn(engine),
            *load.datapath(node),
            *load.host(node),
            *totals.families(node),
        )
        self._families = [family for family in families if family.samples]

    def collect(self) -> Iterable[Metric]:
        return self._families


def _health(node: Node, totals: Totals) -> Iterator[Metric]:
    healths = node.all(Health).values()
    up = {(it.source,): node.live(it.source) for it in healths}
    yield labelled("neutop_source_up", "Whether the source is live.", "source", up)
    states = {(it.source, s): it.state == s for it in healths for s in get_args(HealthState)}
    help = "1 for the state that the source is in."
    yield labelled("neutop_source_state", help, "source state", states)
    skipped = {(name,): 0 for name in ("amqp", "logs") if node.live(name)}
    skipped |= {(loss.source,): loss.count for loss in node.all(Loss).values()}
    help = "Input that the source could not use, such as dropped packets and unreadable log lines."
    yield labelled("neutop_source_skipped_total", help, "source", skipped)
    partial = {gap.source for gap in gaps.of_sources(node)}
    if totals.has_missed_boots:
        partial.add("logs")
    help = "Whether the source has given only a part of what exists, so that figures are too low."
    values = {(it.source,): it.source in partial for it in healths}
    yield labelled("neutop_source_incomplete", help, "source", values)
    findings = Counter((each.code, each.severity) for each in node.all(Finding).values())
    yield labelled("neutop_findings", "Current findings.", "code severity", findings)


def _gauges(engine: Engine) -> Iterator[Metric]:
    node = engine.node
    for name, help in _SIZES.items():
        if (value := MEASURES[name](node)) is not None:
            yield GaugeMetricFamily(f"neutop_{name}", help, value)
    if rpc.sees_pending(node):
        ages = [call.seconds for call in rpc.pending_calls(node)]
        yield from _waiting("neutop_rpc_pending", "RPC calls with no reply yet", ages)
    if node.live("ovsdb"):
        ages = [r.seconds for r in engine.table(BOOTS).rows.values() if r.outcome == "waiting"]
        yield from _waiting("neutop_boots_waiting", "Ports that are not up yet", ages)


def _recent_boots(engine: Engine) -> Iterator[Metric]:
    """Not a counter, because a boot's cause changes when later evidence comes."""
    node = engine.node
    if BOOTS.outage(node) or logs_are_late(node):
        return
    boots = Counter({("fine", "up", "no"): 0})
    for row in engine.table(BOOTS).rows.values():
        if row.outcome == "waiting" or _ended(node, row) > node.now - _RECENT:
            boots[row.cause, row.outcome, _is_fault(row)] += 1
    help = "Boots that wait now, or that ended in the last 15 minutes."
    yield labelled("neutop_recent_boots", help, "cause outcome fault", boots)


def _ended(node: Node, row: BootRow) -> float:
    times = [(row.started or 0) + (row.seconds or 0)]
    if _is_fault(row) == "yes" and (boot := boot_of(node, row)):
        line = boot.timeline
        marks = *map(line.first.get, FAILURES), line.nova_knows, line.start and line.start.failure
        times += (mark.time for mark in marks if mark)
    return max(times)


def _is_fault(row: BootRow) -> str:
    if row.cause == "unseen" or (row.cause == "undecided" and row.outcome == "unknown"):
        return "unknown"
    return "no" if row.cause in FINE else "yes"


def _ovn(engine: Engine) -> Iterator[Metric]:
    """A leaf counts a recompute on every run of its engine, which does not show the cost."""
    node = engine.node
    answering = {d.name for d in node.all(Daemon).values() if d.answers and node.live("ovn-ctl")}
    rows = [r for r in engine.table(OVN).rows.values() if r.daemon in answering and not r.leaf]
    for key, help in _OVN_COUNTS.items():
        values = {(r.daemon, r.node): getattr(r, key) for r in rows}
        yield labelled(f"neutop_ovn_{key}_total", help, "daemon node", values)


def _waiting(name: str, what: str, ages: list[float | None]) -> Iterator[Metric]:
    yield GaugeMetricFamily(name, f"{what}.", len(ages))
    if known := [age for age in ages or [0] if age is not None]:
        yield GaugeMetricFamily(f"{name}_oldest_seconds", f"{what}: the longest wait.", max(known))
