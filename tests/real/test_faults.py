"""Things fail around neutop, and afterwards each view equals a fresh read."""

import json
import os
import signal
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from neutop.node.clients import discovery
from neutop.node.clients.netlink import wire
from neutop.node.common.clock import WallClock
from neutop.node.model.agents import WireCall
from neutop.node.sources.ovsdb.monitor import Timeouts
from tests.driver import live
from tests.switch import SCHEMA, Switch
from tests.system import sh, show, wait_for

VIEWS = {"ovsdb": ("bridges", "ports", "trunks"), "netlink": ("namespaces", "links", "arp")}
MAC = "fa:16:3e:00:00:01"


def assert_equals_a_fresh_read(node, source):
    with live(source) as fresh:
        node.until(
            lambda: (
                node.health(source).state == "live"
                and all(node.rows(view) == fresh.rows(view) for view in VIEWS[source])
            ),
            timeout=60,
        )


@contextmanager
def killed(ovsdb, node, scratch):
    ovsdb.stop_server()
    node.until(lambda: node.health("ovsdb").state == "stale")
    hidden, ovsdb.socket = ovsdb.socket, scratch / "elsewhere"
    ovsdb.remote = f"unix:{ovsdb.socket}"
    ovsdb.start()
    yield  # So the changes are made where neutop cannot see them.
    ovsdb.stop_server()
    ovsdb.socket, ovsdb.remote = hidden, f"unix:{hidden}"
    ovsdb.start()


@contextmanager
def frozen(ovsdb, node, scratch):
    ovsdb.server.send_signal(signal.SIGSTOP)
    node.until(lambda: node.health("ovsdb").state == "stale")
    ovsdb.server.send_signal(signal.SIGCONT)
    yield


@contextmanager
def compacted(ovsdb, node, scratch):
    control = ovsdb.directory / f"ovsdb-server.{ovsdb.server.pid}.ctl"
    sh("ovs-appctl -t", control, "ovsdb-server/compact")
    yield
    sh("ovs-appctl -t", control, "ovsdb-server/compact")


@contextmanager
def given_a_new_schema(ovsdb, node, scratch):
    schema = json.loads(Path(SCHEMA).read_text())
    del schema["cksum"], schema["tables"]["Interface"]["columns"]["link_state"]
    schema["tables"]["Port"]["columns"]["novelty"] = {"type": "string"}
    (scratch / "schema").write_text(json.dumps(schema | {"version": "99.0.0"}))
    yield
    sh("ovsdb-client convert", ovsdb.remote, scratch / "schema")
    node.until(lambda: not node.rows("ports", "link_state=up"))


@pytest.mark.parametrize("fault", [killed, frozen, compacted, given_a_new_schema])
def test_ovsdb_server(ovsdb, tmp_path, fault):
    ovsdb.vsctl("add-br br-int -- add-br br-old -- add-port br-int moved -- add-port br-int gone")
    ovsdb.add_vm_ports("br-int", range(20))
    with live("ovsdb") as node:
        with fault(ovsdb, node, tmp_path):
            ovsdb.vsctl("del-br br-old -- add-br br-new -- del-port gone -- del-port moved")
            ovsdb.vsctl("add-port br-new moved tag=7")
        assert_equals_a_fresh_read(node, "ovsdb")
        assert [(row.bridge, row.tag) for row in node.rows("ports", "moved")] == [("br-new", 7)]
        assert len(node.rows("ports")) == 23


def test_a_server_that_is_called_stale_is_live_again_when_it_answers_the_probe(ovsdb, monkeypatch):
    monkeypatch.setattr("neutop.node.sources.ovsdb.source._TIMEOUTS", Timeouts(0.2, 0, 60))
    with live("ovsdb") as node:
        first = node.health("ovsdb").since
        node.until(lambda: (it := node.health("ovsdb")).state == "live" and it.since > first)


def sockets():
    return len(os.listdir("/proc/self/fd"))


def test_500_namespaces_come_and_go_in_a_burst_and_none_stays_pinned():
    names = [f"qrouter-{number}" for number in range(500)]
    witnessed = names[::10]
    with live("netlink") as node:
        before = sockets()
        try:
            sh("ip -batch -", stdin="".join(f"netns add {name}\n" for name in names))
            links = (f"link add w{n[8:]} type veth peer name inside netns {n}\n" for n in witnessed)
            sh("ip -batch -", stdin="".join(links))
            node.until(lambda: len(node.rows("links", "name=inside")) == len(witnessed), 90)
            node.until(lambda: len(node.rows("namespaces", "kind=router error=null")) == 500)
        finally:
            sh("ip -all netns delete")
        # The kernel takes a veth away only when nothing holds its far end's namespace.
        node.until(lambda: not list(Path("/sys/class/net").glob("w[0-9]*")), 90)
        node.until(lambda: len(node.rows("namespaces")) == 1 and sockets() <= before)
        assert_equals_a_fresh_read(node, "netlink")


def test_netlink_overruns_while_entries_come_and_go(netns, monkeypatch):
    enlarge, name = wire.enlarge, netns()
    monkeypatch.setattr(wire, "enlarge", lambda sock, _: enlarge(sock, 40_000))
    entries = [f"10.1.{n >> 8}.{n & 255} lladdr {MAC} dev eth0\n" for n in range(5000)]
    sh(f"ip -n {name} -batch -", stdin="".join(f"neigh add {each}" for each in entries[:1000]))
    with live("netlink") as node:
        changes = [f"neigh add {e}" for e in entries[1000:]]
        changes += [f"neigh del {e}" for e in entries[::2]]
        sh(f"ip -n {name} -batch -", stdin="".join(changes))
        assert_equals_a_fresh_read(node, "netlink")
        assert len(node.rows("arp", "state=permanent")) == 2500


def test_an_event_is_not_lost_with_the_interrupted_dump_that_it_came_in(netns):
    name = netns()
    addresses = (f"addr add 10.2.{n >> 8}.{n & 255}/32 dev eth0\n" for n in range(2000))
    sh(f"ip -n {name} -batch -", stdin="".join(addresses))

    class Interrupted:
        """Changes the addresses and a link once the dump has begun."""

        def __init__(self, sock):
            self.sock, self.recv, self.requests = sock, sock.recv, 0

        def send(self, data):
            self.sock.send(data)
            self.requests += 1
            if self.requests == 1:
                sh(f"ip -n {name} addr add 10.3.0.1/32 dev eth0")
                sh(f"ip -n {name} link set eth0 mtu 1400")

    wait_for(lambda: "tentative" not in sh(f"ip -n {name} addr"))
    with wire.open_socket(name, groups=1) as sock:
        found = wire.dump(interrupted := Interrupted(sock), wire.RTM_GETADDR)
    assert interrupted.requests == 2
    assert 1400 in [wire.device(m).mtu for kind, m in found if kind == wire.RTM_NEWLINK]
    listed = [wire.address(m)[1] for kind, m in found if kind == wire.RTM_NEWADDR]
    assert len([each for each in listed if each.startswith("10.")]) == 2001


def test_a_schema_without_one_of_the_usual_columns_is_read(tmp_path):
    schema = json.loads(Path(SCHEMA).read_text())
    del schema["cksum"], schema["tables"]["Interface"]["columns"]["link_state"]
    (tmp_path / "schema").write_text(json.dumps(schema))
    with closing(Switch(schema=tmp_path / "schema").start()) as old:
        old.vsctl("init -- add-br br-int")
        assert [row["name"] for row in show("ports", "--ovsdb", old.remote)] == ["br-int"]


@pytest.mark.parametrize("step", [3600, -3600])
def test_the_clock_steps(ovsdb, monkeypatch, step):
    """The machine's own clock is not a test's to set."""
    monkeypatch.setattr(discovery, "HOST_CLOCK", WallClock(lambda: time.time()))
    ovsdb.vsctl("add-br br-int -- add-port br-int late tag=4095")
    with live("ovsdb") as node:
        node.feed.engine.apply([WireCall("id", "sync_routers", time.time())])
        node.until(lambda: node.feed.undecided)  # The dead VLAN, which has 30 s of grace.
        monkeypatch.setattr(time, "time", lambda real=time.time: real() + step)
        assert [row.code for row in node.until_rows("findings")] == ["clock-stepped"]
        node.until(lambda: [row[2:4] for row in node.rows("rpc")] == [("unknown", None)])
        ovsdb.vsctl("add-port br-int later")
        assert_equals_a_fresh_read(node, "ovsdb")
