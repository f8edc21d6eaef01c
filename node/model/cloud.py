"""What the Neutron API says."""

from dataclasses import dataclass
from functools import cached_property

from neutop.node.common.units import short
from neutop.node.model import fact, keyed_by, stored_as

ROUTER_INTERFACE_OWNERS = (
    "network:router_interface",
    "network:router_interface_distributed",
    "network:ha_router_replicated_interface",
)
SWITCH_VIF_TYPES = "ovs", "vhostuser"
SUBPORT_OWNER = "trunk:subport"
SNAT_OWNER = "network:router_centralized_snat"
ROUTER_DEVICE_PREFIX = "qr-"
"""DVR manages the ARP entries of these devices only, and not those of ``rfp-`` or others."""


@fact("cloud.FixedIp")
class FixedIp:
    subnet_id: str
    ip: str


@fact("cloud.AddressPair")
class AddressPair:
    """An allowed address pair for a single address. Wider prefixes are left out."""

    ip: str
    mac: str


@fact("cloud.NeutronPort")
class NeutronPort:
    id: str
    network_id: str
    mac: str
    name: str = ""
    status: str = "ACTIVE"
    admin_up: bool = True
    owner: str = ""
    device_id: str = ""
    host: str | None = None
    vif_type: str | None = None
    """None where policy hides the binding from this user."""
    fixed_ips: tuple[FixedIp, ...] = ()
    pairs: tuple[AddressPair, ...] = ()
    migrating: bool = False
    has_trunk: bool = False
    driver: str = ""
    """The mechanism driver that bound it, if that is known."""
    project_id: str = ""
    key = keyed_by("id")

    @property
    def label(self) -> str:
        return self.name or self.id

    @property
    def active(self) -> bool:
        return self.status == "ACTIVE"

    @property
    def shows_binding(self) -> bool:
        """Only an admin sees bindings. To other users, every port has no host."""
        return self.vif_type is not None

    @property
    def bound(self) -> bool:
        return self.vif_type not in (None, "unbound", "binding_failed")

    @property
    def is_held_down(self) -> bool:
        """Not ACTIVE, and neither disabled nor migrating. If it is wired, this is a fault."""
        return not self.active and self.admin_up and not self.migrating

    @property
    def addresses(self) -> set[str]:
        return {fixed.ip for fixed in self.fixed_ips} | {pair.ip for pair in self.pairs}


@fact("cloud.Subport")
class Subport:
    port_id: str
    vlan: int


@stored_as("cloud.Trunk")
@dataclass(frozen=True)
class Trunk:
    id: str
    parent_id: str
    name: str = ""
    status: str = "ACTIVE"
    admin_up: bool = True
    subports: tuple[Subport, ...] = ()
    project_id: str = ""
    key = keyed_by("parent_id")

    @property
    def label(self) -> str:
        return self.name or short(self.id)

    @cached_property
    def vlans(self) -> dict[str, int]:
        return {subport.port_id: subport.vlan for subport in self.subports}


@fact("cloud.Subnet")
class Subnet:
    id: str
    cidr: str


@fact("cloud.RouterInterface")
class RouterInterface:
    device: str
    network_id: str
    subnets: tuple[Subnet, ...]


@fact("cloud.Router")
class Router:
    id: str
    name: str = ""
    distributed: bool | None = None
    """None where policy hides it, and with it the ports of other projects."""
    interfaces: tuple[RouterInterface, ...] = ()
    """Only those that have a device on this node, and whose ports have been read."""
    key = keyed_by("id")


@fact("cloud.Unlisted")
class Unlisted:
    """The API was asked for this, and does not have it or does not show it to this user."""

    resource: str
    id: str
    key = keyed_by("resource", "id")


@fact("cloud.Reading")
class Reading:
    """When the API was last asked. It is a separate fact, so an equal answer changes no row."""

    resource: str
    id: str
    time: float
    key = keyed_by("resource", "id")
