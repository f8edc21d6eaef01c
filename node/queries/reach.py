"""Whether a port reaches its gateway, DHCP, metadata and outside, and its floating IP works."""

from collections.abc import Callable
from dataclasses import replace
from itertools import zip_longest

from neutop.node.backends.endpoints import NO_DEFAULT_ROUTE, VM
from neutop.node.backends.topology import Topology
from neutop.node.clients.discovery import Discovery
from neutop.node.clients.tracing.cloud import CloudReader
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.diagnosis.trace import tracer
from neutop.node.diagnosis.trace.dhcp import NO_SERVER
from neutop.node.feed.feed import Feed
from neutop.node.model.packet import as_address
from neutop.node.model.remedy import NO_REMEDY
from neutop.node.model.trace import (
    DELIVERED,
    DROPPED,
    LEAVES,
    NOT_ALLOWED,
    NOT_APPLICABLE,
    UNKNOWN,
    Reach,
    Trace,
)
from neutop.node.queries.trace import Request, opened

GATEWAY, DHCP, METADATA, FLOATING_IP = "gateway", "DHCP", "metadata", "floating IP"
_ALL = GATEWAY, DHCP, METADATA, FLOATING_IP
_POLICIES = "security-group", "acl"
"""The owner of a VM chooses what these allow, so one packet that they drop is no fault."""
_TIMEOUT = 5.0
_LOOKUP_TIMEOUT = 15.0
"""Longer, because only the API may know a name, so there is no answer without it."""
_MOST_PORTS = 3


def check(feed: Feed, discovery: Discovery, port_id: str, *, api: bool = False) -> list[Reach]:
    """For the live node only. It raises nothing, and takes only the time from ``feed``, so any
    thread may call it. With ``api``, credentials give names and subnets, which takes longer."""
    try:
        return _asking(discovery, api, lambda it: _check_port(it, port_id, feed.node.now))
    except Unavailable as problem:
        return _unknown(problem.reason, port_id)


def check_other(feed: Feed, discovery: Discovery, word: str, *, api: bool = False) -> list[Reach]:
    """For a floating IP, or for a router or a network by id, id prefix, name or its own address.
    These are judged by up to three of their VMs on this node. Empty if the word names none of them.
    Raises Unavailable if that cannot be known."""
    try:
        return _asking(
            discovery, api, lambda it: _check_other(it, word, feed.node.now), _LOOKUP_TIMEOUT
        )
    except OSError as error:
        raise Unavailable(f"a namespace cannot be read: {error.strerror or error}") from None


def _asking(
    discovery: Discovery,
    api: bool,
    ask: Callable[[Topology], list[Reach]],
    timeout: float = _TIMEOUT,
) -> list[Reach]:
    """A slow API can use up the time, and the node's own answer does not need it."""
    failure = None
    if api:
        try:
            with opened(discovery, timeout) as topology:
                return ask(topology)
        except Unavailable as problem:
            failure = problem
    with opened(discovery, _TIMEOUT, CloudReader(None)) as topology:
        found = ask(topology)
    if failure and not found:
        raise failure
    return found


def _check_other(topology: Topology, word: str, now: float) -> list[Reach]:
    if (ip := as_address(word)) and topology.floating(ip):
        return [_floating(topology, ip, "", now)]
    networks = topology.networks_served_at(ip) if ip else topology.networks_named(word)
    elsewhere = [] if networks or ip else topology.networks_in_api(word)
    networks += [network for id in elsewhere for network in topology.networks_named(id)]
    if not networks and not elsewhere:
        if topology.cloud.problem:
            raise Unavailable(topology.cloud.problem)
        return []
    turns = zip_longest(*(topology.vms_on(network, _MOST_PORTS + 1) for network in networks[:8]))
    ports = [port for turn in turns for port in turn if port]
    found = [
        replace(each, port_name=port.name)
        for port in ports[:_MOST_PORTS]
        for each in _check_port(topology, port.port_id, now)
    ]
    if ports[_MOST_PORTS:] or networks[8:]:
        text = f"only {_MOST_PORTS} VMs are traced; run `neutop why` for any other"
        found.append(Reach("other VMs", UNKNOWN, "not-followed", text))
    return found or [Reach("connectivity", UNKNOWN, "not-followed", "it has no VM on this node")]


def _unknown(reason: str, port_id: str) -> list[Reach]:
    return [Reach(what, UNKNOWN, "not-followed", reason, port_id=port_id) for what in _ALL]


def _check_port(topology: Topology, port_id: str, now: float) -> list[Reach]:
    try:
        port = topology.port(port_id)
        if port is None or not port.interface or port.kind != VM:
            return _unknown("it is not the port of a VM on this node's switch", port_id)
        row = topology.switch.interface(port.interface)
        if row and row.is_enabled and not row.link_up:
            return _unknown(f"{port.interface} has no carrier, so its VM is not running", port_id)
        only_ipv6 = bool(port.addresses) and all(":" in ip for ip in port.addresses)
        found = [
            _run(topology, GATEWAY, Request(port_id, tracer.GATEWAY, ipv6=only_ipv6), now, _gateway)
        ]
        if only_ipv6:
            text = "the port has no IPv4 address"
            return [
                *found,
                *(Reach(w, NOT_APPLICABLE, "", text, port_id=port_id) for w in _ALL[1:]),
            ]
        found.append(_run(topology, DHCP, Request(port_id, tracer.DHCP), now, _dhcp))
        found.append(_run(topology, METADATA, Request(port_id, tracer.METADATA), now, _metadata))
        if found[0].result == found[2].result == NOT_ALLOWED:  # Such a VM is cut off.
            found = [
                replace(it, result=DROPPED) if it.result == NOT_ALLOWED else it for it in found
            ]
        floating = [_floating(topology, ip, port_id, now) for ip in topology.floating_ips(port)]
        out, is_routed = Request(port_id, tracer.OUTSIDE), found[0].result in (DELIVERED, LEAVES)
        outside = [_run(topology, tracer.OUTSIDE, out, now, _outside)] if is_routed else []
    except OSError as error:
        return _unknown(f"a namespace cannot be read: {error.strerror or error}", port_id)
    none = Reach(FLOATING_IP, NOT_APPLICABLE, "", "this node knows of none", port_id=port_id)
    worst = min(floating, key=lambda each: each.result != DROPPED, default=none)
    return [*found, worst, *outside]


def _floating(topology: Topology, ip: str, port_id: str, now: float) -> Reach:
    return _run(topology, FLOATING_IP, Request(tracer.OUTSIDE, ip), now, _from_outside, port_id)


_Judge = Callable[[Topology, Trace], tuple[str, str] | None]
"""Gives another result and text for a trace that stopped for a reason that is no fault."""


def _run(
    topology: Topology, what: str, request: Request, now: float, judge: _Judge, port_id: str = ""
) -> Reach:
    port_id = port_id or (request.source if request.source != tracer.OUTSIDE else "")
    try:
        trace = tracer.run(topology, request, now)
    except BadInput as fault:
        return Reach(what, UNKNOWN, "not-followed", str(fault), port_id=port_id)
    evidence = tuple(f"{hop.place}: {hop.text}" for hop in trace.hops)
    if trace.cause in _POLICIES:
        text = f"{trace.destination}: " * (what == FLOATING_IP) + trace.verdict
        return Reach(what, NOT_ALLOWED, trace.cause, text, trace.remedy, evidence, port_id, trace)
    if other := judge(topology, trace):
        return Reach(what, other[0], "", other[1], NO_REMEDY, evidence, port_id, trace)
    text = (
        trace.verdict if what in (DHCP, tracer.OUTSIDE) else f"{trace.destination}: {trace.verdict}"
    )
    text = trace.verdict if trace.result == DROPPED and what != FLOATING_IP else text
    text += "".join(f" But {each}." for each in trace.warnings if what == tracer.OUTSIDE)
    return Reach(what, trace.result, trace.cause, text, trace.remedy, evidence, port_id, trace)


def _gateway(topology: Topology, trace: Trace) -> tuple[str, str] | None:
    if trace.cause == "no-neighbour" and trace.hops[-1].place.startswith("network "):
        return (
            NOT_APPLICABLE,
            f"nothing answers for the {trace.destination}; its subnet may be isolated",
        )
    if trace.cause == tracer.NO_GATEWAY:
        port = topology.port(trace.ports[0])
        if port and topology.is_isolated(port):
            return NOT_APPLICABLE, "the network has no router"
    return None


def _dhcp(topology: Topology, trace: Trace) -> tuple[str, str] | None:
    port = topology.port(trace.ports[0]) if trace.ports else None
    if port and topology.has_dhcp_on(port):
        return None
    if trace.cause == NO_SERVER:
        return (
            NOT_APPLICABLE,
            "no DHCP server answers; its subnet or port may have DHCP off",
        )
    if trace.cause == "dhcp-port-unknown":
        return UNKNOWN, f"{trace.verdict} Its subnet may have DHCP off."
    return None


def _metadata(topology: Topology, trace: Trace) -> tuple[str, str] | None:
    """A network need not have a metadata proxy. Its VMs can use a config drive."""
    if trace.cause in ("no-route", NO_DEFAULT_ROUTE, "no-neighbour", "not-resolved"):
        return NOT_APPLICABLE, "no metadata proxy serves this network here"
    if trace.result == LEAVES and len(trace.hops) > 2:
        return NOT_APPLICABLE, "its router has no metadata proxy, and passes the request on"
    if trace.result == DELIVERED:
        return DELIVERED, "its proxy listens, and the way there and back is open"
    return None


def _outside(topology: Topology, trace: Trace) -> tuple[str, str] | None:
    if trace.cause == "no-route":
        return NOT_APPLICABLE, "its router has no way out"
    if trace.cause == NO_DEFAULT_ROUTE:  # An external subnet need not have a gateway.
        return UNKNOWN, trace.verdict
    return None


def _from_outside(topology: Topology, trace: Trace) -> tuple[str, str] | None:
    if trace.cause == "not-resolved" and trace.hops[-1].direction == "reply":
        text = "a ping arrives; the router must still ask for its gateway's MAC"
        return LEAVES, f"{trace.destination}: {text}"
    if trace.cause in ("no-route", NO_DEFAULT_ROUTE):
        return UNKNOWN, f"{trace.destination}: {trace.verdict}"
    return None
