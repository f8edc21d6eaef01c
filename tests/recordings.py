"""Makes recordings from facts, and compares a replay with the feed that was recorded."""

import subprocess
import zlib
from contextlib import contextmanager

import orjson

from neutop.node import views
from neutop.node.engine.tables import Engine
from neutop.node.model.status import Clock
from neutop.node.recording import codec, layout, live
from neutop.node.recording.replay import Replay
from neutop.node.recording.ring import RingFile
from neutop.node.recording.writer import Writer
from neutop.node.views.listing import Listing
from tests.system import NEUTOP

START = 1_800_000_000.0
"""2027-01-15 08:00:00 UTC."""
ORIGIN = layout.Origin("compute-7", "UTC0")
FACT_KINDS = [kind for kind in codec.kinds().values() if hasattr(kind, "key")]


@contextmanager
def recorded(path, first=(), *, limit=None, origin=ORIGIN):
    """Gives a function that applies changes so many seconds after START, and returns the engine."""
    engine = Engine()
    engine.apply([Clock(START), *first])
    with Writer(RingFile(str(path), limit), origin) as writer:
        live.follow(engine, writer)

        def step(second, *changes):
            engine.apply([*changes, Clock(START + second)])
            writer.flush()
            return engine

        yield step


@contextmanager
def replayed(path, at=None, **options):
    with Replay(str(path), at, once=True, **options) as replay:
        yield replay


def facts_of(node):
    return {kind: dict(node.all(kind)) for kind in FACT_KINDS if node.all(kind)}


def tables_of(engine):
    return {name: list(Listing(engine, views.named(name))) for name in views.NAMES}


def whole_text(path):
    """Every byte of a recording after decompression, for searching. It uses only the layout."""
    data = path.read_bytes()
    payloads, length = layout.records(data[(first := data.index(b"\n") + 1) :], 1)
    text, offset = bytes(payloads[0]), first + length
    while offset < len(data):
        span = layout.Span.unpack(data[offset : offset + layout.SEGMENT_HEADER])
        body = data[offset + layout.SEGMENT_HEADER : offset + span.length]
        packed = b"".join(layout.records(body)[0])
        while packed:
            text += (stream := zlib.decompressobj()).decompress(packed)
            packed = stream.unused_data
        offset += span.length
    return text.decode()


def handmade(path, kinds, blocks=(), steps=(), header=None):
    """A file written from docs/recordings.md. A block is a kind, and its columns or bytes."""

    def packed(value):
        return zlib.compress(value if isinstance(value, bytes) else orjson.dumps(value))

    counts = [(name, 1 if isinstance(it, bytes) else len(it[0])) for name, it in blocks]
    payloads = [packed({"kinds": kinds, "blocks": counts}), *(packed(it) for _, it in blocks)]
    if steps:
        payloads.append(packed(b"".join(orjson.dumps(each) + b"\n" for each in steps)))
    body = b"".join(map(layout.record, payloads))
    span = layout.Span(START, START + 60, layout.SEGMENT_HEADER + len(body), last=True)
    header = layout.record(orjson.dumps(ORIGIN._asdict() | (header or {})))
    path.write_bytes(b"neutop recording 1\n" + header + span.pack() + body)
    return path


@contextmanager
def recording(path, *arguments):
    """``neutop record`` in the background, from its first moment on."""
    command = [NEUTOP, "record", path, *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as recorder:
        try:
            assert "recording to" in (line := recorder.stderr.readline()), line
            yield recorder
        finally:
            recorder.terminate()
