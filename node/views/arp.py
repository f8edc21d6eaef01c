"""Namespaces, their links and their neighbours, judged against Neutron for DVR routers."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import Annotated, NamedTuple

from neutop.node import dvr, indexes, units
from neutop.node.model.cloud import NeutronPort, Router, Unlisted
from neutop.node.model.kernel import HOST, Link, Namespace, Neighbour, NeighbourTable, router_id
from neutop.node.model.ovn import LogicalRouter, MacBinding
from neutop.node.model.status import Health
from neutop.node.model.switch import Port
from neutop.node.state import Index, Node
from neutop.node.views.bridges import api_age, port_relations
from neutop.node.views.listing import natural
from neutop.node.views.view import Column, Relation, Tone, View, Within, on_health, own_key

ArpKey = tuple[str, str, str]
_MACS_BY_ROUTER = Index(MacBinding, lambda binding: [binding.router])
_LOGICAL = "logical"


def _blindness(node: Node, router: str) -> str | None:
    """Why this router's entries cannot be judged, if they cannot."""
    if not node.live("api"):
        return "needs the Neutron API"
    if node.get(Unlisted, ("router", router)):
        return "the API does not list this router"
    known = node.get(Router, router)
    if known is None:
        return "waiting for the API"
    return "needs an admin's view of the API" if known.distributed is None else None


class ArpRow(NamedTuple):
    namespace: Annotated[
        str, Column("Namespace", "The network namespace, or OVN's router", spare=4)
    ]
    device: Annotated[str, Column("Device", "The device in it, or the router's port", spare=1)]
    ip: Annotated[str, Column("Address", "IPv4 or IPv6")]
    mac: Annotated[str | None, Column("MAC", "What the kernel holds")]
    state: Annotated[
        str | None, Column("State", "The kernel's state; none if there is no entry", spare=2)
    ]
    verdict: Annotated[
        str | None, Column("Verdict", "On a DVR router: ok, missing, wrong-mac, extra or unknown")
    ]
    port: Annotated[str | None, Column("Port", "The Neutron port with this address", spare=3)]
    note: Annotated[str | None, Column("Note", "More about the verdict", spare=3)]
    expected_mac: Annotated[str | None, Column("", "The MACs that Neutron allows")]
    port_id: Annotated[str | None, Column("", "The Neutron port's id")]

    @property
    def has_one_mac(self) -> bool:
        return self.expected_mac is not None and " " not in self.expected_mac


def arp_row(node: Node, key: ArpKey) -> ArpRow | None:
    namespace, device, ip = key
    if learned := node.get(MacBinding, key):
        return ArpRow(*key, learned.mac, "learned", *[None] * 5)
    entry = node.get(Neighbour, key)
    verdict = note = name = expected = port_id = None
    owner = router_id(namespace)
    if owner and device.startswith(dvr.DEVICE_PREFIX) and node.get(Link, (namespace, device)):
        router = node.get(Router, owner)
        interfaces = router.interfaces if router else ()
        interface = next((each for each in interfaces if each.device == device), None)
        if note := _blindness(node, owner):
            verdict = "unknown"
        elif interface:
            ports = node.find(indexes.NEUTRON_PORTS_BY_ADDRESS, (interface.network_id, ip))
            claim = dvr.claim(owner, interface, ip, ports)
            verdict, note = dvr.judge(claim, entry)
            expected = " ".join(sorted(claim.macs)) or None
            if claim.port:
                name, port_id = claim.port.name or units.short(claim.port.id), claim.port.id
        elif router and router.distributed:
            verdict, note = "unknown", "the API has no router interface for this device"
    if entry is None and verdict != "missing":
        return None
    mac, state = (entry.mac, entry.state) if entry else (None, None)
    return ArpRow(namespace, device, ip, mac, state, verdict, name, note or None, expected, port_id)


def _arp_keys(node: Node, namespace: str) -> set[ArpKey]:
    keys = {entry.key for entry in node.find(indexes.NEIGHBOURS_BY_NAMESPACE, namespace)}
    keys.update(learned.key for learned in node.find(_MACS_BY_ROUTER, namespace))
    router = node.get(Router, router_id(namespace))
    for interface in router.interfaces if router else ():
        for port in node.find(indexes.NEUTRON_PORTS_BY_NETWORK, interface.network_id):
            keys.update((namespace, interface.device, ip) for ip in port.addresses)
    return keys


def _entries_of(node: Node, port: NeutronPort) -> Iterator[ArpKey]:
    for router in node.find(indexes.ROUTERS_BY_NETWORK, port.network_id):
        for interface in router.interfaces:
            for ip in port.addresses:
                yield f"qrouter-{router.id}", interface.device, ip


def _all_of_router(node: Node, fact: Router | Unlisted) -> list[Hashable]:
    is_router = isinstance(fact, Router) or fact.resource == "router"
    return [Within(f"qrouter-{fact.id}")] if is_router else []


def _age(node: Node, namespace: str) -> Iterator[tuple[str, str]]:
    yield from api_age(node, "router", router_id(namespace))
    if router := node.get(LogicalRouter, namespace):
        yield "southbound read", f"{units.age(node.now - router.read)} ago"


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
    help="IPv4 and IPv6 neighbours in every namespace and OVN router, and those that DVR lacks",
    row_type=ArpRow,
    keys=lambda node: [
        *node.all(Neighbour),
        *node.all(MacBinding),
        *(key for router in node.all(Router) for key in _arp_keys(node, f"qrouter-{router}")),
    ],
    keys_within=_arp_keys,
    row=arp_row,
    on={
        Neighbour: own_key,
        MacBinding: own_key,
        Link: lambda node, link: [Within(link.namespace)] if router_id(link.namespace) else [],
        Router: _all_of_router,
        Unlisted: _all_of_router,
        NeutronPort: _entries_of,
        Health: on_health("api"),
    },
    needs=("netlink",),
    uses=("api", "ovn-sb"),
    order=lambda row: (row.namespace, row.device, ":" in row.ip, natural(row.ip)[1]),
    empty="No neighbours.",
    tone=_arp_tone,
    detail=lambda node, row: _age(node, row.namespace),
    related=_arp_relations,
)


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
        return row._replace(neighbours=len(node.find(_MACS_BY_ROUTER, name)))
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
    if owner and (why := _blindness(node, owner)):
        return row._replace(summary=f"unknown: {why}")
    if not (router and router.distributed):
        return row
    entries = [entry for key in _arp_keys(node, name) if (entry := arp_row(node, key))]
    tally = Counter(entry.verdict for entry in entries)
    faults = [f"{tally[v]} {v}" for v in ("missing", "wrong-mac", "extra", "unknown") if tally[v]]
    wanting = [entry for entry in entries if entry.verdict in ("missing", "wrong-mac")]
    links = node.find(indexes.LINKS_BY_NAMESPACE, name)
    devices = {link.name for link in links if link.name.startswith(dvr.DEVICE_PREFIX)}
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
    yield from _age(node, row.name)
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
        Router: lambda node, router: [f"qrouter-{router.id}"],
        Unlisted: lambda node, router: [f"qrouter-{router.id}"],
        NeutronPort: lambda node, port: {key[0] for key in _entries_of(node, port)},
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


class TableRow(NamedTuple):
    family: Annotated[str, Column("Family", "IPv4 or IPv6")]
    entries: Annotated[int, Column("Entries", "In all namespaces together", units.count, True)]
    limit: Annotated[
        int, Column("Limit", "gc_thresh3; permanent entries are exempt", units.count, True)
    ]
    overflows: Annotated[int, Column("Overflows", "Times it was full since boot", number=True)]
    last_overflow: Annotated[
        float | None, Column("Last", "When an overflow was last seen", units.moment)
    ]


def _table_row(node: Node, family: str) -> TableRow | None:
    table = node.get(NeighbourTable, family)
    if table is None:
        return None
    return TableRow(family, table.entries, table.limit, table.overflows, table.last_overflow)


ARP_TABLES = View(
    name="arp-tables",
    help="How full the kernel's neighbour tables are",
    row_type=TableRow,
    keys=lambda node: node.all(NeighbourTable),
    row=_table_row,
    on={NeighbourTable: own_key},
    needs=("netlink",),
    tone=lambda row: "bad" if row.last_overflow else None,
)
