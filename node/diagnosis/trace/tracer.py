"""One trace: from the user's words to its result."""

from dataclasses import dataclass, replace

from neutop.node.backends.endpoints import VM, Endpoint, Stop, not_followed, own_address
from neutop.node.backends.topology import Topology
from neutop.node.common.errors import BadInput
from neutop.node.diagnosis.trace import dhcp, ends, inbound, intent, link, walk
from neutop.node.diagnosis.trace.path import Arrival, Path
from neutop.node.model.packet import (
    METADATA_ADDRESS,
    Packet,
    as_address,
    contains,
    dhcp_request,
    outside_address,
    same_family,
    special_kind,
)
from neutop.node.model.remedy import NO_REMEDY, Remedy
from neutop.node.model.trace import DELIVERED, DROPPED, KEYWORDS, LEAVES, Trace

GATEWAY, METADATA, DHCP, OUTSIDE = KEYWORDS
NO_GATEWAY = "no-gateway"
_SOURCE_PORT = 49152


@dataclass(frozen=True)
class Request:
    source: str
    destination: str
    protocol: str = "icmp"
    port: int = 0
    size: int | None = None
    source_ip: str | None = None
    ipv6: bool = False


def run(topology: Topology, request: Request, now: float, path: Path | None = None) -> Trace:
    """Raises BadInput, and Unavailable if the switch or southbound stops answering."""
    topology.cloud.expect_ends(request.source, request.destination)
    tracer = _Tracer(request, path or Path(topology))
    path, cause, remedy = tracer.path, "", NO_REMEDY
    try:
        result, verdict = tracer.follow()
    except (Stop, OSError) as error:
        stop = error if isinstance(error, Stop) else _unreadable(error)
        path.add(stop.place, stop.text, stop.raw, stop.result)
        result, cause, remedy = stop.result, stop.cause, stop.remedy
        reply = ", but not its reply" if result == DROPPED else ". Its reply is not followed"
        way = f"The request arrives{reply}. " if path.direction == "reply" else ""
        verdict = f"{way}{stop.place}: {stop.text}."
    if topology.cloud.problem:
        path.unchecked.append(f"names in the API: {topology.cloud.problem}")
    notes = (tuple(dict.fromkeys(each)) for each in (path.unchecked, path.warnings, tracer.ports))
    trace = Trace(
        now,
        tracer.source,
        tracer.destination,
        tracer.probe,
        result,
        cause,
        verdict,
        remedy,
        tuple(path.hops),
        *notes,
    )
    text = " ".join(
        [trace.title, verdict, *path.unchecked, *(f"{h.place} {h.text}" for h in path.hops)]
    )
    return replace(trace, names=tuple(sorted(n for n in topology.readers.names() if n in text)))


def _unreadable(error: OSError) -> Stop:
    advice = "Run neutop with sudo." if isinstance(error, PermissionError) else "Trace again."
    return not_followed(
        "this node", f"a namespace cannot be read: {error.strerror or error}", advice
    )


def _title(port: Endpoint | None, ip: str) -> str:
    return f"{port.name} ({ip})" if port and port.name != ip else ip


class _Tracer:
    def __init__(self, request: Request, path: Path) -> None:
        self.topology, self.request, self.path = path.topology, request, path
        self.source, self.destination = request.source, request.destination
        self.probe = "DHCP" if request.destination == DHCP else self._packet("", "").label
        self.ports: list[str] = []

    def _packet(self, source: str, destination: str) -> Packet:
        request = self.request
        protocol, port = request.protocol, request.port
        if request.destination == METADATA:
            protocol, port = "tcp", 80
        size = request.size or (104 if ":" in source else 84)
        return Packet(protocol, source, destination, _SOURCE_PORT if port else 0, port, size)

    def follow(self) -> tuple[str, str]:
        request = self.request
        word, given = request.destination, as_address(request.destination)
        for ip in filter(None, (given, as_address(request.source))):
            if kind := special_kind(ip):
                raise BadInput(f"{ip} is a {kind} address, which is not traced; give a port's own")
        if word == DHCP and request.ipv6:
            raise BadInput("DHCPv6 is not traced; leave out --ipv6")
        senders = (
            [] if request.source == OUTSIDE else ends.ports_named(self.topology, request.source)
        )
        is_keyword = word in KEYWORDS
        receivers = [] if is_keyword or given else ends.ports_named(self.topology, word)
        networks = {port.network for port in receivers}
        sender = min(
            senders, key=lambda p: (not p.interface, p.network not in networks), default=None
        )
        receiver = min(
            receivers, key=lambda p: not sender or p.network != sender.network, default=None
        )
        self.ports = [port.port_id for port in (sender, receiver) if port and port.port_id]
        if sender and len(senders) > 1:
            self.path.unchecked.append(
                f"the other ports of {request.source}; this is {sender.port_id}"
            )
        if sender is None or not sender.interface:
            if is_keyword:
                raise BadInput(f"{request.source} is not on this node; trace it on its own node")
            return self._from_elsewhere(sender, receiver, given)
        self.source = sender.name
        if word == DHCP:
            return dhcp.follow(self.path, sender)
        return self._from_here(sender, receiver, given)

    def _family(self, given: str | None) -> str:
        """An address of the family that is traced."""
        request = self.request
        if request.destination == METADATA:
            return METADATA_ADDRESS
        known = given or request.source_ip or as_address(request.source)
        return known or ("::" if request.ipv6 else "0.0.0.0")

    def _address_of(self, port: Endpoint, like: str) -> str:
        if ip := own_address(port, like):
            return ip
        if port.addresses:
            other = "leave out --ipv6" if ":" in like else "give --ipv6 or an IPv6 address"
            raise BadInput(f"{port.name} has no IPv{6 if ':' in like else 4} address; {other}")
        if port.interface:
            self._check_wiring(port)
        advice = "Give the address, with --source-ip for the source, or give API credentials."
        raise not_followed(port.name, "this node does not know its address", advice)

    def _check_wiring(self, port: Endpoint) -> None:
        """A DHCP request needs no address, and shows whether the port has flows."""
        crossing = link.send(self.path, port, dhcp_request(port.mac))
        with link.showing(crossing):
            stop = link.wiring_fault(self.path, port)
            if not stop and not crossing.outputs and not crossing.to_controller:
                stop = link.why_not(self.path, crossing, port, None)
            if stop:
                raise stop

    def _from_here(
        self, sender: Endpoint, receiver: Endpoint | None, given: str | None
    ) -> tuple[str, str]:
        request, like = self.request, self._family(given)
        if request.destination == GATEWAY and not own_address(sender, like) and not request.ipv6:
            like = next(iter(sender.addresses), like)
        named = as_address(request.source)
        own = named if named and sender.has(named) and same_family(named, like) else None
        source = request.source_ip or own or self._address_of(sender, like)
        self.source = _title(sender, source)
        if request.destination == GATEWAY:
            ip = self._gateway(sender, source)
        elif request.destination == METADATA:
            ip = METADATA_ADDRESS
        elif request.destination == OUTSIDE:
            ip = outside_address(source)
        else:
            ip = given or self._address_of(receiver or sender, like)
        if not same_family(source, ip):
            raise BadInput(f"{source} and {ip} are not of the same IP version")
        if ip == source:
            raise BadInput(f"{ip} is both the source and the destination")
        packet = self._packet(source, ip)
        self.destination, self.probe = _title(receiver, ip), packet.label
        if request.destination in (GATEWAY, METADATA):
            self.destination = f"{request.destination} ({ip})"
        elif request.destination == OUTSIDE:
            self.destination = OUTSIDE
        if sender.namespace:
            arrival = walk.from_namespace(self.path, sender, packet)
        else:
            arrival = walk.from_guest(self.path, sender, packet)
        return self._finish(arrival, packet, sender, receiver)

    def _gateway(self, sender: Endpoint, source: str) -> str:
        subnets = [each for each in self.topology.subnets(sender) if contains(each.cidr, source)]
        if gateway := next((each.gateway for each in subnets if each.gateway), ""):
            return gateway
        self._check_wiring(sender)
        stop = not_followed(
            sender.name, "this node knows no gateway for its subnet", "Give the gateway's address."
        )
        raise replace(stop, cause=NO_GATEWAY)

    def _from_elsewhere(
        self, sender: Endpoint | None, receiver: Endpoint | None, given: str | None
    ) -> tuple[str, str]:
        request, topology, like = self.request, self.topology, self._family(given)
        named = request.source_ip or as_address(request.source)
        source = named or (self._address_of(sender, like) if sender else outside_address(like))
        if source == outside_address("") and receiver:
            given = inbound.floating_here(topology, receiver)
        holders = topology.local_holders(given) if given else []
        floating = topology.floating(given) if given and not holders else None
        if given and holders:
            receiver = ends.ports_named(topology, given)[0]
        ip = given or self._address_of(receiver or Endpoint(request.destination), like)
        if not same_family(source, ip):
            raise BadInput(f"{source} and {ip} are not of the same IP version")
        packet = self._packet(source, ip)
        self.source = OUTSIDE if request.source == OUTSIDE and not named else _title(sender, source)
        self.destination, self.probe = (
            _title(floating.port if floating else receiver, ip),
            packet.label,
        )
        if floating:
            self.ports += [floating.port.port_id] if floating.port and floating.port.port_id else []
            arrival = inbound.to_floating(self.path, packet, floating)
            return self._finish(arrival, packet, None, None)
        if receiver is None or not receiver.interface:
            hosts = [port.host for port in (sender, receiver) if port and port.host]
            advice = f"Run the same trace on {hosts[0] if hosts else 'the node of one of them'}."
            if receiver is None and sender is None:
                advice += " Port forwardings and load balancers are not followed."
            raise not_followed("this node", "neither end is on it", advice)
        if fault := link.wiring_fault(self.path, receiver):
            raise fault
        arrival = inbound.to_port(self.path, packet, sender, receiver)
        found = self._finish(arrival, packet, None, receiver)
        inbound.check_reachable(self.path, packet, receiver)
        return found

    def _finish(
        self, arrival: Arrival, sent: Packet, sender: Endpoint | None, wanted: Endpoint | None
    ) -> tuple[str, str]:
        port, self.path.sent = arrival.port, sent
        if port is None:
            if sender and arrival.packet.source == sent.source:
                intent.check_untranslated(self.path, sender, arrival.packet)
            elif sender and wanted and wanted.interface and wanted.has(arrival.packet.destination):
                intent.check_routable(self.path, wanted, arrival)
            is_elsewhere = wanted and wanted.host and not wanted.interface
            host = f" Run the same trace on {wanted.host}." if wanted and is_elsewhere else ""
            return LEAVES, f"The packet leaves {arrival.leaves}.{host}"
        if arrival.packet.is_reply:  # A router in the switch has answered.
            return DELIVERED, "The router answers, and its reply comes back."
        # The port of a virtual IP only reserves the address, which another port has as a pair.
        is_virtual = wanted and not wanted.interface and wanted.network == port.network
        if wanted and wanted.port_id != port.port_id and port.kind == VM and not is_virtual:
            text = f"it has {sent.destination} too, and gets the packet in place of {wanted.name}"
            raise Stop(
                port.name,
                "no-route",
                text,
                Remedy("Use a floating IP, or subnets that do not overlap."),
            )
        if wanted is None and port.kind == VM:
            self.destination = _title(port, sent.destination)
            self.ports.append(port.port_id)
        back = walk.reply(self.path, arrival, port)
        if back.packet.source != sent.destination:
            text = f"the reply comes from {back.packet.source}, and not from {sent.destination}"
            raise Stop(
                "this node", "floating-ip-broken", text, Remedy("Check the router's NAT rules.")
            )
        if back.leaves:
            if sender:
                intent.check_way_back(self.path, sender, port, back)
            verdict = f"The request arrives, and its reply leaves {back.leaves}."
            return DELIVERED if sender is None else LEAVES, verdict
        if sender is None or back.port is None or back.port.port_id != sender.port_id:
            place = back.port.name if back.port else "this node"
            raise Stop(place, "no-route", f"it has {sent.source} too, and gets the reply")
        return DELIVERED, "The request arrives, and its reply comes back."
