"""Real packets between network namespaces. Each probe says whether its answer came back."""

import array
import ctypes
import fcntl
import itertools
import os
import select
import socket
import struct
import time
from contextlib import ExitStack, contextmanager

WAIT = 1.0
_IP_MTU_DISCOVER, _IPV6_DONTFRAG, _PMTUDISC_PROBE = 10, 62, 3
# Each probe has a number of its own, so that conntrack has no entry for it.
_numbers = itertools.count(33000 + os.getpid() * 997 % 15000)
_libc = ctypes.CDLL(None, use_errno=True)


@contextmanager
def inside(path):
    with open("/proc/thread-self/ns/net") as home, open(path) as target:
        assert _libc.setns(target.fileno(), 0) == 0
        try:
            yield
        finally:
            assert _libc.setns(home.fileno(), 0) == 0


def complete_checksums(path, device):
    """The userspace datapath does not complete a checksum that the sender left to the NIC."""
    request = array.array("I", [0x17, 0])  # ETHTOOL_STXCSUM, off.
    with inside(path), socket.socket() as sock:
        fcntl.ioctl(sock, 0x8946, struct.pack("16sP16x", device.encode(), request.buffer_info()[0]))


def _socket(path, ip, kind, protocol=0):
    with inside(path):
        return socket.socket(socket.AF_INET6 if ":" in ip else socket.AF_INET, kind, protocol)


def _received(sock, wait):
    end = time.monotonic() + wait
    while (left := end - time.monotonic()) > 0 and select.select([sock], [], [], left)[0]:
        yield sock.recvfrom(65536)


def _checksum(data):
    total = sum(struct.unpack(f"!{(len(data) + 1) // 2}H", data + b"\0" * (len(data) % 2)))
    while total > 0xFFFF:
        total = (total & 0xFFFF) + (total >> 16)
    return struct.pack("!H", ~total & 0xFFFF)


def ping(path, ip, size=None, source=None, wait=WAIT):
    """``size`` is that of the IP packet, which may not be fragmented."""
    six, number = ":" in ip, next(_numbers)
    body = struct.pack("!HH", number, 1) + bytes((size or 84) - (48 if six else 28))
    with _socket(path, ip, socket.SOCK_RAW, 58 if six else 1) as sock:
        if six:
            sock.setsockopt(socket.IPPROTO_IPV6, _IPV6_DONTFRAG, 1)
        else:
            sock.setsockopt(socket.IPPROTO_IP, _IP_MTU_DISCOVER, _PMTUDISC_PROBE)
        if source:
            sock.bind((source, 0))
        head = b"\x80\0\0\0" if six else b"\x08\0" + _checksum(b"\x08\0\0\0" + body)
        try:
            sock.sendto(head + body, (ip, 0))
        except OSError:
            return False
        answers = (data if six else data[20:] for data, _ in _received(sock, wait))
        return any(each[0] in (0, 129) and each[4:8] == body[:4] for each in answers)


def tcp(path, server_path, ip, port, wait=WAIT):
    with ExitStack() as stack:
        server = stack.enter_context(_socket(server_path, ip, socket.SOCK_STREAM))
        server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        server.bind(("", port))
        server.listen()
        client = stack.enter_context(_socket(path, ip, socket.SOCK_STREAM))
        client.settimeout(wait)
        return client.connect_ex((ip, port)) == 0


def udp(path, server_path, ip, port, wait=WAIT):
    with ExitStack() as stack:
        server = stack.enter_context(_socket(server_path, ip, socket.SOCK_DGRAM))
        server.bind(("", port))
        client = stack.enter_context(_socket(path, ip, socket.SOCK_DGRAM))
        client.sendto(b"request", (ip, port))
        for _, sender in _received(server, wait):
            server.sendto(b"reply", sender)
            return any(_received(client, wait))
        return False


def dhcp(path, mac, vlan=None, wait=WAIT):
    """The address that is offered in answer to a DISCOVER, or None."""
    own, number = bytes.fromhex(mac.replace(":", "")), os.urandom(4)
    message = (b"\1\1\6\0" + number + bytes(20) + own).ljust(236, b"\0")
    message = (message + b"\x63\x82\x53\x63\x35\1\1\xff").ljust(300, b"\0")
    datagram = struct.pack("!HHHH", 68, 67, 8 + len(message), 0) + message
    head = struct.pack("!BBHHHBB", 0x45, 0, 20 + len(datagram), 0, 0, 64, 17)
    addresses = bytes(4) + b"\xff" * 4
    packet = head + _checksum(head + addresses) + addresses + datagram
    with inside(path):
        sock = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3))
    with sock:
        sock.bind(("eth0", 3))
        tag = struct.pack("!HH", 0x8100, vlan) if vlan else b""
        sock.send(b"\xff" * 6 + own + tag + b"\x08\0" + packet)
        for frame, _ in _received(sock, wait):
            if frame[42:43] == b"\2" and frame[46:50] == number:
                return socket.inet_ntoa(frame[58:62])
    return None
