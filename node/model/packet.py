"""A packet that is traced. It is only described, and never sent."""

from ipaddress import ip_address, ip_network
from typing import NamedTuple

BROADCAST = "ff:ff:ff:ff:ff:ff"
UNKNOWN_MAC = "02:00:00:00:00:01"
"""Stands for the MAC of a machine that is not on this node."""
METADATA_ADDRESS = "169.254.169.254"
OUTSIDE_ADDRESSES = "198.19.255.200", "2001:2::200"
"""They stand for any machine beyond the external network. Their ranges are reserved for tests."""
Connection = tuple[str, str, int, str, int]
"""Protocol, source address and port, destination address and port."""


class Packet(NamedTuple):
    protocol: str
    """icmp, tcp, udp, or neighbour: ARP for IPv4, and neighbour discovery for IPv6."""
    source: str
    destination: str
    source_port: int = 0
    destination_port: int = 0
    size: int = 84
    """Of the IP packet."""
    is_reply: bool = False
    source_mac: str = ""
    destination_mac: str = ""
    vlans: tuple[int, ...] = ()
    """The outermost first."""
    ttl: int = 64

    @property
    def is_ipv6(self) -> bool:
        return ":" in self.source

    @property
    def vlan(self) -> int | None:
        return self.vlans[0] if self.vlans else None

    @property
    def connection(self) -> Connection:
        return self.protocol, self.source, self.source_port, self.destination, self.destination_port

    @property
    def label(self) -> str:
        if self.protocol == "neighbour":
            return "neighbour discovery" if self.is_ipv6 else "ARP"
        if self.protocol == "icmp":
            return "ICMPv6" if self.is_ipv6 else "ICMP"
        return f"{self.protocol.upper()} {self.destination_port}"

    def reply(self) -> "Packet":
        ends = self.destination, self.source, self.destination_port, self.source_port
        return Packet(self.protocol, *ends, self.size, not self.is_reply)

    def addressed_like(self, other: "Packet") -> "Packet":
        return self._replace(
            source=other.source,
            destination=other.destination,
            source_port=other.source_port,
            destination_port=other.destination_port,
        )


def as_address(text: str) -> str | None:
    """In its canonical form, or None if it is not an address."""
    try:
        return None if "%" in text else str(ip_address(text))
    except ValueError:
        return None


def contains(cidr: str, ip: str) -> bool:
    try:
        return ip_address(ip) in ip_network(cidr, strict=False)
    except ValueError:
        return False


def is_broadcast(cidr: str, ip: str) -> bool:
    if ":" in ip or not contains(cidr, ip):
        return False
    network = ip_network(cidr, strict=False)
    return network.prefixlen < 31 and str(network.broadcast_address) == ip


def is_from_mac(ip: str, mac: str) -> bool:
    """It is an address of SLAAC, which dnsmasq does not know."""
    if ":" not in ip or not as_address(ip):
        return False
    last = ip_address(ip).packed[8:]
    return last[3:5] == b"\xff\xfe" and bytes([last[0] ^ 2, *last[1:3], *last[5:]]).hex(":") == mac


def special_kind(ip: str) -> str | None:
    """The kind of an address that is no port's own."""
    it = ip_address(ip)
    kinds = {
        "multicast": it.is_multicast,
        "broadcast": ip == "255.255.255.255",
        "loopback": it.is_loopback,
        "wildcard": it.is_unspecified,
        "link-local": it.version == 6 and it.is_link_local,
    }
    return next((kind for kind, is_it in kinds.items() if is_it), None)


def bare(cidr: str) -> str:
    return cidr.partition("/")[0]


def same_family(one: str, other: str) -> bool:
    return (":" in one) == (":" in other)


def outside_address(like: str) -> str:
    return OUTSIDE_ADDRESSES[":" in like]


def dhcp_request(mac: str) -> Packet:
    return Packet("udp", "0.0.0.0", "255.255.255.255", 68, 67, 328, False, mac, BROADCAST)


def translation_text(before: Packet, after: Packet) -> str:
    pairs = (before.source, after.source), (before.destination, after.destination)
    return "NAT " + " and ".join(f"{old} to {new}" for old, new in pairs if old != new)
