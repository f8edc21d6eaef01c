"""The settings of the node and of each running agent."""

import socket

from neutop.node.errors import BadInput, Unavailable
from neutop.node.model import Delete
from neutop.node.model.agents import DEFAULT_RPC_TIMEOUT, Settings
from neutop.node.sources.config.discovery import CONFIG_DIRECTORIES
from neutop.node.sources.config.oslo import Config
from neutop.node.sources.config.processes import caller_name
from neutop.node.sources.source import Source


def settings(agent: str, config: Config) -> Settings:
    return Settings(
        agent,
        config.get("DEFAULT", "host") or socket.gethostname(),
        config.number("DEFAULT", "rpc_response_timeout", DEFAULT_RPC_TIMEOUT),
        config.flag("agent", "enable_distributed_routing"),
    )


class ConfigSource(Source):
    name = "config"
    longest_backoff = 15

    def read(self) -> None:
        known: set[str] = set()
        while True:
            try:
                config = self.discovery.config()
                found = [settings("", config)] + [
                    settings(caller_name(service.name), self.discovery.config_or_empty(service))
                    for service in self.discovery.services()
                ]
            except BadInput as error:
                raise Unavailable(str(error), "Mend the file.") from None
            if not config.paths:
                raise Unavailable(
                    "no Neutron agent runs here, and no config is in the usual places",
                    "Run neutop on a compute or network node, or give --config-file.",
                    tried=("running agents' command lines", *CONFIG_DIRECTORIES),
                )
            current = {each.agent for each in found}
            self.emit([*found, *(Delete(Settings, agent) for agent in known - current)])
            known = current
            self.live(", ".join(config.paths))
            self.settled = True
            self.wait(10)
