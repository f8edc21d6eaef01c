"""Splits a JSON-RPC stream into messages. RFC 7047 puts nothing between them."""

import codecs
import json
import re
from itertools import accumulate
from typing import Any

MAX_MESSAGE = 1 << 30
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'{}"'))
_STRING = re.compile(rb'"[^"]*"')
_STEP = {ord("{"): 1, ord("}"): -1}
_SPACE = re.compile(r"\s+")


class Framer:
    """Counts braces outside strings with C-speed byte operations, so that each message is
    parsed exactly once, however many reads it took."""

    def __init__(self) -> None:
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._parts: list[str] = []
        self._size = self._depth = 0
        self._carry = b""
        """The open quote and the backslash, if any, that the last read ended inside."""

    def feed(self, data: bytes) -> list[Any]:
        """Raises ValueError if the stream is not JSON objects."""
        text = self._decode(data)
        if not self._parts and not (text := text.lstrip()):
            return []
        self._parts.append(text)
        self._size += len(data)
        if self._parts[0][0] != "{" or self._size > MAX_MESSAGE:
            raise ValueError("the peer does not speak JSON-RPC")
        complete = self._completed(data)
        if not complete:
            return []
        text, position, messages = "".join(self._parts), 0, []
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
        rest = text[position:]
        self._parts, self._size = [rest] if rest else [], len(rest)
        return messages

    def _completed(self, data: bytes) -> int:
        plain = (self._carry + data).replace(b"\\\\", b"").replace(b'\\"', b"")
        marks = _STRING.sub(b"", plain.translate(None, _NOT_STRUCTURE).replace(b'""', b""))
        braces, quote, _ = marks.partition(b'"')
        self._carry = quote + (b"\\" if plain.endswith(b"\\") else b"")
        depths = list(accumulate(map(_STEP.__getitem__, braces), initial=self._depth))
        self._depth = depths[-1]
        return depths[1:].count(0)
