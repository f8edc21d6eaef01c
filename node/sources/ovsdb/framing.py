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
    """Counts braces outside strings with C-speed byte operations, so that each message is
    parsed exactly once, however many reads it took."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._depth = 0
        self._carry = b""
        """The open quote and the backslash, if any, that the last read ended inside."""

    def feed(self, data: bytes) -> list[Any]:
        """Raises ValueError if the stream is not JSON objects."""
        if len(data) > LARGE and not self._buffer and data[:1] + data[-1:] == b"{}":
            # A first load is usually one whole message, and needs no counting.
            import orjson  # It takes half the time, which pays for importing it only here.

            with contextlib.suppress(ValueError):
                return [orjson.loads(data)]
        self._buffer += data if self._buffer else data.lstrip()
        if not b"{".startswith(self._buffer[:1]) or len(self._buffer) > MAX_MESSAGE:
            raise ValueError("the peer does not speak JSON-RPC")
        complete = self._completed(data)
        if not complete:
            return []
        whole, self._buffer = self._buffer, bytearray()
        return self._split(whole, complete)

    def _split(self, whole: bytearray, complete: int) -> list[Any]:
        # The rest may end inside a character, and this way its bytes come back as they were.
        text, position, messages = whole.decode(errors="surrogateescape"), 0, []
        for _ in range(complete):
            try:
                message, position = json.JSONDecoder().raw_decode(text, position)
            except RecursionError:
                raise ValueError("a message is nested too deeply") from None
            if not isinstance(message, dict):
                raise ValueError("the peer does not speak JSON-RPC")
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
