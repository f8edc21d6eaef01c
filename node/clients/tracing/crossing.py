"""One passage of a packet through the switch, with all its recirculations."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from neutop.node.clients.tracing import actions
from neutop.node.clients.tracing.actions import Effect, Tunnel
from neutop.node.clients.tracing.ofproto import Pass, Step, fields_of
from neutop.node.clients.tracing.switch import Listed, SwitchReader
from neutop.node.model.packet import Packet, as_address

_MOST_PASSES = 2000
_NAT = re.compile(r"(?:^|,)nat\b")
_DHCP_SERVER = 67


class Translations:
    """What conntrack would remember of the request, by zone or by namespace."""

    def __init__(self) -> None:
        self._replies: dict[Hashable, Packet] = {}
        self._committed: set[int] | None = None
        """None until a request has crossed this switch."""

    def note_commits(self, datapath_actions: str) -> set[int]:
        """Returns the zones in which these actions make an entry."""
        commits = re.findall(r"\bct\((?:force_)?commit([^)]*)", datapath_actions)
        zones = {actions.number(each, "zone") or 0 for each in commits}
        self._committed = {*(self._committed or ()), *zones}
        return zones

    def is_unknown_in(self, zone: int) -> bool:
        """A stateless security group lets the request out without an entry for its reply."""
        return self._committed is not None and zone not in self._committed

    def remember(self, place: Hashable, before: Packet, after: Packet) -> None:
        self._replies[place, after.reply().connection] = before.reply()

    def undone(self, place: Hashable, reply: Packet) -> Packet | None:
        """None if no request passed there."""
        found = self._replies.get((place, reply.connection)) if reply.is_reply else None
        return reply.addressed_like(found) if found else None


class Output(NamedTuple):
    interface: Listed | None
    """For a tunnel of the userspace datapath, the NIC below it. None for a bond's own choice."""
    packet: Packet
    tunnel: Tunnel | None = None


@dataclass
class Crossing:
    packet: Packet
    steps: list[Step] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    to_controller: list[Step] = field(default_factory=list)
    translations: list[tuple[Packet, Packet]] = field(default_factory=list)
    not_followed: list[str] = field(default_factory=list)
    commits: set[int] = field(default_factory=set)
    """The conntrack zones in which it needs a new entry."""
    error: str = ""

    def find(self, text: str) -> Step | None:
        """The first step with this in its actions."""
        return next((step for step in self.steps if step.has(text)), None)


def cross(
    switch: SwitchReader, entry: Listed, fields: str, packet: Packet, nat: Translations
) -> Crossing:
    """``fields`` are those of a tunnel, if the packet arrives by one."""
    crossing = Crossing(packet)
    start = f"in_port={entry.ofport},{fields}"
    passes = switch.trace(entry.bridge, start + fields_of(packet), _state(packet))
    waiting: list[tuple[Pass, list[Pass], Packet, Tunnel | None]] = [
        (passes[0], passes, packet, None)
    ]
    for _ in range(_MOST_PASSES):
        if not waiting:
            _add_unresolved_tunnels(crossing)
            return crossing
        current, passes, packet, tunnel = waiting.pop(0)
        if not packet.is_reply and packet.protocol != "neighbour":
            crossing.commits |= nat.note_commits(current.actions or "")
        for effect in _take(switch, crossing, current, packet, tunnel):
            later = next((p for p in passes[1:] if p.recirculation == effect.number), None)
            if later is None and not (
                effect.conntrack or any(s.has("group:") for s in current.steps)
            ):
                # A bond in the mode balance-tcp chooses its member after a recirculation.
                crossing.outputs.append(Output(None, effect.packet, effect.tunnel))
                continue
            if later is None:
                crossing.not_followed.append("a choice by hash, such as a load balancer or ECMP")
                continue
            after, known = _after_conntrack(effect, nat), passes
            if after.connection != effect.packet.connection:
                crossing.translations.append((effect.packet, after))
            zone = actions.number(effect.conntrack, "zone") or 0
            state = _state(after, _is_untracked(effect, nat.is_unknown_in(zone)))
            if not _agrees(later, after, state):
                # The switch cannot know what conntrack does to a reply. It keeps the state of a
                # recirculation for a moment, so resume there with the right packet.
                resume = (
                    f"recirc_id={effect.number},ct_zone={zone},ct_state={state.replace(',', '|')}"
                )
                known = switch.trace(entry.bridge, f"{resume},{start}{fields_of(after)}", state)
                later = known[0]
            forks = (step.bridge for step in reversed(current.steps) if step.has("recirculat"))
            bridge = next(forks, entry.bridge)
            for step in later.steps:
                step.bridge = step.bridge or bridge
            waiting.append((later, known, after, effect.tunnel))
    crossing.not_followed.append("too many recirculations")
    return crossing


def _take(
    switch: SwitchReader, crossing: Crossing, current: Pass, packet: Packet, tunnel: Tunnel | None
) -> list[Effect]:
    """Adds the pass to the crossing, and returns its recirculations."""
    crossing.steps += current.steps
    if current.actions is None or "recirculation" in current.error.lower():
        crossing.not_followed.append(current.error or "an answer that has no datapath actions")
        return []
    crossing.error = crossing.error or current.error
    found = list(actions.effects(current.actions, packet, tunnel))
    bridges = {step.bridge for step in current.steps}
    cookies = {actions.number(e.text, "rule_cookie") for e in found if e.kind == "controller"}
    crossing.to_controller += [
        step
        for step in current.steps
        if step.has("controller(") and (step.cookie in cookies or step.has(",pause"))
    ]
    for effect in found:
        if effect.kind == "bond":
            crossing.outputs.append(Output(None, effect.packet, effect.tunnel))
        elif effect.kind == "unknown":
            crossing.not_followed.append(f"the action {effect.text[:60]}")
        elif effect.kind == "output" and (port := switch.at_datapath_port(effect.number, bridges)):
            # The kernel's tunnel settings stay set for later outputs, which ignore them.
            used = effect.tunnel and (effect.tunnel.overhead or "remote_ip" in port.options)
            crossing.outputs.append(Output(port, effect.packet, effect.tunnel if used else None))
        elif effect.kind == "output":
            crossing.not_followed.append(f"datapath port {effect.number}, which is not listed")
    return [effect for effect in found if effect.kind == "recirculate"]


def _after_conntrack(effect: Effect, nat: Translations) -> Packet:
    packet, zone = effect.packet, actions.number(effect.conntrack, "zone") or 0
    if not _NAT.search(effect.conntrack):
        return packet
    if packet.is_reply:  # Only the first packet of a connection gets a new translation.
        return nat.undone(zone, packet) or packet
    after = actions.translated(packet, effect.conntrack)
    if after != packet:
        nat.remember(zone, packet, after)
    return after


def _is_untracked(effect: Effect, is_unknown: bool) -> bool:
    """A router's NAT zones pass a reply that they do not know, and DHCP has flows of its own."""
    is_firewall = bool(effect.conntrack) and not _NAT.search(effect.conntrack)
    return is_unknown and is_firewall and effect.packet.source_port != _DHCP_SERVER


def _state(packet: Packet, is_untracked: bool = False) -> str:
    if packet.is_reply and is_untracked:
        return "trk,new" if packet.protocol == "udp" else "trk,inv"
    return "trk,est,rpl" if packet.is_reply else "trk,new"


def _agrees(later: Pass, packet: Packet, state: str) -> bool:
    if packet.protocol == "neighbour":
        return True
    prefix = "ipv6" if packet.is_ipv6 else "nw"
    ends = tuple(as_address(later.flow.get(f"{prefix}_{end}", "")) for end in ("src", "dst"))
    assumed = later.flow.get("ct_state", "")
    is_same_state = all((flag in assumed) == (flag in state) for flag in ("rpl", "inv"))
    return is_same_state and ends == (packet.source, packet.destination)


def _add_unresolved_tunnels(crossing: Crossing) -> None:
    """The userspace datapath forgets the MAC of a peer that is idle, and asks for it again."""
    for step in crossing.steps:
        for action, following in zip(step.actions, step.actions[1:], strict=False):
            found = re.match(r"-> tunneling to (\S+)", action)
            if found and "neighbor cache miss" in following:
                crossing.outputs.append(Output(None, crossing.packet, Tunnel("", found[1], 0, 0)))
