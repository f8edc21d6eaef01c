"""How a backend binds subports, which decides how a job must pace them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from neutop.node.common.errors import Unavailable
from neutop.node.engine.state import Node
from neutop.node.model.cloud import NeutronPort, Trunk

TimedStep = Literal["request", "binding call"]


@dataclass(frozen=True, slots=True)
class Placement:
    """Where a trunk runs, as seen from this node, and the timeout that applies to it."""

    local: bool
    running: bool
    timeout: float
    timeout_origin: str
    parent_wired: bool = True

    @property
    def limit(self) -> str:
        return f"{self.timeout:g} s ({self.timeout_origin})"


class SubportPacing(ABC):
    agent: str
    """The program that wires subports on the trunk's host."""
    agent_type: str | None
    """Its type in Neutron's list of agents. None if that list must not be read."""
    timeout_name: str
    wiring_sources: tuple[str, ...]
    """The sources that show which subports are wired."""
    call_sources: tuple[str, ...]
    """The sources that show binding calls."""
    binds_all_at_start: bool
    """A boot or an agent restart binds the whole trunk in one call, and sets its status."""
    status_reports_compete: bool
    """The status reports for one batch share a worker and a timeout with the next batch."""
    resends: int
    """How many times a subport that stays unwired is removed and added again."""
    rechecks: int
    """How many times the job waits again for a subport that was ACTIVE and is now DOWN."""
    stall_seconds_per_subport: float
    """How much longer the job waits without progress, for each subport that is not up."""
    stall_remedy: str

    @abstractmethod
    def locate(self, node: Node, trunk: Trunk, parent: NeutronPort) -> Placement: ...

    @abstractmethod
    def timed_step(self, placement: Placement) -> TimedStep | None:
        """What must end within the timeout, and so limits the size of a batch."""

    @abstractmethod
    def no_answer_remedy(self, host: str) -> str: ...

    @abstractmethod
    def parent_down(self, parent: NeutronPort, before_restart: Callable[[], str]) -> Unavailable:
        """The error for a parent that does not work, so that no subport can be recovered."""
