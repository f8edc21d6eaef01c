"""``probe`` on a real OVN chassis, and its saved runs."""

import json
import signal
import socket
import subprocess
from contextlib import contextmanager

import pytest

from tests.balancers import SAMPLES, lengthen_timeout
from tests.checking import footprint
from tests.ovn import NEW
from tests.system import NEUTOP, neutop, wait_for

PHASES = ["add_ports", "bind_port", "ping_port", "port_up", "iteration"]
one_release = pytest.mark.parametrize("ovn", [NEW], indirect=True)


@pytest.fixture
def chassis(ovs, ovn):
    """Gives all that a probe could leave behind."""
    ovn.start_controller(ovs).nbctl("--wait=hv ls-add theirs -- lsp-add theirs vm")
    return lambda: footprint() | {"logical": ovn.nbctl("show")}


@contextmanager
def under_way(*arguments):
    command = [NEUTOP, "probe", "--yes", "--iterations", "500", *map(str, arguments)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        try:
            wait_for(lambda: any(name.endswith("-2") for _, name in socket.if_nameindex()), 60)
            yield run
        finally:
            run.kill()


def test_it_measures_each_phase_with_no_other_program_and_leaves_nothing(ovn, chassis, tmp_path):
    before, saved = chassis(), tmp_path / "run.json"
    asked = "--iterations", 3, "--ports", 2, "--save", saved, "--json", "--yes"
    printed = neutop("probe", *asked, env={"NEUTOP_STATE_DIR": str(tmp_path / "state")}).stdout
    result = json.loads(printed)
    assert result == json.loads(saved.read_text()) and saved.stat().st_mode & 0o777 == 0o600
    assert [(r["phase"], r["count"], r["failed"]) for r in result["table"]] == [
        (phase, 3, 0) for phase in PHASES
    ]
    assert chassis() == before
    assert ovn.nbctl("get NB_Global . nb_cfg").strip() == "2"


@one_release
def test_iterations_whose_pings_are_dropped_are_counted_as_failed(ovn, chassis):
    before = chassis()
    with under_way("--timeout", 1.5) as run:
        ovn.nbctl("acl-add neutop-probe-node-1 to-lport 1000 icmp4 drop")
        printed, said = run.communicate(timeout=100)
    failed = {line.split()[0]: line.split()[-1] for line in printed.splitlines()[-5:]}
    assert failed == dict.fromkeys(PHASES, "0") | {"ping_port": "3", "iteration": "3"}
    assert run.returncode == 1 and "no ping from 198.18" in said and "3 in a row" in said
    assert chassis() == before


@one_release
def test_ctrl_c_cleans_up_and_a_second_probe_keeps_off(chassis, tmp_path):
    before = chassis()
    with under_way() as run:
        elsewhere = {"NEUTOP_STATE_DIR": str(tmp_path / "other")}
        run.send_signal(signal.SIGSTOP)
        assert "another probe" in neutop("probe", "--yes", expect=1, env=elsewhere).stderr
        run.send_signal(signal.SIGINT)
        run.send_signal(signal.SIGCONT)
        printed, said = run.communicate(timeout=100)
    assert "cancelled" in said and printed.splitlines()[-1].split()[::9] == ["iteration", "0"]
    assert chassis() == before


@one_release
@pytest.mark.parametrize("cure", ["jobs undo", "probe --iterations 1"])
def test_what_a_killed_probe_left_is_removed(chassis, cure):
    before = chassis()
    with under_way():
        pass
    assert chassis()["rows"] != before["rows"]
    assert "remove logical switch neutop-probe-node-1" in neutop(*cure.split(), "--yes").stdout
    wait_for(lambda: chassis() == before)


@one_release
def test_a_node_that_brings_no_port_up_says_so_and_a_resume_measures(ovs, ovn, chassis, tmp_path):
    before, saved = chassis(), tmp_path / "run.json"
    neutop("probe", "--read-only", expect=2)
    ovn.appctl("ovn-controller", "debug/pause")
    asked = "--yes", "--iterations", 1, "--timeout", 1, "--save", saved
    assert "first port did not come up" in neutop("probe", *asked, expect=1).stderr
    assert chassis() == before and not saved.exists()
    ovn.appctl("ovn-controller", "debug/resume")
    lengthen_timeout()
    assert "median" in neutop("jobs", "resume", "--yes").stdout
    assert chassis() == before and saved.exists()


def test_saved_runs_of_version_1_are_shown_and_compared(tmp_path):
    sample, slower = SAMPLES / "probe-v1.json", tmp_path / "slower.json"
    result = json.loads(sample.read_text())
    for each in result["measurements"]:
        each["seconds"] *= 2
    result["measurements"][-1]["failed"] = True
    slower.write_text(json.dumps(result))
    assert json.loads(neutop("probe", "show", sample, "--json").stdout)["table"] == result["table"]
    rows = [line.split() for line in neutop("probe", "compare", sample, slower).stdout.splitlines()]
    assert [(row[0], row[3], row[6]) for row in rows[3:]] == [(p, "+100%", "+100%") for p in PHASES]
    assert rows[-1][-2:] == ["0/3", "1/3"]
