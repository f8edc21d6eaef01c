"""What a boot that has not ended waits on."""

from neutop.node.common import units
from neutop.node.diagnosis.boots import explain
from neutop.node.diagnosis.boots.boot import backend_for, waits_for_libvirt
from neutop.node.diagnosis.boots.statement import Verdict, because
from neutop.node.engine.state import Node
from neutop.node.evidence.boot import SLOW, SLOW_IN_NOVA, Boot
from neutop.node.evidence.causes import Cause
from neutop.node.evidence.timeline import WAITING_FOR
from neutop.node.model.remedy import Remedy
from neutop.node.model.switch import DEAD_VLAN

PLUG_AGAIN = Remedy(
    "Hard reboot the VM to plug the device again. Delete the port only if its VM is gone."
)


def waits_on(node: Node, boot: Boot) -> Cause:
    """The text completes "It waits because ..."."""
    step = step_of(node, boot)
    return explain.now(node, boot, step, waited(node, boot, step))


def step_of(node: Node, boot: Boot) -> Cause:
    """The same, from the port's own state alone."""
    if cause := _before_the_network(node, boot):
        return cause
    line, port, backend = boot.timeline, boot.port, backend_for(node, boot)
    if (line.finished and not (port and not port.is_ready)) or not (port or line.arrival):
        text = "Neutron has not told Nova that the port is up, so the VM is paused"
        if not line.finished:
            text = "Nova waits for Neutron to report the server's ports up"
        return explain.not_told(node, boot, node.now) or Cause(
            "nova-told-late", text, backend.status_not_set, normal_at_first=True
        )
    if port and (port.error or port.ofport == -1):
        text = f"OVS cannot open {port.name}: {port.error or 'ofport -1'}"
        return Cause("port-failed", text, PLUG_AGAIN, evidence=(f"ovsdb: {text}",))
    if port and not port.has_ofport:
        return Cause("in-progress", "ovs-vswitchd has not given it an ofport")
    if port and port.tag == DEAD_VLAN and "details" in line.first:
        text, row = "the agent has put it on the dead VLAN", f"ovsdb: {port.name} has tag 4095"
        return Cause("dead-vlan", text, backend.rebind, evidence=(row,))
    return backend.waits_on(node, boot)


def _before_the_network(node: Node, boot: Boot) -> Cause | None:
    line, start = boot.timeline, boot.timeline.start
    is_moving = line.is_migration and not (start and start.runs)
    if is_moving or (boot.neutron_port and boot.neutron_port.migrating):
        return Cause("migrating", "its VM is being migrated, and does not run here yet")
    if start and start.paused:
        return None
    if waits_for_libvirt(node, line, boot.port):
        step = "device"
    elif boot.port is None and line.arrival is None:
        step = "added" if start is None or "image" in start.first else "image"
    else:
        return None
    text = f"it is waiting for {WAITING_FOR[step]}"
    if explain.copies_disks(line):
        return Cause("migrating", text)
    return Cause("nova-slow", text, explain.CHECK_NOVA, normal_at_first=True)


def waited(node: Node, boot: Boot, cause: Cause) -> float | None:
    """How long it has been Nova's turn, or the network's."""
    line = boot.timeline
    since = line.handed_over or line.nova_done
    if cause.code == "nova-slow":
        since = line.started
    elif cause.code == "nova-told-late":
        since = max(line.finished or 0, line.nova_done or 0) or None
    return None if since is None else max(node.now - since, 0)


def verdict(node: Node, boot: Boot) -> Verdict:
    step = step_of(node, boot)
    if step.code == "migrating":
        return Verdict("in-progress", f"Nothing is late: {step.text}.")
    seconds = waited(node, boot, step)
    cause = explain.now(node, boot, step, seconds)
    took = "an unknown time" if seconds is None else units.duration(seconds)
    text = f"It has waited {took} because {cause.text}."
    is_slow = seconds is None or seconds > (SLOW_IN_NOVA if cause.code == "nova-slow" else SLOW)
    if not is_slow and (cause.normal_at_first or cause.code == "in-progress"):
        return Verdict("in-progress", text)
    last = boot.last_seen
    evidence = (last.citation,) if last else ()
    found = because(cause, text, *evidence)
    if cause.code == "in-progress":
        found = found._replace(cause="undecided")
    if cause.code in ("in-progress", "agent-loop-slow"):
        # A call that began before neutop did may not be seen, and looks like a slow loop.
        return found._replace(missing=backend_for(node, boot).missing_evidence(node))
    return found._replace(missing=explain.SERVER_LOG if cause.code == "nova-told-late" else "")
