"""How much CPU a process gets, and whether it is held back."""

import os
import re
import time
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from neutop.node.clients.processes.process import Process, read
from neutop.node.common.debug_log import ignored

_CGROUPS = "/sys/fs/cgroup"
_MOST_THREADS = 64


class Thread(NamedTuple):
    state: str
    """The kernel's letter."""
    ran: float
    waited: float
    """Seconds on a run queue. The kernel adds a wait only when it ends."""


class Limit(NamedTuple):
    cgroup: str
    cores: float
    periods: int
    throttled: int


def _line(path: str) -> str:
    """Like ``read``, for a file of one short line, in half the time. A sample reads hundreds."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return os.read(descriptor, 4096).decode(errors="replace")
        finally:
            os.close(descriptor)
    except OSError:
        return ""


def _stat(path: str) -> list[str]:
    return _line(f"{path}/stat").rpartition(") ")[2].split()


def started(pid: int) -> float | None:
    fields = _stat(f"/proc/{pid}")
    if len(fields) < 20:
        return None
    age = time.clock_gettime(time.CLOCK_BOOTTIME) - int(fields[19]) / os.sysconf("SC_CLK_TCK")
    return float(round(time.time() - age))


def threads(pid: int, *, every: bool) -> dict[int, Thread]:
    """Without ``every``, only the main thread."""
    ids = [pid]
    if every:
        with ignored(OSError):
            ids = sorted(map(int, os.listdir(f"/proc/{pid}/task")))[:_MOST_THREADS]
    return {each: found for each in ids if (found := thread_of(pid, each))}


def thread_of(pid: int, id: int) -> Thread | None:
    """Its times are 0 on a kernel that does not keep them."""
    path = f"/proc/{pid}/task/{id}"
    if not (fields := _stat(path)):
        return None
    ran, waited, *_ = _line(f"{path}/schedstat").split() or ("0", "0")
    return Thread(fields[0], int(ran) / 1e9, int(waited) / 1e9)


def cpu_times(pid: int) -> dict[int, tuple[int, float]]:
    """Each thread's id and time, by the number that it has inside its container."""
    found = {}
    for id, thread in threads(pid, every=True).items():
        numbers = re.search(r"^NSpid:.*?(\d+)$", read(f"/proc/{pid}/task/{id}/status"), re.M)
        found[int(numbers[1]) if numbers else id] = id, thread.ran
    return found


def sleeps_in(pid: int) -> str:
    """The kernel's function in which it sleeps, if the kernel says."""
    return read(f"/proc/{pid}/wchan").strip().removeprefix("0")


def _directories(process: Process, controller: str) -> Iterator[tuple[str, str]]:
    """Its cgroup for that controller, and each parent: the name, and the directory."""
    own = next((each for each in process.cgroups if controller in each.split(",")), "")
    path = PurePosixPath(process.cgroups.get(own, "/"))
    for each in (path, *path.parents)[:-1]:
        yield str(each), f"{_CGROUPS}/{own}{each}"


def cpu_limits(process: Process) -> list[Limit]:
    limits = []
    for name, directory in _directories(process, "cpu"):
        quota = read(f"{directory}/cpu.max").split() or [
            read(f"{directory}/cpu.cfs_{each}_us").strip() for each in ("quota", "period")
        ]
        if len(quota) == 2 and all(map(str.isdecimal, quota)):
            counts = dict(re.findall(r"(\w+) (\d+)", read(f"{directory}/cpu.stat")))
            periods, throttled = (int(counts.get(k, 0)) for k in ("nr_periods", "nr_throttled"))
            limits.append(Limit(name, int(quota[0]) / int(quota[1]), periods, throttled))
    return limits


def frozen_cgroup(process: Process) -> str | None:
    """As after `docker pause` or `systemctl freeze`. A child's state includes its parents'."""
    for name, directory in _directories(process, "freezer"):
        state = read(f"{directory}/cgroup.events") or read(f"{directory}/freezer.state")
        return name if "frozen 1" in state or state.startswith("FROZEN") else None
    return None
