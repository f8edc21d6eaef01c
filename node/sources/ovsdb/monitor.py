"""A source's connection to an OVSDB server, which it probes when the server is silent."""

import time
from typing import Any, NamedTuple

from neutop.node.clients.ovsdb.connection import Connection
from neutop.node.common.errors import Unavailable
from neutop.node.sources.source import Source


class Timeouts(NamedTuple):
    """In seconds. The first counts from the last message, and the others from the probe."""

    probe: float
    stale: float
    disconnect: float


class Monitor:
    def __init__(
        self, source: Source, connection: Connection, server: str, timeouts: Timeouts
    ) -> None:
        self._source, self._server, self._timeouts = source, server, timeouts
        self.connection, self.loaded = connection, False
        self._heard, self.probed = time.monotonic(), 0.0

    def call(self, method: str, *params: object) -> Any:
        return self.result(self.connection.send(method, *params))

    def result(self, request: int) -> Any:
        """Updates are applied while it waits."""
        return self.connection.result(request, lambda: self._wait(1))

    def apply_updates(self, seconds: float) -> None:
        """Waits for some, if none has arrived."""
        if not self.connection.inbox:
            self._wait(seconds)
        while self.connection.next_reply():
            pass

    def _wait(self, seconds: float) -> None:
        connection = self.connection
        if self._source.wait(seconds, [connection.fileno()]):
            connection.inbox += connection.receive()
            self._heard, self.probed = time.monotonic(), 0.0
            return
        now = time.monotonic()
        if not self.probed and now - self._heard >= self._timeouts.probe:
            connection.send("echo")
            self.probed = now
        if self.probed and now - self.probed >= self._timeouts.stale:
            reason = f"{self._server} at {connection.remote} does not answer"
            silent = Unavailable(reason, "Check whether it is stopped or overloaded.")
            if now - self.probed > self._timeouts.disconnect:
                raise silent
            if self.loaded or not self._source.once:
                self._source.down(silent)
