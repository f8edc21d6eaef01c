"""For any bytes, each parser gives a result or its own error, in memory that grows as the input
does. An input is a few fragments, repeated. Work that grew faster would pass the timeout."""

import contextlib
import io
import itertools
import struct
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neutop.node.clients import libvirt
from neutop.node.clients.netlink import wire
from neutop.node.clients.ovsdb.framing import Framer
from neutop.node.clients.ovsdb.stored import remotes
from neutop.node.common.clock import HOST_CLOCK
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.recording import layout
from neutop.node.recording.replay import Replay
from neutop.node.sources.amqp.calls import Pairing
from neutop.node.sources.amqp.stream import Stream
from neutop.node.sources.logs.dispatch import PREFIXES
from neutop.node.sources.logs.scan import Scanners
from tests import amqp

SIZE = 40_000 if settings().derandomize else 400_000
JSON = [b"{", b"}", b"[", b"]", b'"', b"\\", b'"a":', b",", b"1"]
STAMP = b"2026-03-04 10:15:02.118 41 ERROR a.b [-] "


def pieces(data):
    return ((at, data[at : at + 4096]) for at in range(0, len(data), 4096))


def read_amqp(data, _):
    stream, pairing = Stream(), Pairing()
    for body in itertools.chain.from_iterable(stream.segment(*each, 0) for each in pieces(data)):
        pairing.published(body, 0, lambda: None)
        pairing.delivered(body, 0)


def read_json_rpc(data, _):
    framer = Framer()
    with contextlib.suppress(ValueError):
        for _, piece in pieces(data):
            framer.feed(piece)


def read_database(data, _):
    with contextlib.suppress(Unavailable):
        remotes.load(io.BytesIO(data), len(data), "conf.db")


def read_netlink(data, _):
    for *_, message in wire.messages(data):
        if len(message) >= 32:
            wire.device(message), wire.entry(message), wire.address(message)


def read_log(data, _):
    Scanners(HOST_CLOCK)["nova-compute"].scan(data + b"\n")


def read_recording(data, path):
    path.write_bytes(data)
    with contextlib.suppress(BadInput):
        Replay(str(path), None, once=True, warn=lambda text: None).close()


def read_domain(data, _):
    libvirt.guest_in(data.decode(errors="replace"), 0, states_known=True)


PARSERS = {
    "amqp": (read_amqp, [b"\1\0\1\0\0\0\x10", b"\xce", amqp.HEARTBEAT, amqp.published(b"{}")]),
    "ovsdb-framing": (read_json_rpc, JSON),
    "ovsdb-files": (
        read_database,
        [*JSON, b"OVSDB JSON 9 0\n", b"Port table\n", b"name : ", b"\n"],
    ),
    "netlink": (read_netlink, [struct.pack("=IHHII", n, 28, 0, 0, 0) for n in (0, 16, 60, 9999)]),
    "logs": (read_log, [STAMP, b"\n", b" ", b"[", b"(", b"{", b"'", *map(str.encode, PREFIXES)]),
    "recordings": (read_recording, [layout.MAGIC + b"1\n", layout.record(b"{}"), b"\xff" * 8]),
    "domains": (read_domain, [b"<domain>", b"<a>", b"</a>", b"<!DOCTYPE a [", b"&a;", b"<uuid>"]),
}


@pytest.mark.parametrize("name", PARSERS)
@settings(max_examples=settings().max_examples // 10)
@given(st.data())
def test_any_bytes_are_read_or_refused_in_bounded_memory(name, tmp_path, data):
    read, fragments = PARSERS[name]
    some = st.lists(st.sampled_from(fragments) | st.binary(min_size=1, max_size=4), max_size=4)
    start, repeated = (b"".join(data.draw(some)) for _ in range(2))
    if name == "logs":
        start = STAMP + data.draw(st.sampled_from(PREFIXES)).encode() + start
    text = start + repeated * (SIZE // max(len(repeated), 1))
    read(start, tmp_path / "input")  # Imports and caches are not counted.
    tracemalloc.start()
    try:
        read(text, tmp_path / "input")
        assert tracemalloc.get_traced_memory()[1] < 200 * SIZE
    finally:
        tracemalloc.stop()
