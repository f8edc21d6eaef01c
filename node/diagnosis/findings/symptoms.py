"""The symptoms that several rules make in the same way."""

from collections.abc import Iterator

from neutop.node.common import units
from neutop.node.diagnosis.findings.rule import Symptom
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.evidence.causes import INCIDENTS_BY_KIND, is_ongoing
from neutop.node.model.remedy import Remedy
from neutop.node.model.switch import Port
from neutop.node.model.timeline import NamedLogs

_REMEMBERED = 3600


def horizon(node: Node) -> float:
    """A fault from before this time is too old for a finding."""
    return 0 if node.get(NamedLogs, None) else node.now - _REMEMBERED


def from_incidents(
    engine: Engine, kind: str, what: str, remedy: Remedy, least: int = 1
) -> Iterator[Symptom]:
    """One symptom for all services together, if there are at least ``least`` log lines."""
    node = engine.node
    runs = [each for each in node.find(INCIDENTS_BY_KIND, kind) if each.last >= horizon(node)]
    if sum(run.count for run in runs) < least:
        return
    runs.sort(key=lambda run: run.last)
    ongoing = [run for run in runs if is_ongoing(node, run)]
    shown = ongoing or runs
    origins, began = sorted({run.origin for run in shown}), min(run.time for run in shown)
    worst = units.duration(max(run.worst for run in shown))
    if sum(run.count for run in shown) > 1:  # The longest need not be the last.
        worst = f"up to {worst}"
    show = node.clock.show
    when = f"since {show(began)}" if ongoing else f"last at {show(runs[-1].last)}"
    yield Symptom(
        origins[0] if len(origins) == 1 else f"{len(origins)} services",
        f"{what.format(worst=worst)}, {when}",
        remedy,
        tuple(f"{node.clock.show(run.time)} x{run.count} {run.citation}" for run in runs[-8:]),
        "logs",
        f"origin={'|'.join(origins)}",
        began,
        past=not ongoing and not node.get(NamedLogs, None),
    )


def about_ports(
    ports: list[Port],
    summary: str,
    remedy: Remedy,
    evidence: list[str],
    filter: str,
    checked: float | None = None,
) -> Symptom:
    subject = f"port {ports[0].name}" if len(ports) == 1 else units.plural(len(ports), "port")
    members = [port.name for port in ports]
    return Symptom(
        subject,
        summary,
        remedy,
        tuple(evidence[:20]),
        "ports",
        filter,
        members=members,
        checked=checked,
        identity="ports",
    )
