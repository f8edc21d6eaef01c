"""The bytes of a recording, and the limits on them. docs/recordings.md describes both."""

import struct
import zlib
from typing import NamedTuple

VERSION = 1
MAGIC = b"neutop recording "
LATEST = 2.0**33
"""No moment is later than this, in the year 2242."""

MOST_INFLATED = 16 << 20
"""For one record of a key frame, and for all the steps of one segment."""
MOST_IN_KEY_FRAME = 128 << 20
MOST_OF_A_KIND = 1_000_000
MOST_SEGMENTS = MOST_RECORDS = 200_000

_RECORD = struct.Struct("<II")
_SEGMENT = struct.Struct("<4sddQI?")
SEGMENT_HEADER = _SEGMENT.size + 4


class Damaged(Exception):
    """Says what is wrong with the bytes. The reader adds the file's name and raises BadInput."""


class Origin(NamedTuple):
    host: str
    zone: str
    """A POSIX TZ rule."""
    release: str = ""
    redacted: bool = False


class Span(NamedTuple):
    """A segment's header. All fields except ``start`` are filled in when the segment ends."""

    start: float
    end: float = 0
    length: int = 0
    findings: int = 0
    last: bool = False

    def pack(self) -> bytes:
        packed = _SEGMENT.pack(b"SEGM", *self)
        return packed + zlib.crc32(packed).to_bytes(4, "little")

    @classmethod
    def unpack(cls, data: bytes) -> "Span":
        span = cls(*_SEGMENT.unpack_from(data)[1:])
        closed = span.length > SEGMENT_HEADER and span.start <= span.end < LATEST
        if span.pack() != data or not 0 <= span.start < LATEST or (span.length and not closed):
            raise Damaged("a segment's header is wrong")
        return span


def record(payload: bytes) -> bytes:
    return _RECORD.pack(len(payload), zlib.crc32(payload)) + payload


def records(data: bytes, most: int = MOST_RECORDS) -> tuple[list[memoryview], int]:
    """The payloads up to the first record that is incomplete, and their length in the file."""
    payloads: list[memoryview] = []
    offset, view = 0, memoryview(data)
    while offset + _RECORD.size < len(data) and len(payloads) < most:
        length, checksum = _RECORD.unpack_from(data, offset)
        payload = view[offset + _RECORD.size : offset + _RECORD.size + length]
        if not length or len(payload) < length or zlib.crc32(payload) != checksum:
            break
        payloads.append(payload)
        offset += _RECORD.size + length
    return payloads, offset


def is_incomplete_write(tail: bytes) -> bool:
    """Whether this is a last write that did not finish. A power cut leaves zeros after it."""
    written = len(tail.rstrip(b"\0"))
    return written <= _RECORD.size or written < _RECORD.size + _RECORD.unpack_from(tail)[0]


def inflate(payload: bytes | memoryview) -> bytes:
    try:
        data = zlib.decompressobj().decompress(payload, MOST_INFLATED + 1)
    except zlib.error:
        raise Damaged("a record does not decompress") from None
    if len(data) > MOST_INFLATED:
        raise Damaged(f"a record unpacks to more than the limit of {MOST_INFLATED >> 20} MiB")
    return data
