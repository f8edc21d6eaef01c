"""How a kind of finding is declared."""

import inspect
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass, replace

from neutop.node.engine.tables import Engine
from neutop.node.model.remedy import NO_REMEDY, Remedy
from neutop.node.model.status import Severity


@dataclass(frozen=True, slots=True)
class Symptom:
    """What a rule sees now. It becomes a finding if it lasts for the grace period."""

    subject: str
    summary: str
    remedy: Remedy = NO_REMEDY
    evidence: tuple[str, ...] = ()
    view: str = ""
    filter: str = ""
    since: float | None = None
    """When it began, if the evidence says."""
    members: Collection[Hashable] = (None,)
    """What it consists of. One of them must last: a series of short faults is not a fault."""
    checked: float | None = None
    """When its evidence was last read, if not just now. Two readings must span the grace period."""
    reading: tuple[str, str] | None = None
    """What to ask the API again, when only a newer reading is missing."""
    grace: float | None = None
    past: bool = False
    """It has ended, and is shown as information."""
    identity: str = ""
    """Identifies it over time, if the subject changes as members are added and removed."""
    part: str = ""
    """Separates it from others of the same code about the same subject."""
    kind: tuple[str, Severity, str] | None = None
    """A code, a severity and a runbook entry that replace those of the rule."""

    def of_kind(self, code: str, is_critical: bool, runbook: str) -> "Symptom":
        return replace(self, kind=(code, "critical" if is_critical else "warning", runbook))


Look = Callable[[Engine], Iterable[Symptom]]


@dataclass(frozen=True, slots=True)
class Rule:
    code: str
    severity: Severity
    look: Look
    runbook: str
    needs: tuple[str, ...]
    """The rule is silent unless these sources are live: stale rows prove nothing."""
    grace: float
    """How many seconds the state may last on a healthy node."""
    explains: tuple[str, ...]
    """The codes that are hidden while this one is found, because they are its effects."""
    remedy_for_all: Remedy
    """The remedy when many subjects are merged into one finding."""
    most_separate: int
    """More findings than this, of one code, are merged."""


def rule(
    code: str,
    severity: Severity,
    *,
    needs: str = "",
    grace: float = 0,
    explains: str = "",
    remedy_for_all: Remedy = NO_REMEDY,
    most_separate: int = 4,
) -> Callable[[Look], Rule]:
    """The function's docstring is the runbook entry, for the console and the docs."""

    def declare(look: Look) -> Rule:
        runbook = " ".join((inspect.getdoc(look) or "").split())
        sources, effects = tuple(needs.split()), tuple(explains.split())
        return Rule(
            code, severity, look, runbook, sources, grace, effects, remedy_for_all, most_separate
        )

    return declare
