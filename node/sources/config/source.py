"""The settings of the node and of each running agent."""

import os
import socket
import time

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.layouts import CONFIG_DIRECTORIES
from neutop.node.clients.oslo import Config
from neutop.node.clients.processes import Service, caller_name
from neutop.node.clients.processes.states import agents_of
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.model import Change, Delete
from neutop.node.model.agents import (
    DEFAULT_REPORT_INTERVAL,
    DEFAULT_RPC_TIMEOUT,
    DEFAULT_VIF_TIMEOUT,
    Settings,
)
from neutop.node.sources.source import Source

_REREAD = 9.0
"""An edit takes effect when its agent restarts, and then the files are read immediately."""


def host_name(config: Config, own_name: str = "") -> str:
    """The name that this node's ports are bound to."""
    return config.get("DEFAULT", "host") or own_name or socket.gethostname()


def settings(agent: str, config: Config, nova: Config, own_name: str = "") -> Settings:
    return Settings(
        agent,
        host_name(config, own_name),
        config.number("DEFAULT", "rpc_response_timeout", DEFAULT_RPC_TIMEOUT),
        config.flag("agent", "enable_distributed_routing"),
        config.flag("DEFAULT", "enable_metadata_proxy", True),
        int(config.number("DEFAULT", "metadata_port", 9697)),
        nova.number("DEFAULT", "vif_plugging_timeout", DEFAULT_VIF_TIMEOUT),
        config.number("agent", "report_interval", DEFAULT_REPORT_INTERVAL),
    )


class ConfigSource(Source):
    name = "config"
    longest_backoff = 15

    def __init__(self, discovery: Discovery) -> None:
        super().__init__(discovery)
        self._named: set[str] = set()
        self._read_from: list[Service] | None = None
        self._read_at = 0.0

    def refresh(self) -> None:
        self._read_from = None
        super().refresh()

    def read(self) -> None:
        emitted: list[Change] = []
        while True:
            now, services = time.monotonic(), self.discovery.services()
            if not emitted or services != self._read_from or now - self._read_at > _REREAD:
                self._read_from, self._read_at = services, now
                paths, found = self._settings()
            current = {each.agent for each in found}
            facts: list[Change] = [*found]
            if os.geteuid() == 0:  # /proc may hide other users' processes from everybody else.
                facts.append(agents_of(services))
            if facts != emitted:  # Anything that is emitted wakes the console.
                self.emit([*facts, *(Delete(Settings, agent) for agent in self._named - current)])
                emitted, self._named = facts, current
            self.live(paths)
            self.settled = True
            self.wait(2.5 * self.slack)

    def _settings(self) -> tuple[str, list[Settings]]:
        try:
            config, nova = self.discovery.config(), self.discovery.nova_config()
            found = [settings("", config, nova)] + [
                settings(caller_name(service.name), self.discovery.config_or_empty(service), nova)
                for service in self.discovery.services()
            ]
        except BadInput as error:
            raise Unavailable(str(error), "Fix the file.") from None
        if not config.paths:
            raise Unavailable(
                "no Neutron agent runs here, and no config is in the usual places",
                "Run neutop on a compute or network node, or give --config-file.",
                tried=("running agents' command lines", *CONFIG_DIRECTORIES),
            )
        return ", ".join(config.paths), found
