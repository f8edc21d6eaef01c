"""The capture, on loopback. tests/lab has it on a real broker; these are the rarer cases."""

import socket
from functools import partial

import pytest

from neutop.node.clients.netlink.namespaces import entered
from neutop.node.evidence.rpc import pending_calls
from neutop.node.model.status import Loss
from neutop.node.sources.amqp import source
from neutop.node.sources.amqp.capture import Capture
from tests import amqp
from tests.driver import live
from tests.system import neutop, sh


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


def published_to(exchange, method):
    body = amqp.envelope(method=method, args={}, _msg_id=method, _reply_q="q")
    return amqp.published(body, exchange=exchange)


@pytest.mark.parametrize("own", ["neutron", "renamed"])
def test_calls_of_other_services_are_listed_and_are_not_neutrons(connection, tmp_path, own):
    agent, _ = connection
    (tmp_path / "c").write_text(f"[DEFAULT]\ncontrol_exchange = {own}\n")
    with live("amqp", config_files=(str(tmp_path / "c"),)) as node:
        agent.sendall(
            published_to(b"nova", "pre_live_migration")
            + published_to(b"openstack", "initialize_connection")
            + published_to(own.encode(), "report_state")
        )
        node.until_rows("rpc", "method=report_state")
        assert {(row.service, row.timeout) for row in node.rows("rpc")} == {
            ("nova", None),
            ("other", None),
            ("neutron", 30),
        }
        assert [call.method for call in pending_calls(node.node)] == ["report_state"]


@pytest.fixture
def uplinks(netns):
    """A broker's address behind two links. Packets from it come back by the second."""
    far = netns()
    for n in 1, 2:
        sh(f"ip link add up{n} up type veth peer far{n} netns {far}")
        sh(f"ip -n {far} link set far{n} up")
        sh(f"ip -n {far} addr add 10.0.{n}.2/30 dev far{n}")
    sh(f"ip -n {far} link set lo up")
    sh(f"ip -n {far} addr add 192.0.2.9/32 dev lo")
    sh("ip addr add 192.0.2.1/32 dev lo")
    sh(f"ip -n {far} route add 192.0.2.1 dev far2")
    loose = [f"net.ipv4.conf.{name}.rp_filter=0" for name in ("all", "up1", "up2", "far1", "far2")]
    sh("sysctl -qw", *loose[:3])
    sh(f"ip netns exec {far} sysctl -qw", loose[0], *loose[3:])
    yield far
    sh("ip addr del 192.0.2.1/32 dev lo")
    for n in 1, 2:
        sh(f"ip link del up{n}")


@pytest.mark.parametrize(
    "commands",
    [
        ["route add 192.0.2.9 src 192.0.2.1 nexthop dev up1 weight 255 nexthop dev up2"],
        ["route add 192.0.2.9 src 192.0.2.1 dev up1", "addr add 10.0.2.1/30 dev up2"],
    ],
    ids=["links-without-addresses", "no-route-by-the-second"],
)
def test_a_reply_by_another_device_is_seen(uplinks, tmp_path, commands):
    for command in commands:
        sh(f"ip {command}")
    (tmp_path / "c").write_text("[DEFAULT]\ntransport_url = rabbit://192.0.2.9/\n")
    with entered(uplinks):
        server = socket.create_server(("192.0.2.9", 5672))
    with (
        server,
        socket.create_connection(("192.0.2.9", 5672), 10) as agent,
        server.accept()[0] as broker,
        live("amqp", config_files=(str(tmp_path / "c"),)) as node,
    ):
        agent.sendall(amqp.call("id1", "first"))
        broker.sendall(amqp.reply("id1"))
        node.until_rows("rpc", "outcome=replied")
        agent.sendall(amqp.call("id2", "second"))
        node.until_rows("rpc", "outcome=pending")
        sh("ip link set up2 down")
        node.feed.pump_for(0.1)
        assert node.health("amqp").state == "live"
        assert node.rows("rpc", "second")[0].outcome == "pending"
