"""Faults of OVN that both a boot's verdict and a finding can name."""

from neutop.node.backends.ml2_ovn import bindings
from neutop.node.common import units
from neutop.node.engine.state import Node
from neutop.node.evidence.causes import Cause
from neutop.node.model.kernel import Listeners, Namespace
from neutop.node.model.ovn import NORTHD, LogicalSwitch
from neutop.node.model.ovn_health import Daemon
from neutop.node.model.remedy import Remedy

REMOVE_INTERFACE = Remedy("Remove the interface from the host that should not have it.")
CHECK_VSWITCHD = Remedy("Check that ovs-vswitchd runs, and read its log and ovn-controller's.")
CHECK_SERVER = Remedy(
    "Read the Neutron server's log. If it drops OVN's events, restart its API workers."
)
RESTART_METADATA_AGENT = Remedy("Restart the OVN metadata agent.")


def daemon_fault(node: Node, name: str) -> Cause | None:
    daemon = node.get(Daemon, name)
    if daemon is None:
        return None
    if daemon.state == "silent":
        text = f"{name} has not answered for {units.age(node.now - (daemon.since or 0))}"
        advice = "Check whether it is stopped. If not, its log names the engine node that is slow."
    elif daemon.state == "dead":
        text, advice = f"{name} is not running", f"Start {name}."
    elif daemon.state == "paused":
        resume = "resume" if name == NORTHD else "debug/resume"
        text, advice = f"{name} is paused", f"Run: ovn-appctl -t {name} {resume}"
    elif daemon.cut_off:
        text = f"{name} is not connected to {' and '.join(daemon.cut_off)}"
        advice = "Check the database's servers, the network path to them, and the certificates."
    else:
        return None
    return Cause("ovn-daemon-down", text, Remedy(advice))


def claim_conflict(node: Node, port_id: str) -> Cause | None:
    if not bindings.is_contested(node, port_id):
        return None
    chassis = bindings.claimants(node, bindings.last_moves(node, port_id))
    return Cause("ovn-port-fight", f"{chassis} keep taking it from each other", REMOVE_INTERFACE)


def has_proxy(node: Node, namespace: str) -> bool | None:
    """None if the listeners of this ``ovnmeta-`` namespace cannot be seen."""
    listeners = node.get(Listeners, namespace)
    return None if listeners is None else 80 in listeners.ports


def proxy_problem(node: Node, datapath: str) -> str | None:
    """What is wrong with the metadata proxy of a logical switch that has a port here."""
    switch = node.get(LogicalSwitch, datapath)
    if not (switch and switch.metadata and node.live("netlink") and node.live("ovn-sb")):
        return None
    if node.get(Namespace, switch.metadata) is None:
        return f"there is no namespace {switch.metadata}"
    return None if has_proxy(node, switch.metadata) else f"no proxy is in {switch.metadata}"
