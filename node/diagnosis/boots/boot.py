"""Finds the boots of a port, and how each one ended."""

from neutop.node.backends.backend import Backend
from neutop.node.backends.choice import backend_of, backend_of_boot
from neutop.node.engine.state import Node
from neutop.node.evidence.boot import VM_PORTS_BY_STEM, Boot, Outcome, is_disabled, timelines_of
from neutop.node.evidence.timeline import LONGEST, Stage, Timeline
from neutop.node.model.agents import DEFAULT_VIF_TIMEOUT, Settings
from neutop.node.model.cloud import NeutronPort
from neutop.node.model.facts import Index
from neutop.node.model.switch import Port
from neutop.node.model.timeline import STEM, Mark

_MARKS_BY_MINUTE = Index(Mark, lambda m: [] if m.event == "subport" else [int(m.time // 60)])
_UNREADY_PORTS = Index(Port, lambda port: [True] if port.is_vm and not port.is_ready else [])
_LOG_LAG = 10.0
"""How long after a change in OVSDB the agent's log lines about it may still arrive."""


def backend_for(node: Node, boot: Boot) -> Backend:
    return backend_of_boot(node, boot.timeline, boot.port)


def stages_of(node: Node, timeline: Timeline, port: Port | None = None) -> list[Stage]:
    return backend_of_boot(node, timeline, port).stages(node, timeline, port)


def stems(node: Node) -> set[str]:
    return {mark.subject for mark in node.all(Mark).values()} | _unready(node)


def _unready(node: Node) -> set[str]:
    return {(port.iface_id or "")[:STEM] for port in node.find(_UNREADY_PORTS, True)}


def open_stems(node: Node, now: float) -> set[str]:
    """The ports whose boot can still change only because time passes."""
    minutes = range(int((now - LONGEST) // 60) - 1, int(now // 60) + 1)
    recent = {mark.subject for minute in minutes for mark in node.find(_MARKS_BY_MINUTE, minute)}
    return recent | _unready(node)


def is_stopped(node: Node, port: Port) -> bool:
    """Stopping a VM removes its tap, and leaves its port in OVSDB as it was wired."""
    if not (port.is_vm and port.ofport == -1 and backend_of(node).was_wired(port)):
        return False
    lines = timelines_of(node, (port.iface_id or "")[:STEM])
    return not lines or bool(lines[-1].finished) or "removed" in lines[-1].first


def boots_of(node: Node, stem: str) -> list[Boot]:
    """Oldest first. A port that is not ready has a boot even if its arrival was not seen."""
    present = min(node.find(VM_PORTS_BY_STEM, stem), key=lambda port: port.name, default=None)
    lines = list(timelines_of(node, stem))
    unexplained = not lines or "removed" in lines[-1].first
    if present and not present.is_ready and unexplained and not is_stopped(node, present):
        lines.append(Timeline())
    settings = node.get(Settings, "")
    timeout = settings.vif_timeout if settings else DEFAULT_VIF_TIMEOUT
    boots = []
    for line in lines:
        port = present if line is lines[-1] and "removed" not in line.first else None
        known = node.get(NeutronPort, line.port_id or (port and port.iface_id))
        if known and known.owner.startswith("network:"):
            continue
        outcome, stages = _outcome(node, line, port, known), stages_of(node, line, port)
        deadline = line.began + timeout if line.began and timeout else None
        boots.append(Boot(stem, line, outcome, stages, port, known, deadline))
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
    if port and port.is_ready and not _log_may_follow(node, line):
        return "up" if known and known.status == "ACTIVE" else "unknown"
    gone = port is None and "ofport" in seen and node.live("ovsdb")
    return "waiting" if age < LONGEST and node.live("logs") and not gone else "unknown"


def _log_may_follow(node: Node, line: Timeline) -> bool:
    """The agent logs a port's details before it tags the port, but OVSDB is read sooner than the
    log. If the details do not follow, the agent's log is not among those that are read."""
    if not node.live("logs"):
        return False
    if "details" in line.first:
        return node.now - (line.began or 0) <= LONGEST
    tagged = line.first.get("tagged")
    return node.now - (tagged.time if tagged else line.began or 0) <= _LOG_LAG


def unseen_boot(node: Node, port: Port) -> Boot:
    """For a port that is ready, and whose boot is older than all the evidence."""
    line, known = Timeline(), node.get(NeutronPort, port.iface_id)
    stages = stages_of(node, line, port)
    return Boot((port.iface_id or "")[:STEM], line, "unknown", stages, port, known, None)
