"""Splits a JSON-RPC stream into messages. RFC 7047 puts nothing between them."""

import contextlib
import json
import re
from itertools import accumulate
from typing import Any

MAX_MESSAGE = 1 << 30
LARGE = 1 << 16
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'{}"'))
_STRING = re.compile(rb'"[^"]*"')
_STEP = {ord("{"): 1, ord("}"): -1}
_SPACE = re.compile(r"\s+")


class Framer:
    """Counts braces outside strings with fast byte operations, so that each message is
    parsed exactly once, even if it took many reads."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._depth = 0
        self._carry = b""
        """The open quote and the backslash, if any, that the last read ended inside."""

    def feed(self, data: bytes) -> list[Any]:
        """Raises ValueError if the stream is not JSON objects."""
        messages: list[Any] = []
        if len(data) > LARGE and not self._buffer:
            messages, data = _parse_large(data)
        return messages + self._count(data)

    def _count(self, data: bytes) -> list[Any]:
        self._buffer += data if self._buffer else data.lstrip()
        if not b"{".startswith(self._buffer[:1]) or len(self._buffer) > MAX_MESSAGE:
            raise ValueError("the peer does not use JSON-RPC")
        complete = self._completed(data)
        if not complete:
            return []
        buffer, self._buffer = self._buffer, bytearray()
        return self._split(buffer, complete)

    def _split(self, buffer: bytearray, complete: int) -> list[Any]:
        # The rest may end inside a character, and this keeps those bytes unchanged.
        text, position, messages = buffer.decode(errors="surrogateescape"), 0, []
        for _ in range(complete):
            try:
                message, position = json.JSONDecoder().raw_decode(text, position)
            except RecursionError:
                raise ValueError("a message is nested too deeply") from None
            if not isinstance(message, dict):
                raise ValueError("the peer does not use JSON-RPC")
            messages.append(message)
            if space := _SPACE.match(text, position):
                position = space.end()
        self._buffer += text[position:].encode(errors="surrogateescape")
        return messages

    def _completed(self, data: bytes) -> int:
        plain = (self._carry + data).replace(b"\\\\", b"").replace(b'\\"', b"")
        marks = _STRING.sub(b"", plain.translate(None, _NOT_STRUCTURE).replace(b'""', b""))
        braces, quote, _ = marks.partition(b'"')
        self._carry = quote + (b"\\" if plain.endswith(b"\\") else b"")
        depths = list(accumulate(map(_STEP.__getitem__, braces), initial=self._depth))
        self._depth = depths[-1]
        return depths[1:].count(0)


def _parse_large(data: bytes) -> tuple[list[Any], bytes]:
    """The messages at its start, and the rest. A first load's large messages need no counting:
    the server puts nothing between them, and a cut inside a string would not parse."""
    import orjson  # Twice as fast as json. Only large messages are worth its import.

    messages, start = [], 0
    with contextlib.suppress(ValueError):
        while data.startswith(b"{", start):
            end = data.find(b"}{", start) + 1 or len(data)
            messages.append(orjson.loads(memoryview(data)[start:end]))
            start = end
    return messages, data[start:]
