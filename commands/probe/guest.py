"""Stands in for a VM: a namespace behind a veth pair, which can ping and be pinged."""

import os
import selectors
import socket
import struct
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from pyroute2 import IPRoute, NetlinkError

from neutop.commands.probe.fabric import SUBNET, Pause, Port
from neutop.commands.scratch.namespace import Namespace
from neutop.node.common.deadline import Deadline
from neutop.node.common.errors import Unavailable

_DEVICE = "eth0"
_ECHO, _ECHO_REPLY = 8, 0
_IDENTIFIER = 0x6E74
"""Not 0: the conntrack of OVS's userspace datapath takes a reply of all zeros for invalid."""
_REQUEST = struct.pack("!BBHHH", _ECHO, 0, 0xFFFF - (_ECHO << 8) - _IDENTIFIER, _IDENTIFIER, 0)
_RETRY = 0.01
_PERMANENT = 0x80


@contextmanager
def _netlink() -> Iterator[Any]:
    try:
        with IPRoute() as netlink:
            yield netlink
    except NetlinkError as error:
        reason = f"cannot set up a veth pair: {os.strerror(error.code)}"
        raise Unavailable(reason, "Run neutop with sudo, and load the veth module.") from None


def _learn(netlink: Any, neighbours: Iterable[Port]) -> None:
    """The kernel asks only once a second, so a lost ARP request would be all that was measured."""
    index = socket.if_nametoindex(_DEVICE)
    for port in neighbours:
        netlink.neigh("add", ifindex=index, dst=port.ip, lladdr=port.mac, state=_PERMANENT)


class Guest:
    def __init__(self, port: Port, link: str) -> None:
        """``link`` is to be the name of the host's end."""
        self.port, self.link, self._namespace = port, link, Namespace()

    def boot(self, *neighbours: Port) -> None:
        with self._namespace.entered() as host, _netlink() as netlink:
            peer = {"ifname": self.link, "net_ns_fd": host}
            netlink.link("add", ifname=_DEVICE, kind="veth", address=self.port.mac, peer=peer)
            index = socket.if_nametoindex(_DEVICE)
            netlink.addr("add", index=index, address=self.port.ip, prefixlen=SUBNET.prefixlen)
            netlink.link("set", index=index, state="up")
            _learn(netlink, neighbours)

    def learn(self, neighbours: Iterable[Port]) -> None:
        with self._namespace.entered(), _netlink() as netlink:
            _learn(netlink, neighbours)

    def icmp_socket(self) -> socket.socket:
        with self._namespace.entered():
            return socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP)

    def close(self) -> None:
        """The kernel then removes both ends of the pair, in its own time."""
        self._namespace.close()


def bring_up(guests: Iterable[Guest]) -> None:
    """The host's ends of their links."""
    with _netlink() as netlink:
        for guest in guests:
            netlink.link("set", index=socket.if_nametoindex(guest.link), state="up")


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
