"""One direction of one TCP connection, decoded into AMQP 0-9-1 message bodies."""

import re
import struct
from dataclasses import dataclass, field

MAX_BODY = 64 << 20
_MAX_METHOD = 128 << 10
_MAX_PENDING = 8 << 20
_GAP_TIMEOUT = 2.0
_FRAME = struct.Struct("!BHI")
_METHOD, _HEADER, _BODY, _HEARTBEAT, _END = 1, 2, 3, 8, 0xCE
_CLASSES = {bytes([0, number]) for number in (10, 20, 30, 40, 50, 60, 85, 90)}
_PUBLISH, _RETURN, _DELIVER, _GET_OK = (bytes([0, 60, 0, method]) for method in (40, 50, 60, 71))
_MESSAGE_BEGINS = re.compile(
    rb"\x01..\0\0[\0-\x04].(?:%b|%b)" % (re.escape(_PUBLISH), _DELIVER), re.S
)
_PEEK = 10
"""One byte less than a match of _MESSAGE_BEGINS."""
_WRAP = 1 << 32


class Body(bytes):
    time: float
    """When its last byte was captured. After a gap, that is long before it is returned."""
    exchange: str
    """The exchange that it was published to. Empty for a message that was received."""


@dataclass(slots=True)
class _Message:
    wanted: bool
    """False if the broker returns it to its sender, because then nobody received it."""
    exchange: str
    size: int | None = None
    body: bytearray = field(default_factory=bytearray)


def _exchange(publish: bytearray) -> str:
    """A short string, after the class, the method and two reserved bytes."""
    length = publish[6] if len(publish) > 6 else 0
    return publish[7 : 7 + length].decode(errors="replace")


class Stream:
    def __init__(self) -> None:
        self.lost = False
        """Some bytes were missed, and perhaps a message with them. The reader resets this."""
        self._next: int | None = None
        self._pending: dict[int, tuple[bytes, float]] = {}
        self._gap_since = self._time = 0.0
        self._buffer = bytearray()
        self._out_of_sync = False
        self._messages: dict[int, _Message] = {}

    @property
    def has_gap(self) -> bool:
        return bool(self._pending)

    def segment(self, sequence: int, data: bytes, now: float) -> list[Body]:
        """Takes segments in any order and any number of times; returns the bodies completed."""
        if self._next is None:
            self._next = sequence
        if not self._pending:
            self._gap_since = now
        if len(data) > len(self._pending.get(sequence, (b"",))[0]):
            self._pending[sequence] = data, now
        return self.advance(now)

    def advance(self, now: float) -> list[Body]:
        bodies: list[Body] = []
        while self._pending and self._next is not None:
            sequence = min(self._pending, key=self._distance)
            distance = self._distance(sequence)
            if distance > 0:
                buffered = sum(len(data) for data, _ in self._pending.values())
                waiting = len(self._pending) < 256 and buffered < _MAX_PENDING
                if waiting and now - self._gap_since < _GAP_TIMEOUT:
                    break  # A retransmission may still fill the gap.
                self._resynchronize()
                self._buffer.clear()
                self._next, distance = sequence, 0
            data, seen = self._pending.pop(sequence)
            if fresh := data[-distance:]:
                # Its receiver could not read it before the retransmission that filled a gap.
                self._time = max(self._time, seen) if seen < now else seen
                self._next, self._gap_since = (self._next + len(fresh)) % _WRAP, self._time
                bodies += self._feed(fresh)
        return bodies

    def _distance(self, sequence: int) -> int:
        return (sequence - (self._next or 0) + _WRAP // 2) % _WRAP - _WRAP // 2

    def _resynchronize(self) -> None:
        self.lost = self._out_of_sync = True
        self._messages.clear()

    def _feed(self, data: bytes) -> list[Body]:
        buffer, bodies = self._buffer, []
        buffer += data
        while len(buffer) >= 8:
            if self._out_of_sync:
                found = _MESSAGE_BEGINS.search(buffer)
                del buffer[: found.start() if found else -_PEEK]
                if not found:
                    break
                self._out_of_sync = False
            if buffer.startswith(b"AMQP\0"):
                del buffer[:8]
                continue
            kind, channel, size = _FRAME.unpack_from(buffer)
            plausible = self._is_plausible(kind, channel, size)
            if plausible and len(buffer) < size + 8:
                break
            if not plausible or buffer[size + 7] != _END:  # The capture began inside a message.
                self._resynchronize()
                del buffer[:1]
                continue
            if body := self._frame(kind, channel, buffer[7 : 7 + size]):
                bodies.append(body)
            del buffer[: size + 8]
        return bodies

    def _is_plausible(self, kind: int, channel: int, size: int) -> bool:
        """Strict, because waiting for the end of a false frame would hide real frames."""
        message = self._messages.get(channel)
        if kind == _METHOD:
            start = self._buffer[7:9]
            return 4 <= size <= _MAX_METHOD and (len(start) < 2 or bytes(start) in _CLASSES)
        if kind == _HEADER:
            return message is not None and message.size is None and 14 <= size <= _MAX_METHOD
        if kind == _BODY:
            return message is not None and size <= (message.size or 0) - len(message.body)
        return (kind, channel, size) == (_HEARTBEAT, 0, 0)

    def _frame(self, kind: int, channel: int, payload: bytearray) -> Body | None:
        if kind == _METHOD:  # It also ends any unfinished message on its channel.
            self._messages.pop(channel, None)
            if (method := bytes(payload[:4])) in (_PUBLISH, _DELIVER, _GET_OK, _RETURN):
                exchange = _exchange(payload) if method == _PUBLISH else ""
                self._messages[channel] = _Message(method != _RETURN, exchange)
        elif kind != _HEARTBEAT:
            message = self._messages[channel]
            if kind == _HEADER:
                message.size = int.from_bytes(payload[4:12], "big")
            else:
                message.body += payload
            if (message.size or 0) > MAX_BODY:
                self._resynchronize()
            elif len(message.body) == message.size and self._messages.pop(channel).wanted:
                body = Body(message.body)
                body.time, body.exchange = self._time, message.exchange
                return body
        return None
