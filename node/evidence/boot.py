"""A boot: its timeline, joined with the present state of its port."""

from dataclasses import dataclass
from itertools import dropwhile
from typing import Literal

from neutop.node.engine.state import Node
from neutop.node.evidence.timeline import Stage, Timeline, timelines
from neutop.node.model.cloud import NeutronPort
from neutop.node.model.facts import Index
from neutop.node.model.switch import Port
from neutop.node.model.timeline import STEM, Mark

Outcome = Literal["waiting", "up", "timeout", "failed", "disabled", "deleted", "unknown"]

SLOW = 10.0
"""A boot that takes this many seconds is slow."""
COUNTED = "ofport", "picked", "details", "logical", "bound", "claimed", "installed", "wired", "up"
"""The stages between the arrival of the interface and the port being up."""

MARKS_BY_SUBJECT = Index(Mark, lambda mark: [mark.subject])
VM_PORTS_BY_STEM = Index(
    Port, lambda port: [port.iface_id[:STEM]] if port.is_vm and port.iface_id else []
)


@dataclass(frozen=True)
class Boot:
    stem: str
    timeline: Timeline
    outcome: Outcome
    stages: list[Stage]
    port: Port | None
    """Its interface, if that is still on the switch."""
    neutron_port: NeutronPort | None
    deadline: float | None
    """When Nova stops waiting."""

    @property
    def port_id(self) -> str:
        return self.timeline.port_id or (self.port and self.port.iface_id) or self.stem

    @property
    def name(self) -> str:
        return (self.neutron_port and self.neutron_port.name) or self.port_id[:8]

    @property
    def trunk_key(self) -> str:
        """The key that its trunk has in the trunks view, if it has a trunk."""
        return self.trunk_bridge or self.port_id

    @property
    def trunk_bridge(self) -> str | None:
        if self.port and self.port.is_trunk_parent:
            return self.port.bridge
        return self.timeline.trunk_bridge

    @property
    def slowest(self) -> Stage | None:
        after = dropwhile(lambda stage: stage.name != "added", self.stages)
        timed = [stage for stage in after if stage.seconds is not None and stage.name in COUNTED]
        return max(timed, key=lambda stage: stage.seconds or 0, default=None)

    def elapsed(self, now: float) -> float | None:
        arrival = self.timeline.arrival
        if self.outcome == "waiting":
            return max(now - arrival.time, 0) if arrival else None
        return self.timeline.seconds

    def is_down_in_api(self, node: Node) -> bool:
        """The API should call the port ACTIVE by now, and does not."""
        is_down = self.neutron_port is not None and self.neutron_port.is_held_down
        return is_down and node.live("api") and node.now - (self.timeline.finished or 0) > SLOW


def timelines_of(node: Node, stem: str) -> list[Timeline]:
    marks = frozenset(node.find(MARKS_BY_SUBJECT, stem))
    bridges = {mark.bridge for mark in marks if mark.bridge and mark.bridge.startswith("tbr-")}
    return timelines(marks, frozenset(m for b in bridges for m in node.find(MARKS_BY_SUBJECT, b)))


def is_disabled(node: Node, port: Port) -> bool:
    """According to the API or, without the API, to what the agent last logged."""
    if node.live("api") and (known := node.get(NeutronPort, port.iface_id)):
        return not known.admin_up
    marks = node.find(MARKS_BY_SUBJECT, (port.iface_id or "")[:STEM])
    logged = [(m.time, m.event) for m in marks if m.event in ("disabled", "up", "removed")]
    return max(logged, default=(0, ""))[1] == "disabled"
