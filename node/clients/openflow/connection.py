"""The connection to one bridge, and the multipart requests that read its statistics."""

import os
import socket
import struct
import time
from collections.abc import Iterator

from neutop.node.clients.discovery import Discovery
from neutop.node.common.errors import Unavailable

FLOWS, TABLES, PORT_STATISTICS, PORTS = 1, 3, 4, 13
"""The kinds of multipart request."""
_VERSION = 4
_HELLO, _ERROR, _ECHO_REQUEST, _ECHO_REPLY, _REQUEST, _REPLY = 0, 1, 2, 3, 18, 19
_HEADER = struct.Struct("!BBHI")
_ONLY_OUR_VERSION = struct.pack("!HHI", 1, 8, 1 << _VERSION)
_CHECK_VSWITCHD = "Check that ovs-vswitchd runs, and is not stopped or overloaded."


class Silent(Unavailable):
    """ovs-vswitchd does not answer, so no other bridge will."""


class OtherVersion(Unavailable):
    """The bridge does not allow OpenFlow 1.3."""


class Connection:
    """Every method raises Unavailable. After that, close the connection."""

    def __init__(self, path: str, timeout: float = 2.0) -> None:
        """``timeout`` is for each request with its whole reply."""
        self.path, self._timeout, self._xid = path, timeout, 0
        self._end = time.monotonic() + timeout
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        try:
            self._connect()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._socket.close()

    def multipart(self, kind: int, body: bytes = b"") -> list[bytes]:
        """The body of each part of the reply. An entry is never split between two parts."""
        self._xid += 1
        self._end = time.monotonic() + self._timeout
        self._send(_REQUEST, self._xid, struct.pack("!HH4x", kind, 0) + body)
        parts: list[bytes] = []
        while True:
            _, type_, xid, data = self._receive()
            if type_ == _ECHO_REQUEST:
                self._send(_ECHO_REPLY, xid, data)
            elif type_ == _ERROR:
                raise Unavailable(f"{self.path}: request refused, error {data[:4].hex()}")
            elif type_ == _REPLY and xid == self._xid and len(data) >= 8:
                parts.append(data[8:])
                if not data[3] & 1:
                    return parts

    def _connect(self) -> None:
        # Through a descriptor of the directory, because a socket's path holds only 107 bytes.
        directory, name = os.path.split(self.path)
        try:
            descriptor = os.open(directory, os.O_PATH | os.O_DIRECTORY)
            try:
                self._socket.settimeout(self._timeout)
                self._socket.connect(f"/proc/self/fd/{descriptor}/{name}")
            finally:
                os.close(descriptor)
        except OSError as error:
            raise self._explain(error) from None
        self._send(_HELLO, 0, _ONLY_OUR_VERSION)
        version, type_, _, data = self._receive()
        has_bitmap = data[:2] == b"\0\1" and len(data) >= 8
        allowed = data[7] >> _VERSION & 1 if has_bitmap else version >= _VERSION
        if type_ != _HELLO or not allowed:
            reason = f"{self.path}: the bridge does not allow OpenFlow 1.3"
            raise OtherVersion(reason, "Add OpenFlow13 to the bridge's protocols.")

    def _send(self, type_: int, xid: int, body: bytes) -> None:
        try:
            self._socket.sendall(_HEADER.pack(_VERSION, type_, len(body) + 8, xid) + body)
        except OSError as error:
            raise self._explain(error) from None

    def _receive(self) -> tuple[int, int, int, bytes]:
        version, type_, length, xid = _HEADER.unpack(self._read(8))
        if length < 8:
            raise Unavailable(f"{self.path}: the reply is not OpenFlow")
        return version, type_, xid, self._read(length - 8)

    def _read(self, size: int) -> bytes:
        data = b""
        try:
            while len(data) < size:
                self._socket.settimeout(max(self._end - time.monotonic(), 0.001))
                if not (more := self._socket.recv(size - len(data))):
                    raise Unavailable(f"{self.path}: the connection was closed", _CHECK_VSWITCHD)
                data += more
        except OSError as error:
            raise self._explain(error) from None
        return data

    def _explain(self, error: OSError) -> Unavailable:
        if isinstance(error, PermissionError):
            reason = f"{self.path}: permission denied"
            return Unavailable(reason, "Run neutop with sudo.", denied=True)
        if isinstance(error, TimeoutError | BlockingIOError):
            return Silent(f"ovs-vswitchd does not answer at {self.path}", _CHECK_VSWITCHD)
        return Unavailable(f"{self.path}: {error.strerror or error}", _CHECK_VSWITCHD)


def _paths(discovery: Discovery, bridge: str) -> Iterator[str]:
    """The usual place first. Processes are scanned only if that was not enough."""
    name, named = f"{bridge}.mgmt", discovery.options.ovsdb or ""
    if named.startswith("unix:"):
        yield os.path.join(os.path.dirname(os.path.abspath(named[5:])), name)
    if rundir := os.environ.get("OVS_RUNDIR"):
        yield f"{rundir}/{name}"
    elif not named or named.startswith(("tcp:127.", "tcp:localhost:", "tcp:[::1]")):
        yield f"/run/openvswitch/{name}"
        if daemon := discovery.daemon("ovs-vswitchd"):
            yield from (path for path in daemon.sockets(".mgmt") if path.endswith(f"/{name}"))


def open_bridge(discovery: Discovery, bridge: str, timeout: float = 2.0) -> Connection:
    """The bridge of the switch whose database neutop reads. Raises Unavailable."""
    problem, tried = None, []
    for path in _paths(discovery, bridge):
        tried.append(path)
        if os.path.exists(path):
            try:
                return Connection(path, timeout)
            except Silent:
                raise
            except Unavailable as error:
                problem = problem or error
    raise problem or Unavailable(
        f"no OpenFlow socket of {bridge} was found",
        "Check that ovs-vswitchd runs. If it does, set OVS_RUNDIR to the directory of its sockets.",
        tried=tried,
    )
