"""The capture's parsers, against AMQP 0-9-1 and what oslo.messaging sends."""

import bz2
import json
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from neutop.node.clients.oslo import Config
from neutop.node.sources.amqp import brokers
from neutop.node.sources.amqp.calls import Pairing
from neutop.node.sources.amqp.stream import Stream
from tests import amqp

CALL = amqp.envelope(method="m", _msg_id="id", _reply_q="q")
REPLY = amqp.envelope(_msg_id="id", ending=True, failure=None, result=float("nan"))
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["subports", "trunk_id", "port_id", "versioned_object.data"]), inner
        )
    ),
    max_leaves=4,
)


def nobody():
    return None


def read(data, size):
    stream = Stream()
    pieces = (stream.segment(at, data[at : at + size], 0) for at in range(0, len(data), size))
    return [body for bodies in pieces for body in bodies], stream.lost


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_wherever_a_capture_begins_it_finds_the_next_message(size):
    first = amqp.published(zlib.compress(CALL), frame_size=30, channel=258) + amqp.HEARTBEAT
    for start in range(1, len(first)):
        data = first[start:] + amqp.published(b"next", method=amqp.DELIVER, channel=258)
        assert read(data, size)[0] == [b"next"], start


def test_channels_interleave_with_heartbeats_between_their_frames():
    one, two = amqp.frames(b"a" * 9, 3), amqp.frames(b"b" * 9, 3, channel=2)
    data = b"".join(a + amqp.HEARTBEAT + b for a, b in zip(one, two, strict=True))
    assert read(amqp.published(b"") + data, 5) == ([b"a" * 9, b"b" * 9], False)


def test_a_reply_that_the_broker_returns_to_the_server_is_no_reply():
    data = amqp.published(REPLY, method=amqp.RETURN) + amqp.published(b"next")
    assert read(data, 50) == ([b"next"], False)


def test_a_message_delayed_by_a_gap_keeps_its_own_time():
    stream, message = Stream(), amqp.published(b"x")
    stream.segment(0, message, 10)
    assert stream.segment(2 * len(message), message, 11) == []
    assert [body.time for body in stream.advance(20)] == [11]
    assert stream.segment(4 * len(message), message, 21) == []
    assert [body.time for body in stream.segment(3 * len(message), message, 22)] == [22, 22]


@pytest.mark.parametrize("pack", [bytes, zlib.compress, bz2.compress])
def test_a_reply_that_is_read_before_its_call_still_completes_it(pack):
    pairing = Pairing()
    assert pairing.delivered(pack(REPLY), 2) == []
    (call,) = pairing.published(pack(CALL), 1, nobody)
    assert (call.started, call.replied, pairing.open) == (1, 2, {})


def test_a_call_that_was_still_queued_when_packets_were_dropped_is_in_doubt():
    for started, doubt in (4, "dropped"), (6, None):
        pairing = Pairing()
        pairing.missed("dropped", until=5)
        assert pairing.published(CALL, started, nobody)[0].doubt == doubt


@given(
    st.lists(st.tuples(st.integers(0, 400), st.binary(max_size=6)), max_size=5), st.integers(1, 99)
)
def test_damage_to_a_stream_raises_nothing_and_the_stream_recovers(edits, size):
    data = bytearray(amqp.published(CALL, frame_size=40) + amqp.published(REPLY))
    for at, junk in edits:
        data[at : at + 3] = junk
    # A damaged length may hide as much as the largest frame.
    filler = amqp.published(b" " * (130 << 10))
    stream, pairing = Stream(), Pairing()
    for at in range(0, len(data), size):
        for body in stream.segment(at, bytes(data[at : at + size]), 0):
            assert len(pairing.published(body, 0, nobody) + pairing.delivered(body, 0)) <= 1
    assert stream.segment(len(data), filler + amqp.published(b"last"), 0)[-1] == b"last"


@given(JSON, JSON, st.sampled_from([b"", b"x\x9c", b"BZh9", b"[" * 5000]), st.binary(max_size=20))
def test_any_body_gives_at_most_plain_words(value, arguments, start, junk):
    pairing = Pairing()
    bodies = [
        start + junk + b"_reply_q ending",
        json.dumps({"oslo.message": value, "_reply_q": "ending"}).encode(),
        amqp.envelope(method=value, _msg_id=arguments, _reply_q="q", ending=value),
        amqp.envelope(method="m", _msg_id="id", _reply_q="q", args=arguments),
    ]
    calls = [c for b in bodies for c in pairing.published(b, 0, nobody) + pairing.delivered(b, 0)]
    assert calls[-1].message_id == "id"
    assert all(call.subject is None and call.method.isprintable() for call in calls)


@pytest.mark.parametrize(
    ("url", "ssl", "addresses", "tls"),
    [
        ("rabbit://u:p@mq:5673?ssl=yes", "false", [("mq", 5673)], True),
        ("rabbit://u:p@mq/?heartbeat_rate=2&ssl=False", "true", [("mq", 5672)], False),
        ("rabbit://fd00::5,[fd00::6]/", "", [("fd00::5", 5672), ("fd00::6", 5672)], False),
        ("rabbit://u:pass?word@mq/", "on", [], True),
    ],
)
def test_the_transport_url_is_read_as_oslo_reads_it(tmp_path, url, ssl, addresses, tls):
    (tmp_path / "c").write_text(
        f"[DEFAULT]\ntransport_url={url}\n[oslo_messaging_rabbit]\nssl={ssl}"
    )
    config = Config([str(tmp_path / "c")])
    assert (brokers.configured(config), brokers.uses_tls(config)) == (addresses, tls)
