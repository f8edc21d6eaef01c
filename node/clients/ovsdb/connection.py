"""A JSON-RPC connection to an OVSDB server."""

import errno
import json
import select
from collections.abc import Iterable
from typing import Any

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.ovsdb.framing import LARGE, Framer
from neutop.node.clients.ovsdb.streams import CONNECT_MS, Keys, UnixStream, describe, open_stream
from neutop.node.common.errors import Unavailable


class Connection:
    def __init__(self, remote: str, keys: Keys = (), connected: int | None = None) -> None:
        """``connected`` is a socket that already leads there. Raises OSError or Unavailable."""
        self._stream: Any = (
            open_stream(remote, keys) if connected is None else UnixStream(remote, connected)
        )
        self.remote: str = getattr(self._stream, "label", remote)
        """For messages. That of a file begins with ``file:``, and goes on to say how old it is."""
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


def connect(
    remotes: Iterable[str],
    keys: Keys = (),
    server: str = "ovsdb-server",
    remedy: str = "Start Open vSwitch, or say where it is with --ovsdb.",
) -> Connection:
    """To the first of them that accepts."""
    tried, denied = [], None
    for remote in remotes:
        try:
            return Connection(remote, keys)
        except (OSError, ValueError) as error:
            tried.append(f"{remote}: {getattr(error, 'strerror', None) or error}")
            if getattr(error, "errno", None) == errno.EACCES:
                denied = tried[-1]
    if denied:
        remedy = "Run neutop with sudo, or join the group that owns the socket."
        raise Unavailable(denied, remedy, denied=True, tried=tried)
    raise Unavailable(f"cannot reach {server} at {tried[0]}", remedy, tried=tried)


def switch_keys(discovery: Discovery) -> Keys:
    options, config = discovery.options, discovery.config_or_empty()
    return (
        options.private_key or config.get("ovs", "ssl_key_file"),
        options.certificate or config.get("ovs", "ssl_cert_file"),
        options.ca_cert or config.get("ovs", "ssl_ca_cert_file"),
    )


def connect_switch(discovery: Discovery) -> Connection:
    # Reading the config is left until it is needed, because it means scanning every process.
    def to(*remotes: str) -> Connection:
        secure = any(remote.startswith("ssl:") for remote in remotes)
        return connect(remotes, switch_keys(discovery) if secure else ())

    remotes = discovery.ovsdb_remotes()
    try:
        return to(*remotes)
    except Unavailable:
        configured = discovery.config_or_empty().get("ovs", "ovsdb_connection")
        if discovery.options.ovsdb or not configured or configured in remotes:
            raise
        return to(*remotes, configured)
