"""What needs attention. Each rule is a pure function of the engine's state."""

import shlex
from collections.abc import Hashable
from dataclasses import replace

from neutop.node.common import units
from neutop.node.diagnosis.findings import (
    agents,
    boots,
    datapath,
    errors,
    host,
    logged,
    neighbours,
    network,
    ovn,
    recomputes,
    rpc,
    sources,
    switch,
    trunks,
)
from neutop.node.diagnosis.findings.rule import Rule, Symptom
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.model import Change, Delete
from neutop.node.model.remedy import Remedy
from neutop.node.model.status import Copied, Finding

_MODULES = sources, agents, host, rpc, boots, switch, trunks, neighbours, ovn, recomputes, logged
RULES = [
    rule
    for module in (*_MODULES, network, datapath, errors)
    for rule in vars(module).values()
    if isinstance(rule, Rule)
]
_ASK_AGAIN = 30
"""Seconds after which a finding's reading is made again, so that its end is seen."""


class Watch:
    """Runs the rules, and reports each symptom only after its grace period."""

    def __init__(self) -> None:
        self._first_seen: dict[Hashable, float] = {}
        self.undecided: set[Hashable] = set()
        """The symptoms that may be temporary."""
        self.to_ask: set[tuple[str, str]] = set()
        """The readings that would decide some of them."""
        self.show_early: set[Hashable] = set()
        """Undecided symptoms to show as information, for a reader who cannot wait."""
        self.codes: set[str] = set()
        """The rules that see a symptom now, however recent."""

    def shift(self, seconds: float) -> None:
        """The clock was set, which makes no symptom older or younger."""
        self._first_seen = {key: when + seconds for key, when in self._first_seen.items()}

    def changes(self, engine: Engine) -> list[Change]:
        node, before = engine.node, self._first_seen
        self._first_seen, self.undecided, self.to_ask, self.codes = {}, set(), set(), set()
        by_rule = {
            rule: [f for it in rule.look(engine) if (f := self._judge(rule, it, node, before))]
            for rule in RULES
            if all(map(node.live, rule.needs))
        }
        active = [
            rule for rule, found in by_rule.items() if any(f.severity != "info" for f in found)
        ]
        explained = {code for rule in active for code in rule.explains}
        findings = {
            finding.key: finding
            for rule, found in by_rule.items()
            for code in dict.fromkeys(each.code for each in found)
            if code not in explained
            for finding in _merge(rule, [each for each in found if each.code == code])
        }
        gone = [Delete(Finding, key) for key in node.all(Finding) if key not in findings]
        return [*gone, *findings.values()]

    def _judge(
        self, rule: Rule, it: Symptom, node: Node, before: dict[Hashable, float]
    ) -> Finding | None:
        key, now = (rule.code, it.identity or it.subject, it.view + it.part), node.now
        seen = {(key, member): before.get((key, member), now) for member in it.members}
        self._first_seen.update(seen.items())
        self.codes.update(() if it.past else [rule.code])
        since = it.since or min(seen.values())
        code, severity, runbook = it.kind or (rule.code, rule.severity, rule.runbook)
        severity, summary = "info" if it.past else severity, it.summary
        grace = rule.grace if it.grace is None else it.grace
        recent = grace and (it.checked or now) - since < grace
        if it.reading and it.checked and now - it.checked > _ASK_AGAIN:
            self.to_ask.add(it.reading)
        if recent and node.get(Copied, None):  # Waiting would tell nothing more.
            severity = "info" if it.since else severity
            summary += " (it may have ended)" if it.since else " (when the copy was taken)"
        elif recent:
            self.undecided.add(key)
            if it.reading and now - since >= grace:
                self.to_ask.add(it.reading)
            if key not in self.show_early:
                return None
            severity, summary = (
                "info",
                f"{summary} (seen for {units.age(now - since)}; may be temporary)",
            )
        return Finding(
            code, severity, it.subject, summary, since, it.evidence or _rows_of(it),
            cure=str(it.remedy), operation=_runnable(it.remedy),
            view=it.view, filter=it.filter, runbook=runbook, part=it.part,
        )  # fmt: skip


def _rows_of(it: Symptom) -> tuple[str, ...]:
    """The evidence of a symptom that cites nothing else is the rows that show it."""
    filter = f" --filter {shlex.quote(it.filter)}" if it.filter else ""
    return (f"rows: neutop show {it.view}{filter}",) if it.view else ()


def _runnable(remedy: Remedy) -> Remedy | None:
    return remedy if remedy.operation else None


def _merge(rule: Rule, found: list[Finding]) -> list[Finding]:
    """Many subjects with the same fault have one cause, so they make one finding."""
    if len(found) <= rule.most_separate or rule.code.startswith(("source-", "incomplete")):
        return found
    first = min(found, key=lambda each: (each.severity == "info", each.since, each.subject))
    remedy = rule.remedy_for_all or first.remedy
    merged = replace(
        first,
        subject=f"{first.subject} and {len(found) - 1} more",
        evidence=(*(f"{each.subject}: {each.summary}" for each in found[:50]), *first.evidence[:3]),
        filter="",
        cure=str(remedy),
        operation=_runnable(remedy),
    )
    return [merged]
