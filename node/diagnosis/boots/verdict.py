"""Says in plain words why a boot is or was slow, and what to do."""

from collections.abc import Iterator
from typing import NamedTuple

from neutop.node.backends.choice import backend_of
from neutop.node.backends.trunks import UNKNOWN
from neutop.node.common import units
from neutop.node.diagnosis import trunks
from neutop.node.diagnosis.boots.boot import backend_for
from neutop.node.engine.state import Node
from neutop.node.evidence import causes, rpc
from neutop.node.evidence.boot import SLOW, Boot, is_disabled
from neutop.node.evidence.causes import Cause
from neutop.node.evidence.timeline import LABELS, PARALLEL, WAITING_FOR
from neutop.node.model.cloud import NeutronPort
from neutop.node.model.remedy import NO_REMEDY, Remedy, recover_subports
from neutop.node.model.switch import DEAD_VLAN
from neutop.node.model.timeline import Mark

FINE = "fine", "disabled", "in-progress", "deleted"
"""The causes that are not faults."""
PLUG_AGAIN = Remedy(
    "Hard reboot the VM to plug the device again. Delete the port only if its VM is gone."
)


class Verdict(NamedTuple):
    cause: str
    text: str
    remedy: Remedy = NO_REMEDY
    missing: str = ""
    """The evidence that would decide it."""


def verdict(node: Node, boot: Boot) -> Verdict:
    found = _trunk_failure(node, boot) or _refusal(node, boot)
    if found is None and boot.outcome == "waiting":
        found = _waiting(node, boot)
    found = found or _finished(node, boot)
    if found.cause not in ("fine", "unseen") or boot.port is None:
        return found
    trunk = trunks.trunk_row(node, boot.trunk_key)
    if fault := next(_faults_after_boot(node, boot, trunk), None):
        return Verdict(fault.code, f"{found.text} But {fault.text}.", fault.remedy)
    if trunk and trunk.problem == UNKNOWN:
        text = f"{found.text} It is unknown whether its subports are wired."
        return Verdict("undecided", text, missing="The southbound database; see `neutop doctor`.")
    return found


def not_here(node: Node, port: NeutronPort) -> Verdict:
    """For a port that the API knows, and of which this node has no trace."""
    name = f"Port {port.name or port.id}"
    if port.vif_type == "binding_failed":
        text = f"{name} could not be bound to {port.host}, so it was never plugged."
        return Verdict("binding-failed", text, backend_of(node).rebind)
    if port.host:
        text = f"{name} is bound to {port.host}, and has no interface here."
        return Verdict("elsewhere", text, Remedy(f"Run neutop on {port.host}."))
    return Verdict("elsewhere", f"{name} has no interface here, and the API shows no host for it.")


def waits_on(node: Node, boot: Boot) -> Cause:
    """For a boot that is waiting. The text completes "It waits because ..."."""
    port, backend = boot.port, backend_for(node, boot)
    if port is None:
        if boot.timeline.arrival is None:
            return Cause("in-progress", "Nova has not plugged the interface yet")
    elif port.error or port.ofport == -1:
        text = f"OVS cannot open {port.name}: {port.error or 'ofport -1'}"
        return Cause("port-failed", text, PLUG_AGAIN)
    elif not port.has_ofport:
        return Cause("in-progress", "ovs-vswitchd has not given it an ofport")
    elif port.tag == DEAD_VLAN and "details" in boot.timeline.first:
        return Cause("dead-vlan", "the agent has put it on the dead VLAN", backend.rebind)
    return backend.waits_on(node, boot)


def _took(node: Node, boot: Boot) -> str:
    seconds = boot.elapsed(node.now)
    return "an unknown time" if seconds is None else units.duration(seconds)


def _undecided(node: Node, boot: Boot, text: str) -> Verdict:
    return Verdict("undecided", text, missing=backend_for(node, boot).missing_evidence(node))


def _waiting(node: Node, boot: Boot) -> Verdict:
    cause, waited = waits_on(node, boot), boot.elapsed(node.now)
    text = f"It has waited {_took(node, boot)} because {cause.text}."
    is_slow = waited is None or waited > SLOW
    if cause.normal_at_first and not is_slow:
        return Verdict("in-progress", text)
    if cause.code == "in-progress" and is_slow:
        return _undecided(node, boot, text)
    if cause.code == "agent-loop-slow":
        # A call that began before neutop did is not seen, and looks like a slow loop.
        return _undecided(node, boot, text)._replace(cause=cause.code, remedy=cause.remedy)
    return Verdict(cause.code, text, cause.remedy)


def _refusal(node: Node, boot: Boot) -> Verdict | None:
    if boot.outcome == "disabled":
        return Verdict("disabled", "The port is administratively down, so it passes no traffic.")
    if boot.outcome == "failed":
        mark = boot.timeline.first.get("unbound")
        evidence = mark.evidence if mark else "the API says binding_failed"
        text = f"The port is not bound to this host ({evidence})."
        return Verdict("binding-failed", text, backend_for(node, boot).rebind)
    return None


def _trunk_failure(node: Node, boot: Boot) -> Verdict | None:
    failed = boot.timeline.first.get("trunk-failed")
    if failed is None or boot.timeline.wired:
        return None
    text, bridge = _describe_trunk_failure(node, boot, failed), boot.trunk_bridge or ""
    row = trunks.trunk_row(node, bridge) if boot.port else None
    if row is None:
        return Verdict("trunk-half-wired", text, recover_subports(bridge))
    if row.problem is None:
        return Verdict("fine", f"{text} All {row.wired} subports have been wired since.")
    return Verdict("trunk-half-wired", f"{text} Now {row.problem}.", trunks.remedy_for(node, row))


def _describe_trunk_failure(node: Node, boot: Boot, failed: Mark) -> str:
    call, arrival = rpc.call_row(node, failed.detail), boot.timeline.arrival
    if call is None or arrival is None:
        return f"The agent gave up wiring the trunk ({failed.evidence})."
    total, spent = failed.time - arrival.time, rpc.gave_up_after(node, call.message_id)
    what = causes.describe_call(node, call)
    if spent is None:
        return f"After {units.duration(total)} the agent gave up on the trunk, because of {what}."
    return f"{units.duration(spent)} of {units.duration(total)} was spent on {what}."


def _nova_gave_up(node: Node, boot: Boot, gave_up: float) -> Verdict | None:
    """None if the port came up afterwards, so that its slowest stage is the answer."""
    line = boot.timeline
    if line.finished is None:
        seen = [stage for stage in boot.stages if stage.ended and stage.name not in PARALLEL]
        last = f'"{LABELS[seen[-1].name]}"' if seen else "none"
        text = f"Nova gave up at {node.clock.show(gave_up)}; the last stage seen was {last}."
        if cause := seen and causes.during(node, seen[-1].ended or 0, gave_up):
            return Verdict(cause.code, f"{text} The cause was {cause.text}.", cause.remedy)
        return _undecided(node, boot, text)
    if line.finished >= gave_up:
        return None
    text = f"The port was up here in {_took(node, boot)}, but Nova was never told, and gave up."
    if "provisioned" in line.first:
        remedy = Remedy("The Neutron server set it ACTIVE. Find out why it cannot notify Nova.")
        return Verdict("nova-not-told", text, remedy)
    remedy = backend_for(node, boot).status_not_set
    return Verdict("nova-not-told", text, remedy, "The server's log; add it with --log.")


def _finished(node: Node, boot: Boot) -> Verdict:
    line, stage, seconds = boot.timeline, boot.slowest, boot.timeline.seconds
    timeout = line.first.get("nova-timeout")
    if timeout and (found := _nova_gave_up(node, boot, timeout.time)):
        return found
    if boot.outcome == "deleted":
        return Verdict("deleted", "The interface was removed before it came up.")
    if seconds is None or stage is None:
        return _not_in_logs(node, boot)
    if seconds < SLOW and not timeout:
        return Verdict("fine", f"It came up in {units.duration(seconds)}, which is not slow.")
    share = f"{units.duration(stage.seconds or 0)} of {units.duration(seconds)} was spent"
    if stage.name == "ofport" and "no-device" in line.first:
        evidence = line.first["no-device"].evidence
        return Verdict("port-failed", f"{share} waiting for its device ({evidence}).")
    text = f"{share} waiting for {WAITING_FOR[stage.name]}"
    if cause := causes.during(node, stage.began or 0, stage.ended or 0):
        return Verdict(cause.code, f"{text}, because of {cause.text}.", cause.remedy)
    return _undecided(node, boot, f"{text}.")


def _not_in_logs(node: Node, boot: Boot) -> Verdict:
    if boot.timeline.arrival is None:
        part, log = "start", "The log of ovs-vswitchd"
    else:
        part, log = "end", backend_for(node, boot).wiring_log
    missing = f"{log} from that time; give it with --log."
    if boot.outcome == "up" or (boot.port and boot.port.is_ready):
        text = f"It is wired, but the {part} of its boot is not in the logs."
        return Verdict("unseen", text, missing=missing)
    return Verdict("undecided", f"The {part} of this boot is not in the logs.", missing=missing)


def _faults_after_boot(node: Node, boot: Boot, trunk: trunks.TrunkRow | None) -> Iterator[Cause]:
    """What keeps a VM off the network although its port came up."""
    port, backend = boot.port, backend_for(node, boot)
    if port and port.has_ofport:
        yield from backend.binding_faults(node, boot)
    if trunk and trunk.problem not in (None, UNKNOWN):
        remedy = trunks.remedy_for(node, trunk)
        yield Cause("trunk-half-wired", f"on its trunk {trunk.problem}", remedy)
    if port and not port.has_ofport:
        yield Cause("port-failed", f"{port.name} has no device now: its VM is stopped or has died")
    elif port and port.tag == DEAD_VLAN:
        if is_disabled(node, port):
            yield Cause("disabled", "it is administratively down now")
        yield Cause("dead-vlan", "it is on the dead VLAN now", backend.rebind)
    yield from backend.network_faults(node, boot)
