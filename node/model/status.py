"""Time, source health, trends and findings."""

from typing import Literal

from neutop.node.model import fact, history, keyed_by
from neutop.node.model.remedy import Remedy

HealthState = Literal["starting", "live", "stale", "absent", "denied"]
Severity = Literal["critical", "warning", "info"]


@fact("status.Clock")
class Clock:
    now: float
    key = None


@history(20)
@fact("status.ClockStep")
class ClockStep:
    """The system's clock was set. ``time`` is its value just afterwards."""

    time: float
    seconds: float
    key = keyed_by("time")


@fact("status.Health")
class Health:
    source: str
    state: HealthState
    since: float
    reason: str = ""
    remedy: str = ""
    tried: tuple[str, ...] = ()
    key = keyed_by("source")


@fact("status.Loss")
class Loss:
    """How much of its input a source could not use, such as unreadable lines or dropped packets."""

    source: str
    count: int
    unit: str
    key = keyed_by("source")


@fact("status.Gap")
class Gap:
    """Why a source has given only a part of what exists."""

    source: str
    topic: str
    reason: str
    key = keyed_by("source", "topic")


@fact("status.Dropped")
class Dropped:
    """A kind of fact reached its limit. Those up to ``until`` may be gone."""

    kind: str
    """Its stored name."""
    until: float
    key = keyed_by("kind")


@history(120)
@fact("status.Sample")
class Sample:
    """The overview's measures at one moment. None means unknown."""

    time: float
    values: tuple[tuple[str, float | None], ...]
    key = keyed_by("time")


@fact("status.Finding")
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
    part: str = ""
    """Separates it from others of the same code about the same subject."""

    @property
    def key(self) -> tuple[str, str]:
        return self.code, self.view + self.filter + self.subject + self.part

    @property
    def remedy(self) -> Remedy:
        return self.operation or Remedy(self.cure)


@fact("watch.Undecided")
class Undecided:
    """How many symptoms are too recent to be findings. If any is, the node may have a fault."""

    count: int
    key = None


@fact("copy.Copied")
class Copied:
    """The facts are those of one moment, so waiting shows nothing new."""

    key = None
