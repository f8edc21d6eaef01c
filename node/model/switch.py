"""Open vSwitch, as OVSDB describes it."""

from typing import NamedTuple

from neutop.node.model import fact, keyed_by, stored_as

STEM = 11
"""An interface's name holds this much of its port's id, and ovs-vswitchd logs only the name."""
DEAD_VLAN = 4095


def bridge_of_trunk(trunk_id: str) -> str:
    return f"tbr-{trunk_id[:10]}"


@fact("switch.Switch")
class Switch:
    version: str | None
    behind: bool
    """ovs-vswitchd has not applied the database's latest configuration."""
    ovn: bool
    applied: int = 0
    """The number of the last configuration that it did apply."""
    key = None


@fact("switch.Bridge")
class Bridge:
    name: str
    datapath_type: str
    fail_mode: str | None = None
    key = keyed_by("name")


@stored_as("switch.Port")
class Port(NamedTuple):
    """An Interface row joined with its Port row. A bond gives one for each member.

    A tuple, because a frozen dataclass takes several times as long to make, and there are many.
    """

    name: str
    bridge: str
    type: str = "system"
    tag: int | None = None
    ofport: int | None = None
    link_state: str | None = None
    error: str | None = None
    peer: str | None = None
    """A patch port's other end, or a tunnel's remote address."""
    bond: str | None = None
    iface_id: str | None = None
    mac: str | None = None
    vm_id: str | None = None
    trunk_id: str | None = None
    subport_ids: frozenset[str] = frozenset()
    installed: bool = False
    """ovn-controller has installed its flows."""

    @property
    def key(self) -> str:
        return self.name

    @property
    def has_ofport(self) -> bool:
        return self.ofport is not None and self.ofport > 0

    @property
    def is_tagged(self) -> bool:
        return self.tag not in (None, DEAD_VLAN)

    @property
    def is_vm(self) -> bool:
        if self.iface_id is None or self.vm_id is not None:
            return self.iface_id is not None
        named = self.name.startswith(("tap", "qvo", "vhu"))
        return named and self.type not in ("patch", "internal") and not self.is_metadata

    @property
    def is_metadata(self) -> bool:
        """OVN's metadata agent names its tap after the network, and then 0, and gives no MAC."""
        name = self.name
        shaped = len(self.name) == 14 and self.mac is None
        return shaped and name[11::2] == "-0" and not (self.iface_id or "").startswith(name[3:])

    @property
    def is_ready(self) -> bool:
        """As far as OVSDB shows, it is wired."""
        wired = self.trunk_id is not None if self.is_trunk_parent else self.is_tagged
        return self.has_ofport and (self.installed or wired)

    @property
    def is_trunk_parent(self) -> bool:
        """The VM's own interface on a trunk's bridge, or the parent's patch port there."""
        on_trunk = self.bridge.startswith("tbr-") and self.iface_id is not None
        return on_trunk and not self.name.startswith("spt-")


@fact("switch.Traffic")
class Traffic:
    """Rates per second, as the switch sees them: rx is what the VM sends."""

    port: str
    rx_bytes: float
    tx_bytes: float
    drops: float
    key = keyed_by("port")


@stored_as("switch.Rate")
class Rate(NamedTuple):
    """Like Traffic, but from ovs-vswitchd itself, which gives all ports at once."""

    port: str
    rx_bytes: float = 0.0
    tx_bytes: float = 0.0
    rx_packets: float = 0.0
    tx_packets: float = 0.0
    drops: float = 0.0
    trend: tuple[int, ...] = ()
    """Packets in both directions at the last few samples. It is empty if all were 0."""

    @property
    def key(self) -> str:
        return self.port
