"""How a kind of finding is declared."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from neutop.node.engine import Engine
from neutop.node.model.status import Severity


@dataclass(frozen=True, slots=True)
class Symptom:
    """What a rule sees now. It becomes a finding once it has outlasted the rule's grace."""

    subject: str
    summary: str
    cure: str = ""
    evidence: tuple[str, ...] = ()
    view: str = ""
    filter: str = ""
    since: float | None = None
    """When it began, if the evidence says."""


@dataclass(frozen=True, slots=True)
class Rule:
    code: str
    severity: Severity
    look: Callable[[Engine], Iterable[Symptom]]
    needs: str | None
    """The rule is silent unless this source is live: stale rows prove nothing."""
    grace: float
    """How many seconds the state may last on a healthy node."""


Look = Callable[[Engine], Iterable[Symptom]]


def rule(
    code: str, severity: Severity, *, needs: str | None = None, grace: float = 0
) -> Callable[[Look], Rule]:
    return lambda look: Rule(code, severity, look, needs, grace)
