"""What the datapath carries: its load, and each VM's connections."""

from typing import NamedTuple

from neutop.node.model import fact, keyed_by, stored_as
from neutop.node.model.switch import Port

UPCALLS, LOST, PACKETS, MEGAFLOWS = "upcalls", "lost_upcalls", "packets", "megaflows"
REVALIDATION, PMD, DROPS, CONNTRACK, ZONE = "revalidation", "pmd", "drops", "conntrack", "zone"
NIC_DROPS, SOFTNET_DROPS, SOFTNET_SQUEEZES = "nic_drops", "softnet_drops", "softnet_squeezes"


def vm_key(port: Port) -> str | None:
    """The server's id, or the port's if OVSDB has none. A trunk's patch ports have no key, because
    they carry what the VM's own interface has carried already."""
    return port.vm_id or port.iface_id if port.is_vm and port.type != "patch" else None


@fact("datapath.Sampled")
class Sampled:
    """The last time that the counters of all ports were read."""

    time: float
    others_at_most: float | None = None
    """If only the busiest have a Rate: the most packets a second that any other VM had."""
    key = None


@fact("datapath.Gauge")
class Gauge:
    measure: str
    subject: str
    """A datapath, a reason for drops, a conntrack zone, a NIC or a PMD thread."""
    value: float | None
    """For a counter, its increase in a second."""
    limit: float | None = None
    total: int | None = None
    """The counter itself."""
    owner: str | None = None
    """The VM's key, or the name of another port, that has the largest share."""
    share: float | None = None
    note: str = ""
    key = keyed_by("measure", "subject")


@stored_as("datapath.Peer")
class Peer(NamedTuple):
    """A VM's connections with one address, to one port number."""

    outgoing: bool
    protocol: str
    address: str
    port: int
    connections: int


@stored_as("datapath.Connections")
class Connections(NamedTuple):
    """The conntrack entries of one VM."""

    vm: str
    entries: int
    unanswered: int = 0
    """Those that are known to have had no reply."""
    estimated: bool = False
    """The figures are scaled up from a part of the table."""
    peers: tuple[Peer, ...] = ()
    """The few with the most connections."""

    @property
    def key(self) -> str:
        return self.vm
