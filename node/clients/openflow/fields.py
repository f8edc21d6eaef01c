"""The fields of a match (OXM), with the names that ovs-fields(7) gives them."""

import socket
import struct
from collections.abc import Iterator, Mapping

_BASIC, _NICIRA_0, _NICIRA_1, _WIDE_REGISTERS = 0x8000, 0, 1, 0x8001
_LISTS = {
    _BASIC: "in_port in_phy_port metadata eth_dst eth_src eth_type vlan_vid vlan_pcp ip_dscp ip_ecn"
    " ip_proto ip_src ip_dst tcp_src tcp_dst udp_src udp_dst sctp_src sctp_dst icmp_type icmp_code"
    " arp_op arp_spa arp_tpa arp_sha arp_tha ipv6_src ipv6_dst ipv6_label icmpv6_type icmpv6_code"
    " nd_target nd_sll nd_tll mpls_label mpls_tc mpls_bos pbb_isid tun_id",
    _NICIRA_0: "in_port eth_dst eth_src eth_type vlan_tci nw_tos ip_proto ip_src ip_dst tcp_src"
    " tcp_dst udp_src udp_dst icmp_type icmp_code arp_op arp_spa arp_tpa",
    _NICIRA_1: " ".join(f"reg{n}" for n in range(16))
    + " tun_id arp_sha arp_tha ipv6_src ipv6_dst icmpv6_type icmpv6_code nd_target nd_sll nd_tll"
    " ip_frag ipv6_label ip_ecn ip_ttl mpls_ttl tun_src tun_dst pkt_mark tcp_flags dp_hash"
    " recirc_id conj_id tun_gbp_id tun_gbp_flags tun_metadata0",
    _WIDE_REGISTERS: " ".join(f"xreg{n}" for n in range(8)),
}
_NAMES = {(kind, n): name for kind, text in _LISTS.items() for n, name in enumerate(text.split())}
_LATER = "ct_state ct_zone ct_mark ct_label tun_ipv6_src tun_ipv6_dst xxreg0 xxreg1 xxreg2 xxreg3"
_NAMES |= {(_NICIRA_1, n): name for n, name in enumerate(_LATER.split(), 105)}
_NUMBERS = {name: key for key, name in reversed(_NAMES.items())}
_SIZES = {"in_port": 4, "metadata": 8, "eth_dst": 6, "eth_src": 6}
_SIZES |= {"eth_type": 2, "ip_proto": 1, "udp_dst": 2}
_MACS = {"eth_dst", "eth_src", "arp_sha", "arp_tha", "nd_sll", "nd_tll"}
_IPV4 = {"ip_src", "ip_dst", "arp_spa", "arp_tpa", "tun_src", "tun_dst"}
_IPV6 = {"ipv6_src", "ipv6_dst", "nd_target", "tun_ipv6_src", "tun_ipv6_dst"}
_WORDS = {
    "eth_type": {0x800: "ip", 0x806: "arp", 0x86DD: "ipv6"},
    "ip_proto": {1: "icmp", 6: "tcp", 17: "udp", 58: "icmp6", 132: "sctp"},
}
_CT_STATES = "new", "est", "rel", "rpl", "inv", "trk", "snat", "dnat"
VLAN_PRESENT = 0x1000

Field = tuple[str, int, int | None]
"""Its name, value and mask."""


def name_of(header: bytes) -> str:
    kind, number = header[0] << 8 | header[1], header[2] >> 1
    return _NAMES.get((kind, number)) or f"field_{kind:x}_{number}"


def read(data: bytes) -> Iterator[Field]:
    """Fields that follow each other, up to any padding."""
    at = 0
    while at + 4 <= len(data) and (size := data[at + 3]):
        body, half = data[at + 4 : at + 4 + size], size // 2
        if data[at + 2] & 1:
            value, mask = int.from_bytes(body[:half], "big"), int.from_bytes(body[half:], "big")
            yield name_of(data[at : at + 4]), value, mask
        else:
            yield name_of(data[at : at + 4]), int.from_bytes(body, "big"), None
        at += 4 + size


def pack(match: Mapping[str, int]) -> bytes:
    """A whole ``ofp_match``, for registers and the fields in ``_SIZES``."""
    body = b""
    for name, value in match.items():
        (kind, number), size = _NUMBERS[name], _SIZES.get(name, 4)
        body += struct.pack("!HBB", kind, number << 1, size) + value.to_bytes(size, "big")
    return struct.pack("!HH", 1, len(body) + 4) + body + bytes(-(len(body) + 4) % 8)


def value_text(name: str, value: int, mask: int | None) -> str:
    if name == "ct_state":
        bits = [(bit, state) for bit, state in enumerate(_CT_STATES) if (mask or 255) >> bit & 1]
        return "".join("-+"[value >> bit & 1] + state for bit, state in bits)
    if mask is None:
        if name == "vlan_vid":
            return str(value & 0xFFF) if value & VLAN_PRESENT else "none"
        return _WORDS.get(name, {}).get(value) or _atom(name, value)
    if name in _IPV4 | _IPV6:
        width = 32 if name in _IPV4 else 128
        if mask == (1 << width) - (1 << width - mask.bit_count()):
            return f"{_atom(name, value)}/{mask.bit_count()}"
    if name in _MACS | _IPV4 | _IPV6:
        return f"{_atom(name, value)}/{_atom(name, mask)}"
    return f"{value:#x}/{mask:#x}"


def _atom(name: str, value: int) -> str:
    if name in _MACS:
        return value.to_bytes(6, "big").hex(":")
    if name in _IPV4:
        return socket.inet_ntop(socket.AF_INET, value.to_bytes(4, "big"))
    if name in _IPV6:
        return socket.inet_ntop(socket.AF_INET6, value.to_bytes(16, "big"))
    return f"{value:#x}" if value > 0xFFFFFF or name == "eth_type" else str(value)
