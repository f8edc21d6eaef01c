"""Floating IPs, joined from their parts: NAT rules, an address or a route, and the API."""

from collections.abc import Iterator
from typing import NamedTuple

from neutop.node.diagnosis.network.fault import Cut, Fault, kept_until
from neutop.node.diagnosis.network.ports import ROUTING_BY_DEVICE
from neutop.node.diagnosis.network.routers import label, status_of
from neutop.node.engine.state import Node
from neutop.node.model import indexes
from neutop.node.model.cloud import Router
from neutop.node.model.network import NETWORK
from neutop.node.model.ovn import LogicalRouter
from neutop.node.model.remedy import Remedy
from neutop.node.model.routing import RouterStatus, Routing
from neutop.node.model.status import Health
from neutop.node.model.switch import Port

INPUTS = Routing, LogicalRouter, RouterStatus, Router, Port, Health
_REWRITE = Remedy("Restart neutron-l3-agent, which writes the router's rules and addresses again.")
_SYNC = Remedy("Disassociate the floating IP, and associate it again.")


class Floating(NamedTuple):
    address: str
    fixed: str | None
    place: str | None
    """The device that has it, or the one that its route leads to."""
    rules: tuple[str, ...]
    problem: str | None


def _places(node: Node, routing: Routing) -> dict[str, str] | None:
    """Where each floating IP arrives. None for an HA backup, which has the rules alone."""
    gateways = routing.named("qg-")
    if gateways and not routing.named("rfp-"):
        if routing.named("ha-") and not any(each.ipv4 for each in gateways):
            return None
        return {a[:-3]: each.name for each in gateways for a in each.ipv4 if a.endswith("/32")}
    end = f"fpr-{routing.named('rfp-')[0].name[4:]}"
    others = node.find(ROUTING_BY_DEVICE, end)
    return {ip: end for other in others for ip, device in other.host_routes if device == end}


def _expected(node: Node, routing: Routing) -> dict[str, str]:
    """By the API. That of a distributed router is on its port's host, or on the SNAT node."""
    status = status_of(node, routing.namespace)
    if status is None or routing.namespace.startswith("snat-"):
        return {}
    return {
        each.address: each.fixed
        for each in status.floating
        if routing.named("qg-")
        or any(p.is_ready and p.is_vm for p in node.find(indexes.PORTS_BY_IFACE_ID, each.port_id))
    }


def of_namespace(node: Node, routing: Routing) -> Iterator[Floating]:
    if not routing.named("qg-", "rfp-"):
        return
    places, expected, nat = _places(node, routing), _expected(node, routing), routing.nat or ()
    is_distributed = bool(routing.named("rfp-"))
    inbound = {rule.outside: rule for rule in nat if rule.target == "DNAT"}
    for address in sorted({*inbound, *(places or ()), *expected}):
        rule, own = inbound.get(address), [each for each in nat if each.outside == address]
        fixed, place = rule.inside if rule else expected.get(address), (places or {}).get(address)
        fixed = fixed or next((each.inside for each in own if each.inside), None)
        problem = None
        if routing.nat is None:
            pass
        elif rule is None:
            problem = "has no DNAT rule"
        elif places is not None and place is None:
            problem = (
                "has no route in the fip- namespace" if is_distributed else "is on no qg- device"
            )
        elif rule.forwards_port:
            fixed = None
        elif fixed != expected.get(address, fixed):
            problem = f"is translated to {fixed}, but the API has {expected[address]}"
        elif not any(each.target == "SNAT" and each.inside == fixed for each in own):
            problem = "has no SNAT rule"
        elif is_distributed and fixed not in routing.routed_sources:
            problem = f"has no policy rule from {fixed} to the fip- namespace"
        yield Floating(address, fixed, place, tuple(each.text for each in own), problem)


def of_logical(node: Node, router: LogicalRouter) -> Iterator[Floating]:
    """Southbound has the addresses that a gateway answers for, but not what they translate to."""
    status = status_of(node, router.name)
    expected = {each.address: each.fixed for each in status.floating} if status else {}
    places = {address: port.name for port in router.ports for address in port.floating}
    is_scheduled = any(port.host for port in router.ports)
    for address in sorted({*places, *expected}):
        problem = "has no NAT rule in OVN" if is_scheduled and address not in places else None
        yield Floating(address, expected.get(address), places.get(address), (), problem)


def _differs(found: Floating, status: RouterStatus) -> bool:
    return any(it.address == found.address and it.fixed != found.fixed for it in status.floating)


@kept_until(*INPUTS)
def broken(node: Node) -> Iterator[Fault]:
    found = [(n, NETWORK, of_namespace(node, it)) for n, it in node.all(Routing).items()]
    found += [(n, "ovn-sb", of_logical(node, it)) for n, it in node.all(LogicalRouter).items()]
    for name, source, floating in found:
        for each in (each for each in floating if each.problem):
            place = f"{name}: {each.address} is on {each.place or 'no device'}"
            status = status_of(node, name)
            is_by_api = status and (not (each.place or each.rules) or _differs(each, status))
            yield Fault(
                "floating-ip-broken", f"floating IP {each.address}",
                f"{each.problem}, on {label(node, name)}", _REWRITE if source == NETWORK else _SYNC,
                (place, *each.rules, *(["api: it is ACTIVE"] if is_by_api else [])),
                "floating-ips", f"address={each.address}",
                Cut(addresses=frozenset(filter(None, [each.fixed]))),
                ("router-status", status.id) if status and is_by_api else (source, name),
                also=(source, name),
            )  # fmt: skip
