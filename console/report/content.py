"""What a report says. Where a source was not live, it says unknown."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import filterfalse
from typing import Any

from neutop.console import waterfall
from neutop.console.report.blocks import (
    Block,
    Card,
    Code,
    Histogram,
    Note,
    Point,
    Report,
    Scatter,
    Section,
    Table,
    Text,
    Tone,
    Waterfall,
)
from neutop.node.backends.choice import optional_sources
from neutop.node.common import units
from neutop.node.diagnosis.boots.table import BootRow, boot_of
from neutop.node.diagnosis.boots.verdict import verdict
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.evidence import rpc
from neutop.node.evidence.boot import Boot
from neutop.node.evidence.timeline import LABELS
from neutop.node.model.agents import Settings
from neutop.node.model.checks import FINAL, CheckResult
from neutop.node.model.ovn import OVN_SOURCES
from neutop.node.model.remedy import Remedy
from neutop.node.model.status import Finding, Health
from neutop.node.views.boots import BOOT_STAGES, BOOTS
from neutop.node.views.checks import CHECKS, tally
from neutop.node.views.listing import Listing
from neutop.node.views.overview import FINDINGS, MEASURES, SOURCES, finding_of
from neutop.node.views.ovn import OVN, OVN_DAEMONS
from neutop.node.views.propagation import OVN_PROPAGATION, OVN_SERVERS
from neutop.node.views.rpc import RPC, coverage
from neutop.node.views.rpc_totals import RPC_HISTOGRAM, RPC_METHODS
from neutop.node.views.view import View

_MOST_ROWS = 15
_SLOW_CALL = 3.0
_OVN_TABLES: list[tuple[View[Any], str, str]] = [
    (OVN_DAEMONS, "", "name version state cut_off"),
    (OVN_SERVERS, "", "database server role term problem"),
    (OVN_PROPAGATION, "", "name sequence behind"),
    (OVN, "leaf=no", "node daemon recompute_rate recomputes computes cancels"),
]


def report(engine: Engine, origin: str, most_boots: int, about_checks: str) -> Report:
    node = engine.node
    settings = node.get(Settings, "")
    counts = [
        units.plural(int(number), noun)
        for noun in ("bridge", "port", "trunk", "namespace", "neighbour")
        if (number := MEASURES[f"{noun}s"](node)) is not None
    ]
    as_of = f"{node.clock.local(node.now):%F %T %Z}"
    sections = [_findings(engine), _boots(engine, most_boots)]
    if any(node.get(Health, name) for name in OVN_SOURCES):
        sections.append(_ovn(engine))
    if "amqp" not in optional_sources(node) or engine.table(RPC).rows:
        sections.append(_rpc(engine))
    sections += _checks(engine, about_checks), _sources(engine)
    return Report(
        f"neutop report: {settings.host}" if settings and settings.host else "neutop report",
        [f"As of {as_of}, {origin}", *([", ".join(counts) + "."] if counts else [])],
        sections,
    )


def _table(node: Node, view: View[Any], rows: Iterable[Any], keys: str) -> list[Block]:
    rows, columns = list(rows), {key: view.columns[key] for key in keys.split()}
    most = len(rows) if view in (CHECKS, SOURCES) else _MOST_ROWS
    cells = [
        (view.tone(row), [columns[key].show(getattr(row, key), node.clock) for key in columns])
        for row in rows[:most]
    ]
    titles = [column.title or key.capitalize() for key, column in columns.items()]
    table = Table(titles, [column.number for column in columns.values()], cells)
    more = Text(f"And {units.count(len(rows) - most)} more.", "quiet")
    return [table, more] if len(rows) > most else [table] if rows else []


def _worst(tones: Iterable[Tone], otherwise: Tone) -> Tone:
    seen = set(tones)
    return "bad" if "bad" in seen else "warn" if "warn" in seen else otherwise


def _not_live(node: Node, sources: Iterable[str]) -> list[str]:
    down = [name for name in sources if node.get(Health, name) and not node.live(name)]
    return [name for name in down if name not in optional_sources(node)]


def _incomplete(node: Node, view: View[Any]) -> list[Block]:
    return [Text(f"Incomplete, because {reason}.", "warn") for reason in view.incomplete(node)]


def _remedy(remedy: Remedy) -> Iterator[Block]:
    if remedy:
        yield Code("Run", [str(remedy)]) if remedy.operation else Text(str(remedy), label="Do")


def _finding(node: Node, finding: Finding, tone: Tone) -> Card:
    blocks: list[Block] = [Note(finding.runbook), *_remedy(finding.remedy)]
    if any(finding.evidence):
        blocks.append(Code("Evidence", finding.evidence))
    aside = f"{finding.code}, since {node.clock.show(finding.since)}"
    return Card(finding.severity, tone, f"{finding.subject}: {finding.summary}", aside, blocks)


def _findings(engine: Engine) -> Section:
    node = engine.node
    # A missing source has its place in the last section.
    rows = [row for row in Listing(engine, FINDINGS) if row.code != "source-missing"]
    blocks: list[Block] = [
        _finding(node, finding, FINDINGS.tone(row))
        for row in rows
        if (finding := finding_of(node, row))
    ] or [Text(FINDINGS.empty)]
    if not_live := _not_live(node, FINDINGS.uses):
        text = f"Faults that only these sources would show are unknown: {', '.join(not_live)}."
        blocks.append(Text(text, "warn"))
    severities = Counter(row.severity for row in rows)
    headline = ", ".join(f"{count} {severity}" for severity, count in severities.items())
    tone = _worst(
        map(FINDINGS.tone, rows), "quiet" if not_live or FINDINGS.incomplete(node) else "good"
    )
    return Section("Findings", headline or ("none seen" if not_live else "none"), tone, blocks)


def _boot(node: Node, row: BootRow, boot: Boot) -> Card:
    said = verdict(node, boot)
    blocks: list[Block] = [Text(said.text), Waterfall(waterfall.bars(boot, node.clock))]
    if said.missing:
        blocks.append(Text(said.missing, "quiet", "Missing"))
    blocks += _remedy(said.remedy)
    seen = sorted((s.ended, LABELS[s.name], s.evidence) for s in boot.stages if s.ended)
    lines = [f"{node.clock.show(ended)}  {label}: {evidence}" for ended, label, evidence in seen]
    if lines:
        blocks.append(Code("Evidence", lines))
    took = "" if row.seconds is None else f": {units.duration(row.seconds)}"
    began = f", began {node.clock.show(row.started)}" if row.started else ""
    return Card(row.outcome, BOOTS.tone(row), f"{boot.label}{took}", boot.port_id + began, blocks)


def _slowness(row: BootRow, boot: Boot) -> tuple[bool, bool, float]:
    """One that never came up is the slowest. One with no total is ranked by its stages."""
    seconds = row.seconds or (boot.slowest.seconds if boot.slowest else None) or 0
    return BOOTS.tone(row) == "bad", row.outcome == "waiting" and row.seconds is None, seconds


def _boots(engine: Engine, most: int) -> Section:
    node, rows = engine.node, list(Listing(engine, BOOTS))
    if not rows:
        outage = BOOTS.outage(node)
        text = "Unknown: neither OVSDB nor the logs could be read." if outage else BOOTS.empty
        said = [Text(text), *_incomplete(node, BOOTS)]
        return Section("Slowest boots", "unknown" if outage else "none seen", "quiet", said)
    pairs = [
        (row, boot)
        for row in rows
        if BOOTS.tone(row) or row.seconds or row.slowest_stage
        if (boot := boot_of(node, row))
    ]
    pairs.sort(key=lambda pair: _slowness(*pair), reverse=True)
    outcomes = Counter(row.outcome for row in rows).most_common()
    summary = ", ".join(f"{units.count(count)} {outcome}" for outcome, count in outcomes)
    blocks: list[Block] = [Text(f"{units.plural(len(rows), 'boot')} seen: {summary}.")]
    if not_live := _not_live(node, BOOTS.needs):
        blocks.append(Text(f"Without {' and '.join(not_live)}, some stages are unknown.", "warn"))
    blocks += _incomplete(node, BOOTS)
    blocks += [_boot(node, *pair) for pair in pairs[:most]]
    stages = Listing(engine, BOOT_STAGES, filter="window=day")
    if table := _table(engine.node, BOOT_STAGES, stages, "stage boots median p90 max"):
        blocks += Text("Each stage, over the last day's boots:"), *table
    failed = sum(BOOTS.tone(row) == "bad" for row in rows)
    longest = max((row.seconds for row in rows if row.seconds is not None), default=None)
    headline = "none timed" if longest is None else f"up to {units.duration(longest)}"
    if waiting := sum(row.outcome == "waiting" for row in rows):
        headline = f"{waiting} waiting"
    tone = _worst(map(BOOTS.tone, rows), "quiet" if not_live or longest is None else "good")
    return Section("Slowest boots", f"{failed} failed" if failed else headline, tone, blocks)


def _rpc(engine: Engine) -> Section:
    node, calls = engine.node, list(Listing(engine, RPC))
    blocks: list[Block] = [Text(coverage(node), None if rpc.sees_pending(node) else "warn")]
    blocks += _incomplete(node, RPC)
    answered = sorted(s for call in calls if (s := rpc.latency_of(call)) is not None)
    if points := [Point(c.time, c.seconds, c.outcome) for c in calls if c.outcome != "unknown"]:
        blocks.append(Scatter(points, node.clock))
    if answered:
        blocks.append(Histogram([(b.latency, b.calls) for b in Listing(engine, RPC_HISTOGRAM)]))
    blocks += _table(node, RPC_METHODS, Listing(engine, RPC_METHODS), " ".join(RPC_METHODS.columns))
    unanswered = [call for call in calls if call.outcome in ("pending", "timeout")]
    if table := _table(engine.node, RPC, unanswered, "time method outcome seconds caller note"):
        blocks += Text("Calls that are pending or timed out:"), *table
    if not calls and not RPC.outage(node):
        blocks.append(Text("No call was seen. A recording, or a longer --listen, sees more."))
    p99 = units.percentile(answered, 99)
    timeouts = sum(row.timeouts for row in engine.table(RPC_METHODS).rows.values())
    if timeouts:
        headline = units.plural(timeouts, "timeout")
    elif p99 is not None:
        headline = f"p99 {units.duration(p99)}"
    else:
        headline = f"{len(unanswered)} pending" if unanswered else "unknown"
    whole = answered and rpc.sees_pending(node) and node.live("logs")
    pace = "warn" if (p99 or 0) >= _SLOW_CALL else "good" if whole else "quiet"
    tone = _worst(map(RPC.tone, calls), pace)
    return Section("RPC latency", headline, tone, blocks)


def _ovn(engine: Engine) -> Section:
    blocks: list[Block] = []
    tones: list[Tone] = []
    if not_live := _not_live(engine.node, OVN_SOURCES):
        blocks.append(Text(f"What comes from {' and '.join(not_live)} is old or missing.", "warn"))
    for view, filter, keys in _OVN_TABLES:
        rows = list(Listing(engine, view, filter=filter))
        tones += map(view.tone, rows)
        if table := _table(engine.node, view, rows, keys):
            blocks += Text(f"{view.help}:"), *table
    known = [row for row in Listing(engine, OVN_DAEMONS) if row.state]
    daemons = [f"{row.name.removeprefix('ovn-')} {row.state}" for row in known]
    headline = ", ".join(daemons) if daemons and engine.node.live("ovn-ctl") else "unknown"
    return Section("OVN", headline, _worst(tones, "quiet" if not_live else "good"), blocks)


def _checks(engine: Engine, about: str) -> Section:
    rows = [row for row in Listing(engine, CHECKS) if row.result in FINAL]
    blocks: list[Block] = [Text(about, "quiet")] if about else []
    for row in filter(CHECKS.tone, rows):
        title, inner = f"{row.name}: {row.reason}", [Note(row.why), *_remedy(Remedy(row.fix or ""))]
        blocks.append(Card(row.result, CHECKS.tone(row), title, row.about, inner))
    blocks += _table(engine.node, CHECKS, filterfalse(CHECKS.tone, rows), "name result reason")
    passed = any(row.result == "pass" for row in rows)
    tone = _worst(map(CHECKS.tone, rows), "good" if passed else "quiet")
    headline = tally(engine.node.all(CheckResult).values()) or "not run"
    return Section("Checks", headline, tone, blocks)


def _sources(engine: Engine) -> Section:
    optional = optional_sources(engine.node)
    rows = [row for row in Listing(engine, SOURCES) if row.name not in optional]
    live = sum(row.state == "live" for row in rows)
    blocks = _table(engine.node, SOURCES, rows, "name state reason")
    blocks += [Text(row.remedy, "quiet", row.name) for row in rows if row.remedy]
    tone = _worst(map(SOURCES.tone, rows), "good" if live == len(rows) else "quiet")
    return Section("Sources", f"{live} of {len(rows)} live", tone, blocks)
