"""Namespaces and their links, with a verdict on each DVR router."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Annotated, NamedTuple

from neutop.node.common import units
from neutop.node.engine.state import Node
from neutop.node.model import indexes
from neutop.node.model.cloud import ROUTER_DEVICE_PREFIX, NeutronPort, Router, Unlisted
from neutop.node.model.kernel import (
    HOST,
    Link,
    Namespace,
    Neighbour,
    router_id,
    router_namespace,
)
from neutop.node.model.ovn import LogicalRouter, MacBinding
from neutop.node.model.status import Health
from neutop.node.model.switch import Port
from neutop.node.views.arp import (
    MACS_BY_ROUTER,
    arp_keys,
    arp_row,
    blindness,
    entries_of,
    reading_age,
)
from neutop.node.views.listing import natural
from neutop.node.views.view import Column, Relation, Tone, View, on_health, own_key

_LOGICAL = "logical"


class NamespaceRow(NamedTuple):
    name: Annotated[str, Column("Namespace", "Its name; (host) is the node's own")]
    kind: Annotated[
        str,
        Column(
            "Kind",
            "router, dhcp, snat, fip, metadata, host, other, or logical for OVN's routers",
            spare=2,
        ),
    ]
    router: Annotated[str | None, Column("Router", "The router's name", spare=1)]
    neighbours: Annotated[
        int | None, Column("Entries", "Neighbours that it holds", units.count, True)
    ]
    summary: Annotated[str | None, Column("Verdict", "How it compares with Neutron")]
    links: Annotated[int | None, Column("", "Its devices")]
    expected: Annotated[int | None, Column("", "Entries that Neutron accounts for")]
    missing: Annotated[int | None, Column("", "Entries that it lacks")]
    wrong_mac: Annotated[int | None, Column("", "Entries with a wrong MAC")]
    extra: Annotated[int | None, Column("", "Permanent entries that nothing accounts for")]
    repairable: Annotated[int | None, Column("", "Entries that `arp repopulate` would write")]
    error: Annotated[str | None, Column("", "Why it cannot be read")]
    wanting: Annotated[str | None, Column("", "The first of the addresses that it would write")]
    unowned: Annotated[str | None, Column("", "The first of the extra addresses that no port has")]


def _namespace_row(node: Node, name: str) -> NamespaceRow | None:
    namespace = node.get(Namespace, name)
    if ovn := node.get(LogicalRouter, name):
        row = NamespaceRow(name, _LOGICAL, ovn.label, *[None] * 11)
        return row._replace(neighbours=len(node.find(MACS_BY_ROUTER, name)))
    if namespace is None:
        return None
    owner = router_id(name)
    router = node.get(Router, owner)
    label = router.name if router and router.name else None
    row = NamespaceRow(name, namespace.kind, label, *[None] * 11)
    if namespace.error:
        return row._replace(summary=f"unknown: {namespace.error}", error=namespace.error)
    row = row._replace(
        neighbours=len(node.find(indexes.NEIGHBOURS_BY_NAMESPACE, name)),
        links=len(node.find(indexes.LINKS_BY_NAMESPACE, name)),
    )
    if owner and (why := blindness(node, owner)):
        return row._replace(summary=f"unknown: {why}")
    if not (router and router.distributed):
        return row
    entries = [entry for key in arp_keys(node, name) if (entry := arp_row(node, key))]
    tally = Counter(entry.verdict for entry in entries)
    faults = [f"{tally[v]} {v}" for v in ("missing", "wrong-mac", "extra", "unknown") if tally[v]]
    wanting = [entry for entry in entries if entry.verdict in ("missing", "wrong-mac")]
    links = node.find(indexes.LINKS_BY_NAMESPACE, name)
    devices = {link.name for link in links if link.name.startswith(ROUTER_DEVICE_PREFIX)}
    if not faults and (unjudged := devices - {each.device for each in router.interfaces}):
        faults = [f"unknown: the API has no router interface for {min(unjudged)}"]
        if unjudged == devices:
            return row._replace(summary=faults[0])
    return row._replace(
        summary=", ".join(faults) or "ok",
        expected=tally["ok"] + len(wanting),
        missing=tally["missing"],
        wrong_mac=tally["wrong-mac"],
        extra=tally["extra"],
        repairable=sum(entry.has_one_mac for entry in wanting),
        wanting=_first(entry.ip for entry in wanting if entry.has_one_mac),
        # Neutron adds an entry for a port as it is made, bound or not, so those prove little.
        unowned=_first(e.ip for e in entries if e.verdict == "extra" and not e.port_id),
    )


def _first(addresses: Iterable[str]) -> str | None:
    return " ".join(sorted(addresses)[:20]) or None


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
        Namespace: own_key,
        LogicalRouter: own_key,
        MacBinding: lambda node, binding: [binding.router],
        Link: lambda node, link: [link.namespace],
        Neighbour: lambda node, entry: [entry.namespace],
        Router: lambda node, router: [router_namespace(router.id)],
        Unlisted: lambda node, router: [router_namespace(router.id)],
        NeutronPort: lambda node, port: {key[0] for key in entries_of(node, port)},
        Health: on_health("api"),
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


def _link_row(node: Node, key: tuple[str, str]) -> LinkRow | None:
    link = node.get(Link, key)
    return LinkRow(*key, link.state, link.mtu, link.mac, " ".join(link.addresses)) if link else None


LINKS = View(
    name="links",
    help="The devices in every namespace",
    row_type=LinkRow,
    keys=lambda node: node.all(Link),
    row=_link_row,
    on={Link: own_key},
    needs=("netlink",),
)
