"""Whether the host and its daemons get the CPU, the disk and the memory that they need."""

from neutop.node.model import fact, history, keyed_by

RESOURCES = {"cpu": "CPU", "io": "I/O", "memory": "memory"}
STOPPED = "stopped", "frozen"
"""A daemon stays in one of these states until somebody acts."""
HALTED = *STOPPED, "blocked"
"""A daemon in one of these states does no work at all."""


@fact("host.Pressure")
class Pressure:
    """The share of time in which some task waited for a resource, as the kernel averages it."""

    resource: str
    ten_seconds: float
    minute: float
    five_minutes: float
    key = keyed_by("resource")


@fact("host.DaemonLoad")
class DaemonLoad:
    """All processes of one program. Shares are of the time between the last two samples."""

    name: str
    pid: int
    started: float
    state: str = "running"
    """Or one of ``HALTED``."""
    cpu: float | None = None
    waiting: float | None = None
    """Its most delayed thread was ready to run, and had no CPU."""
    throttled: float | None = None
    """Of its cgroup's periods. None if it has no CPU limit."""
    limit: float | None = None
    """In cores."""
    cgroup: str = ""
    """The one that has the limit."""
    throttled_since_start: float | None = None
    key = keyed_by("name")


@history(3_000)
@fact("host.Condition")
class Condition:
    """A time in which the host or a daemon was short of something, or an event of the kernel."""

    kind: str
    """One of ``HALTED`` or ``RESOURCES``, starved, throttled, or a kind in the kernel's log."""
    subject: str
    """A program, or empty for the host."""
    time: float
    last: float
    evidence: str
    worst: float = 0.0
    count: int = 1
    start_unseen: bool = False
    """It had begun before the first sample."""
    over: bool = False
    key = keyed_by("kind", "subject", "time")


@fact("host.Recorded")
class Recorded:
    """The time that the flight recorder's store covers."""

    since: float
    until: float
    key = None
