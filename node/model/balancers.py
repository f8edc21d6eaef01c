"""OVN's load balancers. Who holds what is a fact of the thing held, so that one more member of a
group of 10,000 changes one small fact."""

from collections.abc import Collection
from typing import NamedTuple

from neutop.node.model import fact, keyed_by, stored_as

ServiceKey = tuple[str, str, int, str]
"""A logical port, an address, a port and a protocol."""


@stored_as("balancers.Backend")
class Member(NamedTuple):
    address: str
    service: ServiceKey | None = None
    """What its health check watches, if it has one."""


@stored_as("balancers.Vip")
class Vip(NamedTuple):
    address: str
    backends: tuple[Member, ...]


@stored_as("balancers.Balancer")
class Balancer(NamedTuple):
    id: str
    name: str
    protocol: str = "tcp"
    vips: tuple[Vip, ...] = ()
    owner: str | None = None

    @property
    def key(self) -> str:
        return self.id


@fact("balancers.BalancerGroup")
class BalancerGroup:
    id: str
    name: str
    key = keyed_by("id")


@stored_as("balancers.Datapath")
class Datapath(NamedTuple):
    name: str
    is_router: bool
    id: str


@stored_as("balancers.Holders")
class Holders(NamedTuple):
    """What refers directly to a balancer or to a group."""

    id: str
    datapaths: frozenset[Datapath] = frozenset()
    groups: frozenset[str] = frozenset()

    @property
    def key(self) -> str:
        return self.id


@stored_as("balancers.Service")
class Service(NamedTuple):
    """A Service_Monitor row."""

    key: ServiceKey
    status: str | None


@fact("balancers.BalancerChange")
class BalancerChange:
    """When a balancer or an attachment was last seen to change."""

    time: float
    key = None


NEUTRON, KUBERNETES = "Neutron", "ovn-kubernetes"


def owner_of(name: str, keys: Collection[str]) -> str | None:
    """The system that manages a northbound row, by its name and the keys of its external_ids."""
    if any(key.startswith("k8s") or key.endswith("_lb_gateway_router") for key in keys):
        return KUBERNETES
    if any(key in keys for key in ("neutron:vip", "neutron:vip_port_id", "ls_refs")):
        return "Octavia"
    if any(key.startswith("neutron:") for key in keys) or name.startswith("pf-floatingip-"):
        return NEUTRON
    return None
