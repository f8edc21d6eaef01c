"""Namespaces and their links, with a verdict on each DVR router."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

from neutop.node.backends.ml2_ovs import arp
from neutop.node.engine.rows import Column, count, one_per_fact, own_key
from neutop.node.engine.state import Node
from neutop.node.model import indexes
from neutop.node.model.cloud import Router
from neutop.node.model.kernel import HOST, Link, Namespace, router_id
from neutop.node.model.ovn import LogicalRouter, MacBinding
from neutop.node.model.switch import Port
from neutop.node.views.arp import MACS_BY_ROUTER, reading_age
from neutop.node.views.listing import natural
from neutop.node.views.view import Relation, Tone, View

_LOGICAL = "logical"


class NamespaceRow(NamedTuple):
    name: Annotated[str, Column("Namespace", "Its name; (host) is the node's own")]
    kind: Annotated[
        str,
        Column("Kind", "router, dhcp, snat, fip, metadata, host, other, or OVN's logical", drop=2),
    ]
    router: Annotated[str | None, Column("Router", "The router's name", drop=1)]
    neighbours: Annotated[int | None, count("Entries", "Neighbours that it holds")]
    summary: Annotated[str | None, Column("Verdict", "How it compares with Neutron")]
    links: Annotated[int | None, Column("", "Its devices")]
    expected: Annotated[int | None, Column("", "Entries that Neutron expects")]
    missing: Annotated[int | None, Column("", "Entries that are missing")]
    wrong_mac: Annotated[int | None, Column("", "Entries with a wrong MAC")]
    extra: Annotated[int | None, Column("", "Permanent entries that Neutron does not explain")]
    repairable: Annotated[int | None, Column("", "Entries that `arp repopulate` would write")]
    error: Annotated[str | None, Column("", "Why it cannot be read")]
    wanting: Annotated[str | None, Column("", "The first of the addresses that it would write")]
    unowned: Annotated[str | None, Column("", "The first of the extra addresses that no port has")]


def _namespace_row(node: Node, name: str) -> NamespaceRow | None:
    if logical := node.get(LogicalRouter, name):
        row = NamespaceRow(name, _LOGICAL, logical.label, *[None] * 11)
        return row._replace(neighbours=len(node.find(MACS_BY_ROUTER, name)))
    namespace, counts = node.get(Namespace, name), arp.tally(node, name)
    if namespace is None or counts is None:
        return None
    router = node.get(Router, router_id(name))
    row = NamespaceRow(name, namespace.kind, (router and router.name) or None, *[None] * 11)
    row = row._replace(error=namespace.error, **counts._asdict())
    if namespace.error:
        return row
    return row._replace(
        neighbours=len(node.find(indexes.NEIGHBOURS_BY_NAMESPACE, name)),
        links=len(node.find(indexes.LINKS_BY_NAMESPACE, name)),
    )


def _namespace_tone(row: NamespaceRow) -> Tone:
    if row.repairable:
        return "bad"
    return "warn" if row.missing or row.wrong_mac or row.extra else None


def _namespace_detail(node: Node, row: NamespaceRow) -> Iterator[tuple[str, str]]:
    yield from reading_age(node, row.name)
    if row.name != HOST:
        for link in sorted(node.find(indexes.LINKS_BY_NAMESPACE, row.name), key=lambda k: k.name):
            yield link.name, " ".join([link.state, *link.addresses])


def _namespace_relations(node: Node, row: NamespaceRow) -> Iterator[Relation]:
    if row.name == HOST:
        return
    if row.missing or row.wrong_mac or row.extra:
        faulty = f"namespace={row.name} verdict=missing|wrong-mac|extra"
        yield Relation("Its faulty entries", "arp", filter=faulty)
    for link in node.find(indexes.LINKS_BY_NAMESPACE, row.name):
        if node.get(Port, link.name):
            yield Relation(f"Port {link.name}", "ports", link.name)
    yield Relation("Log lines", "logs", filter=row.name.partition("-")[2] or row.name)


NAMESPACES = View(
    name="namespaces",
    help="Network namespaces, with a verdict on each DVR router's neighbours",
    row_type=NamespaceRow,
    keys=lambda node: [*node.all(Namespace), *node.all(LogicalRouter)],
    row=_namespace_row,
    on={
        **arp.TALLIES.on,
        LogicalRouter: own_key,
        MacBinding: lambda node, binding: [binding.router],
    },
    needs=("netlink",),
    uses=("api", "ovn-sb"),
    order=lambda row: (row.kind not in ("router", _LOGICAL), natural(row.router), row.name),
    tone=_namespace_tone,
    detail=_namespace_detail,
    related=_namespace_relations,
)


class LinkRow(NamedTuple):
    namespace: Annotated[str, Column("Namespace", "The network namespace")]
    name: Annotated[str, Column("Device", "The device's name")]
    state: Annotated[str, Column("State", "Its operational state")]
    mtu: Annotated[int, Column("MTU", "Its MTU", number=True)]
    mac: Annotated[str | None, Column("MAC", "Its MAC")]
    addresses: Annotated[str, Column("Addresses", "Its addresses")]


def _link_row(node: Node, it: Link) -> LinkRow:
    return LinkRow(it.namespace, it.name, it.state, it.mtu, it.mac, " ".join(it.addresses))


LINKS = View(
    name="links",
    help="The devices in every namespace",
    row_type=LinkRow,
    **one_per_fact(Link, _link_row),
    needs=("netlink",),
)
