"""What shared code asks a backend."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import ClassVar

from neutop.node.backends.pacing import SubportPacing
from neutop.node.backends.trunks import TrunkWiring
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.evidence.behind import Path
from neutop.node.evidence.boot import Boot
from neutop.node.evidence.causes import Cause
from neutop.node.evidence.networks import PortNetwork
from neutop.node.evidence.timeline import Stage, Timeline
from neutop.node.model.remedy import Remedy
from neutop.node.model.status import Health
from neutop.node.model.switch import Port

NeededRouters = Callable[[], Mapping[str, set[str]]]
"""Asks the API for the distributed routers that this host's ports need, with their networks.
Raises Unavailable."""


class Backend(ABC):
    trunks: ClassVar[TrunkWiring]
    pacing: ClassVar[SubportPacing]

    wiring_source: ClassVar[str]
    """The source that shows the control plane at work."""
    trunk_sources: ClassVar[tuple[str, ...]]
    """The sources that must be live to count trunks."""
    l2_agent: ClassVar[str | None]
    """The Neutron agent that must run beside br-int, and whose RPC calls a port waits for."""
    wires_disabled_ports: ClassVar[bool] = False
    """Whether a port that is administratively down looks like any other on the switch."""
    wiring_log: ClassVar[str]
    """The log that shows a port being wired."""
    wiring_view: ClassVar[tuple[str, str, str]]
    """Where to look for what delays a boot: a label, a view and a filter."""
    router_events: ClassVar[tuple[str, ...]]
    """The stages that no log shows, and that ``observe`` finds."""

    wiring_path: ClassVar[Path]
    """The daemons that bring a port up."""
    notify_path: ClassVar[Path]
    """Those that then set it ACTIVE and tell Nova."""

    rebind: ClassVar[Remedy]
    """For a port that could not be bound to this host."""
    status_not_set: ClassVar[Remedy]
    """For a port that is up here, and of which Nova was not told."""

    wiring_daemon: ClassVar[str]
    """The program that installs flows, tunnels and patch ports."""
    reinstall_flows: ClassVar[Remedy]

    @abstractmethod
    def network_of(self, node: Node, port: Port) -> PortNetwork | None:
        """For an interface on br-int, without the API. None until it is wired."""

    @abstractmethod
    def table_purpose(self, node: Node, bridge: str, table: int) -> str | None:
        """What an OpenFlow table is for, if that is the same in all releases."""

    @abstractmethod
    def label(self, node: Node) -> str:
        """Its name for the console's header, or nothing if the node shows no sign of it."""

    @abstractmethod
    def rpc_coverage(self, node: Node) -> str:
        """One line on where the RPC figures come from, and what they cannot show."""

    def is_optional(self, node: Node, health: Health) -> bool:
        """This source is missing, and that is normal for this backend."""
        return False

    @abstractmethod
    def stages(self, node: Node, timeline: Timeline, port: Port | None) -> list[Stage]: ...

    @abstractmethod
    def was_wired(self, port: Port) -> bool:
        """A port with no device may be that of a stopped VM."""

    @abstractmethod
    def waits_on(self, node: Node, boot: Boot) -> Cause:
        """For a waiting port that OVS has opened. The text completes "It waits because ..."."""

    @abstractmethod
    def daemon_fault(self, node: Node) -> Cause | None:
        """Why ``wiring_daemon`` cannot apply changes now."""

    @abstractmethod
    def missing_evidence(self, node: Node) -> str:
        """What would explain a slow boot whose cause was not seen."""

    @abstractmethod
    def namespaces_of(self, node: Node, boot: Boot) -> Iterable[str]:
        """Those that a verdict on this port looks into."""

    def binding_faults(self, node: Node, boot: Boot) -> Iterable[Cause]:
        """What keeps a wired port off the network, and can also break its trunk."""
        return ()

    def network_faults(self, node: Node, boot: Boot) -> Iterable[Cause]:
        """What keeps a VM off the network although its port and its trunk are wired."""
        return ()

    def unconfirmed(self, node: Node, boot: Boot) -> str:
        """A sentence for a port that is up here, if it is not known that Neutron knows that."""
        return ""

    def not_ready(self, node: Node, boot: Boot) -> str | None:
        """Why a port cannot be used yet, although OVSDB shows it as wired."""
        return None

    @abstractmethod
    def can_observe(self, node: Node, port: Port) -> bool:
        """A quick test of whether ``observe`` could find anything for this port."""

    @abstractmethod
    def observe(self, node: Node, boot: Boot) -> Iterable[tuple[str, str]]:
        """The ``router_events`` that have happened by now, each with its evidence."""

    @abstractmethod
    def missing_proxies(self, node: Node) -> Iterable[tuple[str, str, Remedy]]:
        """Each namespace that should have a metadata proxy and has none, with the problem."""

    @abstractmethod
    def metadata_not_ready(self, engine: Engine, needed: NeededRouters) -> list[str]:
        """Why a VM that boots on this host now could not reach its metadata."""
