"""A JSON-RPC connection to an OVSDB server."""

import errno
import json
import select
from collections.abc import Iterable
from typing import Any

from neutop.node.errors import Unavailable
from neutop.node.sources.config.discovery import Discovery
from neutop.node.sources.ovsdb.framing import LARGE, Framer
from neutop.node.sources.ovsdb.streams import CONNECT_MS, describe, open_stream


def prepare_ssl(discovery: Discovery) -> None:
    """The ovs library keeps one set of SSL files for the whole process."""
    options, config = discovery.options, discovery.config_or_empty()
    files = (
        options.private_key or config.get("ovs", "ssl_key_file"),
        options.certificate or config.get("ovs", "ssl_cert_file"),
        options.ca_cert or config.get("ovs", "ssl_ca_cert_file"),
    )
    if not all(files):
        raise Unavailable(
            "an ssl: connection needs a key and certificates",
            "Give --private-key, --certificate and --ca-cert.",
        )
    from ovs.stream import Stream

    Stream.ssl_set_private_key_file(files[0])
    Stream.ssl_set_certificate_file(files[1])
    Stream.ssl_set_ca_cert_file(files[2])


class Connection:
    def __init__(self, remote: str) -> None:
        """Raises OSError."""
        self.remote = remote
        self._stream = open_stream(remote)
        self._framer = Framer()

    def fileno(self) -> int:
        descriptor: int = self._stream.socket.fileno()
        return descriptor

    def close(self) -> None:
        try:
            self._stream.close()
        except OSError:  # An SSL stream shuts its socket down first, which a lost peer refuses.
            self._stream.socket.close()

    def request(self, request_id: str, method: str, *params: object) -> None:
        self._send({"id": request_id, "method": method, "params": params})

    def receive(self) -> list[Any]:
        """What has arrived whole, without waiting. Answers echo probes itself."""
        messages: list[Any] = []
        while True:
            error, data = self._read()
            if error == errno.EAGAIN:
                break
            if error or not data:
                if messages:
                    break
                raise self._lost(describe(self.remote, error) if error else "it hung up")
            try:
                messages += self._framer.feed(data)
            except ValueError as fault:
                raise self._lost(str(fault)) from None
            if len(messages) > 1000 and not self.remote.startswith("ssl:"):
                break  # Let a flood through in pieces. SSL may hold data that poll cannot see.
        for message in messages:
            if message.get("method") == "echo":
                self._send({"id": message["id"], "result": message["params"], "error": None})
        return messages

    def _read(self) -> tuple[int, bytes]:
        """The rest of a large message follows at once. Taking it all first frees the server."""
        error, data = self._stream.recv(1 << 20)
        if error or len(data) < LARGE:
            return error, data
        parts, poll = [data], select.poll()
        poll.register(self.fileno(), select.POLLIN)
        while len(parts) < 1000 and poll.poll(1 if data.endswith(b"}") else 20):
            error, data = self._stream.recv(1 << 20)
            if error or not data:  # The next read meets it again.
                break
            parts.append(data)
        return 0, b"".join(parts)

    def _send(self, message: object) -> None:
        data = json.dumps(message).encode()
        while data:
            sent = self._stream.send(data)
            if sent >= 0:
                data = data[sent:]
                continue
            poll = select.poll()
            poll.register(self.fileno(), select.POLLOUT)
            if sent != -errno.EAGAIN or not poll.poll(CONNECT_MS):
                raise self._lost(describe(self.remote, -sent))

    def _lost(self, why: str) -> Unavailable:
        return Unavailable(f"lost {self.remote}: {why}", "Check that ovsdb-server runs there.")


def connect(remotes: Iterable[str], discovery: Discovery) -> Connection:
    """To the first of them that accepts."""
    tried, denied = [], None
    for remote in remotes:
        if remote.startswith("ssl:"):
            prepare_ssl(discovery)
        try:
            return Connection(remote)
        except (OSError, ValueError) as error:
            tried.append(f"{remote}: {getattr(error, 'strerror', None) or error}")
            if getattr(error, "errno", None) == errno.EACCES:
                denied = tried[-1]
    if denied:
        remedy = "Run neutop with sudo, or join the group that owns the socket."
        raise Unavailable(denied, remedy, denied=True, tried=tried)
    remedy = "Start Open vSwitch, or say where it is with --ovsdb."
    raise Unavailable(f"cannot reach ovsdb-server at {tried[0]}", remedy, tried=tried)
