"""Dumps of tables that are too large to read to their end."""

import os
import socket
from collections.abc import Iterator

from neutop.node.clients.netlink import wire


def dumped(sock: socket.socket, request: int, body: bytes) -> Iterator[bytes]:
    """The kernel makes each part only when it is read. Close the socket after stopping early."""
    wire.ask_for_dump(sock, request, body)
    while True:
        for kind, _, _, message in wire.receive(sock):
            if kind not in (wire.NLMSG_DONE, wire.NLMSG_ERROR):
                yield message
            elif error := wire.error_of(message):
                raise OSError(error, os.strerror(error))
            else:
                return
