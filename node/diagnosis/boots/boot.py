"""Finds the boots of a port, and how each one ended."""

from dataclasses import replace

from neutop.node.backends.backend import Backend
from neutop.node.backends.choice import backend_of, backend_of_boot
from neutop.node.engine.state import Node
from neutop.node.evidence import servers
from neutop.node.evidence.boot import Boot, Outcome, is_disabled, siblings, timelines_of
from neutop.node.evidence.cuts import CACHE_LAG, without_beginning
from neutop.node.evidence.servers import MARKS_BY_SUBJECT, VM_PORTS_BY_STEM
from neutop.node.evidence.timeline import LONGEST, Stage, Timeline
from neutop.node.model.agents import DEFAULT_VIF_TIMEOUT, Agents, Settings
from neutop.node.model.cloud import NeutronPort
from neutop.node.model.facts import Index
from neutop.node.model.ovn import Binding
from neutop.node.model.switch import STEM, Port
from neutop.node.model.timeline import LATE, Guest, Mark, is_server

_MARKS_BY_MINUTE = Index(Mark, lambda m: [] if m.event == "subport" else [int(m.time // 60)])
_UNREADY_PORTS = Index(Port, lambda port: [True] if port.is_vm and not port.is_ready else [])
_LOG_LAG = 10.0
"""How long after a change in OVSDB the agent's log lines about it may still arrive."""
_DEVICE_LAG = 15.0
"""libvirt's status file exists for a moment before the devices do, and after them."""


def backend_for(node: Node, boot: Boot) -> Backend:
    return backend_of_boot(node, boot.timeline, boot.port)


def stages_of(node: Node, timeline: Timeline, port: Port | None = None) -> list[Stage]:
    return backend_of_boot(node, timeline, port).stages(node, timeline, port)


def stems(node: Node) -> set[str]:
    return {mark.subject for mark in node.all(Mark).values()} | _unready(node)


def _stem(port: Port) -> str:
    return (port.iface_id or "")[:STEM]


def _unready(node: Node) -> set[str]:
    return set(map(_stem, node.find(_UNREADY_PORTS, True)))


def open_stems(node: Node, now: float) -> set[str]:
    """The ports whose boot can still change only because time passes."""
    minutes = range(int((now - LONGEST) // 60) - 1, int(now // 60) + 1)
    recent = {mark.subject for minute in minutes for mark in node.find(_MARKS_BY_MINUTE, minute)}
    return recent | _unready(node)


def _guest(node: Node, port: Port) -> Guest | None:
    ids = sorted(servers.servers_of(node, _stem(port))) if node.live("libvirt") else ()
    return next(filter(None, (node.get(Guest, each) for each in (port.vm_id, *ids))), None)


def has_lost_its_device(node: Node, port: Port) -> bool:
    """libvirt says that its VM runs, and has for some time."""
    guest = _guest(node, port) if port.ofport == -1 else None
    if guest is None or guest.state != "running":
        return False
    changes = [mark.time for mark in node.find(MARKS_BY_SUBJECT, _stem(port)) if mark.bridge]
    recent = node.now - max(changes, default=0) < _DEVICE_LAG
    return not recent and any(each[:STEM] == _stem(port) for each in guest.ports)


def is_stopped(node: Node, port: Port) -> bool:
    """Stopping a VM removes its tap, and leaves its port in OVSDB as it was wired."""
    if not (port.is_vm and port.ofport == -1) or has_lost_its_device(node, port):
        return False
    guest, lines = _guest(node, port), timelines_of(node, _stem(port))
    if not (backend_of(node).was_wired(port) or (guest and guest.state == "stopped")):
        return False
    if not lines or lines[-1].finished or "removed" in lines[-1].first:
        return True
    return guest is not None and node.now - (lines[-1].began or 0) > LONGEST


def waits_for_libvirt(node: Node, line: Timeline, port: Port | None) -> bool:
    """os-vif adds the port to the switch, and libvirt makes its device some time later."""
    seen, agents = line.first, node.get(Agents, None)
    if line.arrival is None or "ofport" in seen or node.now - line.arrival.time > LONGEST:
        return False
    if port and (port.has_ofport or has_lost_its_device(node, port)):
        return False
    has_nova = node.live("libvirt") or (agents is not None and "nova-compute" in agents.running)
    return has_nova or line.start is not None or "plugged" in seen


def boots_of(node: Node, stem: str) -> list[Boot]:
    """Oldest first. A port that is not ready has a boot even if its arrival was not seen."""
    present = min(node.find(VM_PORTS_BY_STEM, stem), key=lambda port: port.name, default=None)
    lines = list(timelines_of(node, stem))
    unexplained = not lines or "removed" in lines[-1].first
    is_broken = present and lines and lines[-1].finished and has_lost_its_device(node, present)
    if present and not present.is_ready and unexplained:
        if is_broken or is_stopped(node, present):
            return _boots(node, stem, lines, present)
        lines.append(without_beginning(frozenset(node.find(MARKS_BY_SUBJECT, stem))))
    return _boots(
        node, stem, lines, present if lines and "removed" not in lines[-1].first else None
    )


def _boots(node: Node, stem: str, lines: list[Timeline], present: Port | None) -> list[Boot]:
    boots = (_boot(node, stem, line, present if line is lines[-1] else None) for line in lines)
    return [
        b for b in boots if not (b.neutron_port and b.neutron_port.owner.startswith("network:"))
    ]


def _boot(node: Node, stem: str, line: Timeline, port: Port | None) -> Boot:
    port_id = line.port_id or (port and port.iface_id)
    known, binding = node.get(NeutronPort, port_id), node.get(Binding, port_id)
    settings = node.get(Settings, "")
    timeout = settings.vif_timeout if settings else DEFAULT_VIF_TIMEOUT
    server = line.server or (port and port.vm_id) or max(servers.servers_of(node, stem), default="")
    waits = line.start is None or line.start.action == "create"
    stages = stages_of(node, line, port)
    return Boot(
        stem,
        line,
        _outcome(node, stem, line, port, known),
        [stage for stage in stages if stage.ended] if is_server(stem) else stages,
        port,
        known,
        line.began + timeout if line.began and timeout and waits and not is_server(stem) else None,
        server,
        servers.name_of(node, server),
        (known and known.name) or (binding.label if binding else ""),
    )


def _outcome(
    node: Node, stem: str, line: Timeline, port: Port | None, known: NeutronPort | None
) -> Outcome:
    seen, start = line.first, line.start
    if _was_late(node, stem, line):
        return "timeout"
    if _has_failed(line):
        return "failed"
    unready = port is not None and not port.is_ready and node.live("ovsdb")
    if line.finished and not (unready and port and port.is_trunk_parent and port.has_ofport):
        return "waiting" if _waits_for_nova_to_hear(node, stem, line) else "up"
    if "disabled" in seen or (unready and port and is_disabled(node, port)):
        return "disabled"
    if unready and known and known.vif_type == "binding_failed":
        return "failed"
    if "unbound" in seen and ("removed" in seen or not _may_be_bound(node, line)):
        return "failed"
    has_run = start is not None and start.runs is not None
    if not unready and line.nova_knows and (line.arrival is None or has_run or "received" in seen):
        return "waiting" if port and _log_may_follow(node, line) else "up"
    if "removed" in seen or (start and start.cancelled):
        return "unknown" if has_run else "deleted"
    if unready:
        return "waiting"
    if port and port.is_ready and not _log_may_follow(node, line):
        return "up" if has_run or (known and known.status == "ACTIVE") else "unknown"
    if has_run and line.arrival is None:
        return "up"
    gone = port is None and "ofport" in seen and node.live("ovsdb")
    age = node.now - (line.began or 0)
    return "waiting" if age < LONGEST and node.live("logs") and not gone else "unknown"


def _may_be_bound(node: Node, line: Timeline) -> bool:
    """Only the agent says that it is not, and its cache may be behind."""
    said = [mark for mark in line.marks if mark.event in ("unbound", "refused")]
    return all(
        m.event == "unbound" and not m.detail and node.now - m.time < CACHE_LAG for m in said
    )


def _was_late(node: Node, stem: str, line: Timeline) -> bool:
    """An older Nova lists all of a server's ports when one of them is late."""
    timeout = line.first.get("nova-timeout")
    if timeout is None or timeout.detail == LATE or (line.finished or timeout.time) >= timeout.time:
        return timeout is not None
    others = (
        o for s in servers.stems_of(node, line.server) - {stem} for o in timelines_of(node, s)
    )
    listed = [each for each in others if _timed_out_at(each, timeout.time)]
    return all(each.finished and each.finished < timeout.time for each in listed)


def _timed_out_at(line: Timeline, time: float) -> bool:
    return "nova-timeout" in line.first and line.first["nova-timeout"].time == time


def _has_failed(line: Timeline) -> bool:
    if "plug-failed" in line.first or ("trunk-failed" in line.first and not line.wired):
        return True
    start = line.start
    return bool(start and start.failure and not start.runs and "gave-up" not in start.first)


def _waits_for_nova_to_hear(node: Node, stem: str, line: Timeline) -> bool:
    """All of the server's ports are up here, and its VM is still paused."""
    start = line.start
    if not (start and start.paused) or start.end or "gave-up" in start.first or line.nova_knows:
        return False
    if "removed" in line.first or not node.live("logs") or node.now - start.paused.time > LONGEST:
        return False
    return all(each.finished for each in siblings(node, stem, line))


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
    """For a port whose boot is older than all the evidence."""
    return replace(_boot(node, _stem(port), Timeline(), port), outcome="unknown")
