"""A JSON-RPC connection to an OVSDB server or a control socket, and its request loop."""

import errno
import itertools
import json
import logging
import select
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.ovsdb.framing import LARGE, Framer
from neutop.node.clients.ovsdb.streams import CONNECT_MS, Keys, describe, open_stream
from neutop.node.common import debug_log
from neutop.node.common.deadline import Deadline
from neutop.node.common.errors import Unavailable

log = logging.getLogger(__name__)
SWITCH_REMEDY = "Start Open vSwitch, or say where it is with --ovsdb."
Message = dict[str, Any]


class Connection:
    def __init__(self, remote: str, keys: Keys = (), remedy: str = "") -> None:
        """``remedy`` is for a request that the server refuses. Raises OSError or Unavailable."""
        with debug_log.timed(log, "connect to %s", remote):
            self._stream: Any = open_stream(remote, keys)
        self.remote: str = getattr(self._stream, "label", remote)
        """For messages. For a file, it begins with ``file:`` and also gives the file's date."""
        self.inbox: deque[Message] = deque()
        self.on_update: Callable[[Any, Any], object] = lambda monitor, updates: None
        self._framer, self._ids, self._remedy = Framer(), itertools.count(1), remedy
        self._pending: dict[str, tuple[str, float]] = {}

    def fileno(self) -> int:
        return int(self._stream.socket.fileno())

    def close(self) -> None:
        try:
            self._stream.close()
        except OSError as error:  # An SSL stream cannot shut down its socket if the peer is gone.
            log.debug("closing %s: %s", self.remote, error)
            self._stream.socket.close()

    def send(self, method: str, *params: object) -> int:
        """Returns the request's id, without waiting for the reply."""
        request = next(self._ids)
        self._pending[str(request)] = method, time.monotonic()
        self._write({"id": request, "method": method, "params": params})
        return request

    def call(self, method: str, *params: object, deadline: Deadline | None = None) -> Any:
        """The default deadline is 5 s. Raises Unavailable."""
        limit = deadline or Deadline(5)

        def wait() -> None:
            if self._ready(select.POLLIN, limit.slice(self.remote) * 1000):
                self.inbox += self.receive()

        return self.result(self.send(method, *params), wait)

    def result(self, request: int, wait: Callable[[], None]) -> Any:
        """``wait`` adds what arrives to the inbox, and raises to give up."""
        while (reply := self.next_reply()).get("id") != request:
            if not self.inbox:
                wait()
        return reply["result"]

    def next_reply(self) -> Message:
        """Passes the inbox's updates to ``on_update``. It stops at the first reply, because the
        updates after a reply may depend on it. Returns an empty message if there is no reply."""
        while self.inbox:
            message = self.inbox.popleft()
            if message.get("error"):
                reason = f"{self.remote} refused {message.get('request')}: {message['error']}"
                raise Unavailable(reason, self._remedy)
            if not message.get("method"):
                return message
            if message["method"] == "update2":
                self.on_update(*message["params"])
        return {}

    def receive(self) -> list[Message]:
        """The complete messages that have arrived, without waiting. It answers echo requests, and
        adds to each reply the key ``request``, which is the method that was called."""
        messages: list[Message] = []
        # Return a flood in parts. Not with SSL, which may hold data that poll cannot see.
        while len(messages) <= 1000 or self.remote.startswith("ssl:"):
            error, data = self._read()
            if error == errno.EAGAIN or (messages and not data):
                break
            if not data:
                raise self._lost(describe(self.remote, error) if error else "it disconnected")
            try:
                messages += self._framer.feed(data)
            except ValueError as fault:
                raise self._lost(str(fault)) from None
        for message in messages:
            if message.get("method") == "echo":
                self._write({"id": message["id"], "result": message["params"], "error": None})
            elif request := self._pending.pop(str(message.get("id")), None):
                message["request"], sent = request
                took = (time.monotonic() - sent) * 1000
                log.debug("%s answered %s in %.1f ms", self.remote, message["request"], took)
        return messages

    def _ready(self, event: int, milliseconds: float) -> bool:
        poll = select.poll()
        poll.register(self.fileno(), event)
        return bool(poll.poll(milliseconds))

    def _read(self) -> tuple[int, bytes]:
        """Reads all of a large message before it is parsed, so the server can do its next work."""
        error, data = self._stream.recv(1 << 20)
        if error or len(data) < LARGE:
            return error, data
        parts = [data]
        while len(parts) < 1000 and self._ready(select.POLLIN, 1 if data.endswith(b"}") else 20):
            error, data = self._stream.recv(1 << 20)
            if error or not data:  # The next read gets the same error.
                break
            parts.append(data)
        return 0, b"".join(parts)

    def _write(self, message: object) -> None:
        data = json.dumps(message).encode()
        while data:
            if (sent := self._stream.send(data)) >= 0:
                data = data[sent:]
            elif sent != -errno.EAGAIN or not self._ready(select.POLLOUT, CONNECT_MS):
                raise self._lost(describe(self.remote, -sent))

    def _lost(self, why: str) -> Unavailable:
        return Unavailable(f"lost {self.remote}: {why}", "Check that ovsdb-server runs there.")


def connect(
    remotes: Iterable[str],
    keys: Keys | Callable[[], Keys] = (),
    server: str = "ovsdb-server",
    remedy: str = "Start the server that should listen there.",
) -> Connection:
    """To the first remote that accepts. A function for ``keys`` is called only for SSL."""
    tried, denied, seen = [], None, set[str]()
    for remote in (each for each in remotes if each not in seen):
        seen.add(remote)
        try:
            if not remote.startswith("ssl:"):
                return Connection(remote, (), remedy)
            return Connection(remote, keys() if callable(keys) else keys, remedy)
        except (OSError, ValueError) as error:
            tried.append(f"{remote}: {getattr(error, 'strerror', None) or error}")
            if isinstance(error, PermissionError) and error.errno == errno.EACCES:
                denied = tried[-1]
    if denied:
        remedy = "Run neutop with sudo, or join the group that owns the socket."
        raise Unavailable(denied, remedy, denied=True, tried=tried)
    raise Unavailable(f"cannot reach {server} at {tried[0]}", remedy, tried=tried)


def switch_keys(discovery: Discovery) -> Keys:
    options, config = discovery.options, discovery.config_or_empty()
    return (
        options.private_key or config.file("ovs", "ssl_key_file"),
        options.certificate or config.file("ovs", "ssl_cert_file"),
        options.ca_cert or config.file("ovs", "ssl_ca_cert_file"),
    )


def connect_switch(discovery: Discovery) -> Connection:
    """``--ovsdb``, or else the local socket, Neutron's ``ovsdb_connection``, the usual port."""
    return connect(discovery.ovsdb_remotes(), lambda: switch_keys(discovery), remedy=SWITCH_REMEDY)
