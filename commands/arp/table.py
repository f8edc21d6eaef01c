"""Reads and writes one namespace's neighbours in bulk."""

import os
import socket
import struct
from collections.abc import Sequence
from types import TracebackType

from neutop.node.clients.netlink import wire
from neutop.node.common.errors import Unavailable

Slot = tuple[str, str]
"""A device and an address."""
Held = tuple[str | None, str]
"""A MAC and a state."""

_CREATE_OR_REPLACE = wire.NLM_F_REQUEST | 0x400 | 0x100
_NLMSG_NOOP = 1
_STATE_CODES = {name: code for code, name in wire.STATES.items()}
_IPV4, _IPV6 = (
    # The family, the address attribute's length, and the layouts for adding and for deleting.
    (
        int(family),
        4 + size,
        struct.Struct(f"=IHHI4xB3xiHxxHH{size}sHH6sxx"),
        struct.Struct(f"=IHHI4xB3xiHxxHH{size}s"),
    )
    for family, size in ((socket.AF_INET, 4), (socket.AF_INET6, 16))
)


class NeighbourTable:
    def __init__(self, namespace: str) -> None:
        """Lists the namespace's devices, once. Raises FileNotFoundError if it is gone."""
        try:
            self._socket = wire.open_socket(namespace, buffer=8 << 20)
        except PermissionError:
            reason = f"entering the namespace {namespace} needs root"
            raise Unavailable(reason, "Run neutop with sudo.", denied=True) from None
        links = wire.dump(self._socket, wire.RTM_GETLINK)
        self.devices = {each.name: each for each in (wire.device(link) for _, link in links)}

    def __enter__(self) -> "NeighbourTable":
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self._socket.close()

    def read(self) -> dict[Slot, Held]:
        names = {device.ifindex: name for name, device in self.devices.items()}
        entries = [wire.entry(message) for _, message in wire.dump(self._socket, wire.RTM_GETNEIGH)]
        return {
            (names[entry.ifindex], entry.ip): (entry.mac, entry.state)
            for entry in entries
            if entry and entry.ifindex in names
        }

    def write(self, batch: Sequence[tuple[str, str, str | None, str]]) -> dict[int, str]:
        """Sets each (device, ip, mac, state), or deletes it if it has no MAC, in one system call.
        Returns the kernel's reason for each position that it refused."""
        packed = self._pack(batch)
        # The kernel answers every request that fails. Acknowledging this last one shows that
        # it has been through them all.
        flags = wire.NLM_F_REQUEST | wire.NLM_F_ACK
        packed.append(wire.HEADER.pack(16, _NLMSG_NOOP, flags, len(batch), 0))
        self._socket.send(b"".join(packed))
        refused: dict[int, str] = {}
        while True:
            for _, _, position, message in wire.messages(self._socket.recv(1 << 16)):
                if position == len(batch):
                    return refused
                refused[position] = os.strerror(wire.error_of(message))

    def _pack(self, batch: Sequence[tuple[str, str, str | None, str]]) -> list[bytes]:
        packed: list[bytes] = []
        parse, unhex, devices = socket.inet_pton, bytes.fromhex, self.devices
        for position, (device, ip, mac, state) in enumerate(batch):
            family, length, adding, deleting = _IPV6 if ":" in ip else _IPV4
            if mac is None:
                packed.append(deleting.pack(
                    deleting.size, wire.RTM_DELNEIGH, wire.NLM_F_REQUEST, position,
                    family, devices[device].ifindex, 0, length, wire.NDA_DST, parse(family, ip),
                ))  # fmt: skip
            else:
                packed.append(adding.pack(
                    adding.size, wire.RTM_NEWNEIGH, _CREATE_OR_REPLACE, position,
                    family, devices[device].ifindex, _STATE_CODES[state], length, wire.NDA_DST,
                    parse(family, ip), 10, wire.NDA_LLADDR, unhex(mac.replace(":", "")),
                ))  # fmt: skip
        return packed
