"""The result of ``neutop trace``."""

from dataclasses import dataclass

from neutop.node.model import fact, history, keyed_by
from neutop.node.model.remedy import NO_REMEDY, Remedy

DELIVERED, DROPPED, LEAVES, UNKNOWN = "delivered", "dropped", "leaves", "unknown"
PASSED = "passed"
KEYWORDS = "gateway", "metadata", "dhcp", "outside"
"""The ends of a trace that are no port."""
NOT_ALLOWED, NOT_APPLICABLE = "not allowed", "not applicable"


@fact("trace.Hop")
class Hop:
    direction: str
    """request or reply."""
    place: str
    result: str
    """passed, or the trace's result if the packet went no further."""
    text: str
    raw: tuple[str, ...] = ()
    """The flows, routes and rules that the hop is based on."""


@history(200)
@fact("trace.Trace")
class Trace:
    time: float
    source: str
    destination: str
    """Each is a name with its address."""
    probe: str
    """Such as ``TCP 5432``."""
    result: str
    cause: str
    """Empty for a packet that is delivered or leaves."""
    verdict: str
    remedy: Remedy = NO_REMEDY
    hops: tuple[Hop, ...] = ()
    unchecked: tuple[str, ...] = ()
    """What was assumed, or could not be read."""
    warnings: tuple[str, ...] = ()
    """What would drop a larger packet."""
    ports: tuple[str, ...] = ()
    """The ids of the Neutron ports at its ends."""
    names: tuple[str, ...] = ()
    """The names from the cloud that its texts contain, so that redaction can find them."""
    key = keyed_by("time", "source", "destination", "probe")

    @property
    def title(self) -> str:
        return f"{self.source} → {self.destination}, {self.probe}: {self.result}"

    @property
    def is_fine(self) -> bool:
        return self.result in (DELIVERED, LEAVES)


@dataclass(frozen=True)
class Reach:
    """One thing that a VM needs, and whether its packets get there now."""

    what: str
    """gateway, DHCP, metadata, floating IP or outside."""
    result: str
    """A trace's result, not allowed, or not applicable. Only dropped is a fault."""
    cause: str
    text: str
    remedy: Remedy = NO_REMEDY
    evidence: tuple[str, ...] = ()
    """A line for each hop."""
    port_id: str = ""
    trace: Trace | None = None
    port_name: str = ""
