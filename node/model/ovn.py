"""This node's role in OVN, and what OVN's databases say about its ports."""

from typing import Literal, NamedTuple

from neutop.node.model import fact, history, keyed_by, stored_as

Side = Literal["nb", "sb"]
SIDES: dict[Side, str] = {"nb": "northbound", "sb": "southbound"}
NORTHD, CONTROLLER = "ovn-northd", "ovn-controller"
OVN_SOURCES = "ovn-nb", "ovn-sb", "ovn-ctl"


@fact("ovn.Role")
class Role:
    """This node's role in OVN. A node without OVN does not have this fact."""

    chassis: str | None = None
    """Its ``system-id``, if its switch has an ``ovn-remote``."""
    host: str = ""
    central: bool = False
    """It is not a chassis, or also runs northd or southbound, so it watches the whole cloud."""
    key = None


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
    addresses: tuple[str, ...] = ()
    """Its MAC, and then its IP addresses."""
    mtu: int | None = None
    """Its network's, from releases of Neutron that record it."""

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
    network: str = ""
    """Its id in Neutron."""
    physnets: tuple[str, ...] = ()
    """One for each ``localnet`` port. A tunnelled network has none."""
    key = keyed_by("datapath")


@fact("ovn.RouterPort")
class RouterPort:
    name: str
    addresses: tuple[str, ...]
    is_gateway: bool = False
    host: str = ""
    """With ``tunnel_address``, the chassis that has the gateway now."""
    tunnel_address: str = ""
    standby: tuple[str, ...] = ()
    physnets: tuple[str, ...] = ()
    floating: tuple[str, ...] = ()
    """The other addresses that it answers for."""


@fact("ovn.Peer")
class Peer:
    host: str
    addresses: tuple[str, ...]


@fact("ovn.Peers")
class Peers:
    """The chassis to which this one must have a tunnel."""

    chassis: tuple[Peer, ...]
    read: float
    key = None


@fact("ovn.LogicalRouter")
class LogicalRouter:
    """One next to a local switch, or whose gateway is on this chassis."""

    name: str
    label: str | None
    """Its name in Neutron."""
    read: float
    ports: tuple[RouterPort, ...] = ()
    key = keyed_by("name")


@stored_as("ovn.MacBinding")
class MacBinding(NamedTuple):
    """What a logical router has learned by ARP or neighbour discovery."""

    router: str
    port: str
    ip: str
    mac: str
    owner_mac: str = ""
    """The MAC that a router answers with for this address, if it is another."""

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
