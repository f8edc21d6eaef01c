"""How OVN is running: its daemons, its database servers, and how far a change has spread."""

from typing import NamedTuple

from neutop.node.model import fact, keyed_by, stored_as
from neutop.node.model.ovn import CONTROLLER, NORTHD, Side

COSTLY = {
    (NORTHD, "northd"): "ovnnb_db_run",
    (NORTHD, "lflow"): "build_lflows",
    (CONTROLLER, "runtime_data"): "flow-generation",
    (CONTROLLER, "logical_flow_output"): "flow-generation",
    (CONTROLLER, "lflow_output"): "flow-generation",
    (CONTROLLER, "physical_flow_output"): "flow-generation",
    (CONTROLLER, "pflow_output"): "flow-generation",
}
"""The nodes whose recompute grows with the cloud, each before those that depend on it, and the
stopwatch that times it."""
STORM_RATE = 2.0


@fact("ovn.Daemon")
class Daemon:
    name: str
    version: str | None = None
    state: str | None = None
    """As it reports it, such as active or standby; or "silent", or "dead"."""
    since: float | None = None
    """When it stopped answering."""
    cut_off: tuple[str, ...] = ()
    """The databases that it is not connected to."""
    drops: int = 0
    key = keyed_by("name")

    @property
    def answers(self) -> bool:
        return self.state not in ("silent", "dead")


@stored_as("ovn.EngineNode")
class EngineNode(NamedTuple):
    """One node of a daemon's incremental engine. Rates are per second."""

    daemon: str
    name: str
    recomputes: int
    computes: int
    cancels: int
    leaf: bool
    """It has no inputs, so it counts a recompute on every run of the engine."""
    recompute_rate: float | None = None
    compute_rate: float | None = None
    cancel_rate: float | None = None
    recomputing: bool = False
    """It recomputed between the last two samples."""

    @property
    def key(self) -> tuple[str, str]:
        return self.daemon, self.name


@stored_as("ovn.Stopwatch")
class Stopwatch(NamedTuple):
    """In seconds. All but ``recent`` cover the time since the daemon started."""

    daemon: str
    name: str
    samples: int
    recent: float
    mean: float
    p95: float
    max: float

    @property
    def key(self) -> tuple[str, str]:
        return self.daemon, self.name


@fact("ovn.Server")
class Server:
    """A database's server: the one on this node, or the one that neutop reads from."""

    side: Side
    remote: str | None
    """None for the one on this node, which reports more through its control socket."""
    role: str | None
    problem: str | None = None
    term: int | None = None
    leader: str | None = None
    leader_changes: int = 0
    drops: int = 0
    backlog: int | None = None
    election: str | None = None
    """The reason for the last election that it began."""

    @property
    def key(self) -> tuple[str, bool]:
        return self.side, self.remote is not None


@fact("ovn.Sequence")
class Sequence:
    """The number that a hop has reached: "nb", "sb" and "hv" from northbound, and "sb-own"."""

    hop: str
    number: int
    time: float | None = None
    """On the clock of whoever wrote it."""
    echoed: bool = True
    """Chassis are asked to write their number back."""
    key = keyed_by("hop")


@fact("ovn.Chassis")
class Chassis:
    id: str
    name: str
    host: str
    key = keyed_by("id")


@fact("ovn.Progress")
class Progress:
    """The last sequence number whose flows a chassis has installed."""

    chassis: str
    number: int
    time: float | None = None
    key = keyed_by("chassis")
