"""Things that happened: steps in a port's boot, and faults that a service logged."""

from typing import NamedTuple

from neutop.node.model import fact, history, keyed_by, stored_as

SAME_RUN = 70.0
"""oslo.messaging's retries are at most 30 s apart, so a longer silence ends an incident."""
STEM = 11
"""An interface's name holds this much of its port's id, and ovs-vswitchd logs only the name."""


@stored_as("timeline.Mark")
@history(40_000)
class Mark(NamedTuple):
    """One piece of evidence about a boot. A tuple for speed, as Port is."""

    subject: str
    """The stem of a port's id, or a trunk's bridge."""
    event: str
    time: float
    evidence: str
    port_id: str | None = None
    bridge: str | None = None
    aliases: str = ""
    """Other words for the port, with spaces between: its interface, server, MAC and addresses."""
    detail: str = ""

    @property
    def key(self) -> tuple[str, str, float, str]:
        return self.subject, self.event, self.time, self.detail


@history(5_000)
@fact("timeline.Incident")
class Incident:
    """A series of log lines of one kind from one service."""

    kind: str
    origin: str
    time: float
    last: float
    text: str
    count: int = 1
    worst: float = 0.0
    """The longest duration that the lines state, in seconds."""
    lasting: bool = False
    """It is logged once, and lasts until its end is logged."""
    over: bool = False
    """The log says that it ended, at ``last``."""
    key = keyed_by("kind", "origin", "time")


@fact("timeline.NamedLogs")
class NamedLogs:
    """The user named the logs, so all that is in them matters, however old."""

    key = None
