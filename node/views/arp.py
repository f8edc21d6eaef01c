"""Neighbours, judged against Neutron for DVR routers, and how full their tables are."""

from collections.abc import Hashable, Iterator
from typing import Annotated, NamedTuple

from neutop.node.backends.ml2_ovs import dvr
from neutop.node.common import units
from neutop.node.engine.state import Node
from neutop.node.model import indexes
from neutop.node.model.cloud import ROUTER_DEVICE_PREFIX, NeutronPort, Router, Unlisted
from neutop.node.model.facts import Index
from neutop.node.model.kernel import Link, Neighbour, NeighbourTable, router_id, router_namespace
from neutop.node.model.ovn import LogicalRouter, MacBinding
from neutop.node.model.status import Health
from neutop.node.model.switch import Port
from neutop.node.views.bridges import api_age, port_relations
from neutop.node.views.listing import natural
from neutop.node.views.view import Column, Relation, Tone, View, Within, on_health, own_key

ArpKey = tuple[str, str, str]
MACS_BY_ROUTER = Index(MacBinding, lambda binding: [binding.router])


def blindness(node: Node, router: str) -> str | None:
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
    if owner and device.startswith(ROUTER_DEVICE_PREFIX) and node.get(Link, (namespace, device)):
        router = node.get(Router, owner)
        interfaces = router.interfaces if router else ()
        interface = next((each for each in interfaces if each.device == device), None)
        if note := blindness(node, owner):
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


def arp_keys(node: Node, namespace: str) -> set[ArpKey]:
    keys = {entry.key for entry in node.find(indexes.NEIGHBOURS_BY_NAMESPACE, namespace)}
    keys.update(learned.key for learned in node.find(MACS_BY_ROUTER, namespace))
    router = node.get(Router, router_id(namespace))
    for interface in router.interfaces if router else ():
        for port in node.find(indexes.NEUTRON_PORTS_BY_NETWORK, interface.network_id):
            keys.update((namespace, interface.device, ip) for ip in port.addresses)
    return keys


def entries_of(node: Node, port: NeutronPort) -> Iterator[ArpKey]:
    for router in node.find(indexes.ROUTERS_BY_NETWORK, port.network_id):
        for interface in router.interfaces:
            for ip in port.addresses:
                yield router_namespace(router.id), interface.device, ip


def _all_of_router(node: Node, fact: Router | Unlisted) -> list[Hashable]:
    is_router = isinstance(fact, Router) or fact.resource == "router"
    return [Within(router_namespace(fact.id))] if is_router else []


def reading_age(node: Node, namespace: str) -> Iterator[tuple[str, str]]:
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
        *(key for router in node.all(Router) for key in arp_keys(node, router_namespace(router))),
    ],
    keys_within=arp_keys,
    row=arp_row,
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
    order=lambda row: (row.namespace, row.device, ":" in row.ip, natural(row.ip)[1]),
    empty="No neighbours.",
    tone=_arp_tone,
    detail=lambda node, row: reading_age(node, row.namespace),
    related=_arp_relations,
)


class TableRow(NamedTuple):
    family: Annotated[str, Column("Family", "IPv4 or IPv6")]
    entries: Annotated[int, Column("Entries", "In all namespaces together", units.count, True)]
    limit: Annotated[
        int, Column("Limit", "gc_thresh3; permanent entries are exempt", units.count, True)
    ]
    overflows: Annotated[int, Column("Overflows", "Times it was full since boot", number=True)]
    last_overflow: Annotated[
        float | None, Column("Last", "When an overflow was last seen", moment=True)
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
