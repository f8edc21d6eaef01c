"""The sources of a copied tree. Each reads once. The databases use the normal sources."""

import os
from collections.abc import Callable, Collection

from neutop.node.clients import libvirt
from neutop.node.clients.discovery import Discovery
from neutop.node.clients.layouts import CONFIG_DIRECTORIES, DOMAIN_DIRECTORIES, LOG_PATTERNS
from neutop.node.common import units
from neutop.node.common.debug_log import ignored
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.model import Change, Delete
from neutop.node.model.agents import Settings
from neutop.node.model.kernel import HOST, Namespace
from neutop.node.model.ovn import CONTROLLER, NORTHD
from neutop.node.model.ovn_health import Daemon
from neutop.node.model.status import Copied, Gap, Health, Loss
from neutop.node.model.timeline import NamedLogs
from neutop.node.sources.config.source import settings
from neutop.node.sources.logs.search import search
from neutop.node.sources.source import Sink, Source
from neutop.node.sources.tree import kernel, logs
from neutop.node.sources.tree.copy import Copy

_DATABASES = "ovsdb", "network", "ovn-nb", "ovn-sb"
_ABSENT = {
    "amqp": "a copy contains no traffic",
    "api": "a copy has no API to ask",
    "jobs": "a copy's jobs are not read",
    "ovn-ctl": "a copy has no daemons to ask",
}


class _CopySource(Source):
    longest_backoff = 3600

    def __init__(self, name: str, copy: Copy) -> None:
        self.name, self.copy = name, copy
        super().__init__(copy)

    def read(self) -> None:
        self.emit([Copied()])
        if self._is_hidden():
            self.emit([Delete(Health, self.name)])
            self.has_reported = True
        elif self.name in _ABSENT:
            self.emit(_ovn_daemons(self.copy) if self.name == "ovn-ctl" else [])
            self.down(Unavailable(_ABSENT[self.name]))
        else:
            try:
                self.live(_LOADERS[self.name](self.copy, self.emit))
            except Unavailable as problem:
                self.down(problem)
        self.finish()

    def search(self, words: Collection[str], seconds: float) -> list[Change]:
        if self.name != "logs":
            return []
        copy = self.copy
        return search(copy, words, seconds, lambda: logs.CopiedLogs(copy.tree, copy.clock).blocks())

    def _is_hidden(self) -> bool:
        """As on a live node that does not have it."""
        if self.name == "datapath":
            return True
        if self.name == "libvirt":
            return not _domain_files(self.copy)
        if self.name in ("host", "stacks", "recorder"):
            return True
        return self.name == "ovn-ctl" and not self.copy.has_ovn()


def _ovn_daemons(copy: Copy) -> list[Daemon]:
    listed = {each.name for each in copy.listed() if each.state not in "TZ"}
    return [Daemon(name, state="running") for name in (NORTHD, CONTROLLER) if name in listed]


def _domain_files(copy: Copy) -> list[str]:
    with ignored(OSError):
        return copy.tree.glob(*(f"{directory}/*.xml" for directory in DOMAIN_DIRECTORIES))
    return []


def _guests(copy: Copy, emit: Sink) -> str:
    paths = _domain_files(copy)
    known = any(path.startswith(libvirt.RUNNING) for path in paths)
    texts = ((copy.tree.text(path) or "")[: libvirt.LARGEST] for path in paths)
    guests = libvirt.merged(libvirt.guest_in(t, copy.taken, states_known=known) for t in texts)
    emit(list(guests.values()))
    return f"{os.path.dirname(paths[0])}, with {units.plural(len(guests), 'server')}"


def _config(copy: Copy, emit: Sink) -> str:
    host = copy.host_name()
    try:
        config = copy.config()
        emit([settings("", config, copy.nova_config(), host)])
    except (BadInput, OSError) as error:
        emit([Settings("", host)])
        raise Unavailable(str(error), denied=isinstance(error, PermissionError)) from None
    if not config.paths:
        remedy = "If you have it, name it with --config-file."
        raise Unavailable("the copy has no Neutron config", remedy, tried=CONFIG_DIRECTORIES)
    if agents := copy.agents():
        emit([agents])
    return ", ".join(config.paths)


def _kernel(copy: Copy, emit: Sink) -> str:
    outputs = kernel.outputs(copy.tree)
    unread = skipped = 0
    for name, files in outputs.items():
        texts = {
            command: "\n".join(copy.tree.text(path) or "" for path in paths)
            for command, paths in files.items()
        }
        entries, invalid = kernel.neighbours(name, texts.get("neigh", ""))
        error = None if "neigh" in texts else "its neighbours are not in the report"
        error = f"sos saved an error: {invalid[0][:200]}" if invalid and not entries else error
        unread, skipped = unread + bool(error), skipped + (0 if error else len(invalid))
        emit([Namespace(name, error), *entries, *kernel.links(name, texts.get("address", ""))])
        if name.startswith(("qrouter-", "ovnmeta-")):
            emit(kernel.listeners(name, texts.get("sockets", "")))
    emit(list(kernel.tables(copy.tree)))
    if unread == len(outputs):
        tried = [f"{kernel.DIRECTORY}/{below}*neigh_show" for below in ("", "namespaces/*/")]
        remedy = "Run sos with its networking plugin."
        raise Unavailable("the copy has no neighbour tables", remedy, tried=tried)
    if unread or skipped:
        emit([Loss("netlink", unread or skipped, "unread namespace" if unread else "skipped line")])
    return f"{kernel.DIRECTORY}, with {units.plural(len(outputs.keys() - {HOST}), 'namespace')}"


def _logs(copy: Copy, emit: Sink) -> str:
    reader = logs.CopiedLogs(copy.tree, copy.clock)
    emit([NamedLogs()])
    for changes in reader.changes():
        emit(changes)
    if reader.skipped:
        emit([Loss("logs", reader.skipped, "skipped line")])
    if not reader.read:
        remedy = "If you have them, name them with --log."
        reason = (reader.left_out or ["the copy has no log of a Neutron agent"])[0]
        raise Unavailable(reason, remedy, denied=reader.denied, tried=LOG_PATTERNS)
    left_out = f"not read: {reader.left_out[0]}" if reader.left_out else ""
    reasons = {"lines": reader.doubt, "files": left_out}
    emit([Gap("logs", topic, reason) for topic, reason in reasons.items() if reason])
    files = ", ".join(reader.read + [f"not {each}" for each in reader.left_out])
    return f"{files}; local time is {copy.zone_origin}"


_LOADERS: dict[str, Callable[[Copy, Sink], str]] = {
    "config": _config,
    "libvirt": _guests,
    "netlink": _kernel,
    "logs": _logs,
    "history": lambda copy, emit: "the logs source reads all rotated logs of a copy",
}
"""Each emits all that the copy has, and returns what it read, or raises Unavailable."""


def replacement(name: str, copy: Discovery) -> Source | None:
    """None where the normal source reads only files that the options name."""
    assert isinstance(copy, Copy)
    if name in _DATABASES or (name in ("logs", "history") and copy.options.logs):
        return None
    return _CopySource(name, copy)
