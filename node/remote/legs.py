"""The node's part of `trace` with several hosts. A leg is one passage through one node."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from neutop.node.backends.endpoints import Stop
from neutop.node.backends.topology import Topology
from neutop.node.clients.discovery import Discovery
from neutop.node.clients.tracing.actions import Tunnel
from neutop.node.diagnosis.trace import ends, onward, tracer, walk
from neutop.node.diagnosis.trace.path import Path
from neutop.node.model.packet import Packet
from neutop.node.model.trace import DELIVERED, LEAVES, Trace
from neutop.node.queries import trace
from neutop.node.remote import facts

NOT_HERE = "not-here"
"""The result of a leg for a flooded frame that no port takes."""
_TRIES, _FOR_ARP = 4, 0.25
Leg = tuple[Trace, dict[str, Any]]


class Legs:
    """The operator's machine calls the public methods by name. The NAT that the request would
    leave in conntrack is kept here for the reply."""

    def __init__(self, discovery: Discovery, timeout: float) -> None:
        self._discovery, self._timeout = discovery, timeout
        self._last: Path | None = None

    def ends(self, words: list[str]) -> dict[str, Any]:
        """The ports on this node that each word names, and the node's own addresses."""
        if not self._has_switch():
            return {"addresses": [], "ports": [[] for _ in words]}
        with trace.opened(self._discovery, self._timeout) as topology:
            ports = [_local_ports(topology, word) for word in words]
            return {"addresses": onward.own_addresses(topology), "ports": ports}

    def _has_switch(self) -> bool:
        """A controller can run none. A node whose switch has died still has its agent."""
        names = {each.name for each in self._discovery.daemons()}
        signs = {"ovs-vswitchd", "ovsdb-server", "ovn-controller", "neutron-openvswitch-agent"}
        return bool(self._discovery.options.ovsdb or names & signs)

    def begin(self, request: dict[str, Any]) -> bytes:
        def follow(path: Path) -> Leg:
            now = self._discovery.clock.now()
            found = tracer.run(path.topology, tracer.Request(**request), now, path)
            return found, {"sent": path.sent}

        return self._leg(follow)

    def arrive(self, handover: list[Any]) -> bytes:
        packet, tunnel = Packet(*handover[0])._replace(vlans=()), Tunnel(*handover[1])
        return self._leg(lambda path: _arrive(path, onward.Handover(packet, tunnel, handover[2])))

    def _leg(self, follow: Callable[[Path], Leg]) -> bytes:
        for tries_left in reversed(range(_TRIES)):
            with trace.opened(self._discovery, self._timeout) as topology:
                path = Path(topology)
                if last := self._last:
                    path.nat, path.connection_marks = last.nat, last.connection_marks
                found, about = follow(path)
            ways = onward.handovers(path) if found.result == LEAVES else []
            # The userspace datapath shows no tunnel header until it has the peer's MAC again.
            if not tries_left or all(way.tunnel.local or way.tunnel.vni for way in ways):
                break
            time.sleep(_FOR_ARP)
        self._last = path
        return facts.pack([found], handovers=ways, **about)


def _local_ports(topology: Topology, word: str) -> list[dict[str, Any]]:
    try:
        found = ends.ports_named(topology, word)
    except ends.NotKnown:
        return []
    fields = "name", "kind", "port_id", "network", "addresses"
    return [{name: getattr(port, name) for name in fields} for port in found if port.interface]


def _arrive(path: Path, given: onward.Handover) -> Leg:
    path.direction = "reply" if given.packet.is_reply else "request"
    about: dict[str, Any] = {}
    leg = Trace(0, "", "", "", NOT_HERE, "", "")
    try:
        arrival = onward.arrive(path, given)
        if arrival and arrival.port and not arrival.packet.is_reply:
            about["receiver"] = arrival.port.port_id, arrival.port.name, arrival.port.kind
            arrival = walk.reply(path, arrival, arrival.port)
        if arrival and arrival.port:
            about["back"] = arrival.port.port_id, arrival.port.name, arrival.packet.source
            leg = replace(leg, result=DELIVERED)
        elif arrival:
            what = "request arrives, and its reply" if arrival.packet.is_reply else "packet"
            leg = replace(leg, result=LEAVES, verdict=f"The {what} leaves {arrival.leaves}.")
    except Stop as stop:
        path.add(stop.place, stop.text, stop.raw, stop.result)
        way = "The request arrives, but not its reply. " if path.direction == "reply" else ""
        verdict = f"{way}{stop.place}: {stop.text}."
        leg = Trace(0, "", "", "", stop.result, stop.cause, verdict, stop.remedy)
    leg = replace(leg, unchecked=tuple(path.unchecked), warnings=tuple(path.warnings))
    return replace(leg, hops=tuple(path.hops)), about
