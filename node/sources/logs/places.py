"""Which logs to read: those that the user named, or else those of the node's agents."""

import os
import re
from dataclasses import dataclass, field
from glob import escape, glob

from neutop.node.clients import journald
from neutop.node.clients.discovery import LOG_PATTERNS, Discovery
from neutop.node.clients.processes import Service, caller_name


@dataclass
class Places:
    files: dict[str, str] = field(default_factory=dict)
    """Each path, with the name of the service that writes it."""
    journal_matches: list[str] = field(default_factory=list)


def named(logs: tuple[str, ...]) -> Places:
    places = Places()
    for log in logs:
        word, _, unit = log.partition(":")
        if word == "journal":
            matches = journald.unit_matches(unit) if unit else journald.USUAL_MATCHES
            places.journal_matches += matches
        else:
            paths = sorted(glob(f"{escape(log)}/*.log*")) if os.path.isdir(log) else [log]
            places.files.update((os.path.abspath(path), writer(path)) for path in paths)
    return places


def discovered(discovery: Discovery) -> Places:
    places, units = Places(), []
    for service in discovery.services():
        if not (service.is_agent or service.name == "nova-compute"):
            continue
        if path := _log_of(service, discovery):
            places.files[path] = caller_name(service.name)
        elif service.unit:
            units.append(f"_SYSTEMD_UNIT={service.unit}")
    # An agent that has stopped still has a log, and that log is the most useful one.
    running = set(places.files.values())
    for path in sorted(path for pattern in LOG_PATTERNS for path in glob(pattern)):
        if writer(path) not in running:
            places.files.setdefault(path, writer(path))
    in_files = any(name.endswith("-agent") for name in places.files.values())
    if journald.present() and (units or not in_files):
        places.journal_matches = [*units, *(() if in_files else journald.USUAL_MATCHES)]
    return places


def writer(path: str) -> str:
    name = caller_name(path)
    # The kubelet numbers a container's logs, and names their directory.
    return caller_name(os.path.dirname(path)) if re.fullmatch(r"\d+", name) else name


def _log_of(service: Service, discovery: Discovery) -> str | None:
    config = discovery.config_or_empty(service)
    directory, name = config.get("DEFAULT", "log_dir"), config.get("DEFAULT", "log_file")
    directory = service.log_dir or (directory and service.root + directory)
    if name and name.startswith("/"):
        name = service.root + name
    configured = directory and os.path.join(directory, name or f"{service.name}.log")
    stderr, stdout = (f"/proc/{service.pids[0]}/fd/{stream}" for stream in (2, 1))
    for path in service.log_file, configured, name, stderr, stdout:
        if path and path.startswith("/") and os.path.isfile(path):
            return _stable(path, service.root)
    return None


def _stable(path: str, root: str) -> str:
    """The host's path to the file, if it has one. A path in /proc ends with its process."""
    for other in filter(os.path.exists, (os.path.realpath(path), path.removeprefix(root))):
        if not other.startswith("/proc/") and os.path.samefile(other, path):
            return other
    return path
