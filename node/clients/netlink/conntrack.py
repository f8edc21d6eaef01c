"""The start of the kernel's conntrack table. See linux/netfilter/nfnetlink_conntrack.h."""

import socket
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from neutop.node.clients.netlink import wire
from neutop.node.clients.netlink.partial import dumped
from neutop.node.model.kernel import HOST

_NETLINK_NETFILTER, _GET = 12, 0x101
_ORIGINAL, _REPLY, _STATUS, _ZONE = 1, 2, 3, 18
_ADDRESSES, _PROTOCOL, _TUPLE_ZONE = 1, 2, 3
_NUMBER, _DESTINATION_PORT = 1, 3
_SEEN_REPLY = 2
_NAMES = {1: "icmp", 6: "tcp", 17: "udp", 47: "gre", 58: "icmpv6", 132: "sctp"}


class Tracked(NamedTuple):
    zone: int
    protocol: str
    source: str
    destination: str
    port: int
    replier: str
    """The destination after NAT."""
    unanswered: bool


def entries(most: int) -> list[Tracked]:
    """The table is in the order of a random hash, so its start is a fair sample."""
    with wire.open_socket(HOST, protocol=_NETLINK_NETFILTER) as sock:
        return list(_decoded(islice(dumped(sock, _GET, bytes(4)), most)))


def _decoded(messages: Iterator[bytes]) -> Iterator[Tracked]:
    for message in messages:
        found = wire.attributes(message, 20)
        original = wire.attributes(found.get(_ORIGINAL, b""), 0)
        ends = _addresses(original)
        back = _addresses(wire.attributes(found.get(_REPLY, b""), 0))
        if len(ends) == len(back) == 2:
            protocol = wire.attributes(original.get(_PROTOCOL, b""), 0)
            number = _number(protocol.get(_NUMBER))
            yield Tracked(
                _number(found.get(_ZONE) or original.get(_TUPLE_ZONE)),
                _NAMES.get(number, str(number)),
                ends[0],
                ends[1],
                _number(protocol.get(_DESTINATION_PORT)),
                back[0],
                not _number(found.get(_STATUS)) & _SEEN_REPLY,
            )


def _addresses(direction: dict[int, bytes]) -> list[str]:
    """The source, and then the destination."""
    return [
        socket.inet_ntop(socket.AF_INET if len(packed) == 4 else socket.AF_INET6, packed)
        for packed in wire.attributes(direction.get(_ADDRESSES, b""), 0).values()
        if len(packed) in (4, 16)
    ]


def _number(data: bytes | None) -> int:
    return int.from_bytes(data or b"", "big")
