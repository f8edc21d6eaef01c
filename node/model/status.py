"""Time, source health, trends and findings."""

from dataclasses import dataclass
from typing import Literal

from neutop.node.model import history, keyed_by, stored_as
from neutop.node.model.remedy import Remedy

HealthState = Literal["starting", "live", "stale", "absent", "denied"]
Severity = Literal["critical", "warning", "info"]


@stored_as("status.Clock")
@dataclass(frozen=True, slots=True)
class Clock:
    now: float
    key = None


@stored_as("status.ClockStep")
@history(20)
@dataclass(frozen=True, slots=True)
class ClockStep:
    """The system's clock was set. ``time`` is its value just afterwards."""

    time: float
    seconds: float
    key = keyed_by("time")


@stored_as("status.Health")
@dataclass(frozen=True, slots=True)
class Health:
    source: str
    state: HealthState
    since: float
    reason: str = ""
    remedy: str = ""
    tried: tuple[str, ...] = ()
    key = keyed_by("source")


@stored_as("status.Loss")
@dataclass(frozen=True, slots=True)
class Loss:
    """How much of its input a source could not use, such as unreadable lines or dropped packets."""

    source: str
    count: int
    unit: str
    key = keyed_by("source")


@stored_as("status.Sample")
@history(120)
@dataclass(frozen=True, slots=True)
class Sample:
    """The overview's measures at one moment. None means unknown."""

    time: float
    values: tuple[tuple[str, float | None], ...]
    key = keyed_by("time")


@stored_as("status.Finding")
@dataclass(frozen=True, slots=True)
class Finding:
    code: str
    severity: Severity
    subject: str
    summary: str
    since: float
    evidence: tuple[str, ...] = ()
    cure: str = ""
    """The remedy as text."""
    view: str = ""
    """With ``filter``, the rows that show it."""
    filter: str = ""
    runbook: str = ""
    operation: Remedy | None = None
    """The remedy as data, if it is something that neutop can run."""

    @property
    def key(self) -> tuple[str, str]:
        return self.code, self.view + self.filter + self.subject

    @property
    def remedy(self) -> Remedy:
        return self.operation or Remedy(self.cure)
