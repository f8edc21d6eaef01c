"""What needs attention. Each rule is a pure function of the engine's state."""

from collections.abc import Hashable
from dataclasses import replace

from neutop.node.common import units
from neutop.node.diagnosis.findings import (
    agents,
    boots,
    logged,
    neighbours,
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

RULES = [
    rule
    for module in (sources, agents, rpc, boots, switch, trunks, neighbours, ovn, recomputes, logged)
    for rule in vars(module).values()
    if isinstance(rule, Rule)
]
_MOST_SEPARATE = 4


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

    def shift(self, seconds: float) -> None:
        """The clock was set, which makes no symptom older or younger."""
        self._first_seen = {key: when + seconds for key, when in self._first_seen.items()}

    def changes(self, engine: Engine) -> list[Change]:
        node, before = engine.node, self._first_seen
        self._first_seen, self.undecided, self.to_ask = {}, set(), set()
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
            for finding in (_merge(rule, found) if rule.code not in explained else ())
        }
        gone = [Delete(Finding, key) for key in node.all(Finding) if key not in findings]
        return [*gone, *findings.values()]

    def _judge(
        self, rule: Rule, it: Symptom, node: Node, before: dict[Hashable, float]
    ) -> Finding | None:
        key, now = (rule.code, it.identity or it.subject, it.view), node.now
        seen = {(key, member): before.get((key, member), now) for member in it.members}
        self._first_seen.update(seen.items())
        since = it.since or min(seen.values())
        severity, summary = "info" if it.past else rule.severity, it.summary
        grace = rule.grace if it.grace is None else it.grace
        recent = grace and (it.checked or now) - since < grace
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
        finding = Finding(
            rule.code, severity, it.subject, summary, since,
            it.evidence, view=it.view, filter=it.filter, runbook=rule.runbook,
        )  # fmt: skip
        return _with_remedy(finding, it.remedy)


def _with_remedy(finding: Finding, remedy: Remedy) -> Finding:
    return replace(finding, cure=str(remedy), operation=remedy if remedy.operation else None)


def _merge(rule: Rule, found: list[Finding]) -> list[Finding]:
    """Many subjects with the same fault have one cause, so they make one finding."""
    if len(found) <= _MOST_SEPARATE or rule.code.startswith(("source-", "incomplete")):
        return found
    first = min(found, key=lambda each: (each.severity == "info", each.since, each.subject))
    merged = replace(
        first,
        subject=f"{first.subject} and {len(found) - 1} more",
        evidence=tuple(f"{each.subject}: {each.summary}" for each in found[:50]),
        filter="",
    )
    return [_with_remedy(merged, rule.remedy_for_all or first.remedy)]
