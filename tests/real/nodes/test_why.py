"""`why` over several nodes, from their logs and processes. tests/cloud has it with real Nova."""

import json
import os
import signal
import subprocess
from glob import glob

import pytest

from tests.cli.test_why import ADDED, PORT, START, oslo, wiring
from tests.system import neutop, wait_for

ALL = "--host", "cmp-1", "--host", "cmp-2", "--host", "ctl-1"
AHEAD = 1234
LOCKED = "DBDeadlock: (pymysql.err.OperationalError) (1205, 'Lock wait timeout exceeded')"


def write(node, path, lines):
    node.path(path).parent.mkdir(exist_ok=True)
    node.path(path).write_text("".join(lines))


@pytest.fixture
def controller(nodes):
    """Its clock is ahead. An idle process has the command line of the server."""
    node, (library,) = nodes[2], glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
    node.install(before=f"export LD_PRELOAD={library} FAKETIME=+{AHEAD} DONT_FAKE_MONOTONIC=1")
    write(node, "/run/neutron.conf", ["[DEFAULT]\nlog_file = /var/log/server.log\n"])
    title = "/usr/bin/python3 /usr/bin/neutron-rpc-server --config-file /run/neutron.conf"
    with subprocess.Popen([*node.prefix, "bash", "-c", f"exec -a '{title}' sleep 600"]) as nsenter:
        command = ["pgrep", "--parent", str(nsenter.pid), "-f", "^/usr/bin/python3"]
        node.server = int(wait_for(lambda: subprocess.run(command, capture_output=True).stdout))
        yield node
        os.kill(node.server, signal.SIGKILL)
        nsenter.send_signal(signal.SIGCONT)


@pytest.fixture
def slow_boot(nodes):
    """On cmp-2. The agent's "port up" took 40 s."""
    write(nodes[1], "/var/log/openvswitch/ovs-vswitchd.log", [ADDED])
    write(nodes[1], "/var/log/neutron/openvswitch-agent.log", wiring(1, 2, 42))


def test_the_controllers_evidence_is_joined_on_one_clock(controller, slow_boot):
    errors = [oslo(AHEAD + second, f"port {PORT}: {LOCKED}", "ERROR") for second in (12, 22, 32)]
    done = oslo(AHEAD + 41, f"Provisioning complete for port {PORT} triggered by entity L2.")
    write(controller, "/var/log/server.log", [*errors, done])
    (alone,) = json.loads(neutop("why", PORT, "--json", "--host", "cmp-2", expect=1).stdout)["rows"]
    assert "Lock wait" not in alone["verdict"]
    printed = json.loads(neutop("why", PORT, "--json", *ALL, expect=1).stdout)
    (row,) = printed["rows"]
    assert row["node"] == "cmp-2"
    assert "neutron-rpc-server on ctl-1" in row["verdict"] and "Lock wait" in row["verdict"]
    (stage,) = (each for each in row["stages"] if each["stage"] == "provisioned")
    assert stage["time"] == pytest.approx(START + 41, abs=1) and "on ctl-1" in stage["evidence"]
    assert printed["nodes"][2]["clock_offset_seconds"] == pytest.approx(AHEAD, abs=1)
    text = neutop("why", PORT, *ALL, expect=1).stdout
    print(text)
    assert "on cmp-2: up" in text and "ahead of cmp-2's" in " ".join(text.split())


def test_a_port_is_called_unknown_only_if_every_node_answered(network, nodes, slow_boot):
    assert "no port or server web-9" in neutop("why", "web-9", *ALL[:4], expect=2).stderr
    nodes[0].program.unlink()
    assert "nodes that answered" in neutop("why", "web-9", *ALL[:4], expect=3).stderr
    done = neutop("why", PORT, *ALL[:4], expect=3)
    assert "on cmp-2: up" in done.stdout and "No controller" in done.stdout
    assert "cmp-1 has no neutop" in done.stderr
