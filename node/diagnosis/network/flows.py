"""Flows that a bridge or a port should have and has not, and flows that should be gone."""

from collections.abc import Iterator

from neutop.node.backends.choice import backend_of
from neutop.node.common import units
from neutop.node.diagnosis.network import uplinks
from neutop.node.diagnosis.network.fault import Cut, Fault, kept_until
from neutop.node.diagnosis.network.ports import WIRED_INPUTS, cut_with, on_vlan, wired
from neutop.node.engine.state import Node
from neutop.node.model.host import DaemonLoad
from neutop.node.model.network import (
    FLOWS,
    INTEGRATION_BRIDGE,
    NETWORK,
    Checked,
    EntryFlows,
    FlowDefect,
    FlowTable,
    Physnet,
    Underlay,
)
from neutop.node.model.remedy import Remedy
from neutop.node.model.switch import Port


def switch_dead(node: Node) -> Iterator[Fault]:
    """If ovsdb-server is not seen either, neutop may be unable to see the host's processes."""
    checked = node.get(Checked, FLOWS) if node.live(NETWORK) and node.live("host") else None
    if not (checked and checked.is_fault and node.get(DaemonLoad, "ovsdb-server")):
        return
    if node.get(DaemonLoad, "ovs-vswitchd") is None:
        yield Fault(
            "vswitchd-dead", "ovs-vswitchd", "does not run", Remedy("Start ovs-vswitchd."),
            (checked.problem, "no process has that name"), "daemons", "",
            Cut(frozenset(node.all(Port))), reading=None, grace=3,
        )  # fmt: skip


def _users(node: Node, bridge: str) -> list[str]:
    """The interfaces whose traffic crosses a bridge."""
    underlay = node.get(Underlay, None)
    physnets = {each.name for each in node.all(Physnet).values() if each.bridge == bridge}
    return [
        port.name
        for port, network in wired(node)
        if port.is_ready
        if bridge == INTEGRATION_BRIDGE
        or physnets.intersection(network.physnets)
        or (network.tunnelled and underlay and bridge == underlay.tunnel_bridge)
    ]


def _gateways(node: Node, bridge: str) -> list[Cut]:
    """OVN's gateways have no interface."""
    if backend_of(node).l2_agent:
        return []
    physnets = {each.name for each in node.all(Physnet).values() if each.bridge == bridge}
    return [cut for names, cut in uplinks.users(node).items() if physnets.intersection(names)]


def _is_current(node: Node, defect: FlowDefect) -> bool:
    """The port may have gone, or changed, since the flows were read."""
    port = node.get(Port, defect.port)
    if port is None or not port.is_ready:
        return False
    return defect.kind == "other-vlan" or defect.number == port.ofport


def _fault(
    code: str,
    subject: str,
    summary: str,
    remedy: Remedy,
    defect: FlowDefect,
    evidence: str,
    cut: Cut,
) -> Fault:
    place = (
        ("port-flows", f"port={defect.port}")
        if defect.port
        else ("flows", f"bridge={defect.bridge}")
    )
    return Fault(code, subject, summary, remedy, (f"openflow: {evidence}",), *place, cut)


@kept_until(FlowDefect, *uplinks.INPUTS)
def missing(node: Node) -> Iterator[Fault]:
    for defect in node.all(FlowDefect).values():
        bridge, table, remedy = defect.bridge, defect.table, backend_of(node).reinstall_flows
        is_empty = defect.kind == "empty-table"
        behind = _gateways(node, bridge) if is_empty else []
        if is_empty and ((users := _users(node, bridge)) or behind):
            subject, summary = f"bridge {bridge}", f"has no flows in table {table}"
            evidence = f"table {table} of {bridge} is empty"
            if bridge != INTEGRATION_BRIDGE and not backend_of(node).l2_agent:
                remedy = Remedy(f"Run: ovs-ofctl add-flow {bridge} priority=0,actions=NORMAL")
        elif defect.kind == "no-entry" and _is_current(node, defect):
            subject, summary, users = (
                f"port {defect.port}",
                f"has no flows on {bridge}",
                [defect.port],
            )
            evidence = f"no flow in table {table} matches in_port={defect.number}"
        elif defect.kind == "no-segment" and (vlans := on_vlan(node, defect.vlan)):
            subject, users = f"network {units.short(vlans[0].network)}", [v.port for v in vlans]
            summary = f"has no flow on {bridge} for what comes from other hosts"
            evidence = f"no flow in table {table} matches tun_id={defect.number:#x}"
        else:
            continue
        cut = Cut.of([cut_with(node, users), *behind])
        yield _fault("flows-missing", subject, summary, remedy, defect, evidence, cut)


@kept_until(FlowDefect, *WIRED_INPUTS)
def stale(node: Node) -> Iterator[Fault]:
    for defect in node.all(FlowDefect).values():
        subject, remedy = f"port {defect.port}", backend_of(node).reinstall_flows
        if defect.kind == "no-port":
            subject = f"bridge {defect.bridge}"
            summary = f"has flows for OpenFlow port {defect.number}, which is gone"
        elif defect.kind == "other-vlan" and _is_current(node, defect):
            summary = f"has flows for VLAN {defect.number}, which is not its network's"
        elif defect.kind == "dropped" and _is_current(node, defect):
            summary = "has a flow that drops all that it sends"
            priority = defect.flow.partition("priority ")[2].partition(",")[0]
            match = f"table=0,priority={priority},in_port={defect.number}"
            remedy = Remedy(f"Run: ovs-ofctl -O OpenFlow13 --strict del-flows br-int {match}")
        else:
            continue
        cut = cut_with(node, [defect.port] if defect.port else [])
        fault = _fault("flows-stale", subject, summary, remedy, defect, defect.flow, cut)
        yield fault._replace(harmless=not defect.port, member=defect.number)


def not_ready(node: Node, ports: list[Port]) -> str | None:
    """Why the interfaces of a port lack their flows, or may. Nothing if neutop has no access."""
    checked, names = node.get(Checked, FLOWS), {port.name for port in ports}
    if checked is None:
        return "they were not read yet"
    if checked.problem:
        return f"they cannot be read: {checked.problem}" if checked.is_fault else None
    for fault in *missing(node), *stale(node):
        if names & fault.cuts.ports:
            return fault.cause.text
    if not node.get(FlowTable, (INTEGRATION_BRIDGE, 0)):
        return f"{INTEGRATION_BRIDGE} has no flows"
    looked = node.get(EntryFlows, None)
    own = {p.name for p in ports if p.bridge == INTEGRATION_BRIDGE and p.type != "internal"}
    return "they were not seen yet" if looked and own - looked.ports else None
