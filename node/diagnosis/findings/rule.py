"""How a kind of finding is declared."""

import inspect
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass

from neutop.node.engine.tables import Engine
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
    members: Collection[Hashable] = (None,)
    """What it is made of. One of them must last: a stream of passing faults is not a fault."""
    checked: float | None = None
    """When its evidence was last read, if not just now. The grace must pass between readings."""
    reading: tuple[str, str] | None = None
    """What to ask the API again, once only a newer reading is lacking."""
    grace: float | None = None
    past: bool = False
    """It is over, and is shown as information."""
    identity: str = ""
    """What it is timed under, where the subject changes as members come and go."""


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
    """The codes that are only this one's symptoms while it holds."""
    cure_all: str
    """The cure when many subjects are folded into one finding."""


def rule(
    code: str,
    severity: Severity,
    *,
    needs: str = "",
    grace: float = 0,
    explains: str = "",
    cure_all: str = "",
) -> Callable[[Look], Rule]:
    """The function's docstring is the runbook entry, for the console and the docs alike."""

    def declare(look: Look) -> Rule:
        runbook = " ".join((inspect.getdoc(look) or "").split())
        return Rule(
            code,
            severity,
            look,
            runbook,
            tuple(needs.split()),
            grace,
            tuple(explains.split()),
            cure_all,
        )

    return declare
