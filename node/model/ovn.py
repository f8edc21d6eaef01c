"""OVN: its daemons, its servers, and what its databases say about this node."""

from typing import Literal, NamedTuple

from neutop.node.model import fact, history, keyed_by, stored_as

Side = Literal["nb", "sb"]
SIDES: dict[Side, str] = {"nb": "northbound", "sb": "southbound"}
NORTHD, CONTROLLER = "ovn-northd", "ovn-controller"
OVN_SOURCES = "ovn-nb", "ovn-sb", "ovn-ctl"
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


@fact("ovn.Role")
class Role:
    """This node's role in OVN. A node without OVN does not have this fact."""

    chassis: str | None = None
    """Its ``system-id``, if its switch has an ``ovn-remote``."""
    host: str = ""
    central: bool = False
    """It is not a chassis, or also runs northd or southbound, so it watches the whole cloud."""
    key = None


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


@stored_as("ovn.Binding")
class Binding(NamedTuple):
    """A Port_Binding row that concerns this chassis. A tuple for speed, as Port is."""

    name: str
    type: str = ""
    parent: str | None = None
    """With ``tag``, northd's copy of the logical port's ``parent_name`` and ``tag``."""
    tag: int | None = None
    chassis_id: str | None = None
    here: bool = False
    """This chassis has claimed it."""
    up: bool = False
    meant_for: str | None = None
    """Its ``requested-chassis``, if that leaves this chassis out."""
    datapath: str = ""
    has_address: bool = True
    """The metadata agent serves no port without one."""
    owner: str = ""
    """With ``device`` and ``label``, its device_owner, device_id and name in Neutron."""
    device: str = ""
    label: str = ""

    @property
    def may_be_vm(self) -> bool:
        return self.owner.startswith(("compute:", "trunk:")) or not self.owner

    @property
    def key(self) -> str:
        return self.name


@fact("ovn.Absent")
class Absent:
    """An interface here names this logical port, and the database has no row for it."""

    side: Side
    port: str
    key = keyed_by("side", "port")


@history(2_000)
@fact("ovn.Move")
class Move:
    """One chassis took a port from another."""

    port: str
    time: float
    loser: str
    winner: str
    """Each is a chassis's name in a log, and its row's id in the database."""
    logged: bool = False
    key = keyed_by("port", "time", "logged")


@fact("ovn.LogicalSwitch")
class LogicalSwitch:
    """One that has a port on this chassis."""

    datapath: str
    metadata: str | None = None
    """The namespace of its metadata proxy, if it needs one."""
    routers: tuple[str, ...] = ()
    key = keyed_by("datapath")


@fact("ovn.LogicalRouter")
class LogicalRouter:
    """One next to a local switch, or whose gateway is on this chassis."""

    name: str
    label: str | None
    """Its name in Neutron."""
    read: float
    key = keyed_by("name")


@stored_as("ovn.MacBinding")
class MacBinding(NamedTuple):
    """What a logical router has learned by ARP or neighbour discovery."""

    router: str
    port: str
    ip: str
    mac: str

    @property
    def key(self) -> tuple[str, str, str]:
        return self.router, self.port, self.ip


@fact("ovn.LogicalPort")
class LogicalPort:
    """A row of northbound. These are read only if northbound is given, and there is no switch."""

    name: str
    switch: str
    type: str
    up: bool
    enabled: bool
    label: str = ""
    server: str = ""
    host: str = ""
    """Its ``requested-chassis``."""
    mac: str = ""
    ips: tuple[str, ...] = ()
    parent: str = ""
    tag: int | None = None
    key = keyed_by("name")

    @property
    def title(self) -> str:
        return self.label or self.name[:8]
