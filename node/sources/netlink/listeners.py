"""The TCP ports that something listens on in a namespace, from sock_diag(7). It sends no packet."""

import socket
import struct

from neutop.node.sources.netlink import wire
from neutop.node.sources.netlink.namespaces import entered

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _TCP_LISTEN = 4, 20, 10


def listening_ports(namespace: str) -> frozenset[int]:
    with entered(namespace):
        sock = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG)
    ports = set()
    with sock:
        sock.settimeout(10)
        for family in socket.AF_INET, socket.AF_INET6:
            request = struct.pack("=BBxxI48x", family, socket.IPPROTO_TCP, 1 << _TCP_LISTEN)
            for _, message in wire.dump(sock, _SOCK_DIAG_BY_FAMILY, request):
                ports.add(int.from_bytes(message[20:22], "big"))
    return frozenset(ports)
