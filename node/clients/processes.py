"""Finds Neutron's running services. Their command lines say where their files are."""

import contextlib
import os
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from neutop.node.clients.names import caller_name as caller_name
from neutop.node.clients.oslo import directory_files
from neutop.node.common.debug_log import ignored
from neutop.node.model.agents import Agents

_SERVICE = re.compile(r"(?:^|/)(neutron-[a-z0-9-]*(?:agent|server|workers)|nova-compute):?$")
_UNIT = re.compile(r"/([^/\n]*(?:neutron|nova|devstack)[^/\n]*\.service)$", re.M)
_SCRIPT = re.compile(r"(?:[^\0 ]*/)?(?:(?:ba|da)?sh|python[\d.]*)\0")
_SCANS_PER_ROUND = 60


@dataclass(frozen=True, slots=True)
class Service:
    name: str
    pids: tuple[int, ...]
    config_files: tuple[str, ...]
    log_file: str | None
    log_dir: str | None
    root: str
    """The prefix that leads into its container's files, if it has one."""
    unit: str | None

    @property
    def is_agent(self) -> bool:
        return self.name.endswith("-agent")


def agents_of(services: Iterable[Service]) -> Agents:
    states = []
    for service in services:
        for pid in service.pids:
            with ignored(OSError), open(f"/proc/{pid}/stat", errors="replace") as file:
                states.append((caller_name(service.name), file.read().rpartition(") ")[2][:1]))
    return _agents(states)


def agents_in_ps(text: str) -> Agents | None:
    """From the output of ``ps aux``. None unless it is complete, and so lists process 1."""
    rows = [line.split(None, 10) for line in text.split("\n")]
    if rows[0][7:8] != ["STAT"] or not any(row[1:2] == ["1"] for row in rows):
        return None
    found = [(service_in(row[10].lstrip("|\\_ ")), row[7][0]) for row in rows if len(row) == 11]
    return _agents([(caller_name(service[0]), state) for service, state in found if service])


def _agents(states: list[tuple[str, str]]) -> Agents:
    """For the name and the state letter of each process."""
    running = frozenset(name for name, state in states if state not in ("Z", "X"))
    return Agents(running, frozenset(name for name, state in states if state == "T"))


class ProcessScanner:
    """A hypervisor has thousands of processes, too many to read at every scan. So each is read
    when it is new, once more in case it had not yet run its program, and then once in 60 scans.
    Services, and scripts that may still become a service, are read at every scan."""

    def __init__(self) -> None:
        self._known: set[str] = set()
        self._watched: dict[str, float] = {}
        """Each is read at every scan, up to the first one after that time."""
        self._scans = 0

    def services(self) -> list[Service]:
        """Those in this network namespace. Any others belong to some other node."""
        listed, now = os.listdir("/proc"), time.monotonic()
        present = set(listed)
        new = present - self._known
        due = new.union(self._watched, listed[self._scans % _SCANS_PER_ROUND :: _SCANS_PER_ROUND])
        self._known, self._scans = present, self._scans + 1
        self._watched = {pid: until for pid, until in self._watched.items() if until > now}
        self._watched.update(dict.fromkeys(new, now + 2))
        found: dict[str, list[tuple[int, list[str]]]] = {}
        for pid in filter(str.isdigit, due & present):
            line = _command_line(pid)
            if (match := service_in(line)) and _shares(pid, "net"):
                found.setdefault(match[0], []).append((int(pid), match[1]))
            if match or _SCRIPT.match(line):
                self._watched[pid] = now + 15  # During an exec, the line is empty.
        return [_service(name, sorted(each)) for name, each in sorted(found.items())]


def _command_line(pid: str) -> str:
    with contextlib.suppress(OSError), open(f"/proc/{pid}/cmdline", "rb", buffering=0) as file:
        return file.read(16384).decode(errors="replace")
    return ""  # It has ended, which is too common to log.


def service_in(line: str) -> tuple[str, list[str]] | None:
    """The service that a command line runs, and the line's words."""
    if "neutron-" not in line and "nova-compute" not in line:
        return None
    # Neutron retitles its processes: "neutron-l3-agent: master process [/usr/bin/... --config...]".
    words = [word.strip("()[]") for word in re.split(r"[\0 =]+", line)]
    program = words[0]
    if "python" in os.path.basename(program):
        program = next((word for word in words[1:] if not word.startswith("-")), "")
    match = _SERVICE.search(program)
    return (match[1], words) if match else None


def _shares(pid: int | str, kind: str) -> bool:
    try:
        return os.readlink(f"/proc/{pid}/ns/{kind}") == os.readlink(f"/proc/self/ns/{kind}")
    except OSError as error:  # Only root can read it. Assume the usual case: shared.
        return isinstance(error, PermissionError)


def _service(name: str, processes: list[tuple[int, list[str]]]) -> Service:
    pid, words = next((each for each in processes if "--config-file" in each[1]), processes[0])
    root = "" if _shares(pid, "mnt") else f"/proc/{pid}/root"
    files: list[str] = []
    paths: dict[str, str] = {}
    for flag, value in pairwise(words):
        path = paths[flag] = root + value if value.startswith("/") else f"/proc/{pid}/cwd/{value}"
        if flag in ("--config-file", "--config-dir"):
            files += [path] if flag == "--config-file" else directory_files(path)
    unit = None
    with ignored(OSError), open(f"/proc/{pid}/cgroup") as file:
        unit = match[1] if (match := _UNIT.search(file.read())) else None
    pids = tuple(each for each, _ in processes)
    log_file, log_dir = paths.get("--log-file"), paths.get("--log-dir")
    return Service(name, pids, tuple(files), log_file, log_dir, root, unit)
