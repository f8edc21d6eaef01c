"""Real processes that are stopped, throttled, killed for memory or closed to py-spy."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from neutop.commands.recorder import store
from neutop.console.context import Context
from neutop.node.common.options import Options
from neutop.node.model.stacks import BOOT_STACKS, Wait
from neutop.node.model.status import Gap
from neutop.node.sources import discover
from tests import loads
from tests.ovn import frozen
from tests.system import NEUTOP, neutop, sh, show, wait_for

IDLE = "import time; print(flush=True); time.sleep(600)"


@contextmanager
def agent(tmp_path, code=IDLE, interpreter=sys.executable):
    """A Python process with the name of an agent."""
    script = tmp_path / "neutron-metering-agent"
    script.write_text(code)
    with subprocess.Popen([interpreter, script], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            yield process
        finally:
            process.kill()


def faults(*options):
    return {row["code"]: row for row in show("findings", *options) if row["severity"] != "info"}


@contextmanager
def cgroup(controller, settings):
    """The sandbox's /sys has no cgroups, so they are mounted as the host has them."""
    own = Path("/proc/self/cgroup").read_text()
    v1 = re.search(rf"^\d+:({controller}(?:,\w+)?):(.*)", own, re.M)
    top = Path("/sys/fs/cgroup", v1[1] if v1 else "")
    sh("mount -t tmpfs tmpfs /sys/fs/cgroup")
    top.mkdir(exist_ok=True)
    sh(f"mount -t {f'cgroup -o {v1[1]}' if v1 else 'cgroup2'} cgroup", top)
    made = Path(f"{top}{v1[2] if v1 else ''}", f"neutop-test-{time.time_ns()}")
    made.mkdir()
    try:
        for name, value in settings.items():
            if (made / name).exists():
                (made / name).write_text(value)
        yield made
    finally:
        wait_for(lambda: not (made / "cgroup.procs").read_text())
        made.rmdir()
        sh("umount --recursive /sys/fs/cgroup")


def test_a_stopped_vswitchd_is_critical_and_sets_the_exit_status(ovs):
    assert faults() == {}
    neutop("show", "findings", "--fail-on", "warning")
    (pid,) = (row["pid"] for row in show("daemons") if row["name"] == "ovs-vswitchd")
    os.kill(pid, signal.SIGSTOP)
    try:
        found = faults()["daemon-stopped"]
        assert (found["subject"], found["evidence"]) == (
            "ovs-vswitchd",
            [f"/proc/{pid}/stat: state T"],
        )
        neutop("show", "findings", "--fail-on", "CRITICAL", expect=1)
    finally:
        os.kill(pid, signal.SIGCONT)


def test_a_vswitchd_that_was_killed_is_critical_with_no_log(ovs):
    ovs.vswitchd.kill()
    ovs.vswitchd.wait()
    try:
        assert faults()["vswitchd-dead"]["summary"] == "does not run"
    finally:
        ovs.start_vswitchd().add_bridge("br-new")  # A clean exit then removes its devices.


def test_a_node_that_cannot_be_read_does_not_pass_as_healthy():
    assert (
        "could not be read" in neutop("show", "findings", "--fail-on", "critical", expect=3).stderr
    )
    assert "findings" in neutop("show", "ports", "--fail-on", "critical", expect=2).stderr


def test_a_daemon_that_its_cgroup_throttles(tmp_path):
    limits = {"cpu.cfs_quota_us": "2000", "cpu.max": "2000 100000"}
    with (
        cgroup("cpu", limits) as limited,
        agent(tmp_path, "print(flush=True)\nwhile 1: pass") as it,
    ):
        (limited / "cgroup.procs").write_text(str(it.pid))
        (row,) = wait_for(lambda: [r for r in show("daemons") if (r["throttled"] or 0) >= 0.5])
        assert (row["limit"], Path(row["cgroup"]).name) == (0.02, limited.name)


def test_a_period_that_is_longer_than_the_sample_does_not_hide_the_limit(tmp_path):
    limits = {"cpu.cfs_period_us": "1000000", "cpu.cfs_quota_us": "2000", "cpu.max": "2000 1000000"}
    with (
        cgroup("cpu", limits) as limited,
        agent(tmp_path, "print(flush=True)\nwhile 1: pass") as it,
    ):
        (limited / "cgroup.procs").write_text(str(it.pid))
        wait_for(lambda: re.search(r"nr_throttled [3-9]", (limited / "cpu.stat").read_text()))
        for _ in range(3):  # A period ends within some samples, and not within others.
            (row,) = (r for r in show("daemons") if r["limit"] == 0.002)
            assert row["throttled"] >= 0.5


def test_a_kill_for_memory_from_before_neutop_started():
    limits = dict.fromkeys(["memory.limit_in_bytes", "memory.max"], "30M")
    with cgroup("memory", limits | {"memory.swappiness": "0", "memory.swap.max": "0"}) as small:
        name = "open('/proc/self/comm', 'w').write('neutop-test')"
        code = f"open('{small}/cgroup.procs', 'w').write('0'); {name}; b'x' * 200_000_000"
        assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGKILL
    unmasked = ["unshare", "--mount", "sh", "-c", 'umount /dev/kmsg && exec "$@"', "sh"]
    rows = show("findings", "--filter", "code=oom-kill neutop-test", prefix=unmasked)
    assert [row["severity"] for row in rows] == ["info"]  # It is no VM and no network daemon.
    assert "Killed process" in rows[0]["evidence"][-1]


def test_the_pressure_is_the_kernels_and_unknown_without_it():
    unmasked = ["unshare", "--mount", "sh", "-c", 'umount /proc/pressure && exec "$@"', "sh"]
    assert {row["resource"] for row in show("pressure", prefix=unmasked)} == {"cpu", "io", "memory"}
    assert "Unknown" in neutop("show", "pressure").stdout


def test_a_refusal_by_the_kernel_is_the_health_of_the_source(tmp_path):
    without = ["setpriv", "--bounding-set=-sys_ptrace", "--inh-caps=-sys_ptrace"]
    with agent(tmp_path):
        for prefix, state in ((), "live"), (without, "denied"):
            done = neutop("show", "stacks", "--json", prefix=prefix, expect=(0, 3))
            (health,) = json.loads(done.stdout)["sources"]
            assert (health["state"], done.returncode) == (state, 3 * (state == "denied"))
        assert "CAP_SYS_PTRACE" in done.stderr


def test_stacks_are_read_without_pausing_or_locals_and_only_when_wanted(tmp_path):
    log = tmp_path / "debug.log"
    with agent(tmp_path):
        for arguments in ("daemons",), ("findings", "--no-stacks"), ("stacks", "--no-stacks"):
            neutop("show", *arguments, "--debug-log", log, expect=(0, 3))
        assert "py-spy dump" not in log.read_text()
        neutop("show", "stacks", "--debug-log", log)
    (command,) = re.findall(r"py-spy dump (.*) --pid", log.read_text())
    assert command.split() == ["--nonblocking", "--json"]


def test_a_sample_that_failed_is_a_gap_only_while_stacks_are_wanted(tmp_path):
    os.mkfifo(tmp_path / "never")
    not_python = shutil.copy("/bin/bash", tmp_path / "python3")
    feed = Context(discover(Options())).live_feed(["stacks"])

    def gaps(*topics):
        feed.want(topics)
        feed.pump()
        return [each.reason for each in feed.node.all(Gap).values()]

    with agent(tmp_path, f"echo; read <{tmp_path}/never", not_python), feed:
        (reason,) = wait_for(lambda: gaps(BOOT_STACKS), 60, 0.5)
        assert reason.startswith("the stacks of neutron-metering-agent cannot be read")
        wait_for(lambda: not gaps(), 60, 0.5)


def querying_agent(tmp_path, seconds):
    """Its loop sends queries, each of which takes that long."""
    driver = tmp_path / "site-packages/pymysql"
    driver.mkdir(parents=True)
    (driver / "__init__.py").write_text(f"import time\ndef query(): time.sleep({seconds})")
    code = f"import sys; sys.path.insert(0, '{driver.parent}'); import pymysql; print(flush=True)"
    return agent(tmp_path, f"{code}\ndef rpc_loop():\n  while True: pymysql.query()\nrpc_loop()")


@pytest.mark.parametrize(("seconds", "waits"), [(0.02, []), (600, ["database"])])
def test_a_series_of_quick_queries_is_not_one_wait(tmp_path, seconds, waits):
    with querying_agent(tmp_path, seconds):
        assert [row["on"] for row in show("stacks")] == waits


def test_unattended_a_wait_is_followed_without_py_spy_until_its_thread_runs(tmp_path, caplog):
    caplog.set_level("DEBUG", "neutop.node.clients.stacks")
    feed = Context(discover(Options())).live_feed(["stacks"], unattended=True)

    def open_waits():
        feed.want([BOOT_STACKS])
        feed.pump()
        return [each for each in feed.node.all(Wait).values() if not each.over]

    with querying_agent(tmp_path, 600) as process, feed:
        wait_for(lambda: [each for each in open_waits() if each.seconds > 22], 60, 0.5)
        assert caplog.text.count("py-spy dump") == 2
        (first,) = open_waits()
        process.send_signal(signal.SIGSTOP)  # With SIGCONT, this makes its thread run.
        process.send_signal(signal.SIGCONT)
        wait_for(lambda: first.key not in [each.key for each in open_waits()], 30, 0.5)


def test_no_signal_goes_to_a_process_that_would_die_of_it(tmp_path):
    with agent(tmp_path) as process:
        assert "does not catch" in neutop("threads", "metering-agent", "--yes", expect=2).stderr
        assert "did you mean metering-agent" in neutop("threads", "meterin-agent", expect=2).stderr
        assert process.poll() is None


@contextmanager
def recorder(*options):
    command = NEUTOP, "record", "--flight", "--no-api", *options
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "recording to" in process.stderr.readline()
            yield
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.mark.parametrize("daemon", ["ovs-vswitchd", "ovsdb-server"])
def test_a_stopped_switch_comes_before_a_boot_that_was_fine(ovs, daemon):
    port, logs = loads.id_of(0), loads.boots(Path("/var/log/neutron"), 1)
    tap = f"tap{port[:11]}"
    sh(f"ip tuntap add {tap} mode tap")
    ovs.vsctl(f"add-port br-int {tap} tag=1 -- set Interface {tap} external_ids:iface-id={port}")
    try:
        with frozen(ovs.server if daemon == "ovsdb-server" else ovs.vswitchd):
            why = neutop("why", port, "--json", "--timeout", 3600, expect=1)
            trace = neutop("trace", port, "gateway", "--timeout", 3600, expect=3)
    finally:
        shutil.rmtree(logs)
        sh("ip link del", tap)
    (row,) = json.loads(why.stdout)["rows"]
    assert (row["cause"], row["now"][0]["result"]) == ("daemon-stopped", "unknown")
    assert row["verdict"].startswith(f"Now {daemon} is stopped") and "SIGCONT" in row["cure"]
    assert f"{daemon} is stopped by a signal" in trace.stderr


def test_why_uses_what_the_flight_recorder_saw_also_after_its_restart(ovs, tmp_path):
    port, tap = "5a1c0de0-1111-4222-8333-444455556666", "tap5a1c0de0-11"
    (pid,) = (row["pid"] for row in show("daemons") if row["name"] == "ovs-vswitchd")

    def recorded(view, filter):
        done = neutop(
            "show", view, "--json", "--filter", filter, "--replay", store.directory(), expect=(0, 2)
        )
        return done.stdout and json.loads(done.stdout)["rows"]

    with recorder():
        assert "already runs" in neutop("record", "--flight", expect=2).stderr
        wait_for(lambda: recorded("sources", "name=ovsdb state=live"))
        sh(f"ip tuntap add {tap} mode tap")
        os.kill(pid, signal.SIGSTOP)
        try:
            ids = f"external_ids:iface-id={port}"
            ovs.vsctl(f"--no-wait add-port br-int {tap} -- set Interface {tap} {ids}")
            wait_for(
                lambda: [r for r in recorded("boots", "cause=daemon-stopped") if r["seconds"] > 14],
                60,
                1,
            )
        finally:
            os.kill(pid, signal.SIGCONT)
        ovs.vsctl(f"set Interface {tap} external_ids:ovn-installed=true")
        wait_for(lambda: recorded("boots", "outcome=up"))
    with recorder():
        wait_for(lambda: len(store.files(store.directory())) == 2)
    store.files(store.directory())[0].unlink()
    (row,) = json.loads(neutop("why", port, "--json", expect=1).stdout)["rows"]
    assert (row["outcome"], row["cause"]) == ("up", "link-down")  # Nobody has set its tap up.
    assert "ovs-vswitchd was stopped" in row["verdict"]
    assert "ovs-vswitchd was stopped" in neutop("report", "--markdown", "--checks", "none").stdout
    without = os.environ | {"NEUTOP_STATE_DIR": str(tmp_path / "empty")}
    assert "was stopped" not in neutop("why", port, expect=(0, 1), env=without).stdout
    sh(f"ip link del {tap}")


@pytest.mark.parametrize(("age", "size", "kept"), [(0, 16_000_000, 10), (3 * 3600, 1000, 8)])
def test_the_store_keeps_a_day_and_has_room_for_its_next_file(tmp_path, age, size, kept):
    now = time.time()
    for number in range(1, 31):
        path = tmp_path / f"{int(now - number * (age or 60))}.neutop"
        with path.open("wb") as file:
            file.truncate(size)
        os.utime(path, (now - number * age + 60,) * 2)
    following = store.next_file(tmp_path, now, store.MOST_BYTES)
    assert len(store.files(tmp_path)) == kept and following > store.files(tmp_path)[-1]
    assert kept * size + 2 * store.FILE_BYTES <= store.MOST_BYTES
