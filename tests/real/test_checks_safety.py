"""However a run ends, the host is as it was."""

import json
import os
import signal
import threading
from pathlib import Path

import pytest

from neutop.commands.checks import scratch
from neutop.commands.checks.check import check
from neutop.commands.jobs.runner import Runner
from neutop.node.common.errors import BadInput
from tests import checking
from tests.checking import CHECKS, footprint, probe_daemons, rows, start
from tests.ovn import frozen
from tests.system import neutop, sh, wait_for

checker = checking.checker
PROBES = [name for name, each in CHECKS.items() if each.probes and "min_tx" not in name]
PAUSED = "arp_responder", "keepalived_ipv6_support", "ovs_vxlan"


def keepaliveds():
    return sum(
        "--dont-fork" in line and "bash" not in line for line in sh("ps -eo args").split("\n")
    )


@pytest.fixture
def paused_run(checker, tmp_path):
    """Starts a run that stays inside its probes, with its bridge and daemon, until released."""
    started, gate = [], f"until [ -e {tmp_path}/go ]; do sleep 0.05; done"

    def begin():
        programs = "ovs-ofctl", "keepalived"
        for program in programs:
            checker.wrap(program, f'touch {tmp_path}/{program}; {gate}; exec $REAL "$@"')
        started.append(start(*PAUSED, "--timeout", 200))
        for program in programs:  # Delete a script only after bash has opened it.
            wait_for((tmp_path / program).exists, 100)
            (checker.programs / program).unlink()
        return started[-1]

    yield begin
    (tmp_path / "go").touch()
    for process in started:
        process.kill()
        process.communicate()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_cleans_up_and_passes_nothing_unfinished(ovs, paused_run, number):
    before, run = footprint(), paused_run()
    assert "neutop-scratch" in ovs.vsctl("--columns=external_ids list Bridge")
    run.send_signal(number)
    printed, _ = run.communicate(timeout=100)
    assert run.returncode == 130
    assert {(r["result"], r["reason"]) for r in json.loads(printed)["rows"][:2]} == {
        ("error", "interrupted")
    }
    wait_for(lambda: not probe_daemons())
    assert footprint() == before


def test_a_run_says_what_it_will_make_before_it_makes_anything(ovs):
    with frozen(ovs.server):  # No bridge can be made yet.
        run = start("ovs_patch", "--timeout", 200)
        said = next((line for line in run.stderr if "This run" in line), "")
        assert run.poll() is None
    printed, _ = run.communicate(timeout=100)
    assert "will make and then remove: an OVS bridge with no uplink. It removes" in said
    assert json.loads(printed)["rows"][0]["result"] == "pass"


def test_the_run_after_a_kill_removes_the_leftovers_unless_it_is_read_only(ovs, paused_run):
    ovs.add_bridge("neutop-mine")
    before, run = footprint(), paused_run()
    run.kill()
    run.wait()
    neutop("check", "ipset_installed", "--read-only")
    assert probe_daemons() and footprint()["links"] != before["links"]
    assert "removed bridge neutop-" in neutop("check", "ipset_installed").stderr
    wait_for(lambda: not probe_daemons())
    assert footprint() == before


def test_a_real_keepalived_that_a_killed_run_left_is_ended(checker):
    checker.wrap("keepalived", 'sed -i s/192.0.2.10/192.0.2.99/ $6; exec $REAL "$@"')
    before = set(os.listdir("/run"))
    with start("keepalived_ipv6_support", "--timeout", 200) as run:
        wait_for(lambda: keepaliveds() == 2, 100)
        run.kill()
    assert keepaliveds() == 2
    assert checker.run() == []
    wait_for(lambda: not keepaliveds())
    assert set(os.listdir("/run")) == before


def test_two_runs_at_once_do_not_disturb_each_other(ovs, paused_run, tmp_path):
    before, first = footprint(), paused_run()
    assert {row["result"] for row in rows(*PROBES).values()} == {"pass"}
    (tmp_path / "go").touch()
    printed, _ = first.communicate(timeout=100)
    assert first.returncode == 0 and len(json.loads(printed)["rows"]) == len(PAUSED), printed
    wait_for(lambda: not probe_daemons())
    assert footprint() == before


def test_a_frozen_vswitchd_times_probes_out_and_no_rows_are_left(ovs, checker):
    before = footprint()
    with frozen(ovs.vswitchd):
        found = checker.run("ovs_patch", "arp_responder", timeout=1)
        assert [each.result for each in found] == ["error", "error"]
        assert footprint()["rows"] == before["rows"]
    ovs.vsctl("set open . external_ids:awake=yes")
    assert footprint() == before


def test_a_frozen_ovsdb_delays_no_other_check(ovs, checker, monkeypatch):
    monkeypatch.setattr(scratch, "_FIND_SECONDS", 0.1)
    before = footprint()
    with frozen(ovs.server):
        found = checker.run("ovs_patch", "ovsdb_native", "bridge_firewalling", timeout=0.5)
    assert [each.result for each in found] == ["error", "error", "pass"]
    assert footprint() == before


def test_a_bridge_that_cannot_be_removed_is_reported_and_removed_later(ovs, checker):
    @check(why="-", fix="-", probes=True)
    def lose_the_server(host):
        name = host.scratch.bridge(host.ovsdb)
        ovs.stop_server()
        return name

    before = footprint()
    made, cleanup = checker.run(lose_the_server)
    assert (cleanup.name, cleanup.result) == ("scratch_cleanup", "error")
    assert made.reason in cleanup.reason
    ovs.start()
    assert checker.run() == []
    wait_for(lambda: footprint() == before)


def test_a_program_that_hangs_is_killed_with_its_children(checker, tmp_path):
    child = tmp_path / "child"
    checker.wrap("ipset", f"sleep 600 & echo $! >{child}; wait")

    def timed_out_after_the_child_started():
        checker.expect("ipset_installed", "error", "timed out", timeout=1)
        return child.exists() and child.read_text().strip()

    pid = wait_for(timed_out_after_the_child_started)
    wait_for(lambda: not Path("/proc", pid).exists())


def test_checks_run_in_parallel_and_one_that_breaks_stops_no_other(checker):
    meeting = threading.Barrier(2)

    def declared(name, function):
        function.__name__ = name
        return check(why="-", fix="-")(function)

    found = checker.run(
        declared("crashes", lambda host: 1 / 0),
        declared("says_nothing", lambda host: None),
        declared("one", lambda host: f"met {meeting.wait(20)}"),
        declared("other", lambda host: f"met {meeting.wait(20)}"),
    )
    assert [each.result for each in found] == ["error", "error", "pass", "pass"]


def test_a_check_that_ignores_its_deadline_times_out(checker):
    release = threading.Event()
    stuck = check(why="-", fix="-")(lambda host: str(release.wait(200)))
    checker.expect(stuck, "error", "timed out", timeout=0.01)
    release.set()


@pytest.mark.parametrize("option", ["--read-only", "--dry-run"])
def test_forbidden_probes_are_skipped_and_nothing_is_written(ovs, option, tmp_path):
    written = ovs.vsctl("get open . next_cfg")
    found = rows(*PROBES, "ovsdb_native", option)
    assert found.pop("ovsdb_native")["result"] == "pass"
    assert {(r["result"], r["reason"]) for r in found.values()} == {
        ("skip", f"{option} forbids probes")
    }
    assert ovs.vsctl("get open . next_cfg") == written
    assert not (tmp_path / "state").exists()


def test_read_only_also_stops_a_check_that_does_not_declare_its_probe(checker):
    undeclared = check(why="-", fix="-")(lambda host: str(host.scratch.directory()))
    checker.expect(undeclared, "skip", "--read-only", read_only=True)
    with pytest.raises(BadInput, match="--read-only"):
        Runner(read_only=True).probe(object)


def test_without_the_right_to_make_namespaces_a_probe_is_an_error():
    without_sys_admin = "setpriv", "--bounding-set=-sys_admin", "--inh-caps=-sys_admin"
    (row,) = rows("iproute2_vxlan", expect=1, prefix=without_sys_admin).values()
    assert (row["result"], row["fix"]) == ("error", "Run neutop with sudo.")
