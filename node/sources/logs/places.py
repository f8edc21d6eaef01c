"""Which logs to read: those that the user named, or else those of the node's agents."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import tzinfo
from glob import escape, glob

from neutop.node.clients import journald
from neutop.node.clients.discovery import Discovery
from neutop.node.clients.layouts import LOG_PATTERNS, POD_LOGS
from neutop.node.clients.names import daemon_named
from neutop.node.clients.oslo import Config
from neutop.node.clients.processes import Service, caller_name
from neutop.node.clients.processes.process import is_same_file


@dataclass
class Places:
    files: dict[str, str] = field(default_factory=dict)
    """Each path, with the name of the service that writes it."""
    journal_matches: list[str] = field(default_factory=list)
    servers: dict[str, str] = field(default_factory=dict)
    """The same as ``files``, for logs that are about every node. Only their errors are read."""
    zones: dict[str, tzinfo] = field(default_factory=dict)
    """By service, where its process says which zone it writes in."""


def named(logs: tuple[str, ...]) -> Places:
    places = Places()
    for log in logs:
        word, _, unit = log.partition(":")
        if word == "journal":
            usual = journald.daemon_matches(journald.USUAL_DAEMONS)
            places.journal_matches += journald.unit_matches(unit) if unit else usual
        else:
            paths = sorted(glob(f"{escape(log)}/*.log*")) if os.path.isdir(log) else [log]
            places.files.update((os.path.abspath(path), writer(path)) for path in paths)
    return places


def discovered(discovery: Discovery) -> Places:
    places, has_own_log = Places(), set()
    daemons = {caller_name(each.name): each for each in discovery.daemons() if _is_read(each)}
    for name, daemon in daemons.items():
        config = discovery.config_or_empty(daemon) if daemon.is_openstack else Config()
        if daemon.is_openstack and daemon.zone:
            places.zones[name] = daemon.zone
        if path := daemon.log_file(config):
            has_own_log.add(name)
        if path := path or (daemon.output_file() if _prints(daemon) else None):
            places.files[path] = name
    _add_servers(discovery, places)
    # A daemon that has stopped still has a log, and that log is the most useful one.
    usual: dict[str, list[str]] = {}
    for path in sorted(path for pattern in LOG_PATTERNS for path in glob(pattern)):
        usual.setdefault(writer(path), []).append(path)
    for name in usual.keys() - has_own_log:
        for path in without_echoes(usual[name]):
            places.files.setdefault(path, name)
    if journald.present():
        places.journal_matches = _journal_matches(daemons, set(places.files.values()))
    return places


def _add_servers(discovery: Discovery, places: Places) -> None:
    """A worker's title is not that of its master, and both have the same log."""
    for daemon in filter(_is_server, discovery.daemons()):
        name = daemon_named(daemon.name) or daemon.name
        path = daemon.log_file(discovery.config_or_empty(daemon)) or daemon.output_file()
        if path and not any(is_same_file(path, it) for it in (*places.files, *places.servers)):
            places.servers[path] = name
            places.zones.update({name: daemon.zone} if daemon.zone else {})


def _is_read(daemon: Service) -> bool:
    return daemon.is_agent or daemon.name == "nova-compute" or daemon.name.startswith("ov")


def _is_server(daemon: Service) -> bool:
    return daemon.is_openstack and not _is_read(daemon)


def _prints(daemon: Service) -> bool:
    """Whether its standard error can have its log."""
    return not {"--detach", "-vconsole:off", "-vconsole:emer"} & set(daemon.process.words)


def _journal_matches(running: dict[str, Service], in_files: set[str]) -> list[str]:
    """Nothing for a daemon that has a file, because the journal may have the same lines."""
    wanted = {name: each for name, each in running.items() if name not in in_files}
    units = [f"_SYSTEMD_UNIT={each.unit}" for each in wanted.values() if each.unit]
    units += [f"CONTAINER_ID_FULL={each.container}" for each in wanted.values() if each.container]
    stopped = () if any(name.endswith("-agent") for name in in_files) else journald.USUAL_DAEMONS
    names = sorted({*wanted, *stopped} - in_files)
    units += (
        ["SYSLOG_IDENTIFIER=dnsmasq-dhcp"]
        if "dhcp-agent" in running and "dnsmasq" not in in_files
        else []
    )
    return [*units, *journald.daemon_matches(names)]


def without_echoes(paths: Iterable[str]) -> list[str]:
    """Of one daemon's logs. In a pod, an OVS daemon's output is a copy of its log file."""
    paths = list(paths)
    own = [path for path in paths if not path.startswith(POD_LOGS)]
    return own if own and writer(own[0]).startswith("ov") else paths


def writer(path: str) -> str:
    name = caller_name(path)
    if not re.fullmatch(r"\d+", name):
        return name
    # The kubelet's layout is NAMESPACE_POD_UID/CONTAINER/NUMBER.log.
    pod, container = os.path.split(os.path.dirname(path))
    in_ovn = container in ("controller", "northd") and f"ovn-{container}" in os.path.basename(pod)
    return f"ovn-{container}" if in_ovn else caller_name(container)
