"""A boot: its timeline, joined with the present state of its port."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import dropwhile
from typing import Literal

from neutop.node.engine.state import Node
from neutop.node.evidence.cuts import timelines
from neutop.node.evidence.servers import MARKS_BY_SUBJECT, servers_of, stems_of
from neutop.node.evidence.starts import starts
from neutop.node.evidence.timeline import PARALLEL, Stage, Timeline
from neutop.node.model.cloud import NeutronPort
from neutop.node.model.switch import STEM, Port
from neutop.node.model.timeline import Mark, is_server

Outcome = Literal["waiting", "up", "timeout", "failed", "disabled", "deleted", "unknown"]

SLOW = 10.0
"""A boot that takes this many seconds is slow."""
SLOW_IN_NOVA = 60.0
"""Nova's own part is slow after this long. It includes making the disks."""
COUNTED = "ofport", "picked", "details", "logical", "bound", "claimed", "installed", "wired", "up"
"""The stages between the arrival of the interface and the port being up."""
NOVAS = "image", "nova", "added", "device"
"""The stages that are Nova's and libvirt's own work."""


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
    server_id: str = ""
    server_name: str = ""
    port_name: str = ""

    @property
    def has_port(self) -> bool:
        """If not, ``stem`` is the id of a server of which only Nova's own lines were seen."""
        return not is_server(self.stem)

    @property
    def port_id(self) -> str:
        return self.timeline.port_id or (self.port and self.port.iface_id) or self.stem

    @property
    def name(self) -> str:
        return self.port_name or self.server_name or self.port_id[:8]

    @property
    def label(self) -> str:
        if not self.has_port:
            return f"server {self.name}"
        port = f"port {self.port_name or self.port_id[:8]}"
        return f"{port} of {self.server_name}" if self.server_name else port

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
    def slowest_in_network(self) -> Stage | None:
        after = dropwhile(lambda stage: stage.name != "added", self.stages)
        return _longest(stage for stage in after if stage.name in COUNTED)

    @property
    def slowest_in_nova(self) -> Stage | None:
        line = self.timeline
        names: tuple[str, ...] = NOVAS if line.start else ("device",)
        if line.finished and line.nova_done and line.finished < line.nova_done:
            names += ("resumed",)  # The port was up before libvirt had made the VM.
        return _longest(stage for stage in self.stages if stage.name in names)

    @property
    def slowest(self) -> Stage | None:
        if self.timeline.spans_zones:
            return None
        last = (stage for stage in self.stages if stage.name == "resumed")
        return _longest(filter(None, (self.slowest_in_network, self.slowest_in_nova, *last)))

    @property
    def last_seen(self) -> Stage | None:
        seen = [stage for stage in self.stages if stage.ended and stage.name not in PARALLEL]
        return seen[-1] if seen else None

    @property
    def next_stage(self) -> str:
        """The first of the network's stages after the last one that was seen."""
        last = self.last_seen
        later = self.stages[self.stages.index(last) + 1 :] if last else self.stages
        return next((stage.name for stage in later if stage.name in COUNTED), "told")

    def elapsed(self, now: float) -> float | None:
        arrival = self.timeline.arrival
        if self.outcome == "waiting":
            if self.timeline.is_migration:  # The port does not wait while the VM is elsewhere.
                arrival = self.timeline.start.runs if self.timeline.start else None
            return max(now - arrival.time, 0) if arrival else None
        return self.timeline.seconds

    def is_down_in_api(self, node: Node) -> bool:
        """The API should call the port ACTIVE by now, and does not."""
        is_down = self.neutron_port is not None and self.neutron_port.is_held_down
        return is_down and node.live("api") and node.now - (self.timeline.finished or 0) > SLOW


def _longest(stages: Iterable[Stage]) -> Stage | None:
    timed = (stage for stage in stages if stage.seconds is not None)
    return max(timed, key=lambda stage: stage.seconds or 0, default=None)


def timelines_of(node: Node, stem: str) -> list[Timeline]:
    """``stem`` can also be a server's id, for its starts that no boot of a port belongs to."""
    if is_server(stem):
        return _without_ports(node, stem)
    marks = frozenset(node.find(MARKS_BY_SUBJECT, stem))
    bridges = {mark.bridge for mark in marks if mark.bridge and mark.bridge.startswith("tbr-")}
    return timelines(marks, _marks_of(node, bridges), _marks_of(node, servers_of(node, stem)))


def _marks_of(node: Node, subjects: Iterable[str]) -> frozenset[Mark]:
    return frozenset(mark for each in subjects for mark in node.find(MARKS_BY_SUBJECT, each))


def _without_ports(node: Node, server: str) -> list[Timeline]:
    joined = [line.start for stem in stems_of(node, server) for line in timelines_of(node, stem)]
    alone = [each for each in starts(_marks_of(node, [server])) if each not in joined]
    return [Timeline(began=start.began, start=start) for start in alone]


def siblings(node: Node, stem: str, line: Timeline) -> list[Timeline]:
    """The boots of the server's other ports, in the same start of the server."""
    others = sorted(stems_of(node, line.server) - {stem}) if line.start else ()
    lines = (each for other in others for each in timelines_of(node, other))
    return [each for each in lines if each.start == line.start]


def is_disabled(node: Node, port: Port) -> bool:
    """According to the API or, without the API, to what the agent last logged."""
    if node.live("api") and (known := node.get(NeutronPort, port.iface_id)):
        return not known.admin_up
    marks = node.find(MARKS_BY_SUBJECT, (port.iface_id or "")[:STEM])
    logged = [(m.time, m.event) for m in marks if m.event in ("disabled", "up", "removed")]
    return max(logged, default=(0, ""))[1] == "disabled"
