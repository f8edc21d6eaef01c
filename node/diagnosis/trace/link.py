"""One step on a network: find the next hop's MAC, and cross the switch to it."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from ipaddress import IPv6Address

from neutop.node.backends.endpoints import (
    ELSEWHERE,
    METADATA,
    VM,
    Endpoint,
    Stop,
    dropped_by_flow,
    not_followed,
)
from neutop.node.clients.tracing.crossing import Crossing, Output, cross
from neutop.node.diagnosis.trace import exits
from neutop.node.diagnosis.trace.path import Arrival, Path
from neutop.node.model.packet import BROADCAST, UNKNOWN_MAC, Packet, contains
from neutop.node.model.remedy import Remedy
from neutop.node.model.trace import LEAVES, UNKNOWN

_FEW = 8
_SETTINGS = {
    "STP not in forwarding state": (
        "it does not arrive, and spanning tree blocks a port of this bridge",
        "See which: ovs-appctl stp/show, or rstp/show. Neutron needs no spanning tree.",
    ),
    "between protected ports": (
        "it does not arrive, and this bridge passes nothing between its protected ports",
        "See which: ovs-vsctl find Port protected=true",
    ),
}
"""By the switch's remark, which does not say which port of a flood it is about."""


def send(path: Path, sender: Endpoint, packet: Packet) -> Crossing:
    """Raises Stop if the sender cannot send at all."""
    topology = path.topology
    if fault := topology.link_fault(sender):
        raise fault
    mac = sender.mac_for(packet.source) or UNKNOWN_MAC
    packet = packet._replace(source_mac=mac, vlans=(sender.vlan,) if sender.vlan else ())
    entry = topology.switch.listed[sender.interface]
    return cross(topology.switch, entry, sender.fields, packet, path.nat)


def raw(crossing: Crossing) -> tuple[str, ...]:
    """The flows that decided something. The others only lead to the next table."""
    steps = crossing.steps
    chosen = [s for s in steps[:-1] if s.priority or s.has("NORMAL") or s.priority is None][-60:]
    return tuple(str(step)[:400] for step in (*chosen, *steps[-1:]))


def reaches(crossing: Crossing, port: Endpoint, *, as_reply: bool = False) -> Output | None:
    for each in crossing.outputs:
        if each.tunnel or (as_reply and not each.packet.is_reply):
            continue
        name = each.interface.name if each.interface else None
        is_there = name in (None, *port.uplinks) if port.uplinks else name == port.interface
        if is_there and (each.packet.vlan or None) == port.vlan:
            return each
    return None


@contextmanager
def showing(crossing: Crossing) -> Iterator[None]:
    """Adds the flows to a Stop."""
    try:
        yield
    except Stop as stop:
        raise replace(stop, raw=(*raw(crossing), *stop.raw)) from None


def wiring_fault(path: Path, *ports: Endpoint | None) -> Stop | None:
    topology = path.topology
    here = (p for p in ports if p and p.kind != ELSEWHERE and (p.interface or p.kind == METADATA))
    faults = (topology.port_fault(port) or topology.link_fault(port) for port in here)
    return next(filter(None, faults), None)


def why_not(
    path: Path, crossing: Crossing, sender: Endpoint, target: Endpoint | None
) -> Stop | None:
    """None if the packet was flooded, and nothing took it."""
    bridge = path.topology.bridge
    if crossing.not_followed:
        return not_followed(bridge, f"the trace cannot follow {crossing.not_followed[0]}")
    if crossing.error:
        advice = Remedy("Read ovs-vswitchd's log. A network with too many ports causes this.")
        return Stop(bridge, "flow-drops", f"the switch gives up: {crossing.error}", advice)
    if failed := crossing.find("native tunnel routing failed"):
        text = "the switch has no route to the tunnel's other end from its local address"
        advice = Remedy("Check the tunnel's local address, and: ovs-appctl ovs/route/show")
        return Stop(failed.bridge, "tunnel-address-wrong", text, advice)
    if stop := wiring_fault(path, sender, target) or _not_forwarded(path, crossing, sender, target):
        return stop
    for remark, said in _SETTINGS.items():
        if step := crossing.find(remark):
            return not_followed(step.bridge, *said)
    if stop := path.topology.explain(crossing, sender, target):
        return stop
    for port in filter(None, (sender, target)):
        if port.interface and (mirror := path.topology.switch.mirror_to(port.interface)):
            text = f"{port.interface} is the output port of a mirror, which can keep ARP from it"
            cure = f"Give the mirror a port of its own. See: ovs-vsctl list Mirror {mirror}"
            return not_followed(port.name, text, cure)
    if (
        target
        and target.interface
        and any(s.bridge == bridge and s.has("learned port") for s in crossing.steps)
    ):
        text = f"its MAC table has {target.name} on another port; a real packet may correct that"
        return not_followed(bridge, text, "Send one real packet, and trace again.")
    return None


def _not_forwarded(path: Path, crossing: Crossing, *ports: Endpoint | None) -> Stop | None:
    """In a flood, the switch's remark does not say which port it is about."""
    switch = path.topology.switch
    for port in filter(None, ports if crossing.find("OFPPC_NO_FWD") else ()):
        if (it := switch.listed.get(port.interface)) and switch.is_sent_nothing(it):
            text = f"{it.name} has the OpenFlow flag no-forward, so it is sent nothing"
            command = shlex.join(["ovs-ofctl", "mod-port", it.bridge, it.name, "forward"])
            return Stop(port.name, "link-down", text, Remedy(command))
    return None


def resolve(path: Path, sender: Endpoint, source: str, ip: str, target: Endpoint | None) -> str:
    """The MAC that ARP or neighbour discovery would give. Raises Stop if nothing answers."""
    group = f"33:33:ff:{IPv6Address(ip).packed[13:].hex(':')}" if ":" in ip else BROADCAST
    path.next_hop = ip
    question = Packet("neighbour", source, ip, destination_mac=group)
    crossing = send(path, sender, question)
    with showing(crossing):
        if back := reaches(crossing, sender, as_reply=True):
            return back.packet.source_mac
        if path.topology.answers_discovery(crossing):
            return target.mac_for(ip) if target else UNKNOWN_MAC
        is_local = target is not None and bool(target.interface)
        if not is_local and (ways := exits.exits_of(path, crossing)):
            _check_reply_returns(sender, ways[0], ip, target)
            return target.mac_for(ip) if target else UNKNOWN_MAC
        if target is None or not reaches(crossing, target):
            raise why_not(path, crossing, sender, target) or _unanswered(
                path, question, sender, target
            )
    if target.namespace and ":" not in ip:
        _check_arp_is_on(path, target)
    answer = question.reply()._replace(destination_mac=crossing.packet.source_mac)
    crossing = send(path, target, answer)
    with showing(crossing):
        if not reaches(crossing, sender):
            raise why_not(path, crossing, target, sender) or _unanswered(
                path, question, sender, target
            )
    return target.mac_for(ip)


def _check_arp_is_on(path: Path, port: Endpoint) -> None:
    if not path.topology.readers.kernel.namespace(port.namespace).devices[port.device].uses_arp:
        command = shlex.join(["ip", "-n", port.namespace, "link", "set", port.device, "arp", "on"])
        raise Stop(port.name, "link-down", f"{port.device} has ARP turned off", Remedy(command))


def _check_reply_returns(sender: Endpoint, way: Output, ip: str, target: Endpoint | None) -> None:
    """Every node's copy of a DVR router has the same MAC, so an answer from elsewhere is lost."""
    if sender.device.startswith("qr-") and way.packet.source_mac != sender.mac:
        text = f"it has no neighbour entry for {ip}, and a DVR router cannot ask another node"
        text += "" if target else "; check first that a port has this address"
        remedy = Remedy("", "arp-repopulate", sender.namespace.removeprefix("qrouter-"))
        raise Stop(sender.name, "neighbour-missing", text, remedy)


def _unanswered(path: Path, question: Packet, sender: Endpoint, target: Endpoint | None) -> Stop:
    place, ip = f"network {path.topology.network_name(sender.network)}", question.destination
    if target and target.interface:
        text = f"{question.label} for {ip} does not pass between {sender.name} and {target.name}"
        return Stop(
            place, "flows-missing", text, Remedy("Restart this node's L2 agent or ovn-controller.")
        )
    if path.topology.router_should_have(sender.network, ip):
        text = f"its router should answer {question.label} for {ip}, and does not"
        return Stop(place, "router-broken", text, path.topology.restore_router)
    subnets = path.topology.subnets(sender) if sender.kind != ELSEWHERE else None
    is_on_link = subnets == [] or any(contains(each.cidr, ip) for each in subnets or ())
    if is_on_link and (guest := path.topology.may_answer(sender, ip)):
        text = f"no VM is known to have {ip}, but port security lets {guest.name} answer for it"
        advice = "Check in that guest whether it has the address."
        if any(each.gateway == ip for each in subnets or ()):
            advice += " If a router should have it: openstack router add subnet ROUTER SUBNET"
        return Stop(place, "no-neighbour", text, Remedy(advice), result=UNKNOWN)
    if sender.kind == VM and (stop := _gateway_differs(path, sender, ip)):
        return stop
    text = f"nothing answers {question.label} for {ip}"
    return Stop(place, "no-neighbour", text, Remedy(f"Check that a port has {ip}, and is up."))


def _gateway_differs(path: Path, sender: Endpoint, ip: str) -> Stop | None:
    cidrs = [it.cidr for it in path.topology.subnets(sender) if it.gateway == ip]
    for router in path.topology.routers_on(sender.network) if cidrs else ():
        if other := next((it for it in router.addresses if contains(cidrs[0], it)), None):
            text = f"it has {other}, but the subnet's gateway is {ip}, which no port has"
            advice = Remedy(f"openstack subnet set --gateway {other} SUBNET")
            return Stop(router.name, "router-broken", text, advice)
    return None


def deliver(path: Path, sender: Endpoint, packet: Packet, target: Endpoint | None) -> Arrival:
    """``packet`` has its destination's MAC. ``target`` is the port that should have that MAC."""
    topology = path.topology
    crossing = send(path, sender, packet)
    if sender.namespace:
        path.send_by(sender.name, sender.device, sender.namespace)
    hops = topology.describe(crossing, sender)
    try:
        with showing(crossing):
            if fault := topology.audit(crossing, sender):
                raise fault
            arrival = _outcome(path, crossing, sender, target)
            _check_zones(path, crossing)
    except Stop as stop:
        for place, text in hops:
            if place == stop.place:
                break
            path.add(place, text)
        raise
    for place, text in hops:
        path.add(place, text)
    if arrival.leaves:
        path.add("this node", f"leaves {arrival.leaves}", raw(crossing), LEAVES)
    elif arrival.packet.is_reply and not packet.is_reply:  # A router in the switch has answered.
        path.hops[-1] = replace(path.hops[-1], text="answers it", raw=raw(crossing))
    elif (port := arrival.port) and port.kind == VM:
        text = port.interface + (f" with tag {port.vlan}" if port.vlan else "")
        if topology.is_filtered(crossing, port) and not packet.is_reply:
            text += f"; {topology.allows(port)} it in"
        elif not packet.is_reply and topology.should_be_filtered(port):
            path.warnings.append(f"{port.name} has security groups, but the switch applies none")
        path.add(port.name, text, raw(crossing))
    elif path.hops:
        path.hops[-1] = replace(path.hops[-1], raw=(*path.hops[-1].raw, *raw(crossing)))
    return arrival


def _check_zones(path: Path, crossing: Crossing) -> None:
    """``ofproto/trace`` assumes that conntrack takes each new connection."""
    switch, bridge = path.topology.switch, path.topology.bridge
    full = switch.full_zones(bridge, crossing.commits) if crossing.commits else {}
    for zone, limit in full.items():
        text = f"conntrack zone {zone} has reached its limit of {limit} connections"
        advice = "See what fills it with `neutop show connections`, or raise the zone's limit."
        raise Stop(bridge, "conntrack-zone-full", text, Remedy(advice))


def _outcome(path: Path, crossing: Crossing, sender: Endpoint, target: Endpoint | None) -> Arrival:
    topology = path.topology
    for port, output in _receivers(path, crossing, sender, target):
        if fault := topology.link_fault(port):
            raise fault
        row = topology.switch.interface(port.interface)
        mtu = row.mtu if row else None
        if port.namespace:
            mtu = topology.readers.kernel.namespace(port.namespace).devices[port.device].mtu
        path.send_by(port.name, port.interface)
        if output.packet.ttl < crossing.packet.ttl:  # OVN has routed it to another network.
            path.largest = 0
        advice = f"Give {port.interface} and the sender the MTU of their network."
        path.carry(output.packet, port.name, port.interface, mtu, advice)
        return Arrival(output.packet, port)
    is_local = target is not None and bool(target.interface)
    if not is_local and (ways := exits.exits_of(path, crossing)):
        # With a wrong tag, it would leave on another network.
        if fault := wiring_fault(path, sender):
            raise fault
        return Arrival(ways[0].packet, leaves=exits.leave(path, ways))
    stop, last = why_not(path, crossing, sender, target), crossing.steps[-1:]
    if not stop and last and last[0].actions == ["drop"] and not crossing.find("flooding"):
        raise dropped_by_flow(last[0])
    is_unresolved = crossing.packet.destination_mac == UNKNOWN_MAC and path.next_hop
    if is_unresolved and (stop is None or stop.cause == "no-neighbour"):
        # The question also left the node, but no port anywhere can take the packet.
        raise _unanswered(path, Packet("neighbour", path.next_hop, path.next_hop), sender, None)
    if stop:
        raise stop
    place = f"network {topology.network_name(sender.network)}"
    text = f"no port has {crossing.packet.destination_mac}, and the frame does not leave the node"
    raise Stop(place, "no-neighbour", text, Remedy("Check that the destination's port is up."))


def _receivers(
    path: Path, crossing: Crossing, sender: Endpoint, target: Endpoint | None
) -> Iterator[tuple[Endpoint, Output]]:
    topology = path.topology
    if target and target.interface and (found := reaches(crossing, target)):
        yield target, found
    local = [e for e in crossing.outputs if e.interface and not e.tunnel]
    flooded = len(local) > 1 or crossing.find("flooding")
    if len(local) > _FEW:
        macs = {each.packet.destination_mac for each in local}
        names = {row.name for mac in macs for row in topology.switch.having("attached-mac", mac)}
        local = [each for each in local if each.interface and each.interface.name in names]
    for each in local:
        port = topology.at(each.interface.name, each.packet.vlan) if each.interface else None
        if port is None or (port.kind != VM and not port.addresses):  # A router that is a backup.
            continue
        if port.mac == each.packet.destination_mac or (not flooded and port.pairs):
            yield port, each
