"""One direction of one TCP connection, turned back into AMQP 0-9-1 message bodies."""

import struct

MAX_BODY = 64 << 20
_MAX_FRAME = 16 << 20
_MAX_AHEAD = 8 << 20
_GAP_PATIENCE = 2.0
_FRAME = struct.Struct("!BHI")
_METHOD, _HEADER, _BODY, _HEARTBEAT, _END = 1, 2, 3, 8, 0xCE
_WRAP = 1 << 32


class Stream:
    def __init__(self) -> None:
        self.lost = False
        """Some bytes were missed, and perhaps a message with them. The reader resets this."""
        self._next: int | None = None
        self._ahead: dict[int, bytes] = {}
        self._gap_since = 0.0
        self._buffer = bytearray()
        self._bodies: dict[int, tuple[int, bytearray]] = {}

    def segment(self, sequence: int, data: bytes, now: float) -> list[bytes]:
        """Takes segments in any order and any number of times; returns the bodies completed."""
        if self._next is None:
            self._next = sequence
        if not self._ahead:
            self._gap_since = now
        if len(data) > len(self._ahead.get(sequence, b"")):
            self._ahead[sequence] = data
        return self.advance(now)

    def advance(self, now: float) -> list[bytes]:
        bodies: list[bytes] = []
        while self._ahead and self._next is not None:
            sequence = min(self._ahead, key=self._distance)
            distance = self._distance(sequence)
            if distance > 0:
                waiting = (
                    len(self._ahead) < 256 and sum(map(len, self._ahead.values())) < _MAX_AHEAD
                )
                if waiting and now - self._gap_since < _GAP_PATIENCE:
                    break  # A retransmission may yet fill the gap.
                self._start_again()
                self._next, distance = sequence, 0
            fresh = self._ahead.pop(sequence)[-distance:]
            if fresh:
                self._next, self._gap_since = (self._next + len(fresh)) % _WRAP, now
                bodies += self._feed(fresh)
        return bodies

    def _distance(self, sequence: int) -> int:
        return (sequence - (self._next or 0) + _WRAP // 2) % _WRAP - _WRAP // 2

    def _start_again(self) -> None:
        self.lost = True
        self._buffer.clear()
        self._bodies.clear()

    def _feed(self, data: bytes) -> list[bytes]:
        buffer, bodies = self._buffer, []
        buffer += data
        while len(buffer) >= 8:
            if buffer.startswith(b"AMQP\0"):
                del buffer[:8]
                continue
            kind, channel, size = _FRAME.unpack_from(buffer)
            plausible = kind in (_METHOD, _HEADER, _BODY, _HEARTBEAT) and size <= _MAX_FRAME
            if plausible and len(buffer) < size + 8:
                break
            if not plausible or buffer[size + 7] != _END:
                # We joined inside a frame. Look for the end of it, with a method frame after.
                found = buffer.find(b"\xce\x01\x00", 1)
                rest = buffer[found + 1 :] if found > 0 else b""
                self._start_again()
                buffer += rest
                continue
            if body := self._frame(kind, channel, buffer[7 : 7 + size]):
                bodies.append(body)
            del buffer[: size + 8]
        return bodies

    def _frame(self, kind: int, channel: int, payload: bytearray) -> bytes | None:
        if kind == _HEADER:
            size = int.from_bytes(payload[4:12], "big")
            if size > MAX_BODY:
                self.lost = True
            elif size:
                self._bodies[channel] = size, bytearray()
        elif kind == _BODY and channel in self._bodies:
            size, body = self._bodies[channel]
            body += payload
            if len(body) >= size:
                del self._bodies[channel]
                return bytes(body)
        return None
