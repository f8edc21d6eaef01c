"""Bridges and their ports."""

from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import Annotated, NamedTuple

from neutop.node.common import units
from neutop.node.engine.rows import Column, count, on_health, one_per_fact, own_key
from neutop.node.engine.state import Node
from neutop.node.evidence.ports import describe
from neutop.node.model import indexes
from neutop.node.model.cloud import NeutronPort, Reading, Unlisted
from neutop.node.model.facts import Index
from neutop.node.model.kernel import router_namespace
from neutop.node.model.ovn import Binding, LogicalPort, LogicalRouter, LogicalSwitch
from neutop.node.model.status import Health
from neutop.node.model.switch import DEAD_VLAN, STEM, Bridge, Port, Rate, Traffic
from neutop.node.views.view import Relation, Tone, View

_PORTS_BY_VM = Index(Port, lambda port: [port.vm_id] if port.vm_id else [])


class BridgeRow(NamedTuple):
    name: Annotated[str, Column("Bridge", "The bridge's name")]
    ports: Annotated[int, count("Ports", "Its ports, its own included")]
    errors: Annotated[int, Column("Errors", "Interfaces that OVS could not open", number=True)]
    datapath_type: Annotated[str, Column("Datapath", "system is the kernel; netdev is userspace")]
    fail_mode: Annotated[str | None, Column("Fail mode", "What it does without a controller")]


def _bridge_row(node: Node, bridge: Bridge) -> BridgeRow:
    members = node.find(indexes.BOND_MEMBERS_BY_BRIDGE, bridge.name)
    bonds = {member.bond for member in members}
    ports = len(node.find(indexes.PORTS_BY_BRIDGE, bridge.name)) - len(members) + len(bonds)
    errors = len(node.find(indexes.FAILED_PORTS_BY_BRIDGE, bridge.name))
    return BridgeRow(bridge.name, ports, errors, bridge.datapath_type, bridge.fail_mode)


def _bridge_relations(node: Node, row: BridgeRow) -> Iterator[Relation]:
    if row.name.startswith("tbr-"):
        yield Relation("Its trunk", "trunks", row.name)
    yield Relation("Log lines", "logs", filter=row.name)


BRIDGES = View(
    name="bridges",
    help="Open vSwitch bridges",
    row_type=BridgeRow,
    **one_per_fact(Bridge, _bridge_row, {Port: lambda node, port: [port.bridge]}),
    needs=("ovsdb",),
    empty="Open vSwitch has no bridges.",
    tone=lambda row: "bad" if row.errors else None,
    related=_bridge_relations,
)


class PortRow(NamedTuple):
    name: Annotated[str, Column("Port", "The interface's name")]
    bridge: Annotated[str, Column("Bridge", "The bridge that it is on", drop=1)]
    type: Annotated[str, Column("Type", "system is a kernel device, such as a tap", drop=2)]
    tag: Annotated[int | None, Column("VLAN", "The port's tag; 4095 is dead", number=True)]
    ofport: Annotated[int | None, Column("OF", "OpenFlow port; -1 is failed", number=True)]
    link_state: Annotated[str | None, Column("Link", "up or down")]
    neutron_port: Annotated[str | None, Column("Neutron port", "Its name, or its id")]
    status: Annotated[str | None, Column("API", "The port's status in Neutron", drop=3)]
    vm_id: Annotated[str | None, Column("VM", "The server's id", units.short, drop=6)]
    peer: Annotated[str | None, Column("Peer", "Patch peer, or tunnel's far end", drop=5)]
    rx_rate: Annotated[float | None, Column("In", "Bytes/s into the switch", units.rate, True, 4)]
    tx_rate: Annotated[
        float | None, Column("Out", "Bytes/s out of the switch", units.rate, True, 4)
    ]
    drop_rate: Annotated[
        float | None, Column("Drop/s", "Packets dropped a second", "{:.4g}".format, True, 5)
    ]
    error: Annotated[str | None, Column("Error", "Why OVS could not open it", drop=1)]
    iface_id: Annotated[str | None, Column("", "The Neutron port's id")]
    mac: Annotated[str | None, Column("", "The MAC of what is attached")]
    ips: Annotated[str | None, Column("", "The Neutron port's fixed addresses")]
    bond: Annotated[str | None, Column("", "The bond that it is a member of")]
    rx_pps: Annotated[float | None, count("Pkt/s in", "Packets a second into the switch", drop=5)]
    tx_pps: Annotated[float | None, count("Pkt/s out", "Packets a second out of it", drop=5)]


def api_age(node: Node, resource: str, resource_id: str | None) -> Iterator[tuple[str, str]]:
    if reading := node.get(Reading, (resource, resource_id)):
        yield "API read", f"{units.age(node.now - reading.time)} ago"


def _port_row(node: Node, name: str) -> PortRow | None:
    port = node.get(Port, name)
    if port is None:
        return _logical_row(logical) if (logical := node.get(LogicalPort, name)) else None
    _, bridge, kind, tag, ofport, link, error, peer, bond, port_id, mac, vm_id = port[:12]
    label, status, ips = describe(node, port_id) if port_id else (None, None, None)
    rx = tx = drops = rx_pps = tx_pps = None
    if rate := node.get(Rate, name):
        _, rx, tx, rx_pps, tx_pps, drops, _ = rate
    elif traffic := node.get(Traffic, name):
        rx, tx, drops = traffic.rx_bytes, traffic.tx_bytes, traffic.drops
    return tuple.__new__(PortRow, (
        name, bridge, kind, tag, ofport, link, label, status,
        vm_id, peer, rx, tx, drops, error, port_id, mac, ips, bond, rx_pps, tx_pps,
    ))  # fmt: skip


def _logical_row(it: LogicalPort) -> PortRow:
    state, ips = "up" if it.up else "down", " ".join(it.ips) or None
    return PortRow(
        it.name, it.switch, it.type or "logical", it.tag, None, state, it.title, None,
        it.server or None, None, None, None, None, None, it.name, it.mac or None, ips, None,
        None, None,
    )  # fmt: skip


def _ports_of(node: Node, fact: NeutronPort | Unlisted) -> Iterable[str]:
    return [port.name for port in node.find(indexes.PORTS_BY_IFACE_ID, fact.id)]


def _port_tone(row: PortRow) -> Tone:
    if row.error or row.ofport == -1:
        return "bad"
    return "warn" if row.tag == DEAD_VLAN or row.status not in (None, "ACTIVE") else None


def _port_detail(node: Node, row: PortRow) -> Iterator[tuple[str, str]]:
    if port := node.get(NeutronPort, row.iface_id):
        yield "network", port.network_id
        yield "owner", port.owner
        yield "binding", f"{port.vif_type or 'hidden'} on {port.host or 'no host'}"
        yield "admin state", "up" if port.admin_up else "down"
    from neutop.node.backends.ml2_ovn import bindings  # Late, to keep `show ports` quick.

    if binding := bindings.binding_of(node, row.iface_id):
        chassis = bindings.chassis_name(node, binding.chassis_id)
        yield "southbound", f"{'up' if binding.up else 'not up'}, claimed by {chassis}"
    yield from api_age(node, "port", row.iface_id)


def port_relations(node: Node, port_id: str) -> Iterator[Relation]:
    """Where a Neutron port leads, whichever view it is seen in."""
    from neutop.node.backends.choice import wiring_of  # Late, to keep `show ports` quick.

    for local in node.find(indexes.PORTS_BY_IFACE_ID, port_id):
        if local.name.startswith("spt-"):
            yield Relation("Subport", "subports", (local.bridge, port_id))
        elif local.bridge.startswith("tbr-"):
            yield Relation(f"Trunk on {local.bridge}", "trunks", local.bridge)
        yield Relation(f"Port {local.name}", "ports", local.name)
    if wiring_of(port_id).trunk(node, port_id):
        yield Relation("Its trunk", "trunks", port_id)
    if binding := node.get(Binding, port_id):
        if binding.parent:
            yield Relation("Subport", "subports", (binding.parent, port_id))
        switch = node.get(LogicalSwitch, binding.datapath)
        for name in switch.routers if switch else ():
            logical = node.get(LogicalRouter, name)
            label = (logical and logical.label) or units.short(name.removeprefix("neutron-"))
            yield Relation(f"Router {label}", "namespaces", name)
    if port := node.get(NeutronPort, port_id):
        for router in node.find(indexes.ROUTERS_BY_NETWORK, port.network_id):
            namespace, name = router_namespace(router.id), router.name or units.short(router.id)
            yield Relation(f"Router {name}", "namespaces", namespace)
            for device in [i.device for i in router.interfaces if i.network_id == port.network_id]:
                for fixed in port.fixed_ips:
                    key = namespace, device, fixed.ip
                    yield Relation(f"Neighbour {fixed.ip} in {name}", "arp", key)
    if any(local.is_vm for local in node.find(indexes.PORTS_BY_IFACE_ID, port_id)):
        yield Relation("Its boots", "boots", filter=port_id[:STEM])
    yield Relation("Log lines", "logs", filter=port_id[:STEM])


def _port_relations(node: Node, row: PortRow) -> Iterator[Relation]:
    if row.peer and node.get(Port, row.peer):
        yield Relation(f"Port {row.peer}", "ports", row.peer)
    if row.vm_id:
        yield Relation("Its VM", "vms", row.vm_id)
    if len(node.find(_PORTS_BY_VM, row.vm_id)) > 1:
        yield Relation("This VM's ports", "ports", filter=f"vm_id={row.vm_id}")
    for link in node.find(indexes.LINKS_BY_NAME, row.name):
        yield Relation(f"Namespace {link.namespace}", "namespaces", link.namespace)
    if row.iface_id:
        yield from port_relations(node, row.iface_id)
        if row.bridge == "br-int":
            yield Relation("Its flows", "port-flows", filter=f"port={row.name}")
    else:
        yield Relation("Log lines", "logs", filter=row.name)


PORTS = View(
    name="ports",
    help="Each interface on a bridge, with its Neutron port and its traffic",
    row_type=PortRow,
    keys=lambda node: [*node.all(Port), *node.all(LogicalPort)],
    row=_port_row,
    on={
        Port: own_key,
        LogicalPort: own_key,
        Traffic: own_key,
        Rate: own_key,
        NeutronPort: _ports_of,
        Unlisted: _ports_of,
        Health: on_health("api"),
    },
    needs=("ovsdb",),
    uses=("api",),
    wants=("rates",),
    in_northbound=True,
    order=attrgetter("name"),
    empty="No ports.",
    tone=_port_tone,
    detail=_port_detail,
    related=_port_relations,
)
