"""`trace` with several hosts: follows a packet and its reply from node to node."""

from dataclasses import asdict, replace
from itertools import pairwise
from typing import Any, NamedTuple

from neutop.node.backends.endpoints import VM
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.diagnosis.trace.tracer import OUTSIDE, Request
from neutop.node.model.packet import as_address, bare, same_family
from neutop.node.model.remedy import NO_REMEDY, Remedy
from neutop.node.model.trace import DELIVERED, DROPPED, KEYWORDS, LEAVES, UNKNOWN, Trace
from neutop.node.remote import facts
from neutop.node.remote.fleet import Fleet
from neutop.node.remote.legs import NOT_HERE

_MOST_LEGS = 10
Port = dict[str, Any]


class Leg(NamedTuple):
    host: str
    trace: Trace
    about: dict[str, Any]


class Journey:
    def __init__(self, fleet: Fleet, options: list[str], timeout: float) -> None:
        """``options`` are for neutop on each node."""
        self._fleet, self._options, self._timeout = fleet, options, timeout
        self._patience = 3 * fleet.access.timeout
        self._owners: dict[str, list[str]] = {}
        """The nodes that have each address."""
        self.legs: list[Leg] = []

    def follow(self, request: Request) -> Trace:
        """Its hops are those of ``legs``. Raises BadInput or Unavailable."""
        senders, receivers = self._ends(request)
        home = senders[0][0] if senders else None
        request, wanted = _with_address(request, senders, receivers)
        self.legs = [self._begin(request, home, receivers)]
        end = self._onward()
        first = self.legs[0].trace
        if len(self.legs) > 1 and end.result in (DELIVERED, LEAVES):
            end = self._misdelivered(wanted, has_sender=home is not None) or end
        names = [leg.about["receiver"] for leg in self.legs if "receiver" in leg.about]
        name = wanted["name"] if wanted else next((it[1] for it in names if it[2] == VM), None)
        is_bare = name and as_address(first.destination)
        between = {tuple(sorted((a.host, b.host))) for a, b in pairwise(self.legs)}
        unchecked = [note for leg in self.legs for note in leg.trace.unchecked]
        unchecked += (f"the network between {a} and {b}, and its firewalls" for a, b in between)
        return replace(
            first,
            destination=f"{name} ({first.destination})" if is_bare else first.destination,
            result=end.result,
            cause=end.cause,
            verdict=end.verdict,
            remedy=end.remedy,
            hops=tuple(hop for leg in self.legs for hop in leg.trace.hops),
            unchecked=tuple(dict.fromkeys(unchecked)),
            warnings=tuple(f"{it.host}: {text}" for it in self.legs for text in it.trace.warnings),
        )

    def _ends(self, request: Request) -> list[list[tuple[str, Port]]]:
        """Where the source is, and where the destination is."""
        words = [it for it in (request.source, request.destination) if it not in KEYWORDS]

        def ask(name: str) -> Any:
            session = self._fleet.connect(name)
            session.start(self._options, query="trace", timeout=self._timeout)
            return session.value("ends", self._patience, words=words)

        answers = self._fleet.each(ask)
        self._fleet.raise_faults()
        found: dict[str, list[tuple[str, Port]]] = {}
        for name, answer in answers.items():
            for address in answer["addresses"]:
                self._owners.setdefault(address, []).append(name)
            for word, ports in zip(words, answer["ports"], strict=True):
                found.setdefault(word, []).extend((name, port) for port in ports)
        senders, receivers = (found.get(it, []) for it in (request.source, request.destination))
        _refuse_several(request.source, senders)
        if not as_address(request.destination):  # An address is found by routing.
            _refuse_several(request.destination, receivers)
        return [sorted(senders, key=lambda it: it[1]["kind"] != VM), receivers]

    def _leg(self, name: str, call: str, **arguments: object) -> Leg:
        reply = self._fleet.sessions[name].call(call, self._patience, **arguments)
        (trace,), about = facts.unpack(reply.data)
        return Leg(name, _placed(trace, name), about)

    def _begin(self, request: Request, home: str | None, receivers: list[tuple[str, Port]]) -> Leg:
        """A packet from outside begins at whichever node takes it in."""
        fleet = self._fleet
        switches = list(dict.fromkeys(name for it in self._owners.values() for name in it))
        if home is None and request.source != OUTSIDE and not as_address(request.source):
            if fleet.failures:
                raise Unavailable(f"{request.source} is on none of the nodes that answered")
            raise BadInput(f"no port or server {request.source} is on these nodes")
        names = [home] if home else switches
        legs = fleet.each(lambda name: self._leg(name, "begin", request=asdict(request)), names)
        if not legs:
            fleet.raise_faults()
            raise Unavailable("no node that has a switch could trace the packet")
        for name in fleet.faults:  # They do not know the destination, and another node does.
            del fleet.failures[name]
        holders = {name for name, _ in receivers}
        return min(
            legs.values(), key=lambda it: (it.trace.result == UNKNOWN, it.host not in holders)
        )

    def _onward(self) -> Trace:
        """Adds legs, and returns the trace whose result is that of the whole."""
        while len(self.legs) < _MOST_LEGS:
            last = self.legs[-1]
            ways = last.about["handovers"] if self.legs[0].about["sent"] else []
            known = {n: way for way in ways for n in self._owners.get(way[1][1], [])[:1]}
            if not known:
                return _with_hint(last.trace) if ways else last.trace
            if not all(way[1][0] for way in known.values()):
                text = f"{last.host} has no MAC for the tunnel's other end, so it is not followed."
                advice = Remedy("Check the network between the nodes, and trace again.")
                return _ended(last.trace, UNKNOWN, "not-followed", text, advice)
            legs = self._arrivals(known)
            taken = [leg for leg in legs if leg.trace.result != NOT_HERE]
            if not taken and len(legs) < len(ways):
                return _with_hint(last.trace)
            if not taken:
                ip = ways[0][2]
                text = f"No port on {', '.join(known)} answers for {ip}."
                advice = Remedy(f"Check that a port has {ip}, and is up.")
                return _ended(last.trace, DROPPED, "no-neighbour", text, advice)
            # Of a flooded frame, the copy that gets furthest is the one that matters.
            self.legs.append(max(taken, key=lambda it: (it.trace.is_fine, len(it.trace.hops))))
        text = "The packet goes from node to node in a loop."
        return _ended(self.legs[-1].trace, DROPPED, "no-route", text, Remedy("Check the routes."))

    def _arrivals(self, ways: dict[str, Any]) -> list[Leg]:
        legs = self._fleet.each(lambda name: self._leg(name, "arrive", handover=ways[name]), ways)
        return list(legs.values())

    def _misdelivered(self, wanted: Port | None, *, has_sender: bool) -> Trace | None:
        first, last = self.legs[0], self.legs[-1]
        for leg in self.legs:
            port_id, name, kind = leg.about.get("receiver", ("", "", ""))
            if wanted and kind == VM and port_id != wanted["port_id"]:
                text = f"{name} on {leg.host} gets the packet in place of {wanted['name']}."
                advice = Remedy("Use a floating IP, or subnets that do not overlap.")
                return _ended(leg.trace, DROPPED, "no-route", text, advice)
        if "back" not in last.about:
            is_answered = any(hop.direction == "reply" for hop in last.trace.hops)
            return replace(last.trace, result=DELIVERED) if is_answered and not has_sender else None
        (port_id, name, source), asked = last.about["back"], first.about["sent"][2]
        if source != asked:
            text = f"The reply comes from {source}, and not from {asked}."
            advice = Remedy("Check the router's NAT rules.")
            return _ended(last.trace, DROPPED, "floating-ip-broken", text, advice)
        if not has_sender or port_id != first.trace.ports[0]:
            text = f"{name} on {last.host} has the source's address too, and gets the reply."
            return _ended(last.trace, DROPPED, "no-route", text, NO_REMEDY)
        return replace(last.trace, verdict="The request arrives, and its reply comes back.")


def _refuse_several(word: str, found: list[tuple[str, Port]]) -> None:
    """Each node has its own copy of a distributed router's port, but a VM is on one node."""
    vms = {name: port["port_id"] for name, port in found if port["kind"] == VM}
    if len(set(vms.values())) > 1:
        places = ", ".join(f"{id} on {name}" for name, id in list(vms.items())[:5])
        raise BadInput(f"{word} names ports on {len(vms)} nodes: {places}; give one of these ids")


def _with_address(
    request: Request, senders: list[tuple[str, Port]], receivers: list[tuple[str, Port]]
) -> tuple[Request, Port | None]:
    """Without the API, the sender's node does not know a name on another node."""
    if not (senders and receivers) or as_address(request.destination):
        return request, None
    if senders[0][0] == receivers[0][0]:
        return request, None
    networks = {port["network"] for _, port in senders}
    wanted = min((port for _, port in receivers), key=lambda it: it["network"] not in networks)
    like = request.source_ip or as_address(request.source) or ("::" if request.ipv6 else "0.0.0.0")
    addresses = [bare(ip) for ip in wanted["addresses"] if same_family(ip, like)]
    if not addresses:
        raise BadInput(f"no IPv{6 if ':' in like else 4} address of {wanted['name']} is known")
    on_link = [port["port_id"] for _, port in senders if port["network"] == wanted["network"]]
    source = on_link[0] if on_link and len(senders) > 1 else request.source
    return replace(request, source=source, destination=addresses[0]), wanted


def _placed(trace: Trace, host: str) -> Trace:
    """Says on which node the fault is, and where its remedy must run."""
    remedy, verdict = trace.remedy, trace.verdict
    if remedy and not remedy.advice.startswith("openstack "):
        remedy = Remedy(f"On {host}{', run' if remedy.operation else ''}: {remedy}")
    if trace.result in (DROPPED, UNKNOWN):
        verdict = f"On {host}: {verdict}"
    elif trace.result == LEAVES:
        verdict = verdict.replace(" leaves ", f" leaves {host} ", 1)
    return replace(trace, remedy=remedy, verdict=verdict)


def _with_hint(trace: Trace) -> Trace:
    return replace(trace, verdict=f"{trace.verdict} That node is not among those that answered.")


def _ended(trace: Trace, result: str, cause: str, verdict: str, remedy: Remedy) -> Trace:
    return replace(trace, result=result, cause=cause, verdict=verdict, remedy=remedy)
