"""The stream parsers give the same result however their input is cut, and survive junk."""

import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from neutop.node.clients.oslo import Config
from neutop.node.clients.ovsdb.framing import Framer
from neutop.node.common.secrets import mask
from neutop.node.sources.amqp.brokers import configured
from neutop.node.sources.amqp.capture import parse
from neutop.node.sources.amqp.stream import Stream
from tests.amqp import published

AWKWARD = st.text('{}[]"\\ aé\n😀')
VALUES = st.recursive(
    AWKWARD, lambda inner: st.lists(inner) | st.dictionaries(AWKWARD, inner), max_leaves=6
)
SIZES = st.lists(st.integers(1, 40), min_size=1)


def pieces(data, sizes):
    offset = 0
    while offset < len(data):
        size = sizes[offset % len(sizes)]
        yield offset, data[offset : offset + size]
        offset += size


@given(
    st.lists(st.dictionaries(AWKWARD, VALUES, max_size=3), max_size=4),
    SIZES,
    st.sampled_from(["", "\n "]),
)
def test_json_rpc_messages_come_out_whole(messages, sizes, between):
    data = between.join(json.dumps(each, ensure_ascii=False) for each in messages).encode()
    framer = Framer()
    assert [each for _, piece in pieces(data, sizes) for each in framer.feed(piece)] == messages


@pytest.mark.parametrize(
    "data", [b"HTTP/1.1 400", b"{]}", b'{"a":' * 100_000 + b"1" + b"}" * 100_000], ids=range(3)
)
def test_a_peer_that_is_not_json_rpc_is_refused(data):
    with pytest.raises(ValueError):
        Framer().feed(data)


@given(st.lists(st.binary(min_size=1, max_size=200), min_size=1, max_size=4), SIZES, st.randoms())
def test_amqp_bodies_survive_reordering_repeats_and_the_sequence_wrapping(bodies, sizes, rng):
    data = b"AMQP\0\0\x09\x01" + b"".join(published(body, frame_size=64) for body in bodies)
    segments = list(pieces(data, [size + 10 for size in sizes]))
    rest = segments[1:] + rng.sample(segments, len(segments) // 2)
    rng.shuffle(rest)
    stream = Stream()
    found = [
        b for at, piece in [segments[0], *rest] for b in stream.segment((at - 50) % 2**32, piece, 0)
    ]
    assert (found, stream.lost) == (bodies, False)


def test_a_capture_that_begins_inside_a_frame_finds_the_next_message():
    stream = Stream()
    assert stream.segment(1, published(b"x" * 500)[100:] + published(b"next"), 0) == [b"next"]
    assert stream.lost


def test_a_gap_that_nothing_fills_is_given_up_and_reported():
    stream, first = Stream(), published(b"one")
    stream.segment(0, first, 0)
    assert stream.segment(len(first) + 900, published(b"three"), 1) == []
    assert (stream.advance(5), stream.lost) == ([b"three"], True)


@given(st.binary(max_size=200))
def test_junk_raises_nothing_unexpected(data):
    with contextlib.suppress(ValueError):
        assert all(isinstance(each, dict) for each in Framer().feed(b"{" + data))
    assert all(len(body) < len(data) for body in Stream().segment(0, data, 0))
    segment = parse(memoryview(data), 0, True)
    assert segment is None or segment.data in data


@pytest.mark.parametrize(
    "text",
    [
        "cannot reach rabbit://guest:hunter2@10.0.0.1:5672/",
        "rabbit://a:hunter2@h1:5672,b:hunter2@h2:5672/",
        "{'password': 'hunter2', 'name': 'x'}",
        "{'password': u'my hunter2'}",
        '{"_context_auth_token": "hunter2"}',
        r'"{\"_context_auth_token\": \"hunter2\"}"',
        "X-Auth-Token: hunter2",
        "Authorization: Basic hunter2",
        "{'psk': 'hunter2'}",
        "metadata_proxy_shared_secret   = hunter2",
        "--os-password hunter2",
        "--os-application-credential-secret hunter2",
        "Command: mysql -u nova -phunter2 nova",
        "Cmd: ['mariadb-dump', '-u', 'nova', '-phunter2']",
        "Command: sshpass -p hunter2 ssh host",
        "Command: ipmitool -I lanplus -U admin -P hunter2 power status",
        "Cmd: ['rbd', 'map', 'x', '--id', 'nova', '--key', 'hunter2']",
        "curl -s -u admin:hunter2 http://mq:15672/api",
        "iscsiadm -m node --op update -n node.session.auth.password -v hunter2",
        "token gAAAAABhunter2hunter2hunter2hunter2 is bad",
    ],
)
def test_secrets_are_masked(text):
    assert "hunter2" not in mask(text)
    assert "***" in mask(text)


@pytest.mark.parametrize(
    "text",
    [
        "iptables -A INPUT -p tcp --dport 3306 -m comment --comment mysql -j ACCEPT",
        "mysql -p nova",
        "mysql --protocol tcp -h db-primary",
        "rbd ls --keyring /etc/ceph/nova.keyring",
    ],
)
def test_other_options_are_not_masked(text):
    assert mask(text) == text


@pytest.mark.parametrize(
    ("url", "brokers"),
    [
        ("rabbit://u:p@10.0.0.1:5673,u:p@mq2/vhost", [("10.0.0.1", 5673), ("mq2", 5672)]),
        ("rabbit://u:p%40x@[fd00::1]:5672//", [("fd00::1", 5672)]),
        ("rabbit://u:pass/word@mq/", []),  # Not a valid URL. No piece of it may pass for a host.
        ("rabbit://u:pass,word@mq/", []),
    ],
)
def test_brokers_are_read_from_the_transport_url(tmp_path, url, brokers):
    (tmp_path / "c").write_text(f"[DEFAULT]\ntransport_url = {url}\n")
    assert configured(Config([str(tmp_path / "c")])) == brokers
