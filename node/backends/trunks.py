"""What a backend says about how a trunk is wired."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from typing import Annotated, NamedTuple

from neutop.node.engine.rows import Column
from neutop.node.engine.state import Node
from neutop.node.model.cloud import Trunk
from neutop.node.model.remedy import Remedy
from neutop.node.model.switch import Port

TRUNK_KEY = Column("", "The trunk's bridge, or on OVN its parent's id")
NO_VM = "the bridge has no VM interface"
UNKNOWN = "unknown: southbound cannot be read"
NO_LOCAL_VLAN = "no local VLAN yet"
NOT_LISTED = "wired, but not on the trunk in the API"


class SubportRow(NamedTuple):
    vlan: Annotated[int | None, Column("VLAN", "The guest's VLAN", number=True)]
    name: Annotated[str, Column("Subport", "The port's name, or its id")]
    status: Annotated[str | None, Column("API", "The port's status in Neutron")]
    wired: Annotated[bool, Column("Wired", "Both patch ports exist; on OVN, it is up here")]
    local_vlan: Annotated[int | None, Column("Local", "Its VLAN on br-int", number=True, drop=2)]
    ips: Annotated[str | None, Column("Address", "Its fixed addresses", drop=3)]
    bridge: Annotated[str, Column("Bridge", "The trunk's bridge", drop=4)]
    problem: Annotated[str | None, Column("Problem", "How the API and the wiring differ")]
    trunk_id: Annotated[str | None, Column("", "The trunk's id")]
    port_id: Annotated[str, Column("", "The Neutron port's id")]
    trunk_key: Annotated[str, TRUNK_KEY] = ""


class LocalTrunk(NamedTuple):
    """A trunk on this node, without its subports."""

    parent: Port | None
    bridge: str
    trunk_id: str | None
    unusable: str | None
    """Why its subports cannot be judged at all."""
    parent_wired: bool
    finished: bool = True
    """The backend has recorded that it finished wiring the trunk."""
    name: str = ""


class TrunkWiring(ABC):
    """Each backend has its own kind of key for a trunk."""

    @abstractmethod
    def keys(self, node: Node) -> Iterable[str]: ...

    @abstractmethod
    def trunk(self, node: Node, key: str) -> LocalTrunk | None: ...

    @abstractmethod
    def subport_ids(self, node: Node, key: str) -> set[str]:
        """Those that are wired, and those that should be."""

    @abstractmethod
    def subport(self, node: Node, key: str, port_id: str) -> SubportRow | None: ...

    @abstractmethod
    def keys_with(self, node: Node, port_id: str) -> set[str]:
        """At least the trunks on which this port is, or should be, the parent or a subport."""

    @abstractmethod
    def changed_by(self, node: Node, port: Port) -> Iterable[Hashable]:
        """The subport rows that a change of this interface can affect."""

    @abstractmethod
    def remedy(self, recover: Remedy, trunk_id: str | None) -> Remedy:
        """For a trunk that is not fully wired. ``recover`` is the operation for that trunk."""

    def waits_for_parent(self, node: Node, key: str) -> bool:
        """Its subports are down only because the parent is, which has its own finding."""
        return False

    def rpc_subject(self, trunk_id: str | None) -> str | None:
        """What the RPC calls that wire it are about, if any do."""
        return None

    def log_words(self, key: str) -> list[str]:
        """What log lines call it, apart from its parent's id."""
        return []


def listed_trunk(node: Node, parent: Port | None) -> Trunk | None:
    """What the API says, unless that may be out of date."""
    return node.get(Trunk, parent.iface_id) if parent and node.live("api") else None
