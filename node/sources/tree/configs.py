"""The config files, host name and processes of a copied node."""

import contextlib
import re
from collections.abc import Iterable

from neutop.node.clients.discovery import (
    CONFIG_DIRECTORIES,
    CONFIG_NAMES,
    NOVA_CONFIGS,
    l2_agent_last,
)
from neutop.node.clients.oslo import Config
from neutop.node.clients.processes import caller_name, service_in
from neutop.node.common.errors import BadInput
from neutop.node.model.agents import Agents
from neutop.node.sources.tree.files import Tree

_HOST_NAMES = "/sos_commands/host/hostname", "/hostname", "/etc/hostname"
_PROCESSES = [f"/sos_commands/process/ps_{flags}" for flags in ("auxwww", "auxfwww", "auxww")]


class Configs:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    def node(self) -> Config:
        """Raises OSError or BadInput."""
        for directory in CONFIG_DIRECTORIES:
            if paths := self._tree.glob(*(f"{directory}/{name}" for name in CONFIG_NAMES)):
                return self._read(l2_agent_last(paths))
        return Config()

    def nova(self) -> Config:
        with contextlib.suppress(OSError, BadInput):
            return self._read(self._tree.glob(*NOVA_CONFIGS))
        return Config()

    def _read(self, paths: Iterable[str]) -> Config:
        return Config(paths, self._tree.open)

    def host_name(self) -> str:
        with contextlib.suppress(OSError):
            if name := re.match(r"\s*([\w.-]{1,253})\s*\Z", self._tree.text(*_HOST_NAMES) or ""):
                return name[1]
        return "unnamed"

    def agents(self) -> Agents | None:
        """None unless the copy has all of ``ps aux``, down to process 1."""
        rows = [line.split(None, 10) for line in (self._tree.text(*_PROCESSES) or "").split("\n")]
        if rows[0][7:8] != ["STAT"] or not any(row[1:2] == ["1"] for row in rows):
            return None
        states = [
            (caller_name(found[0]), row[7][0])
            for row in rows
            if len(row) == 11 and (found := service_in(row[10].lstrip("|\\_ ")))
        ]
        return Agents(
            frozenset(name for name, state in states if state not in "ZX"),
            frozenset(name for name, state in states if state == "T"),
        )
