"""The hops of one trace so far, and what its parts share."""

from dataclasses import dataclass, field
from typing import NamedTuple

from neutop.node.backends.endpoints import Endpoint, Stop
from neutop.node.backends.topology import Topology
from neutop.node.clients.tracing.crossing import Output, Translations
from neutop.node.model.packet import Packet
from neutop.node.model.remedy import Remedy
from neutop.node.model.trace import PASSED, Hop


class Arrival(NamedTuple):
    packet: Packet
    port: Endpoint | None = None
    """The VM that gets it, or the port by which it entered the namespace that does."""
    leaves: str = ""
    """How it leaves the node, if it does."""
    is_taken: bool = False
    """A namespace takes it, and does not forward it."""


@dataclass
class Path:
    topology: Topology
    direction: str = "request"
    hops: list[Hop] = field(default_factory=list)
    nat: Translations = field(default_factory=Translations)
    connection_marks: dict[str, int] = field(default_factory=dict)
    unchecked: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    largest: int = 0
    """The largest packet that the last sender can put on its network."""
    sent: Packet | None = None
    """The request, as its sender made it."""
    tunnels: list[Output] = field(default_factory=list)
    """Those by which the packet last left this node."""
    next_hop: str = ""
    """The address that was last asked for by ARP or neighbour discovery."""

    def add(self, place: str, text: str, raw: tuple[str, ...] = (), result: str = PASSED) -> None:
        self.hops.append(Hop(self.direction, place, result, text, raw))

    def carry(self, packet: Packet, place: str, what: str, most: int | None, advice: str) -> None:
        """Raises Stop if the packet is larger than ``most``. Nothing tells the sender so."""
        if most is None:
            return
        if packet.size > most:
            text = f"{what} carries at most {most} bytes, and this packet has {packet.size}"
            raise Stop(place, "mtu-too-small", text, Remedy(advice))
        if self.largest > most:
            text = f"{what} carries at most {most} bytes, but the network's MTU is {self.largest}"
            self.warnings.append(text)
