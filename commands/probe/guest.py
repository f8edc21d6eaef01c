"""A simulated VM: a namespace behind a veth pair, which can ping and be pinged."""

import os
import selectors
import socket
import struct
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from neutop.commands.probe.control_plane import SUBNET, Pause, ProbePort
from neutop.node.clients.netlink import iproute
from neutop.node.clients.netlink.namespaces import UnnamedNamespace
from neutop.node.common.deadline import Deadline
from neutop.node.common.errors import Unavailable

_DEVICE = "eth0"
_ECHO, _ECHO_REPLY = 8, 0
_IDENTIFIER = 0x6E74
"""Not 0: the conntrack of OVS's userspace datapath treats a reply of all zeros as invalid."""
_REQUEST = struct.pack("!BBHHH", _ECHO, 0, 0xFFFF - (_ECHO << 8) - _IDENTIFIER, _IDENTIFIER, 0)
_RETRY = 0.01


@contextmanager
def _netlink() -> Iterator[iproute.Requests]:
    try:
        with iproute.request("set up a veth pair") as netlink:
            yield netlink
    except OSError as error:
        remedy = "Run neutop with sudo, and load the veth module."
        raise Unavailable(error.strerror or str(error), remedy) from None


class Guest:
    def __init__(self, port: ProbePort, link: str) -> None:
        """``link`` is the name of the host's end."""
        self.port, self.link, self._namespace = port, link, UnnamedNamespace()

    def boot(self, *neighbours: ProbePort) -> None:
        with self._namespace.entered() as host, _netlink() as netlink:
            peer = {"ifname": self.link, "net_ns_fd": host}
            netlink.add_link(_DEVICE, "veth", address=self.port.mac, peer=peer)
            netlink.add_address(_DEVICE, self.port.ip, SUBNET.prefixlen)
            netlink.set_up(_DEVICE)
            for port in neighbours:
                netlink.add_neighbour(_DEVICE, port.ip, port.mac)

    def add_neighbours(self, ports: Iterable[ProbePort]) -> None:
        """The kernel repeats a lost ARP request only after a second, which would be measured."""
        with self._namespace.entered(), _netlink() as netlink:
            for port in ports:
                netlink.add_neighbour(_DEVICE, port.ip, port.mac)

    def icmp_socket(self) -> socket.socket:
        with self._namespace.entered():
            return socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP)

    def close(self) -> None:
        """The kernel then removes both ends of the pair a little later."""
        self._namespace.close()


def bring_up(guests: Iterable[Guest]) -> None:
    """The host's ends of their links."""
    with _netlink() as netlink:
        for guest in guests:
            netlink.set_up(guest.link)


def ping(guests: Iterable[Guest], ip: str, deadline: Deadline, pause: Pause) -> list[Guest]:
    """From all of them at once, until each is answered. Returns those that never were."""
    with ExitStack() as stack:
        waiting = stack.enter_context(selectors.DefaultSelector())
        for guest in guests:
            waiting.register(stack.enter_context(guest.icmp_socket()), selectors.EVENT_READ, guest)
        unanswered: Mapping[Any, Any] = waiting.get_map()
        while unanswered and deadline.left:
            for key in unanswered.values():
                key.fileobj.sendto(_REQUEST, (ip, 0))
            again = Deadline(_RETRY)
            while unanswered and again.left:
                for key, _ in waiting.select(again.left):
                    if _is_reply(os.read(key.fd, 2048), ip):
                        waiting.unregister(key.fd)
            pause(0)
        return [key.data for key in unanswered.values()]


def _is_reply(packet: bytes, ip: str) -> bool:
    return packet[12:16] == socket.inet_aton(ip) and packet[(packet[0] & 0xF) * 4] == _ECHO_REPLY
