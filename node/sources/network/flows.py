"""Compares the first flows that a packet meets with the ports that should have them.

Only the tables with one or two flows for each port are dumped, and never the firewall's.
"""

from collections.abc import Iterator, Mapping

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.openflow import fields
from neutop.node.clients.openflow.connection import Connection, Silent, open_bridge
from neutop.node.clients.openflow.flows import Flow, flows, port_numbers, table_counts
from neutop.node.common.errors import Unavailable
from neutop.node.model import Fact
from neutop.node.model.network import INTEGRATION_BRIDGE, EntryFlows, FlowDefect, FlowTable
from neutop.node.model.switch import DEAD_VLAN
from neutop.node.sources.network.wiring import Wiring

# The tables of the OVS agent, from neutron_lib's ovs_constants.
_CANARY, _TRANSIENT, _FIREWALL = 23, 60, 71
_FROM_TUNNEL, _FLOOD = {"gre": 3, "vxlan": 4, "geneve": 6}, 22
_RESERVED_PORTS = 0xFFFFFF00


def read(discovery: Discovery, wiring: Wiring) -> tuple[list[Fact], str]:
    """With the reason why some other bridge is left out. Raises Unavailable for br-int."""
    found: list[Fact] = []
    left_out = ""
    for bridge in wiring.bridges:
        try:
            with open_bridge(discovery, bridge) as connection:
                found += list(_of_bridge(connection, wiring, bridge))
        except Unavailable as problem:
            if bridge == INTEGRATION_BRIDGE or isinstance(problem, Silent):
                raise
            left_out = f"the flows of {bridge} cannot be read: {problem.reason}"
    return found, left_out


def _of_bridge(connection: Connection, wiring: Wiring, bridge: str) -> Iterator[Fact]:
    counts = table_counts(connection)
    yield from (FlowTable(bridge, table, *row) for table, row in counts.items())
    filled = {table for table, row in counts.items() if row[0]}
    if 0 not in filled:
        yield FlowDefect("empty-table", bridge, 0)
    elif bridge == INTEGRATION_BRIDGE:
        yield from _of_ports(connection, wiring, filled)
    elif bridge == wiring.tunnel_bridge:
        yield from _of_tunnels(connection, wiring, bridge)


def _describe(flow: Flow) -> str:
    head = f"table {flow.table}, priority {flow.priority}, cookie {flow.cookie:#x}"
    return f"{head}: {flow.match_text()} -> {flow.actions_text()}"


def _by_port(connection: Connection, table: int) -> dict[int, list[Flow]]:
    found: dict[int, list[Flow]] = {}
    for flow in flows(connection, table):
        if 0 < (number := flow.match().get("in_port", 0)) < _RESERVED_PORTS:
            found.setdefault(number, []).append(flow)
    return found


def _of_ports(connection: Connection, wiring: Wiring, filled: set[int]) -> Iterator[Fact]:
    vlans = {each.port: each.recorded for each in wiring.vlans if each.tag != DEAD_VLAN}
    names = wiring.installed if not wiring.tunnel_bridge else vlans
    wired = {name: wiring.ofports[name] for name in names if name in wiring.ofports}
    first = _by_port(connection, 0)
    yield from _dropped(first, wired)
    if not wiring.tunnel_bridge:  # OVN, where every port has a flow in table 0.
        table, entries = 0, first
    elif _CANARY in filled and _TRANSIENT not in filled:
        yield FlowDefect("empty-table", INTEGRATION_BRIDGE, _TRANSIENT)
        return
    elif _FIREWALL in filled:
        table, entries = _TRANSIENT, _by_port(connection, _TRANSIENT)
    else:  # With the iptables firewall, or with none, a port needs no flow of its own.
        return
    yield EntryFlows(frozenset(wired))
    for name, number in wired.items():
        if number not in entries:
            yield FlowDefect("no-entry", INTEGRATION_BRIDGE, table, name, number)
        elif table == _TRANSIENT:
            yield from _other_vlan(entries[number], name, vlans[name])
    for number in entries.keys() - port_numbers(connection):
        text = _describe(entries[number][0])
        yield FlowDefect("no-port", INTEGRATION_BRIDGE, table, "", number, flow=text)


def _dropped(first: Mapping[int, list[Flow]], wired: Mapping[str, int]) -> Iterator[FlowDefect]:
    """The OVS agent adds such a flow for a port on the dead VLAN, and it can stay behind."""
    for name, number in wired.items():
        top = max(first.get(number, ()), key=lambda flow: flow.priority, default=None)
        if top and not top.instructions and len(list(fields.read(top.raw_match))) == 1:
            yield FlowDefect("dropped", INTEGRATION_BRIDGE, 0, name, number, flow=_describe(top))


def _other_vlan(entries: list[Flow], name: str, tag: int) -> Iterator[FlowDefect]:
    """The firewall keeps the port's VLAN in reg6."""
    vlans = {vlan: flow for flow in entries if (vlan := flow.sets().get("reg6"))}
    if vlans and tag not in vlans:
        vlan, text = min(vlans), _describe(vlans[min(vlans)])
        yield FlowDefect("other-vlan", INTEGRATION_BRIDGE, _TRANSIENT, name, vlan, flow=text)


def _of_tunnels(connection: Connection, wiring: Wiring, bridge: str) -> Iterator[FlowDefect]:
    wired = [each for each in wiring.vlans if each.tag != DEAD_VLAN]
    for kind, table in _FROM_TUNNEL.items():
        if segments := {v.segment: v.recorded for v in wired if v.kind == kind and v.segment}:
            present = {flow.match().get("tun_id") for flow in flows(connection, table)}
            for segment, vlan in segments.items():
                if segment not in present:
                    yield FlowDefect("no-segment", bridge, table, "", segment, vlan)
    floods, used = list(flows(connection, _FLOOD)), {each.recorded for each in wired}
    numbers = port_numbers(connection)
    for flow in floods:
        if (vlan := flow.match().get("vlan_vid", 0) & 0xFFF) in used:
            for number in {each.output for each in flow.actions() if each.output} - numbers:
                yield FlowDefect("no-tunnel", bridge, _FLOOD, "", number, vlan)
