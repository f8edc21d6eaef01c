"""Finds the node's config files, OVSDB and logs, wherever its deployment tool keeps them."""

import logging
import os
import threading
import time
from collections.abc import Callable
from glob import glob

from neutop.node.clients.oslo import Config, directory_files
from neutop.node.clients.processes import ProcessScanner, Service
from neutop.node.common.clock import HOST_CLOCK
from neutop.node.common.debug_log import ignored
from neutop.node.common.errors import BadInput, cannot_open, nearest
from neutop.node.common.options import Options

log = logging.getLogger(__name__)
SNAP = "/var/snap/openstack-hypervisor/common"
# A host that runs its agents in containers may have the packages' unused files as well.
CONFIG_DIRECTORIES = (
    f"{SNAP}/etc/neutron",
    "/var/lib/openstack/neutron-*-agent",
    "/var/lib/config-data/puppet-generated/neutron/etc/neutron",
    "/etc/kolla/neutron-*-agent",
    "/etc/neutron",
)
CONFIG_NAMES = (
    "neutron.conf",
    "[0-9]*.conf",
    "plugins/ml2/ml2_conf.ini",
    "plugins/ml2/openvswitch_agent.ini",
    "ml2_conf.ini",
    "*_agent.ini",
)
_LOG_NAMES = (
    "neutron/*agent.log",
    "nova/nova-compute.log",
    "openvswitch/ovs-vswitchd.log",
    "openvswitch/ovn-controller.log",
    "openvswitch/ovn-northd.log",
    "ovn/ovn-controller.log",
    "ovn/ovn-northd.log",
)
LOG_PATTERNS = (
    *(f"/var/log{below}/{name}" for below in ("", "/kolla", "/containers") for name in _LOG_NAMES),
    "/var/log/pods/*neutron*agent*/*agent*/*.log",
    "/var/log/pods/*/nova-compute/*.log",
    "/var/log/pods/*/openvswitch-vswitchd/*.log",
    f"{SNAP}/log/openvswitch/ovs-vswitchd.log",
)
NOVA_CONFIGS = (
    "/etc/nova/nova.conf",
    "/etc/kolla/nova-compute/nova.conf",
    "/var/lib/config-data/puppet-generated/nova_libvirt/etc/nova/nova.conf",
    f"{SNAP}/etc/nova/nova.conf",
)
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
        if named := self._named_files():
            return self._load(named, "named by the user")
        if service and service.config_files:
            return self._load(service.config_files, f"on the command line of {service.name}")
        running = [s for s in self.services() if s.config_files and s.name != "nova-compute"]
        agents = [each for each in running if each.is_agent]
        # The L2 agent's files go last, as in ``usual_files``.
        chosen = sorted(agents or running, key=lambda each: "openvswitch" in each.name)
        paths = [path for each in chosen for path in each.config_files]
        unique = tuple(dict.fromkeys(path for path in paths if os.path.exists(path)))
        if unique:
            return self._load(unique, "on the command lines of running services")
        return self._load(usual_files(_host_files), "in the usual directories")

    def config_or_empty(self, service: Service | None = None) -> Config:
        """For a source that has defaults. The config source reports the failure."""
        with ignored(OSError, BadInput):
            return self.config(service)
        return Config()

    def nova_config(self) -> Config:
        running = next((s.config_files for s in self.services() if s.name == "nova-compute"), ())
        with ignored(OSError, BadInput):
            return self._load(running or tuple(filter(os.path.isfile, NOVA_CONFIGS)), "of Nova")
        return Config()

    def ovsdb_remotes(self) -> list[str]:
        if self.options.ovsdb:
            return [self.options.ovsdb]
        if rundir := os.environ.get("OVS_RUNDIR"):
            return [f"unix:{rundir}/db.sock"]
        sockets = ["/run/openvswitch/db.sock", f"{SNAP}/run/openvswitch/db.sock"]
        present = [path for path in sockets if os.path.exists(path)] or sockets[:1]
        return [*(f"unix:{path}" for path in present), "tcp:127.0.0.1:6640"]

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
