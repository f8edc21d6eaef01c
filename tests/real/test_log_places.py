import contextlib
import gzip
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest

from neutop.node.sources.logs import files, source
from tests.driver import live
from tests.switch import accepts
from tests.system import sh, show, wait_for


def late(digit):
    return f"INFO oslo_messaging [-] No calling threads waiting for msg_id : {digit * 32}\n"


def stamped(text, ago=0, now=None):
    return f"{time.strftime('%F %T', time.localtime((now or time.time()) - ago))}.000 41 {text}"


@pytest.fixture
def journald():
    """It needs a machine id and a cgroup tree, which a bare container may lack."""
    for directory in "/run/etc/upper", "/run/etc/work":
        Path(directory).mkdir(parents=True, exist_ok=True)
    Path("/run/etc/upper/machine-id").write_text("1" * 32 + "\n")
    sh("mount -t overlay -o lowerdir=/etc,upperdir=/run/etc/upper,workdir=/run/etc/work none /etc")
    sh("mount -t cgroup2 -o ro none /sys/fs/cgroup")
    daemon = subprocess.Popen(["/lib/systemd/systemd-journald"], stderr=subprocess.DEVNULL)
    wait_for(lambda: accepts("/run/systemd/journal/stdout"))
    yield lambda text: sh("systemd-cat -t neutron-l3-agent", stdin=text)
    daemon.kill()
    daemon.wait()
    sh("umount -l /etc /sys/fs/cgroup")
    shutil.rmtree("/run/log")
    shutil.rmtree("/run/systemd")


def test_journald_is_found_read_and_followed(journald):
    journald(late("a"))
    wait_for(lambda: "aaaa" in sh("journalctl -t neutron-l3-agent"))
    with live("logs") as node:
        assert [row.caller for row in node.rows("rpc")] == ["l3-agent"]
        journald("\x1b[00;36m" + late("b"))
        node.until(lambda: len(node.rows("rpc")) == 2)
    assert len(show("rpc", "--log", "journal:neutron-l3-agent")) == 2
    wait_for(lambda: not re.search(r"(?m)^[^Z]\S* +journalctl$", sh("ps -eo stat,comm")))


def test_the_fields_of_use_journal_give_the_level_and_the_traceback(journald):
    fields = {
        "MESSAGE": "Failed reporting state!",
        "SYSLOG_IDENTIFIER": "neutron-l3-agent",
        "LOGGER_NAME": "neutron.agent",
        "LOGGER_LEVEL": "ERROR",
        "EXCEPTION_TEXT": f"Timed out waiting for a reply to message ID {'a' * 32}",
    }
    sh("logger --journald", stdin="".join(f"{name}={text}\n" for name, text in fields.items()))
    (call,) = wait_for(lambda: "Failed" in sh("journalctl") and show("rpc", "--log", "journal"))
    assert (call["method"], call["outcome"]) == ("report_state", "timeout")


def test_journalctl_is_restarted_at_its_last_entry(journald, monkeypatch):
    monkeypatch.setattr(source, "_DISCOVER_EVERY", 0.1)
    journald(late("a"))
    wait_for(lambda: "aaaa" in sh("journalctl -t neutron-l3-agent"))
    with live("logs", logs=("journal", __file__)) as node:
        os.kill(int(sh(f"pgrep -P {os.getpid()} journalctl")), signal.SIGKILL)
        node.until(lambda: node.health("logs").state == "stale")
        assert "journalctl ended" in node.health("logs").reason
        journald(late("b"))
        node.until(lambda: len(node.rows("rpc")) == 2 and node.health("logs").state == "live")
        assert len(node.rows("logs")) == 2


def is_open(path):
    """Other descriptors may close while the list is read."""
    for link in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if os.readlink(link).startswith(str(path)):
                return True
    return False


@pytest.fixture
def l3_log():
    Path("/var/log/neutron").mkdir()
    yield Path("/var/log/neutron/l3-agent.log")
    shutil.rmtree("/var/log/neutron")


def test_a_deleted_log_is_closed_and_its_copy_is_not_read_again(l3_log, monkeypatch):
    monkeypatch.setattr(source, "_DISCOVER_EVERY", 0.1)
    l3_log.write_text(stamped(late("a")))
    with live("logs") as node:
        assert is_open(l3_log)
        sh("gzip -S .1.gz", l3_log)
        node.until(lambda: node.health("logs").state == "stale")
        assert not is_open(l3_log)
        l3_log.write_text(stamped(late("b")))
        node.until(lambda: len(node.rows("rpc")) == 2)
        assert len(node.rows("logs")) == 2


def test_a_copy_that_cannot_be_read_hides_no_other(tmp_path):
    (tmp_path / "l2.log.1").mkdir()
    (tmp_path / "l2.log.2").write_text(stamped(late("a")))
    assert files.recent_copies(f"{tmp_path}/l2.log", 60) == [f"{tmp_path}/l2.log.2"]


def test_a_deployments_log_is_found_with_its_previous_file_and_followed_across_rotation():
    log = Path("/var/log/kolla/neutron/neutron-openvswitch-agent.log")
    log.parent.mkdir(parents=True)
    try:
        Path(f"{log}.1.gz").write_bytes(gzip.compress(stamped(late("a"), 60).encode()))
        log.write_text(stamped(late("b")))
        with live("logs") as node:
            assert [row.caller for row in node.rows("rpc")] == ["openvswitch-agent"] * 2
            log.rename(f"{log}.2")
            log.write_text(stamped(late("c")))
            node.until(lambda: len(node.rows("rpc")) == 3)
    finally:
        shutil.rmtree("/var/log/kolla")


def test_named_logs_are_ordered_by_their_stamps(tmp_path):
    at = partial(stamped, now=time.time())
    began = at(f"DEBUG x [-] Expecting reply to msg {'a' * 32} in queue q\n", 9000)
    ended = at(f"DEBUG x [-] received reply msg_id: {'a' * 32}\n", 8990)
    unfinished = at(f"DEBUG x [-] Expecting reply to msg {'b' * 32} in queue q\n", 8980)
    (tmp_path / "l2.log.2.gz").write_bytes(gzip.compress(began.encode()))
    (tmp_path / "l2.log").write_text(ended + unfinished)
    rows = show("rpc", "--log", tmp_path / "l2.log", "--log", tmp_path / "l2.log.2.gz")
    assert [(row["outcome"], row["note"]) for row in rows] == [
        ("pending", "still open where the log ends"),
        ("replied", None),
    ]
    assert rows[1]["seconds"] == 10


def test_a_servers_errors_are_read_from_its_standard_error(tmp_path):
    script, log = tmp_path / "neutron-server", tmp_path / "output"
    script.write_text("import time; print(flush=True); time.sleep(600)")
    log.write_text(stamped("ERROR a.b [-] The widget broke\n") * 3)
    with (
        log.open("a") as errors,
        subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, stderr=errors) as server,
    ):
        try:
            server.stdout.readline()
            (row,) = show("findings", "--filter", "code=errors-repeat")
        finally:
            server.kill()
    assert "The widget broke" in row["summary"]
