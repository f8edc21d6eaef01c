"""What carries a port's traffic: VLANs, flows, tunnels and the bridges of physical networks."""

import shlex
from typing import NamedTuple

from neutop.node.model import fact, keyed_by, stored_as
from neutop.node.model.remedy import Remedy

NETWORK = "network"
"""The name of the source, and of its readings in ``Feed.ask``."""
SWITCH, FLOWS, NAMESPACES = "switch", "flows", "namespaces"
"""The parts that it reads. The first two are read together."""
PORT_FLOWS = "flows of "
"""With an interface's name or a port's id after it, a topic for ``Feed.want``."""
DHCP_FLOWS = "dhcp flows"
"""A topic for ``Feed.want``."""
INTEGRATION_BRIDGE = "br-int"
TUNNEL_TYPES = "vxlan", "geneve", "gre", "ip6gre"


@fact("network.Checked")
class Checked:
    """When a part, or one namespace, was last read. It is a separate fact, so that an equal
    reading changes no row."""

    part: str
    time: float
    problem: str = ""
    """Why it could not be read. Its facts are then gone."""
    is_fault: bool = False
    """The problem is the switch's own, and not a lack of access to it."""
    key = keyed_by("part")


@stored_as("network.LocalVlan")
class LocalVlan(NamedTuple):
    """What the OVS agent wrote into the ``other_config`` of a port that it wired."""

    port: str
    network: str
    kind: str
    """Such as vxlan, vlan or flat."""
    physnet: str
    segment: int | None
    recorded: int
    """The tag that the agent gave it."""
    tag: int | None
    """The tag that it had at the same moment."""

    @property
    def key(self) -> str:
        return self.port


@fact("network.Underlay")
class Underlay:
    """From the OVS agent's config, or from ovn-controller's settings."""

    addresses: tuple[str, ...]
    """Where tunnels start."""
    address_option: str
    mappings_option: str
    """Empty if the mappings are not known."""
    tunnel_bridge: str
    is_local: bool
    """The switch is that of the host whose devices neutop reads."""
    key = None


@fact("network.Physnet")
class Physnet:
    name: str
    bridge: str
    key = keyed_by("name")


@fact("network.Tunnel")
class Tunnel:
    name: str
    kind: str
    local: str
    remote: str
    bfd: str = ""
    """Its state, if BFD is on."""
    key = keyed_by("name")


@fact("network.Bond")
class Bond:
    name: str
    mode: str
    lacp: str
    has_member: bool = True
    """One that is enabled."""
    key = keyed_by("name")


NO_MEMBER = "00:00:00:00:00:00"
"""The ``bond_active_slave`` of a bond whose members are all disabled."""


def without_member(bond: str, lacp: str) -> tuple[str, Remedy]:
    advice = "Check the links" if lacp == "off" else "Check that the switch ports use LACP"
    text = f"the bond {bond} has no enabled member"
    return text, Remedy(f"{advice}. See: ovs-appctl bond/show {shlex.quote(bond)}")


@fact("network.DpdkDevice")
class DpdkDevice:
    """A NIC that the kernel does not have."""

    name: str
    mtu: int | None
    key = keyed_by("name")


@stored_as("network.FlowTable")
class FlowTable(NamedTuple):
    bridge: str
    table: int
    flows: int
    lookups: int
    matches: int

    @property
    def key(self) -> tuple[str, int]:
        return self.bridge, self.table


@fact("network.FlowDefect")
class FlowDefect:
    """A difference between a bridge's flows and the ports that it had just before."""

    kind: str
    """empty-table, no-entry, dropped, other-vlan, no-port, no-segment or no-tunnel."""
    bridge: str
    table: int
    port: str = ""
    number: int = 0
    """The OpenFlow port, the VLAN or the segmentation id that it is about."""
    vlan: int | None = None
    """The local VLAN whose ports it cuts off."""
    flow: str = ""
    key = keyed_by("kind", "bridge", "table", "port", "number", "vlan")


@fact("network.EntryFlows")
class EntryFlows:
    """The interfaces on br-int whose flows were looked for."""

    ports: frozenset[str]
    key = None


@fact("network.DhcpClients")
class DhcpClients:
    """The MACs whose DHCPv4 requests a flow sends to ovn-controller. Read only for a view."""

    macs: frozenset[str]
    key = None


@stored_as("network.PortFlow")
class PortFlow(NamedTuple):
    """A flow that names one port. These are read only while a view shows them."""

    port: str
    table: int
    priority: int
    match: str
    actions: str
    packets: int
    octets: int
    cookie: str

    @property
    def key(self) -> tuple[str, int, int, str]:
        return self[:4]
