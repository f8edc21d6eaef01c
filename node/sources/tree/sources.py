"""The sources of a copied tree. Each reads once. Those of the databases are the usual ones."""

from abc import abstractmethod

from neutop.node.clients.discovery import CONFIG_DIRECTORIES, LOG_PATTERNS, Discovery
from neutop.node.common import units
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.model import Change, Delete
from neutop.node.model.agents import Settings
from neutop.node.model.copy import Copied
from neutop.node.model.kernel import HOST, Namespace
from neutop.node.model.status import Health, Loss
from neutop.node.model.timeline import NamedLogs
from neutop.node.sources.config.source import settings
from neutop.node.sources.source import Source
from neutop.node.sources.tree import kernel, logs
from neutop.node.sources.tree.copy import Copy

_DATABASES = "ovsdb", "ovn-nb", "ovn-sb"


class _Reader(Source):
    longest_backoff = 3600

    def __init__(self, discovery: Discovery) -> None:
        super().__init__(discovery)
        assert isinstance(discovery, Copy)
        self.copy = discovery

    @abstractmethod
    def load(self) -> str:
        """Emits all that there is, and says what it read. Raises Unavailable if there is none."""

    def read(self) -> None:
        self.emit([Copied()])
        try:
            self.live(self.load())
        except Unavailable as problem:
            self.down(problem)
        self.settled = True
        while True:
            self.wait(3600)


class _Config(_Reader):
    name = "config"

    def load(self) -> str:
        host = self.copy.configs.host_name()
        try:
            config = self.discovery.config()
            self.emit([settings("", config, self.discovery.nova_config(), host)])
        except (BadInput, OSError) as error:
            self.emit([Settings("", host)])
            raise Unavailable(str(error), denied=isinstance(error, PermissionError)) from None
        if not config.paths:
            remedy = "If you have it, name it with --config-file."
            raise Unavailable("the copy has no Neutron config", remedy, tried=CONFIG_DIRECTORIES)
        if agents := self.copy.configs.agents():
            self.emit([agents])
        return ", ".join(config.paths)


class _Kernel(_Reader):
    name = "netlink"

    def load(self) -> str:
        outputs = kernel.outputs(self.copy.tree)
        unread = skipped = 0
        for name, files in outputs.items():
            texts = {
                command: "\n".join(self.copy.tree.text(path) or "" for path in paths)
                for command, paths in files.items()
            }
            entries, junk = kernel.neighbours(name, texts.get("neigh", ""))
            error = None if "neigh" in texts else "its neighbours are not in the report"
            error = f"sos got: {junk[0][:200]}" if junk and not entries else error
            unread, skipped = unread + bool(error), skipped + (0 if error else len(junk))
            changes: list[Change] = [Namespace(name, error), *entries]
            changes += kernel.links(name, texts.get("address", ""))
            if name.startswith(("qrouter-", "ovnmeta-")):
                changes += kernel.listeners(name, texts.get("sockets", ""))
            self.emit(changes)
        self.emit(list(kernel.tables(self.copy.tree)))
        if unread == len(outputs):
            tried = [f"{kernel.DIRECTORY}/{below}*neigh_show" for below in ("", "namespaces/*/")]
            remedy = "They come from the networking plugin of sos."
            raise Unavailable("the copy has no neighbour tables", remedy, tried=tried)
        if unread or skipped:
            unit = "unread namespace" if unread else "skipped line"
            self.emit([Loss(self.name, unread or skipped, unit)])
        namespaces = units.plural(len(outputs.keys() - {HOST}), "namespace")
        return f"{kernel.DIRECTORY}, with {namespaces}"


class _Logs(_Reader):
    name = "logs"

    def load(self) -> str:
        reader = logs.Reader(self.copy.tree, self.copy.clock)
        self.emit([NamedLogs()])
        for changes in reader.changes():
            self.emit(changes)
        if reader.skipped:
            self.emit([Loss(self.name, reader.skipped, "skipped line")])
        if not reader.read:
            remedy = "If you have them, name them with --log."
            reason = (reader.left_out or ["the copy has no log of a Neutron agent"])[0]
            raise Unavailable(reason, remedy, denied=reader.denied, tried=LOG_PATTERNS)
        files = ", ".join(reader.read + [f"not {each}" for each in reader.left_out])
        return f"{files}; local time is {self.copy.zone_origin}"


class _History(_Reader):
    name = "history"

    def load(self) -> str:
        return "nothing beyond the logs, which are read with all their rotated copies"


class _Wire(_Reader):
    name = "amqp"

    def load(self) -> str:
        raise Unavailable("a copy holds no traffic")


class _Api(_Reader):
    name = "api"

    def load(self) -> str:
        raise Unavailable("a copy has no API to ask")


class _Jobs(_Reader):
    name = "jobs"

    def load(self) -> str:
        raise Unavailable("a copy's jobs are not read")


class _Daemons(_Reader):
    name = "ovn-ctl"

    def load(self) -> str:
        raise Unavailable("a copy has no daemons to ask")

    def down(self, problem: Unavailable) -> None:
        """As on a live node, it keeps out of sight where there is no OVN."""
        if self.copy.has_ovn():
            super().down(problem)
        else:
            self.emit([Delete(Health, self.name)])
            self.has_reported = True


_READERS: dict[str, type[_Reader]] = {
    each.name: each for each in (_Config, _Kernel, _Logs, _History, _Wire, _Api, _Daemons, _Jobs)
}


def replacement(name: str, discovery: Discovery) -> Source | None:
    """None where the usual source reads only files that the options name."""
    if name in _DATABASES or (name in ("logs", "history") and discovery.options.logs):
        return None
    return _READERS[name](discovery)
