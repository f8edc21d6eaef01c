"""What needs attention. Each rule is a pure function of the engine's state."""

from collections.abc import Hashable

from neutop.node.engine import Engine
from neutop.node.findings import neighbours, rpc, sources, switch
from neutop.node.findings.rule import Rule
from neutop.node.model import Change, Delete
from neutop.node.model.status import Finding

RULES = [
    rule
    for module in (sources, switch, neighbours, rpc)
    for rule in vars(module).values()
    if isinstance(rule, Rule)
]


class Watch:
    """Runs the rules, and holds each symptom back until it has lasted."""

    def __init__(self) -> None:
        self._first_seen: dict[Hashable, float] = {}
        self.undecided: set[Hashable] = set()
        """The symptoms that may yet pass."""

    def changes(self, engine: Engine) -> list[Change]:
        node = engine.node
        seen: dict[Hashable, float] = {}
        findings: dict[Hashable, Finding] = {}
        self.undecided = set()
        for rule in RULES:
            for it in rule.look(engine) if rule.needs is None or node.live(rule.needs) else ():
                key = rule.code, it.view + it.filter + it.subject
                since = seen[key] = it.since or self._first_seen.get(key, node.now)
                if node.now - since < rule.grace:
                    self.undecided.add(key)
                    continue
                findings[key] = Finding(
                    rule.code, rule.severity, it.subject, it.summary, since,
                    it.evidence, it.cure, it.view, it.filter,
                )  # fmt: skip
        self._first_seen = seen
        gone = [Delete(Finding, key) for key in node.all(Finding) if key not in findings]
        return [*gone, *findings.values()]
