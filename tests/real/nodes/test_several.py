"""Several nodes, over real sshd. Most of them replay recordings."""

import csv
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from neutop.node.model.jobs import Job
from neutop.node.model.status import Finding, Health
from tests.recordings import START, recorded
from tests.sshd import USER
from tests.system import NEUTOP, neutop, show, wait_for
from tests.terminal import terminal

ALL = "--host", "cmp-1", "--host", "cmp-2", "--host", "ctl-1"


def broker_lost(origin):
    return Finding("broker-lost", "critical", origin, "lost the broker", START, cure="Check it.")


@pytest.fixture
def replay(nodes):
    """Both computes have lost the broker, cmp-2 has a second fault, and ctl-1 has none."""
    dead_vlan = Finding("dead-vlan", "warning", "port tap1", "is on the dead VLAN", START)
    faults = [broker_lost("l3-agent")], [broker_lost("2 services"), dead_vlan], []
    for number, (node, found) in enumerate(zip(nodes, faults, strict=True)):
        path = node.directory / "now.neutop"
        path.unlink(missing_ok=True)
        health = [Health(name, "live", START) for name in ("ovsdb", "logs", "jobs")]
        job = Job("1", "arp-repopulate", f"of {node.name}", "done", START, done=9 - number)
        with recorded(path, [*health, job, *found]) as step:
            step(3600)
        node.sh("cp", path, "/run/now.neutop")
    return "--replay", "/run/now.neutop"


def test_show_merges_the_rows(replay):
    printed = json.loads(neutop("show", "jobs", "--json", *ALL, *replay).stdout)
    assert [(row["node"], row["title"]) for row in printed["rows"]] == [
        (name, f"of {name}") for name in ("cmp-1", "cmp-2", "ctl-1")
    ]
    assert {each["state"] for each in printed["nodes"]} == {"live"}
    assert {each["node"] for each in printed["sources"]} == {"cmp-1", "cmp-2", "ctl-1"}
    chosen = "--csv", "--sort", "done", "--filter", "!node=cmp-2 state=done"
    rows = csv.DictReader(neutop("show", "jobs", *chosen, *ALL, *replay).stdout.splitlines())
    assert [row["node"] for row in rows] == ["ctl-1", "cmp-1"]


def test_one_finding_on_many_nodes_points_at_what_they_share(replay):
    broker, own = show("findings", "--fail-on", "critical", *ALL, *replay, expect=1)
    assert (broker["nodes"], broker["shared"]) == (["cmp-1", "cmp-2"], "the broker")
    assert broker["cure"].startswith("Look first at what these nodes share: the broker.")
    assert (own["node"], own["code"], own["shared"]) == ("cmp-2", "dead-vlan", None)


def test_a_change_needs_one_named_host(nodes):
    done = neutop("arp", "repopulate", "--yes", *ALL, expect=2)
    assert "one node, which you must name" in done.stderr


def test_nodes_that_fail_are_named_and_the_others_are_printed(network, nodes, replay):
    network.configure("Host dead\nHostName 192.0.2.250\n")
    newer = nodes[1].directory / "neutop-9.0.dist-info"
    newer.mkdir(exist_ok=True)
    (newer / "METADATA").write_text("Metadata-Version: 2.1\nName: neutop\nVersion: 9.0\n")
    nodes[1].install(before=f"export PYTHONPATH={nodes[1].directory}")
    nodes[2].program.write_text("#!/bin/sh\necho 'neutop: no command serve-stdio' >&2; exit 2\n")
    done = neutop("show", "jobs", "--json", "--host", "dead", *ALL, *replay, expect=3)
    printed = json.loads(done.stdout)
    assert [row["node"] for row in printed["rows"]] == ["cmp-1"]
    assert {each["node"]: each["state"] for each in printed["nodes"]} == {
        "dead": "unreachable",
        "cmp-1": "live",
        "cmp-2": "other-version",
        "ctl-1": "other-version",
    }
    assert len(printed["incomplete"]) == 3
    assert "dead is unreachable" in done.stderr and "it has 9.0" in done.stderr


def test_a_frozen_node_is_given_up_after_the_timeout(nodes):
    """Its neutop has answered, and is then stopped. It stays so until the command has ended."""
    command = NEUTOP, "show", "jobs", "--listen", "3", "--timeout", "8", "--json", *ALL[:4]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as operator:
        (pid,) = wait_for(nodes[1].neutops)
        wait_for(lambda: len(os.listdir(f"/proc/{pid}/task")) > 4)
        os.kill(pid, signal.SIGSTOP)
        try:
            printed, said = operator.communicate(timeout=60)
        finally:
            os.kill(pid, signal.SIGCONT)
    assert operator.returncode == 3 and b"cmp-2 is frozen" in said
    assert [each["state"] for each in json.loads(printed)["nodes"]] == ["live", "frozen"]


def test_ctrl_c_ends_the_ssh_of_a_node_that_has_not_answered(nodes):
    command = NEUTOP, "show", "jobs", *ALL[:4], "--remote-command", "touch /run/started; sleep 60 #"
    with subprocess.Popen(command, stderr=subprocess.PIPE) as operator:

        def children():
            listed = subprocess.run(["pgrep", "-P", str(operator.pid)], capture_output=True).stdout
            return len(listed.split()) == 2 and listed.decode().split()

        pids = wait_for(children)
        wait_for(lambda: all(node.path("/run/started").exists() for node in nodes[:2]))
        operator.send_signal(signal.SIGINT)
    assert not any(Path("/proc", pid).exists() for pid in pids)


def test_one_host_cannot_have_two_users():
    assert "two users" in neutop("show", "jobs", "--host=a", "--host=me@a", expect=2).stderr


@pytest.mark.parametrize(
    "name", ["-oProxyCommand=touch /run/ran", "a;touch /run/ran", "`id`@a", ""]
)
def test_a_hostile_host_name_is_refused(name):
    assert "is not a valid" in neutop("show", "jobs", f"--host={name}", expect=2).stderr


def test_an_inventory_gives_addresses_users_ports_and_keys(network, nodes, replay, tmp_path):
    key = tmp_path / "deploy key"
    key.write_bytes((network.directory / "key").read_bytes())
    key.chmod(0o600)
    # What a hostile name could reach if it were given to ssh.
    network.configure("Host *ran*\nProxyCommand echo %h %r\n")
    nodes[1].install(before='echo "$SUDO_USER" >/run/user')
    hosts = {
        "first": {"ansible_host": "{{ mgmt }}", "mgmt": nodes[0].address, "ansible_port": 2222},
        "second": {
            "ansible_host": nodes[1].address,
            "ansible_user": USER,
            "ansible_ssh_private_key_file": str(key),
            "ansible_ssh_common_args": "-o ProxyJump=ctl-1 -o StrictHostKeyChecking=no",
        },
        "$(touch /run/ran)": None,
        "boxed": {"ansible_connection": "docker"},
        "option": {"ansible_host": "-oProxyCommand=touch /run/ran"},
        "user": {"ansible_host": "ran", "ansible_user": "`touch /run/ran`"},
    }
    groups = {"compute": {"hosts": hosts}, "control": {"hosts": {"ctl-1": None}}}
    (tmp_path / "hosts.json").write_text(json.dumps(groups))
    inventory = "--inventory", tmp_path / "hosts.json"
    logins = (nodes[2].directory / "sshd.log").read_text().count("Accepted")
    done = neutop("show", "jobs", "--json", *inventory, "--limit", "!control", *replay, expect=3)
    rows = json.loads(done.stdout)["rows"]
    assert [(row["node"], row["title"]) for row in rows] == [
        ("first", "of cmp-1"),
        ("second", "of cmp-2"),
    ]
    assert done.stderr.count("is not a valid") == 3 and not Path("/run/ran").exists()
    assert nodes[1].path("/run/user").read_text() == f"{USER}\n"
    assert (nodes[2].directory / "sshd.log").read_text().count("Accepted") == logins + 1
    assert "its connection is 'docker'" in done.stderr
    for limit in "typo", "first,typo":
        assert "typo" in neutop("show", "jobs", *inventory, "--limit", limit, expect=2).stderr
    assert "one node" in neutop("jobs", "undo", *inventory, "--limit", "control", expect=2).stderr


def test_the_console_lists_the_worst_first_and_opens_a_node(nodes, replay, tmp_path):
    hosts = "--host", "ctl-1", *ALL[:4]
    assert [(row["node"], row["state"]) for row in show("nodes", *hosts, *replay)] == [
        ("cmp-2", "critical"),
        ("cmp-1", "critical"),
        ("ctl-1", "ok"),
    ]
    with terminal(tmp_path, NEUTOP, *hosts, *replay) as screen:
        screen.sees("3 nodes: 2 critical, 1 ok", "2 nodes share")
        print(text := screen.text())
        assert text.index("cmp-2") < text.index("cmp-1") < text.index("ctl-1")
        screen.press("Enter")
        screen.sees("REPLAY", "dead VLAN")
        screen.press("q")
        screen.sees("3 nodes: 2 critical, 1 ok")
        os.kill(nodes[2].neutops()[0], signal.SIGKILL)
        screen.sees("3 nodes: 1 failed, 2 critical")
        screen.press("F5")
        screen.sees("3 nodes: 2 critical, 1 ok")
        screen.press("q")
        screen.sees("exit 0")
    wait_for(lambda: not any(node.neutops() for node in nodes))
