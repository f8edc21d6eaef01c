"""Finds the node's daemons, config files and OVSDB. A running process is asked first."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from glob import glob

from neutop.node.clients.layouts import (
    CONFIG_DIRECTORIES,
    CONFIG_NAMES,
    NOVA_CONFIGS,
    SWITCH_SOCKETS,
)
from neutop.node.clients.oslo import Config, directory_files
from neutop.node.clients.processes import Service
from neutop.node.clients.processes.commands import CENTRAL
from neutop.node.clients.processes.scanner import ProcessScanner
from neutop.node.common.clock import HOST_CLOCK
from neutop.node.common.debug_log import ignored
from neutop.node.common.errors import BadInput, cannot_open, nearest
from neutop.node.common.options import Options

log = logging.getLogger(__name__)
_FRESH_SECONDS = 5


class Discovery:
    """Shared by the sources' threads. Answers are kept for a few seconds."""

    def __init__(self, options: Options) -> None:
        self.options, self.clock = options, HOST_CLOCK
        self._lock = threading.Lock()
        self._scanner = ProcessScanner()
        self._services: list[Service] = []
        self._scanned: float | None = None
        self._configs: dict[tuple[str, ...], tuple[object, Config]] = {}

    def check(self) -> None:
        """Raises BadInput for any file that the user named and that cannot be read."""
        options = self.options
        faults = []
        logs = [log for log in options.logs if log.partition(":")[0] != "journal"]
        keys = filter(None, (options.private_key, options.certificate, options.ca_cert))
        for path in (*options.config_files, *logs, *keys):
            if not os.path.exists(path):
                faults.append(f"{path}: no such file{_near(path)}; check the name")
            elif not os.access(path, os.R_OK):
                faults.append(f"{path}: permission denied; run neutop with sudo")
            elif not (os.path.isfile(path) or os.path.isdir(path) or path == os.devnull):
                faults.append(f"{path} is a pipe or a device; save it to a file, and name that")
        if faults:
            raise BadInput(*faults)
        try:
            self._load(self._named_files(), "named by the user")
        except OSError as error:
            raise cannot_open(error.filename, error) from None

    def services(self, *, fresh: bool = False) -> list[Service]:
        """Those of Neutron, and nova-compute."""
        found = self.daemons(fresh=fresh)
        return [each for each in found if each.is_openstack and each.name not in CENTRAL]

    def daemon(self, name: str) -> Service | None:
        return next((each for each in self.daemons() if each.name == name), None)

    def daemons(self, *, fresh: bool = False) -> list[Service]:
        """The services, and the other daemons that a port can wait for."""
        with self._lock:
            now = time.monotonic()
            if fresh or self._scanned is None or now - self._scanned > _FRESH_SECONDS:
                found = self._scanner.services()
                if found != self._services or self._scanned is None:
                    log.debug("running services, from /proc: %s", found)
                self._services, self._scanned = found, now
            return self._services

    def config(self, service: Service | None = None) -> Config:
        """One service's config, or the node's. Raises OSError or BadInput if it is unreadable."""
        if service and service.name == "nova-compute":
            return self.nova_config()
        if (named := self._named_files()) and not (service and service.name in CENTRAL):
            return self._load(named, "named by the user")
        if service and service.config_files:
            return self._load(service.config_files, f"of {service.name}")
        running = [s for s in self.services() if s.config_files and s.name != "nova-compute"]
        agents = [each for each in running if each.is_agent]
        # The L2 agent's files go last, as in ``usual_files``.
        chosen = sorted(agents or running, key=lambda each: "openvswitch" in each.name)
        paths = [path for each in chosen for path in each.config_files]
        unique = tuple(dict.fromkeys(path for path in paths if os.path.exists(path)))
        if unique:
            return self._load(unique, "of the running services")
        return self._load(usual_files(_host_files), "in the usual directories")

    def config_or_empty(self, service: Service | None = None) -> Config:
        """For a source that has defaults. The config source reports the failure."""
        with ignored(OSError, BadInput):
            return self.config(service)
        return Config()

    def nova_config(self) -> Config:
        running = next((s.config_files for s in self.services() if s.name == "nova-compute"), ())
        with ignored(OSError, BadInput):
            usual = (path for pattern in NOVA_CONFIGS for path in sorted(glob(pattern)))
            return self._load(running or tuple(usual), "of Nova")
        return Config()

    def ovsdb_remotes(self) -> Iterator[str]:
        """The likeliest first. Processes are scanned only if the usual socket was not enough."""
        if self.options.ovsdb:
            yield self.options.ovsdb
            return
        if rundir := os.environ.get("OVS_RUNDIR"):
            yield f"unix:{rundir}/db.sock"
            return
        usual = "/run/openvswitch/db.sock"
        if os.path.exists(usual):
            yield f"unix:{usual}"
        server = self.daemon("ovsdb-server")
        own = server.sockets(".sock") if server else []
        own = own or [path for path in SWITCH_SOCKETS if os.path.exists(path)]
        yield from (f"unix:{path}" for path in own or [usual])
        if configured := self.config_or_empty().get("ovs", "ovsdb_connection"):
            yield configured
        yield "tcp:127.0.0.1:6640"

    def _named_files(self) -> tuple[str, ...]:
        named = self.options.config_files
        return tuple(f for p in named for f in (directory_files(p) if os.path.isdir(p) else [p]))

    def _load(self, paths: tuple[str, ...], origin: str) -> Config:
        stamps = [(each.st_ino, each.st_size, each.st_ctime_ns) for each in map(os.stat, paths)]
        with self._lock:
            cached = self._configs.get(paths)
            if cached is None or cached[0] != stamps:
                if len(self._configs) > 32:  # Paths into containers change at each restart.
                    self._configs.clear()
                log.debug("reading the config files %s: %s", origin, list(paths))
                cached = self._configs[paths] = stamps, Config(paths)
            return cached[1]


def _near(path: str) -> str:
    directory, name = os.path.split(path.rstrip("/"))
    with ignored(OSError):
        return nearest(name, os.listdir(directory or "."))
    return ""


def usual_files(find: Callable[[str], list[str]]) -> tuple[str, ...]:
    """From the first directory that has any. ``find`` lists those in one directory pattern.
    The L2 agent's files go last, so that its settings win: a boot waits for its calls."""
    for directory in CONFIG_DIRECTORIES:
        if paths := find(directory):
            return tuple(sorted(paths, key=lambda path: "openvswitch" in path))
    return ()


def _host_files(pattern: str) -> list[str]:
    paths = []
    for directory in sorted(glob(pattern)):
        os.listdir(directory)  # glob would hide a PermissionError.
        paths += [path for name in CONFIG_NAMES for path in sorted(glob(f"{directory}/{name}"))]
    return paths
