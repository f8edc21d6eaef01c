"""Opens a stream to an OVSDB remote. TCP and SSL use ``ovs.stream``."""

import errno
import os
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from neutop.node.common.errors import Unavailable

CONNECT_MS = 3000
Keys = Sequence[str | None]
"""For an ssl: remote, the files of the private key, the certificate and the CA's certificate."""
_SSL = threading.RLock()


class UnixStream:
    """Has the methods of ``ovs.stream.Stream`` that a connection uses. Importing that library
    would take a tenth of a short command's time; see ``./dev bench own_ovsdb``."""

    def __init__(self, path: str) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(CONNECT_MS / 1000)
        try:
            self.socket.connect(path)
        except OSError:
            self.socket.close()
            raise
        self.socket.setblocking(False)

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


def address(remote: str) -> str:
    """The ovs library resolves no names unless it has the unbound package. Raises OSError."""
    kind, _, place = remote.partition(":")
    host, _, port = place.rpartition(":")
    if kind not in ("tcp", "ssl") or not host:
        return remote
    ip = str(socket.getaddrinfo(host.strip("[]"), None, type=socket.SOCK_STREAM)[0][4][0])
    return f"{kind}:[{ip}]:{port}" if ":" in ip else f"{kind}:{ip}:{port}"


@contextmanager
def credentials(remote: str, keys: Keys) -> Iterator[None]:
    """Connect inside this. The ovs library has one set of SSL files for the process, and
    OVN's differ from OVS's."""
    if not remote.startswith("ssl:"):
        yield
        return
    if not (keys and all(keys)):
        remedy = "Give --private-key, --certificate and --ca-cert."
        raise Unavailable(f"{remote} needs a key and certificates", remedy)
    from ovs.stream import Stream

    if not _SSL.acquire(timeout=2 * CONNECT_MS / 1000):
        raise Unavailable(f"{remote} has to wait for another SSL handshake")
    try:
        Stream.ssl_set_private_key_file(keys[0])
        Stream.ssl_set_certificate_file(keys[1])
        Stream.ssl_set_ca_cert_file(keys[2])
        yield
    finally:
        _SSL.release()


def open_stream(remote: str, keys: Keys = ()) -> Any:
    """Raises OSError or Unavailable."""
    if remote.startswith("file:"):
        from neutop.node.clients.ovsdb.stored.remotes import open_file

        return open_file(remote)
    if remote.startswith("unix:/") and len(remote) < 100:  # The library handles longer paths.
        return UnixStream(remote.removeprefix("unix:"))
    from ovs.stream import Stream

    resolved = address(remote)
    with credentials(remote, keys):
        error, stream = Stream.open_block(Stream.open(resolved), CONNECT_MS)
    if error:
        raise OSError(error, describe(remote, error))
    return stream


def describe(remote: str, error: int) -> str:
    # The ovs library returns OpenSSL's error class as an errno.
    if remote.startswith("ssl:") and error in (1, 6, 8, errno.EPROTO):
        return "the SSL handshake failed (are the key and certificates the right ones?)"
    return os.strerror(error)
