"""What a list of datapath actions does to a packet. The syntax is that of ``ovs-dpctl``."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from neutop.node.model.packet import Packet, as_address

_NO_EFFECT = "drop", "ct_clear", "meter", "sample", "trunc", "hash", "psample"
_NAT = re.compile(
    r"nat\((src|dst)=(?:\[([0-9a-f:]+)\]|([0-9.]+(?![0-9a-f])|[0-9a-f:]+))(?::(\d{1,5}))?"
)
_DEEPEST = 40


class Tunnel(NamedTuple):
    local: str
    remote: str
    vni: int
    overhead: int
    """What encapsulation adds to the IP packet. It is 0 if the datapath does not say."""
    option: int | None = None
    """The Geneve option in which OVN sends the logical ports."""


class Effect(NamedTuple):
    kind: str
    """output, bond, recirculate, controller, or unknown."""
    packet: Packet
    number: int = 0
    """The datapath's port, or the recirculation."""
    tunnel: Tunnel | None = None
    conntrack: str = ""
    """The arguments of the ``ct`` that came before a recirculation."""
    text: str = ""


def split(text: str) -> list[str]:
    """At the commas that are outside all brackets."""
    parts, depth, start = [], 0, 0
    for found in re.finditer(r"[(){},]", text):
        if found[0] != ",":
            depth += 1 if found[0] in "({" else -1
        elif depth == 0:
            parts.append(text[start : found.start()])
            start = found.end()
    return [part for part in (*parts, text[start:]) if part]


def value(text: str, name: str) -> str:
    found = re.search(rf"(?:^|[(,]){name}=([^,()/]+)", text)
    return found[1] if found else ""


def number(text: str, name: str) -> int | None:
    found = re.fullmatch(r"0x[0-9a-f]{1,16}|0|[1-9][0-9]{0,9}", value(text, name))
    return int(found[0], 0) if found else None


def translated(packet: Packet, conntrack: str) -> Packet:
    """After a ``ct`` that names the address for NAT."""
    found = _NAT.search(conntrack)
    if not found or not (ip := as_address(found[2] or found[3])):
        return packet
    if found[1] == "src":
        return packet._replace(source=ip)
    return packet._replace(
        destination=ip, destination_port=int(found[4] or packet.destination_port)
    )


def effects(
    actions: str, packet: Packet, tunnel: Tunnel | None = None, depth: int = 0
) -> Iterator[Effect]:
    """In order. An action that is not known gives an ``unknown``, and is never skipped."""
    conntrack = ""
    for action in split(actions):
        name, _, inner = action.partition("(")
        inner = inner[:-1]
        if re.fullmatch(r"[0-9]{1,10}", action):
            yield Effect("output", packet, int(action), tunnel)
        elif name == "set" and inner.startswith("tunnel("):
            tunnel = _tunnel(inner, "tun_id")
        elif name == "set":
            packet = _set(packet, inner)
        elif name == "tnl_push":
            tunnel = _tunnel(re.sub(r"eth\(.*?\)", "", inner), "vni")
        elif name == "push_vlan":
            if not (tunnel and tunnel.overhead):
                packet = packet._replace(vlans=(number(inner, "vid") or 0, *packet.vlans))
        elif name == "pop_vlan":
            packet = packet._replace(vlans=packet.vlans[1:])
        elif name == "ct":
            conntrack = inner
        elif name == "recirc" and (target := number(f"id={inner}", "id")):
            yield Effect("recirculate", packet, target, tunnel, conntrack)
            conntrack = ""
        elif name == "lb_output":
            yield Effect("bond", packet, 0, tunnel)
        elif name == "userspace":
            if "controller(" in inner or "slow_path(" in inner:
                yield Effect("controller", packet, text=inner)
        elif name in ("clone", "check_pkt_len") and depth < _DEEPEST:
            branch = inner if name == "clone" else _branch(inner, packet)
            yield from effects(branch, packet, tunnel, depth + 1)
        elif name not in _NO_EFFECT:
            yield Effect("unknown", packet, text=action)


def _branch(arguments: str, packet: Packet) -> str:
    larger = packet.size + 14 > (number(arguments, "size") or 0)
    wanted = "gt(" if larger else "le("
    return next((each[3:-1] for each in split(arguments) if each.startswith(wanted)), "unknown")


def _tunnel(text: str, key: str) -> Tunnel:
    local = value(text, "src") or value(text, "ipv6_src")
    remote = value(text, "dst") or value(text, "ipv6_dst")
    found = re.search(r"class=0x102,type=0x80,len=4,(0x[0-9a-f]{1,8}|0)\b", text)
    option = int(found[1], 16) if found else None
    return Tunnel(local, remote, number(text, key) or 0, number(text, "size") or 0, option)


def _set(packet: Packet, text: str) -> Packet:
    header = text.partition("(")[0]
    source, destination = value(text, "src"), value(text, "dst")
    if header == "eth":
        return packet._replace(
            source_mac=source or packet.source_mac,
            destination_mac=destination or packet.destination_mac,
        )
    if header in ("ipv4", "ipv6") and packet.protocol != "neighbour":
        return packet._replace(
            source=as_address(source) or packet.source,
            destination=as_address(destination) or packet.destination,
            ttl=number(text, "ttl") or number(text, "hlimit") or packet.ttl,
        )
    if header in ("tcp", "udp"):
        return packet._replace(
            source_port=number(text, "src") or packet.source_port,
            destination_port=number(text, "dst") or packet.destination_port,
        )
    if header in ("icmp", "icmpv6") and packet.protocol == "icmp":
        return packet._replace(is_reply=packet.is_reply or number(text, "type") in (0, 129))
    if header == "arp":
        operation = number(text, "op")
        return packet._replace(
            source=as_address(value(text, "sip")) or packet.source,
            destination=as_address(value(text, "tip")) or packet.destination,
            is_reply=operation == 2 if operation else packet.is_reply,
        )
    return packet
