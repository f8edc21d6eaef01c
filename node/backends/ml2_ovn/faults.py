"""Faults of OVN that both a boot's verdict and a finding can name."""

import shlex

from neutop.node.backends.ml2_ovn import bindings
from neutop.node.common import units
from neutop.node.engine.state import Node
from neutop.node.evidence.causes import Cause
from neutop.node.model.indexes import PORTS_BY_IFACE_ID
from neutop.node.model.kernel import Listeners, Namespace
from neutop.node.model.ovn import NORTHD, Binding, LogicalSwitch, Role
from neutop.node.model.ovn_health import Chassis, Daemon
from neutop.node.model.remedy import Remedy
from neutop.node.model.switch import Port

REMOVE_INTERFACE = Remedy("Remove the interface from the host that should not have it.")
CHECK_VSWITCHD = Remedy("Check that ovs-vswitchd runs, and read its log and ovn-controller's.")
RECOMPUTE = Remedy(
    "If `neutop why` shows that its packets pass, only the mark is missing. Run: ovn-appctl -t"
    " ovn-controller inc-engine/recompute"
)
CHECK_SERVER = Remedy(
    "Read the Neutron server's log. If it drops OVN's events, restart its API workers."
)
RESTORE_PORT = Remedy(
    "Check that Neutron has the port, and that ovn-northd runs. If northbound lacks the port, run"
    " neutron-ovn-db-sync-util."
)
MATCH_MACS = Remedy(
    "If Neutron has the MAC that OVN has, reboot the VM hard. If not, run neutron-ovn-db-sync-util."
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


def stale_chassis(node: Node) -> Cause | None:
    """After a change of system-id, the old row keeps the host's tunnel address."""
    role = node.get(Role, None)
    if not (role and role.chassis and role.host and node.live("ovn-sb")):
        return None
    rows = [each for each in node.all(Chassis).values() if each.host == role.host]
    if not rows or any(each.name == role.chassis for each in rows):
        return None
    old = min(rows, key=lambda each: each.name)
    text = f"southbound has this host as chassis {old.name}, so {role.chassis} cannot register"
    remedy = Remedy(
        f"If that system-id is no longer used, run: ovn-sbctl chassis-del {shlex.quote(old.name)}"
    )
    row = f"southbound: Chassis {old.id} has the name {old.name} and the hostname {old.host}"
    return Cause("ovn-chassis-stale", text, remedy, evidence=(row,))


def claim_conflict(node: Node, port_id: str) -> Cause | None:
    if not bindings.is_contested(node, port_id):
        return None
    chassis = bindings.claimants(node, bindings.last_moves(node, port_id))
    return Cause("ovn-port-fight", f"{chassis} keep taking it from each other", REMOVE_INTERFACE)


def meant_for_another(binding: Binding | None) -> Cause | None:
    if binding is None or binding.here or not binding.meant_for:
        return None
    advice = "Bind the port to this host, or give Neutron and OVN the same host name."
    return Cause("binding-failed", f"its requested chassis is {binding.meant_for}", Remedy(advice))


def shared_iface_id(node: Node, port_id: str) -> Cause | None:
    names = sorted(each.name for each in node.find(PORTS_BY_IFACE_ID, port_id) if each.has_ofport)
    if len(names) < 2:
        return None
    remedy = Remedy("Correct the iface-id, or remove the old interface.")
    return Cause("ovn-port-fight", f"{' and '.join(names)} both have its iface-id", remedy)


def no_binding(node: Node, port: Port | None) -> Cause | None:
    if not (port and port.has_ofport and bindings.is_absent(node, "sb", port.iface_id)):
        return None
    row = f"ovsdb: {port.name} has the iface-id {port.iface_id}"
    return Cause("ovn-no-port", "southbound has no binding for it", RESTORE_PORT, evidence=(row,))


def other_mac(node: Node, port: Port | None) -> Cause | None:
    binding = bindings.binding_of(node, port.iface_id) if port else None
    if not (port and port.mac and binding and binding.addresses):
        return None
    own, theirs = port.mac.lower(), binding.addresses[0].lower()
    if ":" not in theirs or own == theirs:
        return None
    text = f"OVN has its MAC as {theirs}, but it was plugged with {own}"
    row = f"ovsdb: {port.name} has the attached-mac {own}"
    return Cause("ovn-mac-differs", text, MATCH_MACS, evidence=(row,))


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
