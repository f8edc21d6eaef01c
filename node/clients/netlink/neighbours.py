"""Reads and writes one namespace's neighbours in batches."""

import logging
import os
import socket
import struct
from collections.abc import Iterator, Sequence

from neutop.node.clients.netlink import wire
from neutop.node.common import debug_log
from neutop.node.common.errors import Unavailable

log = logging.getLogger(__name__)
EntryKey = tuple[str, str]
"""A device and an address."""
EntryValue = tuple[str | None, str]
"""A MAC and a state."""

_CREATE_OR_REPLACE = wire.NLM_F_REQUEST | 0x400 | 0x100
_NLMSG_NOOP = 1
_STATE_CODES = {name: code for code, name in wire.STATES.items()}
_IPV4, _IPV6 = (
    # The family, the address attribute's length, and a message: nlmsghdr, ndmsg, address, MAC.
    (family, 4 + size, struct.Struct(f"=IHHI4xB3xiHxxHH{size}sHH6sxx"))
    for family, size in wire.ADDRESS_SIZES.items()
)


class NeighbourSocket:
    def __init__(self, namespace: str) -> None:
        """Lists the namespace's devices, once. Raises FileNotFoundError if it does not exist."""
        try:
            self._socket = wire.open_socket(namespace, buffer=8 << 20)
        except PermissionError:
            reason = f"entering the namespace {namespace} needs root"
            raise Unavailable(reason, "Run neutop with sudo.", denied=True) from None
        self.devices = {device.name: device for device in wire.devices(self._socket)}

    def __enter__(self) -> "NeighbourSocket":
        return self

    def __exit__(self, *exception: object) -> None:
        self._socket.close()

    def read(self) -> dict[EntryKey, EntryValue]:
        names = {device.ifindex: name for name, device in self.devices.items()}
        entries = [entry for entry in wire.entries(self._socket) if entry.ifindex in names]
        return {(names[index], ip): (mac, state) for index, ip, mac, state in entries}

    def write(self, batch: Sequence[tuple[str, str, str | None, str]]) -> dict[int, str]:
        """Sets each (device, ip, mac, state), or deletes it if it has no MAC, in one system call.
        Returns the kernel's reason for each position that it refused."""
        packed = list(self._pack(batch))
        # The kernel answers only the requests that fail. The answer to this one marks the end.
        flags = wire.NLM_F_REQUEST | wire.NLM_F_ACK
        packed.append(wire.HEADER.pack(16, _NLMSG_NOOP, flags, len(batch), 0))
        refused: dict[int, str] = {}
        with debug_log.timed(log, "write %d neighbours", len(batch)):
            self._socket.send(b"".join(packed))
            while True:
                for _, _, position, message in wire.receive(self._socket):
                    if position == len(batch):
                        return refused
                    refused[position] = os.strerror(wire.error_of(message))

    def _pack(self, batch: Sequence[tuple[str, str, str | None, str]]) -> Iterator[bytes]:
        for position, (device, ip, mac, state) in enumerate(batch):
            family, length, layout = _IPV6 if ":" in ip else _IPV4
            kind, flags = wire.RTM_NEWNEIGH, _CREATE_OR_REPLACE
            if mac is None:  # In a deletion, the kernel ignores the MAC and the state.
                kind, flags, mac, state = wire.RTM_DELNEIGH, wire.NLM_F_REQUEST, "", "NONE"
            yield layout.pack(
                layout.size, kind, flags, position,
                family, self.devices[device].ifindex, _STATE_CODES[state],
                length, wire.NDA_DST, socket.inet_pton(family, ip),
                10, wire.NDA_LLADDR, bytes.fromhex(mac.replace(":", "")),
            )  # fmt: skip
