"""Faults of the control plane and the host, for the cloud lab. Each one ends with its block."""

import os
import re
import signal
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.system import sh, wait_for


def family(pid):
    """A process and all of its descendants."""
    listed = subprocess.run(["pgrep", "--parent", str(pid)], capture_output=True, text=True)
    return [pid, *(each for child in listed.stdout.split() for each in family(int(child)))]


def threads(pid):
    return list(map(int, os.listdir(f"/proc/{pid}/task")))


@contextmanager
def frozen(node, service):
    """The whole service, with its workers."""
    pids = family(node.pid(service))
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


@contextmanager
def frozen_on_host(node, name):
    """A daemon outside the containers, by the name of its pid file."""
    pid = node.sh(f"cat /run/{name}.pid").strip()
    node.sh("kill -STOP", pid)
    try:
        yield
    finally:
        node.sh("kill -CONT", pid)


@contextmanager
def locked_table(node, table):
    """Readers go on, and writers wait."""
    command = [*node.prefix, "mariadb", "--unbuffered", "neutron"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as sql:
        print(f"lock tables {table} read; select 1;", file=sql.stdin, flush=True)
        assert sql.stdout.readline()
        yield


@contextmanager
def starved(node, service):
    """It shares one CPU with a busy loop, and has the lowest weight."""
    pid, cpus = node.pid(service), os.sched_getaffinity(0)
    hog = subprocess.Popen(["taskset", "-c", str(min(cpus)), "sh", "-c", "while :; do :; done"])
    try:
        with cgroup(node, "starved", [pid], {"cpu.shares": 2, "cpu.weight": 1}):
            for each in threads(pid):
                os.sched_setaffinity(each, {min(cpus)})
            yield
    finally:
        hog.kill()
        hog.wait()
        for each in threads(pid):
            os.sched_setaffinity(each, cpus)


def throttled(node, service):
    """To 0.2% of a core."""
    limits = {"cpu.cfs_period_us": 500_000, "cpu.cfs_quota_us": 1000, "cpu.max": "1000 500000"}
    return cgroup(node, "throttled", [node.pid(service)], limits)


@contextmanager
def cgroup(node, name, pids, settings):
    """The lab hides the cgroups from libvirt, so they are mounted only meanwhile. Of the settings,
    those are used that this version of cgroups has."""
    is_v1 = re.search(r"^\d+:(cpu(?:,cpuacct)?):", Path("/proc/self/cgroup").read_text(), re.M)
    top = Path("/sys/fs/cgroup", is_v1[1] if is_v1 else "")
    kind = f"cgroup -o {is_v1[1]}" if is_v1 else "cgroup2"
    with ExitStack() as undo:
        for run in sh, node.sh:
            run("mount -t tmpfs tmpfs /sys/fs/cgroup")
            undo.callback(run, "umount --recursive /sys/fs/cgroup")
            run("mkdir -p", top)
            run(f"mount -t {kind} cgroup", top)
        own = top / f"neutop-test-{name}-{os.getpid()}"
        own.mkdir()
        undo.callback(_remove, own)
        for file, value in settings.items():
            if (own / file).exists():
                (own / file).write_text(str(value))
        for pid in pids:
            (own / "cgroup.procs").write_text(str(pid))
        yield


def _remove(cgroup):
    def is_empty():
        for pid in (pids := (cgroup / "cgroup.procs").read_text().split()):
            subprocess.run(["sh", "-c", f"echo {pid} >{cgroup.parent}/cgroup.procs"], check=False)
        return not pids

    wait_for(is_empty)
    cgroup.rmdir()


@contextmanager
def misconfigured(node, services, text):
    """Adds to each service's config, and restarts it before and after."""
    paths = [
        node.config_dir(each) / ("agent.ini" if each.endswith("-agent") else "neutron.conf")
        for each in services
    ]
    saved = [path.read_text() for path in paths]

    def restart(texts):
        for service, path, content in zip(services, paths, texts, strict=True):
            node.stop(service)
            path.write_text(content)
            node.start(service)

    restart([f"{each}\n{text}\n" for each in saved])
    try:
        yield
    finally:
        restart(saved)
