"""Neighbours, judged against Neutron for DVR routers, and how full their tables are."""

from collections.abc import Hashable, Iterator
from typing import Annotated, NamedTuple

from neutop.node.backends.ml2_ovs.arp import ArpKey, ArpRow, arp_keys, arp_row, entries_of
from neutop.node.common import units
from neutop.node.engine.rows import (
    Column,
    Within,
    count,
    on_health,
    one_per_fact,
    own_key,
    same_fields,
)
from neutop.node.engine.state import Node
from neutop.node.model.cloud import NeutronPort, Router, Unlisted
from neutop.node.model.facts import Index
from neutop.node.model.kernel import Link, Neighbour, NeighbourTable, router_id, router_namespace
from neutop.node.model.ovn import LogicalRouter, MacBinding
from neutop.node.model.status import Health
from neutop.node.model.switch import Port
from neutop.node.views.bridges import api_age, port_relations
from neutop.node.views.view import Relation, Tone, View

MACS_BY_ROUTER = Index(MacBinding, lambda binding: [binding.router])


def _row(node: Node, key: ArpKey) -> ArpRow | None:
    if learned := node.get(MacBinding, key):
        return ArpRow(*key, learned.mac, "learned", *[None] * 5)
    return arp_row(node, key)


def _keys_in(node: Node, namespace: str) -> set[ArpKey]:
    return arp_keys(node, namespace) | {each.key for each in node.find(MACS_BY_ROUTER, namespace)}


def _all_of_router(node: Node, fact: Router | Unlisted) -> list[Hashable]:
    is_router = isinstance(fact, Router) or fact.resource == "router"
    return [Within(router_namespace(fact.id))] if is_router else []


def reading_age(node: Node, namespace: str) -> Iterator[tuple[str, str]]:
    yield from api_age(node, "router", router_id(namespace))
    if router := node.get(LogicalRouter, namespace):
        yield "southbound read", f"{units.age(node.now - router.read)} ago"


def _in_order(ip: str) -> str:
    """``natural`` would put ::2fa before ::30."""
    return ":".join([part.zfill(4) for part in ip.replace(".", ":").split(":")])


def _arp_tone(row: ArpRow) -> Tone:
    if row.verdict in ("missing", "wrong-mac"):
        return "bad"
    return "warn" if row.verdict == "extra" or row.state in ("FAILED", "INCOMPLETE") else None


def _arp_relations(node: Node, row: ArpRow) -> Iterator[Relation]:
    yield Relation("Its namespace", "namespaces", row.namespace)
    if node.get(Port, row.device):
        yield Relation(f"Port {row.device}", "ports", row.device)
    if row.port_id:
        yield from port_relations(node, row.port_id)
    else:
        yield Relation("Log lines", "logs", filter=f"{row.ip}|{row.mac or ''}")


ARP = View(
    name="arp",
    help="IPv4 and IPv6 neighbours in every namespace and OVN router, and missing DVR entries",
    row_type=ArpRow,
    keys=lambda node: [
        *node.all(Neighbour),
        *node.all(MacBinding),
        *(key for router in node.all(Router) for key in arp_keys(node, router_namespace(router))),
    ],
    keys_within=_keys_in,
    row=_row,
    on={
        Neighbour: own_key,
        MacBinding: own_key,
        Link: lambda node, link: [Within(link.namespace)] if router_id(link.namespace) else [],
        Router: _all_of_router,
        Unlisted: _all_of_router,
        NeutronPort: entries_of,
        Health: on_health("api"),
    },
    needs=("netlink",),
    uses=("api", "ovn-sb"),
    order=lambda row: (row.namespace, row.device, ":" in row.ip, _in_order(row.ip)),
    empty="No neighbours.",
    tone=_arp_tone,
    detail=lambda node, row: reading_age(node, row.namespace),
    related=_arp_relations,
)


class TableRow(NamedTuple):
    family: Annotated[str, Column("Family", "IPv4 or IPv6")]
    entries: Annotated[int, count("Entries", "In all namespaces together")]
    limit: Annotated[int, count("Limit", "gc_thresh3; permanent entries are exempt")]
    overflows: Annotated[int, Column("Overflows", "Times it was full since boot", number=True)]
    last_overflow: Annotated[float | None, Column("Last", "The last overflow seen", moment=True)]


ARP_TABLES = View(
    name="arp-tables",
    help="How full the kernel's neighbour tables are",
    row_type=TableRow,
    **one_per_fact(NeighbourTable, same_fields(TableRow)),
    needs=("netlink",),
    tone=lambda row: "bad" if row.last_overflow else None,
)
