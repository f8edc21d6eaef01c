"""Why a port is not up on an OVN node."""

from collections.abc import Iterator

from neutop.node.backends.ml2_ovn import bindings
from neutop.node.common import units
from neutop.node.diagnosis.boots.boot import Boot
from neutop.node.diagnosis.boots.causes import Cause
from neutop.node.diagnosis.boots.routing import lacks_metadata
from neutop.node.engine.state import Node
from neutop.node.model.ovn import CONTROLLER, NORTHD, Daemon

FIGHT_CURE = "Remove the interface from the host that should not have it."
INSTALL_CURE = "Check that ovs-vswitchd runs, and read its log and ovn-controller's."
STATUS_CURE = "Read the Neutron server's log; if it drops OVN's events, restart its API workers."
METADATA_CURE = "Restart the OVN metadata agent."
REBIND_CURE = "Revive ovn-controller or mend ovn-bridge-mappings, and then bind the port again."
TRUNK_CURE = "Check northd and ovn-controller; `neutop show subports` says which a subport awaits."
STEPS = "ovn-northd-lag", "ovn-not-installed"
"""The causes that every boot passes through."""
_STATUS_LAG = 10.0


def daemon_fault(node: Node, name: str) -> Cause | None:
    daemon = node.get(Daemon, name)
    if daemon is None:
        return None
    if daemon.state == "silent":
        text = f"{name} has not answered for {units.age(node.now - (daemon.since or 0))}"
        cure = "If it is not stopped, it is in one long run; its log will name the engine node."
    elif daemon.state == "dead":
        text, cure = f"{name} is not running", f"Start {name}."
    elif daemon.state == "paused":
        resume = "resume" if name == NORTHD else "debug/resume"
        text, cure = f"{name} is paused", f"Run: ovn-appctl -t {name} {resume}"
    elif daemon.cut_off:
        text = f"{name} is cut off from {' and '.join(daemon.cut_off)}"
        cure = "Check the database's servers, the way to them, and the certificates."
    else:
        return None
    return Cause("ovn-daemon-down", text, cure)


def _fight(node: Node, boot: Boot) -> Cause | None:
    if not bindings.is_fought_over(node, boot.port_id):
        return None
    rivals = bindings.rivals(node, bindings.last_moves(node, boot.port_id))
    return Cause("ovn-port-fight", f"{rivals} keep taking it from each other", FIGHT_CURE)


def waits_on(node: Node, boot: Boot) -> Cause:
    """For a port that has its ofport. The text completes "It waits because ..."."""
    binding = bindings.binding_of(node, boot.port_id)
    if bindings.is_absent(node, "nb", boot.port_id):
        cure = (
            "Check the interface's iface-id. If Neutron has that port, run its OVN database sync."
        )
        return Cause("ovn-no-port", "northbound has no such logical port", cure)
    if bindings.is_absent(node, "sb", boot.port_id):
        if node.live("ovn-nb"):
            late = Cause("ovn-northd-lag", "northd has not bound it in southbound", "Check northd.")
            return daemon_fault(node, NORTHD) or late
        cure = "Check that northbound has the logical port, and that northd runs."
        return Cause("ovn-no-port", "southbound has no binding for it", cure)
    if binding and binding.meant_for and not binding.here:
        cure = "Bind the port to this host, or make the two agree on this host's name."
        return Cause("binding-failed", f"its requested chassis is {binding.meant_for}", cure)
    if cause := _fight(node, boot) or daemon_fault(node, CONTROLLER):
        return cause
    if binding.here if binding else "claimed" in boot.timeline.first:
        text = "ovn-controller has claimed it, and not installed its flows"
        return Cause("ovn-not-installed", text, INSTALL_CURE)
    step = "claimed" if binding else "installed"
    return Cause("in-progress", f"ovn-controller has not {step} it")


def beside(node: Node, boot: Boot) -> Iterator[Cause]:
    """What keeps a VM off the network although its flows are installed."""
    if fight := _fight(node, boot):
        yield fight
    known, binding = boot.known, bindings.binding_of(node, boot.port_id)
    if binding and not binding.here and binding.chassis_id:
        other = bindings.chassis_name(node, binding.chassis_id)
        yield Cause("ovn-port-fight", f"{other} holds it now", FIGHT_CURE)
    is_down = known and known.is_held_down and node.live("api")
    if known and is_down and node.now - (boot.timeline.finished or 0) > _STATUS_LAG:
        yield Cause("ovn-up-api-down", f"the API says {known.status}", STATUS_CURE)
    if binding and (lack := lacks_metadata(node, binding.datapath)):
        yield Cause("metadata-missing", lack, METADATA_CURE)
