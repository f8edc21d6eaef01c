"""Says in plain words why a boot is or was slow, what has happened since, and what to do."""

from collections.abc import Iterator

from neutop.node.backends.choice import backend_of
from neutop.node.backends.trunks import UNKNOWN
from neutop.node.diagnosis import network, trunks
from neutop.node.diagnosis.boots import explain, failed, finished, waiting
from neutop.node.diagnosis.boots.boot import backend_for, has_lost_its_device
from neutop.node.diagnosis.boots.statement import FINE, Verdict, because
from neutop.node.engine.state import Node
from neutop.node.evidence import servers, zones
from neutop.node.evidence.boot import Boot, is_disabled
from neutop.node.evidence.causes import Cause
from neutop.node.model.agents import Settings
from neutop.node.model.cloud import SWITCH_VIF_TYPES, NeutronPort
from neutop.node.model.ovn import LogicalPort
from neutop.node.model.remedy import Remedy
from neutop.node.model.switch import DEAD_VLAN, STEM, Port
from neutop.node.model.timeline import BY_NOVA, Guest, Mark, NamedLogs


def _enable(boot: Boot) -> Remedy:
    return Remedy(f"If it should pass traffic: openstack port set --enable {boot.port_id}")


def of_the_boot(node: Node, boot: Boot) -> Verdict:
    """Without what has happened since it ended."""
    found = failed.trunk_failure(node, boot)
    if found:
        return found
    match boot.outcome:
        case "disabled":
            text = "The port is administratively down, so it passes no traffic."
            return Verdict("disabled", text, _enable(boot))
        case "failed":
            return failed.verdict(node, boot)
        case "waiting":
            return waiting.verdict(node, boot)
        case "deleted":
            what = "interface was removed" if boot.has_port else "server was deleted or stopped"
            return Verdict("deleted", f"The {what} before it came up.")
        case "timeout":
            found = failed.timed_out(node, boot, boot.timeline.first["nova-timeout"])
    return found or finished.verdict(node, boot)


def verdict(node: Node, boot: Boot) -> Verdict:
    found = of_the_boot(node, boot)
    offset = zones.of_port(node, boot.stem)
    if offset and boot.outcome != "waiting" and node.derived(zones.common_offset, Mark) == offset:
        text = f"This boot cannot be timed: {zones.describe(offset)}."
        return Verdict("log-zones", text, zones.remedy(node, offset))
    if found.cause == "trunk-half-wired":
        found = failed.trunk_now(node, boot, found)
    is_good = found.cause in ("fine", "unseen", "nova-slow")
    left = servers.departure(node, boot.server_id, boot.stem)
    if left and left.time > (boot.timeline.began or 0):
        since = of_departure(node, left)
        if is_good and left.event != "terminated":
            return since._replace(text=f"{since.text} Its last boot here: {found.text}")
        return found._replace(text=f"{found.text} {since.text}")
    if is_good and (now := _unplugged(node, boot)):
        return now._replace(text=f"{now.text} Its last boot here: {found.text}")
    is_logged = is_good and boot.port is None and node.get(NamedLogs, None)
    if is_logged and (fault := next(network.faults_of(node, boot), None)):
        return because(fault, f"{found.text} But {fault.text}.")
    was_here = "ofport" in boot.timeline.first and node.live("ovsdb")
    if is_good and was_here and boot.port is None and not is_logged:
        return _without_interface(node, boot, found)
    has_ended = is_good or (boot.timeline.finished and found.cause != "trunk-half-wired")
    if not has_ended or boot.port is None or boot.outcome == "waiting":
        return found
    trunk = trunks.trunk_row(node, boot.trunk_key)
    fault = next(_faults_after_boot(node, boot, trunk), None)
    if fault and (is_good or fault.code not in FINE):
        is_fault, fault = fault.code not in FINE, explain.after_boot(node, boot, fault)
        text = f"{found.text} {'But' if is_fault else 'Now'} {fault.text}."
        if not is_good:
            text = f"Now {fault.text}. Its last boot here: {found.text}"
        return because(fault, text)._replace(is_present=is_fault)
    if is_good and trunk and trunk.problem == UNKNOWN:
        text = f"{found.text} It is unknown whether its subports are wired."
        return Verdict("undecided", text, missing="The southbound database; see `neutop doctor`.")
    if is_good and (down := backend_for(node, boot).daemon_fault(node)):
        # Its flows stay, so this is the node's fault and not the port's.
        text = f"{found.text} Now {down.text}, so changes to its rules and routes take no effect."
        return found._replace(text=text, remedy=down.remedy)
    return found


def _without_interface(node: Node, boot: Boot, found: Verdict) -> Verdict:
    """The port came up, and no log says why it has left the switch."""
    if tap := node.get(Port, f"tap{boot.stem}"):
        has = f"the iface-id {tap.iface_id}" if tap.iface_id else "no iface-id"
        change = f"set Interface {tap.name} external_ids:iface-id={boot.port_id}"
        text = f"Now {tap.name} has {has}. Its last boot here: {found.text}"
        return Verdict("port-failed", text, Remedy(f"ovs-vsctl {change}"), is_present=True)
    guest = node.get(Guest, boot.server_id) if node.live("libvirt") else None
    if guest and guest.state == "running" and any(e[:STEM] == boot.stem for e in guest.ports):
        text = f"Its VM runs, but the switch lacks its interface. Its last boot here: {found.text}"
        return Verdict("port-failed", text, waiting.PLUG_AGAIN, is_present=True)
    text = "Its interface is no longer on the switch, as when a VM is stopped, moved or deleted."
    return found._replace(text=f"{found.text} {text}")


def _unplugged(node: Node, boot: Boot) -> Verdict | None:
    """At INFO, the source of a resize or a cold migration does not log where the server went."""
    marks = (m for m in boot.timeline.marks if (m.event, m.detail) == ("removed", BY_NOVA))
    if boot.port or (mark := next(marks, None)) is None:
        return None
    when, evidence, guest = (
        node.clock.show(mark.time),
        (mark.citation,),
        node.get(Guest, boot.server_id),
    )
    if guest and guest.state == "running":
        return Verdict("deleted", f"Nova detached the port at {when}.", evidence=evidence)
    text = f"Nova unplugged the port at {when}"
    if not node.live("libvirt") or (guest and guest.state != "gone"):
        return Verdict("stopped", f"{text}: the server was stopped or moved.", evidence=evidence)
    missing = "Its new host, which the API knows."
    return Verdict("moved", f"{text}, and the VM moved.", missing=missing, evidence=evidence)


def never_started(node: Node, stem: str) -> Verdict | None:
    """For a port that Nova plugged, and that has no boot because it never got a device."""
    marks = sorted(node.find(servers.MARKS_BY_SUBJECT, stem), key=lambda mark: mark.time)
    last = {mark.event: mark for mark in marks}
    if "plugged" not in last or "no-device" not in last:
        return None
    text = (
        f"Nova plugged the port at {node.clock.show(last['plugged'].time)}, but it got no device,"
        " so it was never wired. A live migration to this host that waits for it times out."
    )
    remedy = Remedy("Let os-vif make the tap, or turn live_migration_wait_for_vif_plug off.")
    evidence = last["plugged"].citation, last["no-device"].citation
    return Verdict("port-failed", text, remedy, evidence=evidence)


def of_departure(node: Node, mark: Mark) -> Verdict:
    when, evidence = node.clock.show(mark.time), (mark.citation,)
    if mark.event == "moved":
        text = f"The VM moved to {mark.detail} at {when}."
        return Verdict("moved", text, Remedy(f"Run neutop on {mark.detail}."), "", evidence)
    if mark.event == "migration-timeout":
        text = f"At {when} a migration from here timed out: its destination did not plug the port."
        remedy = Remedy(f"On the destination, run: neutop why {mark.port_id}")
        return Verdict("migration-timeout", text, remedy, "", evidence)
    if mark.event == "shelved":
        return Verdict("stopped", f"The server was shelved at {when}.", evidence=evidence)
    return Verdict("deleted", f"Nova removed the server at {when}.", evidence=evidence)


def not_here(node: Node, port: NeutronPort) -> Verdict:
    """For a port that the API knows, and of which this node has no trace."""
    name = f"Port {port.name or port.id}"
    if port.vif_type == "binding_failed":
        text = f"{name} could not be bound to {port.host}, so it was never plugged."
        return Verdict("binding-failed", text, backend_of(node).rebind)
    if port.owner.startswith("network:"):
        text = f"{name} is not a VM's: its owner is {port.owner}."
        remedy = Remedy("", "why", port.network_id)
        return Verdict("elsewhere", text, remedy)
    settings = node.get(Settings, "")
    if settings and port.host == settings.host and port.vif_type in SWITCH_VIF_TYPES:
        text = f"{name} is bound to this host, but has no interface here."
        return Verdict("elsewhere", text, Remedy("Start its VM, or reboot it hard."))
    if port.host:
        text = f"{name} is bound to {port.host}, and has no interface here."
        return Verdict("elsewhere", text, Remedy(f"Run neutop on {port.host}."))
    return Verdict("elsewhere", f"{name} has no interface here, and the API shows no host for it.")


def in_northbound(node: Node, port: LogicalPort) -> Verdict:
    """For when there is no switch and no log."""
    host = f"requests the chassis {port.host}" if port.host else "requests no chassis"
    state = ("up" if port.up else "not up") if port.enabled else "administratively down"
    text = f"Northbound says that port {port.title} is {state}, and {host}."
    if parent := node.get(LogicalPort, port.parent):
        text += f" It is a subport of {parent.title}, on VLAN {port.tag}."
    if not port.enabled:
        return Verdict("disabled", text)
    missing = f"Its boot. Run neutop on {port.host or 'its host'}, or give that host's logs."
    return Verdict("unseen" if port.up else "undecided", text, missing=missing)


def _faults_after_boot(node: Node, boot: Boot, trunk: trunks.TrunkRow | None) -> Iterator[Cause]:
    """What keeps a VM off the network although its port came up."""
    port, backend = boot.port, backend_for(node, boot)
    if port and not port.has_ofport:
        row = (f"ovsdb: {port.name}: {port.error or 'no ofport'}",)
        if has_lost_its_device(node, port):
            text = f"{port.name} has no device, although its VM runs"
            yield Cause("port-failed", text, waiting.PLUG_AGAIN, evidence=row)
        yield Cause("stopped", f"its VM is stopped, so {port.name} has no device", evidence=row)
    if servers.is_off(node, boot.server_id):
        yield Cause("stopped", "its VM is stopped")
    if boot.neutron_port and node.live("api") and not boot.neutron_port.admin_up:
        yield Cause("disabled", "it is administratively down", _enable(boot))
    yield from backend.binding_faults(node, boot)
    if trunk and trunk.problem not in (None, UNKNOWN):
        remedy = trunks.remedy_for(node, trunk)
        yield Cause("trunk-half-wired", f"on its trunk {trunk.problem}", remedy)
    if port and port.tag == DEAD_VLAN:
        if is_disabled(node, port):
            yield Cause("disabled", "it is administratively down", _enable(boot))
        row = (f"ovsdb: {port.name} has tag 4095",)
        yield from _bound_elsewhere(node, boot, row)
        yield Cause("dead-vlan", "it is on the dead VLAN now", backend.rebind, evidence=row)
    faults = [*backend.network_faults(node, boot), *network.faults_of(node, boot)]
    yield from sorted(faults, key=lambda each: each.code == "port-disagrees")  # Only a symptom.


def _bound_elsewhere(node: Node, boot: Boot, evidence: tuple[str, ...]) -> Iterator[Cause]:
    port, settings = boot.neutron_port if node.live("api") else None, node.get(Settings, "")
    if port and port.host and settings and port.host != settings.host and not port.migrating:
        text = f"it is on the dead VLAN: its host in the API is {port.host}, not {settings.host}"
        advice = "If its VM belongs here, give Nova and the L2 agent the same host name."
        yield Cause(
            "dead-vlan", text, Remedy(f"{advice} Then bind the port again."), evidence=evidence
        )
