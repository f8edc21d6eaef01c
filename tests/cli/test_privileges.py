"""What each group and capability allows, as docs/deployment.md describes it."""

import json
import os
import shutil
import stat
import sys
import tempfile
from pathlib import Path

import pytest

import tests
from tests.ovn import OLD, RUN
from tests.system import neighbours, neutop, sh, show

USER, GROUP = 65534, 4242
WRITERS = (
    "check ovsdb_native --junit",
    "record --force --duration 1",
    "report --listen 0",
    "metrics --once --textfile",
)
MAC = "fa:16:3e:00:00:01"


def user(*capabilities, groups=()):
    """An ordinary user. If the interpreter or the code is in a private directory, such as
    /root, a readable overlay is mounted on it for this user only."""
    needed = {Path(p).resolve() for p in (sys.executable, sys.prefix, tests.__file__)}
    closed = sorted({up for path in needed for up in path.parents if not up.stat().st_mode & 1})
    opening = "".join(f"mount -t overlay -o lowerdir=/run/open:{up} none {up} && " for up in closed)
    granted = ",".join(f"+{each}" for each in capabilities) or "-all"
    return [
        *("unshare", "--mount", "sh", "-c", f'mkdir -p /run/open && {opening}exec "$@"', "sh"),
        *("setpriv", f"--reuid={USER}", f"--regid={USER}"),
        f"--groups={','.join(map(str, [USER, *groups]))}",
        *(f"--inh-caps={granted}", f"--ambient-caps={granted}"),
    ]


@pytest.fixture
def home(monkeypatch):
    path = Path(tempfile.mkdtemp(dir="/run"))
    os.chown(path, USER, USER)
    monkeypatch.setenv("NEUTOP_STATE_DIR", str(path / "state"))
    monkeypatch.chdir(path)
    yield path
    shutil.rmtree(path)


def states(prefix, *options):
    rows = json.loads(neutop("doctor", "--json", *options, prefix=prefix, expect=1).stdout)["rows"]
    return {row["name"]: row["state"] for row in rows}


def test_the_group_of_the_ovsdb_socket_allows_reading_ports(ovsdb, home):
    ovsdb.vsctl("add-br br-int")
    os.chown(ovsdb.socket, 0, GROUP)
    ovsdb.socket.chmod(0o770)
    assert states(user())["ovsdb"] == "denied"
    assert [row["name"] for row in show("ports", prefix=user(groups=[GROUP]))] == ["br-int"]


@pytest.mark.parametrize("ovn", [OLD], indirect=True)
def test_the_group_of_the_ovn_sockets_allows_reading_engine_counters(ovn, home):
    for socket in filter(Path.is_socket, RUN.iterdir()):
        os.chown(socket, 0, GROUP)
        socket.chmod(0o770)
    assert states(user())["ovn-ctl"] == "denied"
    assert "northd" in {row["node"] for row in show("ovn", prefix=user(groups=[GROUP]))}


def test_sys_admin_allows_reading_namespaces_and_net_admin_allows_repair(netns, home):
    sh(f"ip -n {netns('ns')} neigh add 10.0.0.9 lladdr {MAC} dev eth0")
    assert states(user())["netlink"] == "denied"
    assert [row["ip"] for row in show("arp", prefix=user("sys_admin"))] == ["10.0.0.9"]
    (home / "a.csv").write_text(f"ns,eth0,10.0.0.8,{MAC}\n")
    repair = "arp", "repopulate", "--from", "a.csv", "--yes"
    assert "not permitted" in neutop(*repair, prefix=user("sys_admin"), expect=1).stderr
    assert len(neighbours("ns")) == 1
    neutop(*repair, prefix=user("sys_admin", "net_admin"))
    assert len(neighbours("ns")) == 2


def test_net_raw_allows_capturing_rpc_traffic(home):
    (home / "neutron.conf").write_text("[DEFAULT]\ntransport_url = rabbit://127.0.0.1:5672/\n")
    assert states(user(), "--config-file", "neutron.conf")["amqp"] == "denied"
    assert states(user("net_raw"), "--config-file", "neutron.conf")["amqp"] == "live"


def test_the_group_of_the_logs_or_dac_read_search_allows_reading_logs(home):
    logs = Path("/var/log/neutron")
    logs.mkdir(0o750)
    try:
        (logs / "openvswitch-agent.log").touch(0o640)
        for path in logs, logs / "openvswitch-agent.log":
            os.chown(path, 0, GROUP)
        assert states(user())["logs"] == "denied"
        assert states(user(groups=[GROUP]))["logs"] == "live"
        assert states(user("dac_read_search"))["logs"] == "live"
    finally:
        shutil.rmtree(logs)


@pytest.fixture
def repair(netns, tmp_path):
    (tmp_path / "a.csv").write_text(f"{netns('ns')},eth0,10.0.0.8,{MAC}\n")
    return "arp", "repopulate", "--from", tmp_path / "a.csv", "--yes"


def test_state_is_private_with_any_umask(repair):
    neutop(*repair, umask=0)
    state = Path(os.environ["NEUTOP_STATE_DIR"])
    modes = {(p.is_dir(), stat.S_IMODE(p.stat().st_mode)) for p in (state, *state.rglob("*"))}
    assert modes == {(True, 0o700), (False, 0o600)}


@pytest.mark.parametrize("link_at", ["state", "state/jobs", "above"])
def test_root_keeps_no_state_through_a_link_that_another_user_made(
    repair, tmp_path, monkeypatch, link_at
):
    (victim := tmp_path / "victim").mkdir(0o700)
    (link := tmp_path / link_at).parent.mkdir(0o700, exist_ok=True)
    link.symlink_to(victim)
    os.lchown(link, USER, USER)
    if link_at == "above":
        monkeypatch.setenv("NEUTOP_STATE_DIR", str(link / "state"))
    assert "another user" in neutop(*repair, expect=3).stderr
    assert (list(victim.iterdir()), neighbours("ns")) == ([], {})


def test_root_reads_no_log_and_writes_no_file_through_a_link_that_another_user_made(tmp_path):
    (victim := tmp_path / "victim").write_text("2026-01-01 00:00:00.000 1 ERROR a [-] private\n")
    logs = Path("/var/log/neutron")
    logs.mkdir()
    try:
        for link, target in (
            (logs / "l3-agent.log", victim),
            (logs / "out", victim),
            (logs / "up", tmp_path),
        ):
            link.symlink_to(target)
            os.lchown(link, USER, USER)
        done = neutop("show", "logs", expect=3)
        assert "private" not in done.stdout and "another user made the link" in done.stderr
        for path in logs / "out", logs / "up/victim", logs / "up/new":
            for command in WRITERS:
                assert str(path) in neutop(*command.split(), path, expect=2).stderr
        assert "private" in victim.read_text() and not (tmp_path / "new").exists()
    finally:
        shutil.rmtree(logs)
