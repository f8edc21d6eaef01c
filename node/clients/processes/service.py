"""A running daemon: its config, log, sockets, keys and time zone, as its process gives them."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timezone, tzinfo
from functools import cached_property
from glob import glob

from neutop.node.clients import names
from neutop.node.clients.oslo import Config, directory_files
from neutop.node.clients.processes import commands
from neutop.node.clients.processes.process import Process
from neutop.node.common import symlinks
from neutop.node.common.clock import zone_of_rule
from neutop.node.common.debug_log import ignored

_KEY_FLAGS = ("--private-key", "-p"), ("--certificate", "-c"), ("--ca-cert", "-C")


@dataclass(frozen=True)
class Service:
    name: str
    processes: tuple[Process, ...]

    @property
    def pids(self) -> tuple[int, ...]:
        return tuple(each.pid for each in self.processes)

    @property
    def is_agent(self) -> bool:
        return self.name.endswith("-agent")

    @property
    def is_openstack(self) -> bool:
        return self.name.startswith(("neutron-", "nova-"))

    @cached_property
    def process(self) -> Process:
        """The first that still shows its options. A worker's title may not."""
        with_options = (each for each in self.processes if each.option("--config-file"))
        return next(with_options, self.processes[0])

    @property
    def root(self) -> str:
        return self.process.root

    @cached_property
    def config_files(self) -> tuple[str, ...]:
        """In the order in which oslo.config reads them. Each of the two flags replaces only its
        own default."""
        if not self.is_openstack:
            return ()
        process = self.process
        given = list(commands.options(process.words, "--config-file", "--config-dir"))
        found = [
            (flag, path)
            for flag, ending in (("--config-file", ".conf"), ("--config-dir", ".conf.d"))
            if all(flag != used for used, _ in given)
            for path in self._defaults(ending)
        ]
        files: list[str] = []
        for flag, own in (*found, *given):
            if flag == "--config-file":
                files.append(process.path(own))
            else:
                listed = map(os.path.basename, directory_files(process.path(own)))
                files += [process.path(os.path.join(own, name)) for name in listed]
        return tuple(files)

    def _defaults(self, ending: str) -> Iterator[str]:
        project, variables = self.name.partition("-")[0], self.process.environment
        home = variables.get("HOME", "").rstrip("/")
        places = [f"{home}/.{project}", home] if home else []
        places += [f"/etc/{project}", "/etc"]
        places += [
            f"{variables[v]}/etc/{project}" for v in ("SNAP_COMMON", "SNAP") if v in variables
        ]
        for name in project, self.name:
            paths = (f"{place}/{name}{ending}" for place in places)
            if path := next((p for p in paths if os.path.exists(self.process.path(p))), None):
                yield path

    def log_file(self, config: Config) -> str | None:
        """The file that its options name, or else the one that it has open."""
        process = self.process
        if self.is_openstack:
            name = process.option("--log-file", "--logfile") or config.get("DEFAULT", "log_file")
            folder = process.option("--log-dir", "--logdir") or config.get("DEFAULT", "log_dir")
            own = os.path.join(folder, name or f"{self.name}.log") if folder else name
        else:  # Without "=", OVS's flag has no value.
            named = [word for word in process.words if word.startswith("--log-file=")]
            own = named[-1].partition("=")[2] if named else None
        if own and os.path.isfile(process.path(own)):
            return process.lasting_path(own)
        return next(filter(os.path.isfile, process.open_logs()), None)

    def output_file(self) -> str | None:
        """The file that has its standard error, from a redirection or a container runtime."""
        for stream in 2, 1:
            if os.path.isfile(link := f"/proc/{self.process.pid}/fd/{stream}"):
                with ignored(OSError):
                    path = self.process.lasting_path(os.readlink(link))
                    if os.path.samefile(path, link):
                        return path
                return link
        if not self.container:
            return None
        kubelet = glob(f"/var/log/containers/*-{self.container}.log")
        docker = f"/var/lib/docker/containers/{self.container}/{self.container}-json.log"
        return next(filter(os.path.isfile, (*map(os.path.realpath, kubelet), docker)), None)

    @cached_property
    def container(self) -> str | None:
        """The id that Docker, Podman, containerd or CRI-O gave to its container."""
        ids = re.findall(r"[0-9a-f]{64}", " ".join(self.process.cgroups.values()))
        return ids[-1] if ids else None

    @cached_property
    def unit(self) -> str | None:
        """Its own systemd unit, and not one such as docker.service that it only runs under."""
        units = re.findall(r"[^/ ]+\.service", " ".join(self.process.cgroups.values()))
        own = (u for u in units if names.daemon_named(u) or re.search("neutron|nova|devstack", u))
        return next(own, None)

    @cached_property
    def zone(self) -> tzinfo | None:
        """The zone of its log's stamps, by the rules of the C library. None is neutop's own."""
        from zoneinfo import ZoneInfo

        process = self.process
        setting = process.environment.get("TZ")
        if setting is None and not process.root:
            return None
        name = "/etc/localtime" if setting is None else setting.removeprefix(":")
        path = process.path(os.path.join("/usr/share/zoneinfo", name))
        with ignored(OSError, ValueError):
            if not os.path.isfile(path):
                return (
                    zone_of_rule(name)
                    if re.match(r"(<.*>|[A-Za-z]{3,})[-+\d]", name)
                    else timezone.utc
                )
            with open(path, "rb", opener=symlinks.opener) as file:
                return ZoneInfo.from_file(file, name)
        return timezone.utc

    def sockets(self, ending: str) -> list[str]:
        """The unix sockets that it listens on."""
        return [
            each.lasting_path(own)
            for each in self.processes
            for own in each.listening()
            if own.endswith(ending)
        ]

    @property
    def keys(self) -> tuple[str | None, ...]:
        """An OVS or OVN daemon's private key, certificate and CA certificate."""
        given = (self.process.option(*flags) for flags in _KEY_FLAGS)
        # ovsdb-server can take them from a column, which is written "db:...".
        files = (own if own and own != "none" and own[:3] != "db:" else None for own in given)
        return tuple(own and self.process.lasting_path(own) for own in files)
