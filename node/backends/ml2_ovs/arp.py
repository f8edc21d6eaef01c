"""Judges the neighbours in each DVR router against Neutron's ports."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Annotated, NamedTuple

from neutop.node.backends.ml2_ovs import dvr
from neutop.node.common import units
from neutop.node.engine.rows import Column, Rows, on_health, own_key
from neutop.node.engine.state import Node
from neutop.node.model import indexes
from neutop.node.model.cloud import ROUTER_DEVICE_PREFIX, NeutronPort, Router, Unlisted
from neutop.node.model.kernel import Link, Namespace, Neighbour, router_id, router_namespace
from neutop.node.model.status import Health

ArpKey = tuple[str, str, str]


def why_unknown(node: Node, router: str) -> str | None:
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
    namespace: Annotated[str, Column("Namespace", "The network namespace, or OVN's router", drop=4)]
    device: Annotated[str, Column("Device", "The device in it, or the router's port", drop=1)]
    ip: Annotated[str, Column("Address", "IPv4 or IPv6")]
    mac: Annotated[str | None, Column("MAC", "What the kernel holds")]
    state: Annotated[str | None, Column("State", "The kernel's; none without an entry", drop=2)]
    verdict: Annotated[
        str | None, Column("Verdict", "On a DVR router: ok, missing, wrong-mac, extra or unknown")
    ]
    port: Annotated[str | None, Column("Port", "The Neutron port with this address", drop=3)]
    note: Annotated[str | None, Column("Note", "More about the verdict", drop=3)]
    expected_mac: Annotated[str | None, Column("", "The MACs that Neutron allows")]
    port_id: Annotated[str | None, Column("", "The Neutron port's id")]

    @property
    def has_one_mac(self) -> bool:
        return self.expected_mac is not None and " " not in self.expected_mac


def arp_row(node: Node, key: ArpKey) -> ArpRow | None:
    namespace, device, ip = key
    entry = node.get(Neighbour, key)
    verdict = note = name = expected = port_id = None
    owner = router_id(namespace)
    if owner and device.startswith(ROUTER_DEVICE_PREFIX) and node.get(Link, (namespace, device)):
        router = node.get(Router, owner)
        interfaces = router.interfaces if router else ()
        interface = next((each for each in interfaces if each.device == device), None)
        if note := why_unknown(node, owner):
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


class Tally(NamedTuple):
    """The verdicts of one namespace, summed up. The namespaces view describes each field."""

    summary: str | None = None
    expected: int | None = None
    missing: int | None = None
    wrong_mac: int | None = None
    extra: int | None = None
    repairable: int | None = None
    wanting: str | None = None
    unowned: str | None = None


def tally(node: Node, name: str) -> Tally | None:
    namespace, owner = node.get(Namespace, name), router_id(name)
    if namespace is None:
        return None
    if why := namespace.error or (owner and why_unknown(node, owner)):
        return Tally(f"unknown: {why}")
    router = node.get(Router, owner)
    if not (router and router.distributed):
        return Tally()
    entries = [entry for key in arp_keys(node, name) if (entry := arp_row(node, key))]
    counts = Counter(entry.verdict for entry in entries)
    faults = [f"{counts[v]} {v}" for v in ("missing", "wrong-mac", "extra", "unknown") if counts[v]]
    wrong = [entry for entry in entries if entry.verdict in ("missing", "wrong-mac")]
    links = node.find(indexes.LINKS_BY_NAMESPACE, name)
    devices = {link.name for link in links if link.name.startswith(ROUTER_DEVICE_PREFIX)}
    if not faults and (unjudged := devices - {each.device for each in router.interfaces}):
        faults = [f"unknown: the API has no router interface for {min(unjudged)}"]
        if unjudged == devices:
            return Tally(faults[0])
    return Tally(
        summary=", ".join(faults) or "ok",
        expected=counts["ok"] + len(wrong),
        missing=counts["missing"],
        wrong_mac=counts["wrong-mac"],
        extra=counts["extra"],
        repairable=sum(entry.has_one_mac for entry in wrong),
        wanting=_first(entry.ip for entry in wrong if entry.has_one_mac),
        # Neutron adds an entry when a port is made, bound or not, so those entries prove little.
        unowned=_first(e.ip for e in entries if e.verdict == "extra" and not e.port_id),
    )


def _first(addresses: Iterable[str]) -> str | None:
    return " ".join(sorted(addresses)[:20]) or None


TALLIES = Rows(
    name="arp-tallies",
    row_type=Tally,
    keys=lambda node: node.all(Namespace),
    row=tally,
    on={
        Namespace: own_key,
        Link: lambda node, link: [link.namespace],
        Neighbour: lambda node, entry: [entry.namespace],
        Router: lambda node, router: [router_namespace(router.id)],
        Unlisted: lambda node, router: [router_namespace(router.id)],
        NeutronPort: lambda node, port: {key[0] for key in entries_of(node, port)},
        Health: on_health("api"),
    },
)
