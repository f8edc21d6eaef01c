"""Things that happened: steps in a port's boot, and faults that a service logged."""

from typing import NamedTuple

from neutop.node.model import fact, history, keyed_by, stored_as
from neutop.node.model.remedy import Remedy

SAME_RUN = 70.0
"""oslo.messaging's retries are at most 30 s apart, so a longer silence ends an incident."""
BY_NOVA, BY_SERVER, REQUESTED = "nova", "server", "requested"
"""Details of marks: who reported it, and that a port was plugged for a request that Nova logged."""
IN_ERROR = "error"
"""The detail of a failure for which Nova says only that it put the server in ERROR."""
LATE = "late"
"""The detail of a timeout for which Nova says that this port's event was missing."""


@stored_as("timeline.Mark")
@history(40_000, "steps of boots")
class Mark(NamedTuple):
    """One piece of evidence about a boot. A tuple for speed, as Port is."""

    subject: str
    """The stem of a port's id, a trunk's bridge, or a server's id."""
    event: str
    time: float
    evidence: str
    port_id: str | None = None
    bridge: str | None = None
    aliases: str = ""
    """Other words for the port, with spaces between: its interface, server, MAC and addresses."""
    detail: str = ""
    server: str = ""
    """The id of the port's server, if the evidence gives it."""
    place: str = ""
    """The file and line of the evidence, if it is from a log."""

    @property
    def key(self) -> tuple[str, str, float, str]:
        return self.subject, self.event, self.time, self.detail

    @property
    def citation(self) -> str:
        return f"{self.evidence} ({self.place})" if self.place else self.evidence


def is_server(subject: str) -> bool:
    return len(subject) == 36


@stored_as("timeline.Phase")
@history(3_000)
class Phase(NamedTuple):
    """A slow part of one iteration of the L2 agent's loop."""

    name: str
    time: float
    seconds: float
    iteration: int
    evidence: str
    place: str = ""

    @property
    def key(self) -> tuple[str, float]:
        return self.name, self.time


@stored_as("timeline.OpenPhase")
class OpenPhase(NamedTuple):
    """The part that an iteration with ports has reached. Without it, that is the first part."""

    name: str
    time: float

    @property
    def key(self) -> None:
        return None


@stored_as("timeline.InterfaceChange")
@history(3_000)
class InterfaceChange(NamedTuple):
    """When ovs-vswitchd last added or deleted an interface, of any kind."""

    name: str
    time: float

    @property
    def key(self) -> str:
        return self.name


@history(3_000)
@fact("timeline.Guest")
class Guest:
    """A server as libvirt's domain XML describes it. It is kept after the domain is gone."""

    id: str
    name: str
    state: str
    """running, stopped, gone or unknown."""
    time: float
    """When that state was first seen."""
    ports: tuple[str, ...] = ()
    """Their ids or, if the XML has only the interfaces' names, their stems."""
    project: str = ""
    """Its name, or its id."""
    ips: tuple[str, ...] = ()
    """Its fixed addresses, which Nova writes since Wallaby."""

    @property
    def key(self) -> str:
        return self.id


@history(2_000)
@fact("timeline.Blocked")
class Blocked:
    """What a port was seen to wait on. The state that showed it goes when Nova deletes the port."""

    stem: str
    time: float
    """When its boot began."""
    seen: float
    code: str
    text: str
    remedy: Remedy
    evidence: tuple[str, ...] = ()
    key = keyed_by("stem", "time")


@fact("timeline.OvnLogged")
class OvnLogged:
    """The logs have lines that only ML2/OVN writes."""

    key = None


@history(5_000, "logged incidents")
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
    place: str = ""
    """The file and line of ``text``."""
    key = keyed_by("kind", "origin", "time")

    @property
    def citation(self) -> str:
        return f"{self.text} ({self.place})" if self.place else self.text


@fact("timeline.NamedLogs")
class NamedLogs:
    """The user named the logs, so all that is in them matters, however old."""

    key = None
