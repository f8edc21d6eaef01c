"""The capture, on loopback. tests/lab has it on a real broker; these are the rarer cases."""

import socket
from functools import partial

import pytest

from neutop.node.model.status import Loss
from neutop.node.sources.amqp import source
from neutop.node.sources.amqp.capture import Capture
from tests import amqp
from tests.driver import live
from tests.system import neutop


@pytest.fixture(params=["127.0.0.1"])
def connection(request):
    family = socket.AF_INET6 if ":" in request.param else socket.AF_INET
    with (
        socket.create_server((request.param, 5672), family=family) as server,
        socket.create_connection((request.param, 5672)) as agent,
        server.accept()[0] as broker,
    ):
        yield agent, broker


@pytest.mark.parametrize("connection", ["127.0.0.1", "::1"], indirect=True)
def test_a_call_is_pending_until_its_last_reply_and_leaves_no_token(connection):
    agent, broker = connection
    with live("amqp") as node:
        agent.sendall(
            amqp.oslo(method="a_cast", args={})
            + amqp.call("id1", "slow")
            + amqp.call("id2", "quick")
        )
        broker.sendall(amqp.reply("id1", ending=False) + amqp.reply("id2", failure="{}"))
        assert node.until_rows("rpc", "outcome=replied")[0].failed
        assert [(row.method, row.outcome) for row in node.rows("rpc")] == [
            ("slow", "pending"),
            ("quick", "replied"),
        ]
        assert "s3cret" not in repr(vars(node.node))


def test_after_dropped_packets_no_call_is_called_pending(connection, monkeypatch):
    monkeypatch.setattr(source, "Capture", partial(source.Capture, buffer=1))
    agent, broker = connection
    with live("amqp") as node:
        agent.sendall(amqp.call("id1", "slow"))
        node.until_rows("rpc", "outcome=pending")

        def flood():
            reply = amqp.reply("other")
            for _ in range(200):
                broker.sendall(reply)
                agent.recv(len(reply), socket.MSG_WAITALL)
            return node.node.get(Loss, "amqp")

        node.until(flood)
        assert node.rows("rpc")[0].outcome == "unknown"


def test_a_capture_begun_inside_a_frame_sees_every_call_after_it(connection):
    agent, broker = connection
    cut_call, cut_reply = amqp.call("id0", "unseen"), amqp.reply("id0")
    agent.sendall(cut_call[:19])
    broker.sendall(cut_reply[:60])
    with live("amqp") as node:
        agent.sendall(cut_call[19:] + amqp.call("id1", "first"))
        broker.sendall(cut_reply[60:] + amqp.reply("id1"))
        node.until_rows("rpc", "outcome=replied")
        agent.sendall(amqp.call("id2", "second"))
        node.until_rows("rpc", "outcome=pending")
        assert [row.method for row in node.rows("rpc")] == ["second", "first"]


def test_the_kernel_passes_data_and_ends_but_no_empty_ack(connection):
    agent, broker = connection
    capture = Capture("lo", [5672])
    with capture.socket:
        agent.sendall(b"x")
        assert broker.recv(1) == b"x"
        agent.shutdown(socket.SHUT_WR)
        assert broker.recv(1) == b""
        segments = [list(capture.segments(limit=1)) for _ in range(2)]
    assert [(each.data, each.closes) for (each,) in segments] == [(b"x", False), (b"", True)]


def test_a_driver_that_is_not_rabbitmq_is_not_called_live(connection, tmp_path):
    (tmp_path / "c").write_text("[DEFAULT]\ntransport_url = amqp://127.0.0.1:5672/\n")
    with live("amqp", config_files=(str(tmp_path / "c"),)) as node:
        assert node.health("amqp").state == "absent"


def test_under_tls_doctor_says_how_to_use_the_logs(tmp_path):
    config = tmp_path / "neutron.conf"
    config.write_text("[DEFAULT]\ntransport_url = rabbit://u:hunter2@127.0.0.1:5671/\n")
    said = neutop("doctor", "--config-file", config, expect=1).stdout
    assert "TLS" in said
    assert "oslo_messaging=DEBUG" in said
    assert "hunter2" not in said
