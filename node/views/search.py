"""Finds anything on the node by a piece of its name, id, MAC or address."""

from collections.abc import Iterator
from heapq import nsmallest

from neutop.node.backends.choice import wiring_of
from neutop.node.diagnosis.trunks import trunk_keys
from neutop.node.engine.state import Node
from neutop.node.model.balancers import Balancer
from neutop.node.model.cloud import NeutronPort, Router, Trunk
from neutop.node.model.kernel import Namespace, Neighbour, router_id
from neutop.node.model.ovn import LogicalRouter, MacBinding
from neutop.node.model.switch import Bridge, Port
from neutop.node.model.timeline import Guest
from neutop.node.views.view import Relation

_EACH = 25


def search(node: Node, text: str) -> list[tuple[str, Relation]]:
    """Each match's kind, and where it is. Whole words come before parts of words."""
    words = text.lower().split()
    found = []
    for finder in _vms, _trunks, _namespaces, _bridges, _ports, _neighbours, _ovn:
        matches = (
            (not set(words) <= set(known.split()), kind, Relation(label, view, key))
            for kind, label, more, view, key in finder(node)
            if (known := f"{label} {more}".lower()) and all(word in known for word in words)
        )
        found += nsmallest(_EACH, matches, key=lambda match: (match[0], match[2].label))
    return [match[1:] for match in sorted(found, key=lambda match: match[0])]


_Candidate = tuple[str, str, str, str, object]


def _vms(node: Node) -> Iterator[_Candidate]:
    for guest in node.all(Guest).values():
        if guest.state != "gone":
            yield "VM", " ".join([guest.name, *guest.ips]), guest.id, "vms", guest.id


def _trunks(node: Node) -> Iterator[_Candidate]:
    for key in trunk_keys(node):
        if local := wiring_of(key).trunk(node, key):
            trunk = node.get(Trunk, local.parent.iface_id) if local.parent else None
            label = f"{trunk.name} {key}".strip() if trunk else key
            yield "trunk", label, trunk.id if trunk else local.trunk_id or "", "trunks", key


def _namespaces(node: Node) -> Iterator[_Candidate]:
    for name in node.all(Namespace):
        router = node.get(Router, router_id(name))
        label = f"{router.name} {name}".strip() if router else name
        yield "router" if router_id(name) else "namespace", label, "", "namespaces", name


def _bridges(node: Node) -> Iterator[_Candidate]:
    return (("bridge", name, "", "bridges", name) for name in node.all(Bridge))


def _ports(node: Node) -> Iterator[_Candidate]:
    for port in node.all(Port).values():
        label, more = port.name, f"{port.iface_id or ''} {port.mac or ''} {port.vm_id or ''}"
        if known := node.get(NeutronPort, port.iface_id):
            label = " ".join([known.name, port.name, *(it.ip for it in known.fixed_ips)]).strip()
            more += f" {known.mac}"
        yield "port", label, more, "ports", port.name


def _neighbours(node: Node) -> Iterator[_Candidate]:
    for key, entry in node.all(Neighbour).items():
        yield "neighbour", f"{entry.ip} {entry.mac or ''} on {entry.device}", "", "arp", key


def _ovn(node: Node) -> Iterator[_Candidate]:
    for name, router in node.all(LogicalRouter).items():
        yield "router", f"{router.label or ''} {name}".strip(), "", "namespaces", name
    for key, entry in node.all(MacBinding).items():
        yield "neighbour", f"{entry.ip} {entry.mac} on {entry.port}", "", "arp", key
    for id, balancer in node.all(Balancer).items():
        label = " ".join([balancer.name, *(vip.address for vip in balancer.vips[:3])])
        yield "balancer", label, " ".join(vip.address for vip in balancer.vips), "ovn-balancers", id
