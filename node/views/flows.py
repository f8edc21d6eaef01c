"""Flow counts for each table, and the flows of one port."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

from neutop.node.backends.choice import ON_BACKEND, backend_of
from neutop.node.engine.rows import Column, count, everything, one_per_fact
from neutop.node.engine.state import Node
from neutop.node.model import network
from neutop.node.model.network import INTEGRATION_BRIDGE, NETWORK, FlowTable, PortFlow, Underlay
from neutop.node.model.switch import Port
from neutop.node.views.view import Relation, View
from neutop.node.views.whole import all_at_once, unread


class FlowTableRow(NamedTuple):
    bridge: Annotated[str, Column("Bridge", "The bridge; those of trunks are left out")]
    table: Annotated[int, Column("Table", "The OpenFlow table", number=True)]
    flows: Annotated[int, count("Flows", "How many it has")]
    lookups: Annotated[int, count("Lookups", "Packets that were looked up in it", drop=1)]
    unmatched: Annotated[int, count("No match", "Those of them that matched no flow", drop=2)]
    purpose: Annotated[str | None, Column("Purpose", "What the table is for")]


def _table_row(node: Node, it: FlowTable) -> FlowTableRow:
    purpose = backend_of(node).table_purpose(node, it.bridge, it.table)
    return FlowTableRow(*it[:4], max(it.lookups - it.matches, 0), purpose)


FLOWS = View(
    name="flows",
    help="How many OpenFlow flows each table of each bridge has",
    row_type=FlowTableRow,
    **one_per_fact(FlowTable, _table_row, {**ON_BACKEND, Underlay: everything}),
    needs=("ovsdb",),
    uses=(NETWORK,),
    wants=(network.FLOWS,),
    own_gaps=unread(network.FLOWS, "the flows"),
    order=lambda row: (row.bridge != INTEGRATION_BRIDGE, row.bridge, row.table),
    empty="No flows were seen.",
    related=lambda node, row: [Relation(f"Bridge {row.bridge}", "bridges", row.bridge)],
)


class PortFlowRow(NamedTuple):
    port: Annotated[str, Column("", "The interface; name one with --filter port=NAME")]
    table: Annotated[int, Column("Table", "The OpenFlow table", number=True)]
    priority: Annotated[int, Column("Prio", "The highest that matches wins", number=True, drop=2)]
    packets: Annotated[int, count("Packets", "Those that it has matched")]
    match: Annotated[str, Column("Match", "The fields that it matches")]
    actions: Annotated[str, Column("Actions", "What it does; a few rare ones have only a name")]
    purpose: Annotated[str | None, Column("", "What the table is for")]
    bytes: Annotated[int, Column("", "The bytes of those packets")]
    cookie: Annotated[str, Column("", "On OVN, the start of the id of its logical flow")]
    port_id: Annotated[str | None, Column("", "The port's id in Neutron")]


def _flow_rows(node: Node) -> Iterator[tuple[object, PortFlowRow]]:
    for key, it in node.all(PortFlow).items():
        port = node.get(Port, it.port)
        purpose = backend_of(node).table_purpose(node, INTEGRATION_BRIDGE, it.table)
        yield key, PortFlowRow(
            it.port, it.table, it.priority, it.packets, it.match, it.actions,
            purpose, it.octets, it.cookie, port.iface_id if port else None,
        )  # fmt: skip


def _topics(filter: str) -> list[str]:
    """Any word may be an interface's name, or the start of a port's id."""
    words = (word.removeprefix("port=").removeprefix("port_id=") for word in filter.split())
    return [network.PORT_FLOWS + each for word in words for each in word.split("|") if each]


PORT_FLOWS = View(
    name="port-flows",
    help="The flows on br-int that name one port, with their packet counts",
    row_type=PortFlowRow,
    **all_at_once(_flow_rows, PortFlow, Port, Underlay),
    needs=("ovsdb",),
    uses=(NETWORK,),
    wants_for=_topics,
    own_gaps=unread(network.FLOWS, "the flows"),
    order=lambda row: (row.port, row.table, -row.priority, row.match),
    empty="No flows. Name an interface on br-int with the filter, as port=NAME.",
    tone=lambda row: "warn" if row.packets and row.actions in ("drop", "resubmit:93") else None,
    related=lambda node, row: [Relation(f"Port {row.port}", "ports", row.port)],
)
