"""The hops of one trace so far, and what its parts share."""

import shlex
from dataclasses import dataclass, field
from typing import NamedTuple

from neutop.node.backends.endpoints import Endpoint, Stop
from neutop.node.backends.topology import Topology
from neutop.node.clients.tracing.crossing import Output, Translations
from neutop.node.model.kernel import HOST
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

    def send_by(self, place: str, device: str, namespace: str = HOST) -> None:
        """Raises Stop if the device's qdisc drops every packet."""
        loss = self.topology.readers.kernel.namespace(namespace).losses.get(device)
        if loss is None:
            return
        text = f"{device} has the qdisc {loss.qdisc}, which drops"
        if loss.is_total:
            where = () if namespace == HOST else ("-n", namespace)
            command = shlex.join(["tc", *where, "qdisc", "del", "dev", device, "root"])
            raise Stop(place, "qdisc-drops", f"{text} every packet", Remedy(command))
        self.warnings.append(f"{text} some packets")

    def carry(self, packet: Packet, place: str, what: str, most: int | None, advice: str) -> None:
        """Raises Stop if the packet is larger than ``most``. Nothing tells the sender so."""
        if most is None:
            return
        if packet.size > most:
            text = f"{what} carries at most {most} bytes, and this packet has {packet.size}"
            raise Stop(place, "mtu-too-small", text, Remedy(advice))
        if self.largest > most:
            text = f"{what} carries at most {most} bytes, but the sender's MTU is {self.largest}"
            self.warnings.append(text)
