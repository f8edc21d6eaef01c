"""``record`` on a real switch, and the commands that read what it wrote."""

import json
import os
import signal
import subprocess

import pytest

from neutop.console.cli.demo import RECORDING
from neutop.console.context import Context
from neutop.node.common.errors import BadInput
from neutop.node.common.options import Options
from neutop.node.model.switch import Bridge, Port
from neutop.node.sources import discover
from tests import sosreport
from tests.recordings import ORIGIN, recorded, recording, replayed, whole_text
from tests.system import NEUTOP, neutop, sh, show, wait_for

report = sosreport.report


def holds(path, port):
    with replayed(path) as replay:
        return replay.node.get(Port, port) and replay.node.now


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_each_moment_is_there_however_the_recorder_ends(ovsdb, tmp_path, how):
    ovsdb.vsctl("add-br br-int -- add-port br-int tap1 tag=1")
    with recording(path := tmp_path / "a.neutop") as recorder:
        early, before = wait_for(lambda: holds(path, "tap1")), show("ports")
        assert "another neutop is recording" in neutop("record", path, "--force", expect=2).stderr
        ovsdb.vsctl("del-port tap1 -- add-port br-int tap2")
        wait_for(lambda: holds(path, "tap2"))
        recorder.send_signal(how)
        assert recorder.wait() == (0 if how == signal.SIGTERM else -how)
    after = show("ports")
    ovsdb.stop_server()
    assert show("ports", "--replay", path, "--at", early) == before != after
    done = neutop("show", "ports", "--json", "--replay", path)
    assert json.loads(done.stdout)["rows"] == after
    assert f"replay of {os.uname().nodename} at " in done.stderr
    assert ("is incomplete" in done.stderr) == (how == signal.SIGKILL)
    assert show("findings", "--replay", path, "--filter", "code=source-missing subject=api")
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_full_disk_ends_the_recording_and_keeps_what_was_written(ovsdb, tmp_path):
    ovsdb.vsctl("add-br br-int -- add-port br-int tap1")
    sh("mount -n -t tmpfs -o size=16k tmpfs", tmp_path)
    try:
        with recording(path := tmp_path / "a.neutop") as recorder:
            wait_for(lambda: holds(path, "tap1"))
            ovsdb.add_vm_ports("br-int", range(500))
            assert recorder.wait(30) == 3
            assert "No space left on device. What was written before" in recorder.stderr.read()
        assert [row["name"] for row in show("ports", "--replay", path)] == ["br-int", "tap1"]
    finally:
        sh("umount", tmp_path)


def test_a_redacted_recording_has_the_rows_without_the_names(ovsdb, tmp_path):
    ovsdb.vsctl("add-br payroll")
    ovsdb.add_vm_ports("payroll", [0x123456])
    (config := tmp_path / "neutron.conf").write_text("[DEFAULT]\nhost = vault-3.bank.example\n")
    neutop("record", path := tmp_path / "a", "--redact", "--duration", "0", "--config-file", config)
    assert len(show("ports", "--replay", path)) == 2
    for private in "payroll", "12:34:56", "vault", "bank":
        assert private not in whole_text(path)


def test_nothing_is_overwritten_unasked_and_no_link_is_followed(tmp_path):
    (existing := tmp_path / "existing").write_text("mine")
    (link := tmp_path / "link").symlink_to(existing)
    (foreign := tmp_path / "foreign").symlink_to(tmp_path)
    os.lchown(foreign, 65534, 65534)
    for arguments, message in [
        ((existing,), "exists; choose another name, or give --force"),
        ((link, "--force"), "is a link"),
        ((foreign / "new",), "another user made the link"),
        ((tmp_path / "none/new",), "No such file or directory"),
        ((tmp_path / "new", "--max-size", "lots"), "is not a size"),
    ]:
        assert message in neutop("record", *arguments, expect=2).stderr
    assert existing.read_text() == "mine" and len(os.listdir(tmp_path)) == 3
    neutop("replay", RECORDING, "--save", existing, "--force", "--redact")
    refused = neutop("replay", existing, "--save", existing, "--force", expect=2)
    assert "the recording itself" in refused.stderr
    assert "db-gw" not in whole_text(existing)
    assert show("trunks", "--replay", existing)[0]["subports"] > 0


def test_times_are_those_of_the_recorded_node(tmp_path):
    origin = ORIGIN._replace(zone="JST-9")
    with recorded(path := tmp_path / "a", [Bridge("br-int", "")], origin=origin) as step:
        step(60, Port("tap1", "br-int"))
    done = neutop("show", "ports", "--replay", path, "--at", "17:00:30")
    assert "replay of compute-7 at 2027-01-15 17:00:30 JST" in done.stderr
    assert "tap1" not in done.stdout


def test_watch_plays_it(tmp_path):
    with recorded(path := tmp_path / "a", [Port("tap1", "br-int")]) as step:
        step(2, Port("tap2", "br-int"))
    command = NEUTOP, "show", "ports", "--watch", "--json", "--interval", "0.1", "--replay", path
    with subprocess.Popen(command, stdout=subprocess.PIPE) as watcher:
        counts = [len(json.loads(watcher.stdout.readline())["rows"]) for _ in range(2)]
        watcher.terminate()
    assert counts == [1, 2]


def test_options_that_make_no_sense_together_are_refused(tmp_path):
    assert "give --replay FILE too" in neutop("show", "ports", "--at", "end", expect=2).stderr
    both = neutop("show", "ports", "--replay", RECORDING, "--ovsdb", "unix:/run/x", expect=2)
    assert "reads only its file" in both.stderr
    assert "is not a recording" in neutop("replay", __file__, expect=2).stderr
    assert "needs a terminal" in neutop("demo", expect=2).stderr


@pytest.mark.parametrize(("replay", "root"), [("a.neutop", None), (None, "sosreport")])
def test_the_runner_refuses_whatever_a_screen_may_ask(replay, root, report):
    report.write("etc/neutron/neutron.conf", "")
    runner = Context(
        discover(Options(root=root and str(report.root))), yes=True, replay=replay
    ).runner()
    with pytest.raises(BadInput, match=f"a {'copy' if root else 'replay'} forbids this"):
        runner.probe(pytest.fail)


def test_the_demo_has_its_findings_in_order_and_contains_nothing_private():
    story = []
    with replayed(RECORDING, "start") as replay:
        while found := replay.recording.finding(replay.position, forward=True):
            replay.seek(found[0])
            story.append((found[1][0], found[0]))
    when = dict(reversed(story))
    assert when["trunk-half-wired"] < when["arp-missing"] < when["tag-wrong"]
    then = "--replay", RECORDING, "--at", when["arp-missing"]
    assert show("arp", *then, "--filter", "verdict=missing")
    assert show("findings", "--replay", RECORDING, "--filter", "severity=critical") == []
    jobs = {(row["operation"], row["state"]) for row in show("jobs", "--replay", RECORDING)}
    assert jobs == {(it, "done") for it in ("subports-recover", "arp-repopulate", "restore-tag")}
    traced = show("traces", "--replay", RECORDING)
    assert [(row["result"], row["cause"]) for row in traced] == [("dropped", "tag-wrong")]
    why = subprocess.run([NEUTOP, "why", "db-gw", "--replay", RECORDING], capture_output=True)
    assert b"timed out" in why.stdout
    text = whole_text(RECORDING)
    for private in "/root", "/home", "/tmp", "/work", ".dev/", "lab-secret", "guest:guest", "gAAAA":
        assert private not in text
    assert RECORDING.stat().st_size < 200_000
