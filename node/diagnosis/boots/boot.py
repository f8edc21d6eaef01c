"""A boot: its timeline, joined with how the port stands now."""

from dataclasses import dataclass
from itertools import dropwhile
from typing import Literal

from neutop.node.backends.ml2_ovn import bindings
from neutop.node.common import units
from neutop.node.diagnosis.boots.timeline import LONGEST, Stage, Timeline, timelines
from neutop.node.engine.state import Node
from neutop.node.model.agents import DEFAULT_VIF_TIMEOUT, Settings
from neutop.node.model.cloud import NeutronPort
from neutop.node.model.facts import Index
from neutop.node.model.switch import DEAD_VLAN, Port
from neutop.node.model.timeline import STEM, Mark

Outcome = Literal["waiting", "up", "timeout", "failed", "disabled", "deleted", "unknown"]

MARKS_BY_SUBJECT = Index(Mark, lambda mark: [mark.subject])
MARKS_BY_BRIDGE = Index(
    Mark, lambda m: [m.bridge] if m.bridge and m.bridge.startswith("tbr-") else []
)
MARKS_BY_MINUTE = Index(
    Mark, lambda mark: [] if mark.event == "subport" else [int(mark.time // 60)]
)
VM_PORTS_BY_STEM = Index(
    Port, lambda port: [port.iface_id[:STEM]] if port.is_vm and port.iface_id else []
)
UNREADY_PORTS = Index(Port, lambda port: [True] if port.is_vm and not port.is_ready else [])


@dataclass(frozen=True)
class Boot:
    stem: str
    timeline: Timeline
    outcome: Outcome
    stages: list[Stage]
    port: Port | None
    """Its interface, if that is still on the switch."""
    known: NeutronPort | None
    deadline: float | None
    """When Nova gives up waiting."""

    @property
    def port_id(self) -> str:
        return self.timeline.port_id or (self.port and self.port.iface_id) or self.stem

    @property
    def name(self) -> str:
        return (self.known and self.known.name) or self.port_id[:8]

    @property
    def on_ovn(self) -> bool:
        return any(stage.name == "claimed" for stage in self.stages)

    @property
    def trunk_key(self) -> str:
        """The key that its trunk has in the trunks view, if it has a trunk."""
        return self.trunk_bridge or self.port_id

    @property
    def trunk_bridge(self) -> str | None:
        return (
            self.port.bridge
            if self.port and self.port.is_trunk_parent
            else self.timeline.trunk_bridge
        )

    @property
    def slowest(self) -> Stage | None:
        after = dropwhile(lambda stage: stage.name != "added", self.stages)
        own = [s for s in after if s.seconds is not None and s.name in COUNTED]
        return max(own, key=lambda stage: stage.seconds or 0, default=None)

    def elapsed(self, now: float) -> float | None:
        arrival = self.timeline.arrival
        if self.outcome == "waiting":
            return max(now - arrival.time, 0) if arrival else None
        return self.timeline.seconds


_LOG_LAG = 10.0
COUNTED = "ofport", "picked", "details", "logical", "bound", "claimed", "installed", "wired", "up"
"""The stages between the interface's arrival and its being up."""


def timelines_of(node: Node, stem: str) -> list[Timeline]:
    marks = frozenset(node.find(MARKS_BY_SUBJECT, stem))
    bridges = {mark.bridge for mark in marks if mark.bridge and mark.bridge.startswith("tbr-")}
    return timelines(marks, frozenset(m for b in bridges for m in node.find(MARKS_BY_SUBJECT, b)))


def stems(node: Node) -> set[str]:
    return {mark.subject for mark in node.all(Mark).values()} | _unready(node)


def _unready(node: Node) -> set[str]:
    return {(port.iface_id or "")[:STEM] for port in node.find(UNREADY_PORTS, True)}


def open_stems(node: Node, now: float) -> set[str]:
    """The ports whose boot can still change with the clock alone."""
    minutes = range(int((now - LONGEST) // 60) - 1, int(now // 60) + 1)
    return {mark.subject for m in minutes for mark in node.find(MARKS_BY_MINUTE, m)} | _unready(
        node
    )


def is_disabled(node: Node, port: Port) -> bool:
    """By the API, or failing that by what the agent last logged."""
    if node.live("api") and (known := node.get(NeutronPort, port.iface_id)):
        return not known.admin_up
    marks = node.find(MARKS_BY_SUBJECT, (port.iface_id or "")[:STEM])
    said = [
        (mark.time, mark.event) for mark in marks if mark.event in ("disabled", "up", "removed")
    ]
    return max(said, default=(0, ""))[1] == "disabled"


def is_stopped(node: Node, port: Port) -> bool:
    """Stopping a VM takes its tap away, and leaves its port in OVSDB as it was wired."""
    was_wired = port.tag not in (None, DEAD_VLAN) or port.trunk_id is not None
    was_wired |= bindings.is_chassis(node)  # OVN takes its mark back.
    lines = timelines_of(node, (port.iface_id or "")[:STEM]) if port.is_vm else None
    booting = bool(lines and not lines[-1].finished and "removed" not in lines[-1].first)
    return port.is_vm and port.ofport == -1 and was_wired and not booting


def boots_of(node: Node, stem: str) -> list[Boot]:
    """Oldest first. A port that is not ready has a boot even if nothing saw it arrive."""
    present = min(node.find(VM_PORTS_BY_STEM, stem), key=lambda port: port.name, default=None)
    lines = list(timelines_of(node, stem))
    unexplained = not lines or "removed" in lines[-1].first
    if present and not present.is_ready and unexplained and not is_stopped(node, present):
        lines.append(Timeline())
    settings = node.get(Settings, "")
    patience = settings.vif_timeout if settings else DEFAULT_VIF_TIMEOUT
    boots = []
    for line in lines:
        port = present if line is lines[-1] and "removed" not in line.first else None
        known = node.get(NeutronPort, line.port_id or (port and port.iface_id))
        if known and known.owner.startswith("network:"):
            continue
        sides = ("logical", "nb"), ("bound", "sb")
        stages = line.stages(
            ovn=bindings.is_chassis(node),
            trunk=bool(port and port.is_trunk_parent),
            lacking=[
                n for n, side in sides if port and bindings.is_absent(node, side, port.iface_id)
            ],
        )
        deadline = line.began + patience if line.began and patience else None
        boots.append(
            Boot(stem, line, _outcome(node, line, port, known), stages, port, known, deadline)
        )
    return boots


def _outcome(node: Node, line: Timeline, port: Port | None, known: NeutronPort | None) -> Outcome:
    seen = line.first
    if "nova-timeout" in seen:
        return "timeout"
    if "trunk-failed" in seen and not line.wired:
        return "failed"
    unready = port is not None and not port.is_ready and node.live("ovsdb")
    if line.finished and not (unready and port and port.is_trunk_parent):
        return "up"
    if "disabled" in seen or (unready and port and is_disabled(node, port)):
        return "disabled"
    if "unbound" in seen or (unready and known and known.vif_type == "binding_failed"):
        return "failed"
    if "removed" in seen:
        return "deleted"
    if unready:
        return "waiting"
    age = node.now - (line.began or 0)
    # The agent logs a port's details before it wires it. If it is wired without them, the agent's
    # log is out of sight, and only the API's status can stand in for its report.
    unlogged = not node.live("logs") or age > (LONGEST if "details" in seen else _LOG_LAG)
    if port and port.is_ready and unlogged:
        return "up" if known and known.status == "ACTIVE" else "unknown"
    gone = port is None and "ofport" in seen and node.live("ovsdb")
    return "waiting" if age < LONGEST and node.live("logs") and not gone else "unknown"


def unseen_boot(node: Node, port: Port) -> Boot:
    """For a port that is ready, and whose boot was before all that neutop can see."""
    line, known = Timeline(), node.get(NeutronPort, port.iface_id)
    stages = line.stages(ovn=port.installed, trunk=port.is_trunk_parent)
    return Boot((port.iface_id or "")[:STEM], line, "unknown", stages, port, known, None)


def took(boot: Boot, now: float) -> str:
    seconds = boot.elapsed(now)
    return "an unknown time" if seconds is None else units.duration(seconds)
