"""A packet socket with a kernel filter that passes only this node's traffic with its brokers."""

import ctypes
import errno
import socket
import struct
import time
from collections.abc import Collection, Iterator
from typing import NamedTuple

from neutop.node.clients.netlink.wire import enlarge

_ETH_P_ALL, _SO_ATTACH_FILTER, _SO_TIMESTAMP = 3, 26, 29
_SOL_PACKET, _PACKET_STATISTICS = 263, 6
_PACKET_TYPE = 0xFFFFF000 + 4  # SKF_AD_OFF + SKF_AD_PKTTYPE
_TIMEVAL = struct.Struct("@ll")
_TCP = struct.Struct("!HHI4xBB")
_FIN, _SYN, _RST = 1, 2, 4


class Segment(NamedTuple):
    time: float
    outgoing: bool
    broker: tuple[str, int]
    local_port: int
    sequence: int
    data: bytes
    opens: bool
    closes: bool


def _program(ports: Collection[int]) -> bytes:
    """Classic BPF, from the IP header on: TCP that leaves for a broker's port or comes from one.

    On loopback each packet passes twice, and on a broker's own host other nodes' packets pass
    too. Matching the port with the direction drops both. Empty ACKs, which are half of all
    packets, are dropped too.
    """
    load_word, load_byte, load_at_x, x_is, x_is_ip_length = 0x20, 0x30, 0x48, 0x01, 0xB1
    mask, equal, jump, ret = 0x54, 0x15, 0x05, 0x06
    load_byte_at_x, any_bit, shift, add_x, to_x = 0x50, 0x45, 0x74, 0x0C, 0x07
    load_length, over_x = 0x80, 0x2D

    def any_port(offset: int) -> list[tuple[int, int, str, str] | str]:
        tests = [(equal, port, "ours", "") for port in sorted(ports)]
        return [(load_at_x, offset, "", ""), *tests, (ret, 0, "", "")]

    steps: list[tuple[int, int, str, str] | str] = [
        (load_byte, 0, "", ""), (mask, 0xF0, "", ""), (equal, 0x40, "", "v6"),
        (load_byte, 9, "", ""), (equal, 6, "", "drop"), (x_is_ip_length, 0, "", ""),
        (jump, 4, "", ""),
        "v6", (equal, 0x60, "", "drop"), (load_byte, 6, "", ""), (equal, 6, "", "drop"),
        (x_is, 40, "", ""),
        (load_word, _PACKET_TYPE, "", ""), (equal, socket.PACKET_OUTGOING, "", "in"), *any_port(2),
        "in", (equal, socket.PACKET_HOST, "", "drop"), *any_port(0),
        "drop", (ret, 0, "", ""),
        "ours", (load_byte_at_x, 13, "", ""), (any_bit, _FIN | _SYN | _RST, "accept", ""),
        (load_byte_at_x, 12, "", ""), (mask, 0xF0, "", ""), (shift, 2, "", ""), (add_x, 0, "", ""),
        (to_x, 0, "", ""), (load_length, 0, "", ""), (over_x, 0, "accept", ""), (ret, 0, "", ""),
        "accept", (ret, 1 << 20, "", ""),
    ]  # fmt: skip
    code = [step for step in steps if not isinstance(step, str)]
    labels: dict[str, int] = {}
    for position, step in enumerate(steps):
        if isinstance(step, str):
            labels[step] = position - len(labels)
    return b"".join(
        struct.pack("HBBI", op, *(labels[to] - at - 1 if to else 0 for to in (yes, no)), value)
        for at, (op, value, yes, no) in enumerate(code)
    )


class Capture:
    """Bound to one device, so that guests' packets on other devices cost nothing."""

    def __init__(self, device: str, ports: Collection[int], buffer: int = 32 << 20) -> None:
        # With protocol 0 it receives nothing until it is bound, after the filter is attached.
        self.socket = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, 0)
        try:
            program = _program(ports)
            memory = ctypes.create_string_buffer(program)
            pointer = struct.pack("HP", len(program) // 8, ctypes.addressof(memory))
            self.socket.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, pointer)
            self.socket.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMP, 1)
            enlarge(self.socket, buffer)
            self.socket.bind((device, _ETH_P_ALL))
            self.socket.setblocking(False)
        except OSError:
            self.socket.close()
            raise
        self._packet = memoryview(bytearray(1 << 19))

    def dropped(self) -> int:
        """Packets that the kernel dropped since the last call."""
        statistics = self.socket.getsockopt(_SOL_PACKET, _PACKET_STATISTICS, 8)
        return int(struct.unpack("II", statistics)[1])

    def segments(self, limit: int = 5000) -> Iterator[Segment]:
        for _ in range(limit):
            try:
                size, extras, _, address = self.socket.recvmsg_into([self._packet], 64)
            except BlockingIOError:
                return
            except OSError as error:
                if error.errno != errno.ENETDOWN:
                    raise
                continue  # It is reported once. The socket works again when the device is up.
            seconds, micros = _TIMEVAL.unpack_from(extras[0][2]) if extras else (time.time(), 0)
            outgoing = address[2] == socket.PACKET_OUTGOING
            if segment := parse(self._packet[:size], seconds + micros / 1e6, outgoing):
                yield segment


def parse(packet: memoryview, when: float, outgoing: bool) -> Segment | None:
    if len(packet) < 40:
        return None
    if packet[0] >> 4 == 4:
        family, start = socket.AF_INET, (packet[0] & 15) * 4
        end = int.from_bytes(packet[2:4], "big")
        peer = packet[16:20] if outgoing else packet[12:16]
    else:
        family, start, length = socket.AF_INET6, 40, int.from_bytes(packet[4:6], "big")
        end, peer = length and length + 40, packet[24:40] if outgoing else packet[8:24]
    if len(packet) < start + 20:
        return None
    source, target, sequence, offset, flags = _TCP.unpack_from(packet, start)
    # An offloaded packet over 64 KB has 0 for its length.
    data = bytes(packet[start + (offset >> 4) * 4 : end or None])
    if not data and not flags & (_FIN | _SYN | _RST):
        return None
    broker = socket.inet_ntop(family, peer), target if outgoing else source
    opens, closes = bool(flags & _SYN), bool(flags & (_FIN | _RST))
    local_port = source if outgoing else target
    return Segment(when, outgoing, broker, local_port, sequence, data, opens, closes)
