"""Finds the daemons of Neutron, Nova, OVS and OVN that run on this node."""

import contextlib
import os
import re
import time

from neutop.node.clients.processes.commands import api_named_in, daemon_in, is_wsgi_server, words_of
from neutop.node.clients.processes.process import Process, shares
from neutop.node.clients.processes.service import Service

_SCRIPT = re.compile(r"(?:[^\0 ]*/)?(?:(?:ba|da)?sh|python[\d.]*)\0")
_SCANS_PER_ROUND = 60


class ProcessScanner:
    """A hypervisor has thousands of processes, too many to read at every scan. So each is read
    when it is new, once more in case it had not yet run its program, and then once in 60 scans.
    Services, and scripts that may still become a service, are read at every scan."""

    def __init__(self) -> None:
        self._known: set[str] = set()
        self._watched: dict[str, float] = {}
        """Each is read at every scan, up to the first one after that time."""
        self._scans = 0
        self._daemons: dict[tuple[str, str], tuple[str, Process]] = {}
        """By pid and command line. Each is identified again once in 60 scans."""
        self._services: dict[Service, Service] = {}
        """A service that has not changed keeps what it has already looked up."""

    def services(self) -> list[Service]:
        """Those in this network namespace. Any others belong to some other node."""
        listed, now = os.listdir("/proc"), time.monotonic()
        present = set(listed)
        new = present - self._known
        due = new.union(self._watched, listed[self._scans % _SCANS_PER_ROUND :: _SCANS_PER_ROUND])
        self._known, self._scans = present, self._scans + 1
        self._watched = {pid: until for pid, until in self._watched.items() if until > now}
        self._watched.update(dict.fromkeys(new, now + 2))
        found: dict[str, list[Process]] = {}
        keeps = self._scans % _SCANS_PER_ROUND != 0
        before, self._daemons = self._daemons if keeps else {}, {}
        for pid in sorted(filter(str.isdigit, due & present), key=int):
            line = _command_line(pid)
            name, process = before.get((pid, line), (None, None))
            if not name and (name := daemon_in(line) or _api(pid, line)) and shares(pid, "net"):
                process = Process(int(pid), words_of(line))
            if name and process:
                self._daemons[pid, line] = name, process
                found.setdefault(name, []).append(process)
            if name or _SCRIPT.match(line):
                self._watched[pid] = now + 15  # During an exec, the line is empty.
        services = [Service(name, tuple(each)) for name, each in sorted(found.items())]
        kept = self._services if keeps else {}
        self._services = {each: kept.get(each, each) for each in services}
        return list(self._services.values())


def _api(pid: str, line: str) -> str | None:
    """A WSGI server's title may not say what it serves. The path of its log then does."""
    if not is_wsgi_server(line):
        return None
    logs = ("/".join(path.split("/")[-2:]) for path in Process(int(pid)).open_logs())
    return api_named_in(*logs, " ".join(map(os.path.basename, words_of(line))))


def _command_line(pid: str) -> str:
    with contextlib.suppress(OSError), open(f"/proc/{pid}/cmdline", "rb", buffering=0) as file:
        return file.read(16384).decode(errors="replace")
    return ""  # It has ended, which is too common to log.
