"""``arp repopulate --from`` and ``jobs``, on real namespaces."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from neutop.commands.arp import from_file
from neutop.commands.jobs.runner import Runner
from tests.system import NOBODY, neighbours, neutop, sh, show

A, B, C = (f"fa:16:3e:00:00:0{n}" for n in (1, 2, 3))


@pytest.fixture
def sheet(netns, tmp_path):
    netns("ns")

    def write(*rows):
        (tmp_path / "arp.csv").write_text("namespace,device,ip,mac\n" + "\n".join(rows) + "\n")
        return str(tmp_path / "arp.csv")

    return write


def repopulate(path, *more, **options):
    return neutop("arp", "repopulate", "--from", path, *more, **options)


def many(count):
    return [f"ns,eth0,10.1.{n >> 8}.{n & 255},{A}" for n in range(count)]


def test_it_writes_the_difference_once_and_undo_restores_what_was_there(sheet):
    for ip, state in (
        ("10.0.0.1", "permanent"),
        ("10.0.0.2", "permanent"),
        ("10.0.0.3", "stale"),
        ("10.0.0.9", "permanent"),
    ):
        sh(f"ip -n ns neigh add {ip} lladdr {A} dev eth0 nud {state}")
    before = neighbours("ns"), neighbours("ns", "stale")
    path = sheet(
        f"ns,eth0,10.0.0.1,{A}",
        f"ns,eth0,10.0.0.2,{B}",
        f"ns,eth0,10.0.0.3,{B}",
        "NS,ETH0,FD00:0::4,FA-16-3E-00-00-03",
    )
    done = repopulate(path, "--yes")
    assert "add 1, replace 2; 1 already right" in done.stdout
    assert "3 of 3" in done.stderr
    wanted = {"10.0.0.1": A, "10.0.0.2": B, "10.0.0.3": B, "fd00::4": C, "10.0.0.9": A}
    assert neighbours("ns") == {("eth0", ip): mac for ip, mac in wanted.items()}
    assert "Nothing to change" in repopulate(path).stdout
    repopulate(path, "--prune", "--yes")
    assert ("eth0", "10.0.0.9") not in neighbours("ns")
    neutop("jobs", "undo", "--yes")
    neutop("--yes", "jobs", "undo", "1")
    assert (neighbours("ns"), neighbours("ns", "stale")) == before
    assert [job["state"] for job in show("jobs")] == ["undone", "undone"]
    assert "nothing to undo" in neutop("jobs", "undo", "1", "--yes", expect=2).stderr


def test_nothing_changes_unasked(sheet):
    path = sheet(f"ns,eth0,10.0.0.1,{A}")
    assert f"+ eth0 10.0.0.1 {A}" in repopulate(path, "--dry-run", "--yes").stdout
    assert "--read-only forbids" in repopulate(path, "--read-only", "--yes", expect=2).stderr
    assert "add --yes" in repopulate(path, expect=2, stdin="y\n").stderr
    assert "sudo" in repopulate(path, "--yes", expect=3, prefix=NOBODY).stderr
    assert "--from FILE" in neutop("arp", "repopulate", "--yes", expect=3).stderr
    assert neighbours("ns") == {}
    assert show("jobs") == []


def test_every_bad_row_is_named_with_its_line_and_nothing_is_written(sheet):
    faults = {
        "ns,eth0,10.0.0.2": "no mac",
        f"nss,eth0,10.0.0.3,{A}": "there is no namespace nss on this node (did you mean ns?)",
        f"../net,eth0,10.0.0.3,{A}": "there is no namespace",
        f"ns,eth9,10.0.0.4,{A}": "there is no device eth9",
        f"ns,lo,10.0.0.4,{A}": "there is no Ethernet device lo",
        "ns,eth0,10.0.0.5,fa:16:3e:00:00": "'fa:16:3e:00:00' is not a MAC",
        "ns,eth0,10.0.0.6,01:00:5e:00:00:01": "the MAC 01:00:5e:00:00:01 is multicast",
        f"ns,eth0,10.0.0.256,{A}": "'10.0.0.256' is not a single",
        f"ns,eth0,ff02::1,{A}": "ff02::1 is not an address",
        f"ns,eth0,10.0.0.1,{B}": f"10.0.0.1 has the MAC {B} here and {A} on line 2",
    }
    said = repopulate(sheet(f"ns,eth0,10.0.0.1,{A}", *faults), "--yes", expect=2).stderr
    for line, message in enumerate(faults.values(), 3):
        assert f"line {line}: {message}" in said
    assert neighbours("ns") == {}


def test_each_entry_that_the_kernel_refuses_is_reported_and_the_rest_are_written(sheet):
    sh("ip -n ns link set eth0 mtu 1000")  # Too small for IPv6.
    path = sheet(f"ns,eth0,fd00::1,{A}", f"ns,eth0,10.0.0.1,{A}", f"ns,eth0,fd00::2,{A}")
    said = repopulate(path, "--yes", expect=1).stderr
    assert said.count("the kernel refused: Invalid argument") == 2
    assert list(neighbours("ns")) == [("eth0", "10.0.0.1")]
    assert "fd00::2" in neutop("jobs", "log").stdout
    sh("ip -n ns link set eth0 mtu 1500")
    neutop("jobs", "resume", "--yes")
    assert len(neighbours("ns")) == 3


def test_what_somebody_else_changed_after_the_plan_is_skipped(sheet, monkeypatch):
    monkeypatch.setattr("neutop.commands.arp.operation._REREAD_AFTER", 0)
    plan = from_file.plan(sheet(*(f"ns,eth0,10.0.0.{n},{A}" for n in (1, 2, 3, 4))))
    sh(f"ip -n ns neigh add 10.0.0.1 lladdr {B} dev eth0")
    sh(f"ip -n ns neigh add 10.0.0.2 lladdr {A} dev eth0")
    assert Runner().run(plan).state == "failed"
    sh(f"ip -n ns neigh replace 10.0.0.3 lladdr {C} dev eth0")
    assert "10.0.0.3 skipped" in neutop("jobs", "undo", "--yes").stdout
    assert neighbours("ns") == {
        ("eth0", "10.0.0.1"): B,
        ("eth0", "10.0.0.2"): A,
        ("eth0", "10.0.0.3"): C,
    }


STOP_IN_THE_SECOND_BATCH = """
import os, sys
from neutop.node.clients.netlink.neighbours import NeighbourSocket
from neutop.console.cli.main import main
write, calls = NeighbourSocket.write, []
def write_then_stop(table, batch):
    calls.append(write(table, batch))
    if len(calls) == 2:
        os.kill(os.getpid(), int(sys.argv[1]))
    return calls[-1]
NeighbourSocket.write = write_then_stop
sys.exit(main(sys.argv[2:]))
"""


@pytest.mark.parametrize(
    ("number", "state"),
    [(signal.SIGKILL, "interrupted"), (signal.SIGINT, "cancelled"), (signal.SIGHUP, "cancelled")],
)
@pytest.mark.parametrize(("then", "count"), [("resume", 3500), ("undo", 0)])
def test_a_job_that_is_stopped_midway_can_be_resumed_or_undone(sheet, number, state, then, count):
    arguments = str(int(number)), "arp", "repopulate", "--from", sheet(*many(3500)), "--yes"
    # Under nohup or in a background job, SIGHUP or SIGINT would be ignored.
    command = "env", "--default-signal", sys.executable, "-c", STOP_IN_THE_SECOND_BATCH
    subprocess.run([*command, *arguments], capture_output=True)
    assert len(neighbours("ns")) == 2000
    assert show("jobs")[0]["state"] == state
    neutop("jobs", then, "--yes")
    assert len(neighbours("ns")) == count


def test_with_the_journals_disk_full_nothing_is_written(sheet):
    state = Path(os.environ["NEUTOP_STATE_DIR"])
    state.mkdir()
    sh("mount -t tmpfs -o size=16k,mode=700 tmpfs", state)
    try:
        assert "No space left" in repopulate(sheet(*many(2000)), "--yes", expect=3).stderr
        assert neighbours("ns") == {}
    finally:
        sh("umount", state)


def test_a_saved_table_can_be_restored(sheet, tmp_path):
    sh(f"ip -n ns neigh add 10.0.0.1 lladdr {A} dev eth0")
    sh(f"ip -n ns neigh add 10.0.0.2 lladdr {B} dev eth0 nud stale")
    saved = neutop("show", "arp", "--csv").stdout
    sh("ip -n ns neigh flush dev eth0 nud all")
    repopulate("-", "--yes", stdin=saved)
    assert neighbours("ns") == {("eth0", "10.0.0.1"): A}


def test_an_entry_that_was_missing_when_the_table_was_saved_is_skipped(sheet):
    header = neutop("show", "arp", "--csv").stdout.splitlines()[0]
    saved = f"{header}\nns,eth0,10.0.0.1,{A},PERMANENT,ok\nns,eth0,10.0.0.2,,,missing,db,,{B}\n"
    assert "1 rows skipped" in repopulate("-", "--yes", stdin=saved).stdout
    assert neighbours("ns") == {("eth0", "10.0.0.1"): A}


def test_more_namespaces_than_the_limit_on_open_files_are_repaired(sheet, netns):
    names = [f"r{n}" for n in range(40)]
    for name in names:
        netns(name)
    path = sheet(*(f"{name},eth0,10.0.0.1,{A}" for name in names))
    said = repopulate(path, "--yes", prefix=["prlimit", "--nofile=32:32"], expect=3).stderr
    assert "open files, and the limit is 32" in said and show("jobs") == []
    repopulate(path, "--yes", prefix=["prlimit", "--nofile=32:1024"])
    assert all(neighbours(name) for name in names)
