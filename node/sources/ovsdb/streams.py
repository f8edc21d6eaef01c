"""Opens a stream to an OVSDB remote. TCP and SSL are ``ovs.stream``'s, as OVS has them."""

import errno
import os
import socket
from typing import Any

CONNECT_MS = 3000


class UnixStream:
    """The usual case, with the calls of ``ovs.stream.Stream`` that a connection makes. Importing
    that library would be a tenth of the time of a short command."""

    def __init__(self, path: str) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        try:
            self.socket.settimeout(CONNECT_MS / 1000)
            self.socket.connect(path)
            self.socket.setblocking(False)
        except OSError:
            self.socket.close()
            raise

    def recv(self, size: int) -> tuple[int, bytes]:
        try:
            return 0, self.socket.recv(size)
        except OSError as error:
            return error.errno or errno.EIO, b""

    def send(self, data: bytes) -> int:
        try:
            return self.socket.send(data)
        except OSError as error:
            return -(error.errno or errno.EIO)

    def close(self) -> None:
        self.socket.close()


def open_stream(remote: str) -> Any:
    """Raises OSError."""
    if remote.startswith("unix:/") and len(remote) < 100:  # The library copes with longer paths.
        return UnixStream(remote.removeprefix("unix:"))
    from ovs.stream import Stream

    error, stream = Stream.open_block(Stream.open(remote), CONNECT_MS)
    if error:
        raise OSError(error, describe(remote, error))
    return stream


def describe(remote: str, error: int) -> str:
    # The ovs library passes OpenSSL's error class off as an errno.
    if remote.startswith("ssl:") and error in (1, 6, 8, errno.EPROTO):
        return "the SSL handshake failed (are the key and certificates the right ones?)"
    return os.strerror(error)
