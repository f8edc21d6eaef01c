"""The rtnetlink messages that come in thousands, or that the console needs. See rtnetlink(7)."""

import contextlib
import errno
import logging
import os
import socket
import struct
import sys
from collections.abc import Iterator
from typing import NamedTuple

from neutop.node.clients.netlink.namespaces import entered
from neutop.node.common import debug_log

log = logging.getLogger(__name__)
NLMSG_ERROR, NLMSG_DONE = 2, 3
RTM_NEWLINK, RTM_DELLINK, RTM_GETLINK = 16, 17, 18
RTM_NEWADDR, RTM_DELADDR, RTM_GETADDR = 20, 21, 22
RTM_NEWNEIGH, RTM_DELNEIGH, RTM_GETNEIGH = 28, 29, 30
RTM_GETNEIGHTBL = 66
NLM_F_REQUEST, NLM_F_MULTI, NLM_F_ACK, NLM_F_DUMP_INTR, NLM_F_DUMP = 1, 2, 4, 0x10, 0x300
NDA_DST, NDA_LLADDR = 1, 2
SO_RCVBUFFORCE = 33

HEADER = struct.Struct("=IHHII")
NDMSG = struct.Struct("=BxxxiHBB")
ATTRIBUTE = struct.Struct("=HH")

_STATE_BITS = "INCOMPLETE", "REACHABLE", "STALE", "DELAY", "PROBE", "FAILED", "NOARP", "PERMANENT"
STATES = {0: "NONE"} | {1 << bit: name for bit, name in enumerate(_STATE_BITS)}
_IFLA_ADDRESS, _IFLA_IFNAME, _IFLA_MTU, _IFLA_OPERSTATE = 1, 3, 4, 16
_OPERSTATES = ("UNKNOWN", "NOTPRESENT", "DOWN", "LOWERLAYERDOWN", "TESTING", "DORMANT", "UP")
_ARPHRD_ETHER, _IFF_NOARP = 1, 0x80
_NTF_PROXY = 0x08
_NLA_TYPE_MASK = 0x3FFF
_RTM_GETROUTE, _RTA_DST, _RTA_OIF, _RTA_MULTIPATH = 26, 1, 4, 9
_RTM_F_FIB_MATCH = 0x2000
_NEXT_HOP = struct.Struct("=HxxI")
_IFA_ADDRESS, _IFA_LOCAL = 1, 2
ADDRESS_SIZES = {int(socket.AF_INET): 4, int(socket.AF_INET6): 16}
_REQUEST_SIZES = {RTM_GETLINK: 16, RTM_GETADDR: 8, RTM_GETNEIGH: 12}
_GROUPS = 0x1 | 0x4 | 0x10 | 0x100  # Links, neighbours, IPv4 and IPv6 addresses.


class Entry(NamedTuple):
    ifindex: int
    ip: str
    mac: str | None
    state: str


class Device(NamedTuple):
    ifindex: int
    name: str
    mac: str | None
    state: str
    mtu: int
    ethernet: bool
    uses_arp: bool = True


class Address(NamedTuple):
    ifindex: int
    cidr: str


Event = tuple[bool, Device | Address | Entry | None]
"""Whether the thing exists now, and the thing. None is a kind that neutop does not use."""


def open_socket(
    namespace: str, groups: int = 0, buffer: int = 1 << 20, protocol: int = socket.NETLINK_ROUTE
) -> socket.socket:
    """The socket keeps the namespace alive, so close it as soon as the namespace is unlinked."""
    with entered(namespace):
        sock = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, protocol)
    enlarge(sock, buffer)
    sock.bind((0, groups))
    sock.settimeout(10)
    return sock


def enlarge(sock: socket.socket, buffer: int) -> None:
    try:
        sock.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, buffer)
    except PermissionError:  # Without CAP_NET_ADMIN, net.core.rmem_max is the limit.
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, buffer)


def messages(data: bytes) -> Iterator[tuple[int, int, int, bytes]]:
    """Type, flags, sequence number and all bytes, for each one in a datagram."""
    offset, end = 0, len(data)
    while offset + HEADER.size <= end:
        length, kind, flags, sequence, _ = HEADER.unpack_from(data, offset)
        if length < HEADER.size or offset + length > end:
            return
        yield kind, flags, sequence, data[offset : offset + length]
        offset += (length + 3) & ~3


def receive(sock: socket.socket) -> Iterator[tuple[int, int, int, bytes]]:
    return messages(sock.recv(1 << 16))


def attributes(message: bytes, offset: int) -> dict[int, bytes]:
    found, end = {}, len(message)
    while offset + 4 <= end:
        length, kind = ATTRIBUTE.unpack_from(message, offset)
        if length < 4:
            break
        found[kind & _NLA_TYPE_MASK] = message[offset + 4 : offset + length]
        offset += (length + 3) & ~3
    return found


def error_of(message: bytes) -> int:
    """The errno in an NLMSG_ERROR or NLMSG_DONE; 0 is an acknowledgement."""
    return -int.from_bytes(message[16:20], sys.byteorder, signed=True)


def ask_for_dump(sock: socket.socket, request: int, body: bytes = b"") -> None:
    body = body or bytes(_REQUEST_SIZES[request])
    sock.send(HEADER.pack(16 + len(body), request, NLM_F_REQUEST | NLM_F_DUMP, 1, 0) + body)


def dump(sock: socket.socket, request: int, body: bytes = b"") -> list[tuple[int, bytes]]:
    """A complete table, with the events that arrive during the dump, in the kernel's order."""
    earlier: list[tuple[int, bytes]] = []
    for _ in range(10):
        with debug_log.timed(log, "dump of type %d", request):
            ask_for_dump(sock, request, body)
            found, interrupted = _read_dump(sock)
        if not interrupted:
            return earlier + [(kind, message) for kind, _, message in found]
        # The table changed during the dump, so dump it again. The events are not sent again.
        earlier += [(kind, message) for kind, flags, message in found if not flags & NLM_F_MULTI]
    raise OSError(errno.EAGAIN, "it changes too fast to be read")


def _read_dump(sock: socket.socket) -> tuple[list[tuple[int, int, bytes]], bool]:
    found, interrupted = [], False
    while True:
        for kind, flags, _, message in receive(sock):
            interrupted |= bool(flags & NLM_F_DUMP_INTR)
            if kind not in (NLMSG_DONE, NLMSG_ERROR):
                found.append((kind, flags, message))
            elif error := error_of(message):
                raise OSError(error, os.strerror(error))
            else:
                return found, interrupted


def devices(sock: socket.socket) -> list[Device]:
    return [device(message) for _, message in dump(sock, RTM_GETLINK)]


def addresses(sock: socket.socket) -> list[Address]:
    return [found for _, message in dump(sock, RTM_GETADDR) if (found := address(message))]


def entries(sock: socket.socket) -> list[Entry]:
    return [found for _, message in dump(sock, RTM_GETNEIGH) if (found := entry(message))]


def subscribe(namespace: str) -> tuple[socket.socket, Iterator[Event]]:
    """All links, addresses and neighbours, and a new socket that receives their later changes."""
    attempts_left = 3
    while True:
        sock = open_socket(namespace, _GROUPS)
        try:
            found = [each for request in _REQUEST_SIZES for each in dump(sock, request)]
        except OSError as error:
            sock.close()
            if error.errno != errno.ENOBUFS or not attempts_left:
                raise
            attempts_left -= 1
        else:
            sock.setblocking(False)
            return sock, (_event(kind, message) for kind, message in found)


def events(sock: socket.socket) -> Iterator[Event]:
    """Those that have arrived. Raises OSError with ENOBUFS if the kernel dropped some."""
    with contextlib.suppress(BlockingIOError):
        for _ in range(5000):
            yield from (_event(kind, message) for kind, _, _, message in receive(sock))


def _event(kind: int, message: bytes) -> Event:
    if kind in (RTM_NEWNEIGH, RTM_DELNEIGH):
        return kind == RTM_NEWNEIGH, entry(message)
    if kind in (RTM_NEWADDR, RTM_DELADDR):
        return kind == RTM_NEWADDR, address(message)
    # A Linux bridge reports its ports with the same types, under its own family.
    if kind in (RTM_NEWLINK, RTM_DELLINK) and message[16] == socket.AF_UNSPEC:
        return kind == RTM_NEWLINK, device(message)
    return False, None


def device_towards(sock: socket.socket, ip: str) -> int | None:
    """The index of the device that the kernel uses to reach this address."""
    index = _route_to(sock, ip, 0).get(_RTA_OIF)
    return _number(index) if index else None


def next_hop_devices(sock: socket.socket, ip: str) -> list[int]:
    """The index of each device of the route to this address, if it has several next hops."""
    hops, found = _route_to(sock, ip, _RTM_F_FIB_MATCH).get(_RTA_MULTIPATH, b""), []
    while len(hops) >= _NEXT_HOP.size:
        length, index = _NEXT_HOP.unpack_from(hops)
        found.append(index)
        hops = hops[max(length, _NEXT_HOP.size) :]
    return found


def _route_to(sock: socket.socket, ip: str, flags: int) -> dict[int, bytes]:
    family = socket.AF_INET6 if ":" in ip else socket.AF_INET
    packed = socket.inet_pton(family, ip)
    body = struct.pack("=BB6xI", family, 8 * len(packed), flags)
    body += ATTRIBUTE.pack(4 + len(packed), _RTA_DST) + packed
    sock.send(HEADER.pack(16 + len(body), _RTM_GETROUTE, NLM_F_REQUEST, 1, 0) + body)
    kind, _, _, message = next(receive(sock))
    return {} if kind == NLMSG_ERROR else attributes(message, 28)


def _number(data: bytes) -> int:
    return int.from_bytes(data, sys.byteorder)


def device(message: bytes) -> Device:
    found = attributes(message, 32)
    state = _number(found.get(_IFLA_OPERSTATE, b""))
    return Device(
        _number(message[20:24]),
        found.get(_IFLA_IFNAME, b"").rstrip(b"\0").decode(errors="backslashreplace"),
        found.get(_IFLA_ADDRESS, b"").hex(":") or None,
        _OPERSTATES[state if state < len(_OPERSTATES) else 0],
        _number(found.get(_IFLA_MTU, b"")),
        _number(message[18:20]) == _ARPHRD_ETHER,
        not _number(message[24:28]) & _IFF_NOARP,
    )


def address(message: bytes) -> Address | None:
    found = attributes(message, 24)
    # On a point-to-point link IFA_ADDRESS is the peer's.
    packed = found.get(_IFA_LOCAL) or found.get(_IFA_ADDRESS)
    if not packed or len(packed) != ADDRESS_SIZES.get(message[16]):
        return None
    ip = socket.inet_ntop(message[16], packed)
    return Address(_number(message[20:24]), f"{ip}/{message[17]}")


def entry(message: bytes) -> Entry | None:
    """None for what is not an IP neighbour: a bridge's FDB entry, or a proxy entry."""
    if len(message) < 28:
        return None
    family, ifindex, state, flags, _ = NDMSG.unpack_from(message, 16)
    # The kernel puts the address first and the MAC next. The other attributes are not needed.
    size = ADDRESS_SIZES.get(family)
    if size is None or flags & _NTF_PROXY or len(message) < 32 + size:
        return None
    ip = socket.inet_ntop(family, message[32 : 32 + size])
    mac = None
    if len(message) >= 36 + size:
        length, kind = ATTRIBUTE.unpack_from(message, 32 + size)
        mac = message[36 + size : 32 + size + length].hex(":") if kind == NDA_LLADDR else None
    return Entry(ifindex, ip, mac or None, STATES.get(state, "NONE"))
