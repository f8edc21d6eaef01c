"""The datapath's load, and each VM's connections."""

from collections.abc import Hashable, Iterator
from typing import Annotated, NamedTuple

from neutop.node.common import units
from neutop.node.engine.rows import Column, count, everything, one_per_fact
from neutop.node.engine.state import Node
from neutop.node.evidence import vms
from neutop.node.model import datapath as measures
from neutop.node.model.cloud import NeutronPort
from neutop.node.model.datapath import Connections, Gauge
from neutop.node.model.facts import Index
from neutop.node.model.ovn import Binding
from neutop.node.model.status import Health
from neutop.node.model.switch import Port
from neutop.node.model.timeline import Guest
from neutop.node.views.view import Relation, Tone, View

_MEASURES = {
    measures.UPCALLS: ("/s", "Packets that matched no megaflow, and went to ovs-vswitchd"),
    measures.LOST: ("/s", "Upcalls that were dropped before ovs-vswitchd could handle them"),
    measures.MEGAFLOWS: ("", "Cached flows. OVS lowers the limit when revalidation is slow"),
    measures.CONNTRACK: ("", "Tracked connections. At the limit, new ones are dropped"),
    measures.PACKETS: ("/s", "Lookups in the datapath; a recirculated packet counts again"),
    measures.REVALIDATION: ("s", "The last check of all megaflows; over 1.3 s lowers their limit"),
    measures.PMD: ("%", "The share of a PMD thread's cycles that processed packets"),
    measures.SOFTNET_DROPS: ("/s", "Packets dropped because a CPU's backlog was full"),
    measures.SOFTNET_SQUEEZES: ("/s", "Times that a CPU had packets left when its budget ended"),
    measures.NIC_DROPS: ("/s", "Packets that the NIC or its driver dropped or missed"),
    measures.ZONE: ("", "The connections in one of the ten largest conntrack zones"),
    measures.DROPS: ("/s", "ovs-vswitchd's counter of drops for this reason; some are normal"),
}
_ORDER = list(_MEASURES)
_LOSSES = measures.LOST, measures.SOFTNET_DROPS, measures.NIC_DROPS
_NAMING = Port, Guest, NeutronPort, Binding
_GAUGES = Index(Gauge, lambda gauge: [gauge.measure])
_USES = "ovsdb", "libvirt", "api", "ovn-sb"


def figure(value: float) -> str:
    return units.count(value) if value >= 10 else f"{value:.3g}"


def not_read(node: Node) -> list[str]:
    """For a view that has figures of the datapath source."""
    if node.get(Health, "datapath"):
        return []
    return ["no traffic was read: this is a copy or an older recording, or no bridge is running"]


def not_all_counted(node: Node) -> list[str]:
    tables = node.find(_GAUGES, measures.CONNTRACK)
    return [f"connections are {table.note}" for table in tables if table.note]


class GaugeRow(NamedTuple):
    measure: Annotated[str, Column("Measure", "What is measured; the row's details explain it")]
    subject: Annotated[str, Column("Of", "A datapath, zone, NIC, PMD thread or reason for drops")]
    value: Annotated[float | None, Column("Now", "The latest value", figure, number=True)]
    unit: Annotated[str, Column("Unit", "/s, s, % or nothing")]
    limit: Annotated[float | None, count("Limit", "The most that it can be")]
    total: Annotated[int | None, count("Total", "The count since the counter began", drop=2)]
    owner: Annotated[str | None, Column("Most from", "The VM or port with the largest share")]
    share: Annotated[float | None, Column("Share", "That share", "{:.0%}".format, True, 1)]
    note: Annotated[str | None, Column("Note", "What is estimated, or could not be read", drop=1)]
    vm_id: Annotated[str | None, Column("", "The id of that VM")]


def _gauge_row(node: Node, it: Gauge) -> GaugeRow:
    owner = vms.label_of(node, it.owner) if it.owner else None
    vm_id = it.owner if it.owner and not node.get(Port, it.owner) else None
    unit = _MEASURES.get(it.measure, ("", ""))[0]
    return GaugeRow(
        it.measure, it.subject, it.value, unit, it.limit, it.total,
        owner, it.share, it.note or None, vm_id,
    )  # fmt: skip


def _tone(row: GaugeRow) -> Tone:
    value = row.value or 0
    if row.limit and value >= row.limit * 0.8:
        return "bad" if value >= row.limit * 0.99 else "warn"
    is_slow = row.measure == measures.REVALIDATION and value > 1.3
    return "warn" if is_slow or (row.measure in _LOSSES and value >= 10) else None


def _order(row: GaugeRow) -> tuple[int, float, str]:
    place = _ORDER.index(row.measure) if row.measure in _ORDER else len(_ORDER)
    return place, -(row.value or 0) if row.measure == measures.ZONE else 0, row.subject


DATAPATH = View(
    name="datapath",
    help="Upcalls, megaflows, conntrack, drops and PMD load",
    row_type=GaugeRow,
    **one_per_fact(Gauge, _gauge_row, dict.fromkeys(_NAMING, everything)),
    needs=("datapath",),
    uses=_USES,
    wants=("datapath", "connections"),
    own_gaps=lambda node: not_read(node) + not_all_counted(node),
    order=_order,
    empty="The datapath has not been read.",
    tone=_tone,
    detail=lambda node, row: [("meaning", _MEASURES.get(row.measure, ("", ""))[1])],
    related=lambda node, row: [Relation(row.owner or "", "vms", row.vm_id)] if row.vm_id else [],
)


class PeerRow(NamedTuple):
    name: Annotated[str, Column("VM", "Its name")]
    direction: Annotated[str, Column("Way", "to if the VM opened them, and from if the peer did")]
    peer: Annotated[str, Column("Peer", "The address at the other end")]
    protocol: Annotated[str, Column("Protocol", "tcp, udp, icmp or another")]
    port: Annotated[int | None, Column("Port", "The destination port", number=True)]
    connections: Annotated[int, count("Connections", "Their conntrack entries")]
    estimated: Annotated[bool, Column("Estimated", "Scaled up from a part of the table")]
    vm_id: Annotated[str, Column("", "The server's id")]


def _peer_keys(node: Node, it: Connections) -> Iterator[Hashable]:
    return ((it.vm, place) for place in range(len(it.peers)))


def _peer_row(node: Node, key: tuple[str, int]) -> PeerRow | None:
    it = node.get(Connections, key[0])
    if it is None or key[1] >= len(it.peers):
        return None
    outgoing, protocol, address, port, connections = it.peers[key[1]]
    name, way = vms.name_of(node, it.vm), "to" if outgoing else "from"
    return PeerRow(name, way, address, protocol, port or None, connections, it.estimated, it.vm)


CONNECTIONS = View(
    name="connections",
    help="The five peers of each VM that have the most connections",
    row_type=PeerRow,
    keys=lambda node: [k for it in node.all(Connections).values() for k in _peer_keys(node, it)],
    row=_peer_row,
    on={Connections: _peer_keys, **dict.fromkeys(_NAMING, everything)},
    needs=("datapath",),
    uses=_USES,
    wants=("connections",),
    own_gaps=lambda node: not_read(node) + not_all_counted(node),
    order=lambda row: -row.connections,
    empty="No connection of a VM is known.",
)
