"""Whether this node has anything to do with OVN. If not, OVN's sources keep out of sight."""

import time
from collections.abc import Mapping
from glob import escape, glob
from typing import Any

from neutop.node.model import Delete
from neutop.node.model.ovn import CONTROLLER, NORTHD, Role
from neutop.node.model.status import Health
from neutop.node.model.switch import Switch
from neutop.node.sources.config.discovery import Discovery
from neutop.node.sources.ovn.servers import run_directory, switch_ids
from neutop.node.sources.source import Source
from neutop.node.state import Node

_LOOK_AGAIN = 120.0


def sockets_of(daemon: str) -> list[str]:
    """With or without a pid in the name."""
    return glob(f"{escape(run_directory())}/{daemon}.*ctl")


def role_of(discovery: Discovery, ids: Mapping[str, str]) -> Role:
    """``ids`` are the switch's ``external_ids``."""
    if "ovn-remote" not in ids:
        return Role(central=True)
    central = not discovery.options.root and bool(sockets_of(NORTHD) or sockets_of("ovnsb_db"))
    return Role(ids.get("system-id", ""), ids.get("hostname", ""), central)


def is_chassis(discovery: Discovery) -> bool:
    ids = switch_ids(discovery)
    if ids is None:  # Without root, the switch cannot be asked.
        return not discovery.options.root and bool(sockets_of(CONTROLLER))
    return "ovn-remote" in ids


class OvnSource(Source):
    """Until OVN is found it has no health at all, since it is neither missing nor wanted."""

    def __init__(self, discovery: Discovery) -> None:
        super().__init__(discovery)
        self.found = False

    def is_due(self) -> bool:
        raise NotImplementedError

    def await_ovn(self) -> None:
        while not self.found:
            if self.is_due():
                self.settled, self.found = False, True
                self.emit([Health(self.name, "starting", time.time())])
                return
            self.emit([Delete(Health, self.name)])
            self.settled = self.has_reported = True
            self.wait(_LOOK_AGAIN)

    def refresh(self) -> None:
        if self.found:
            self.wake()

    def retry(self) -> None:
        self.refresh()
        self.wake()

    def observe(self, node: Node, touched: Mapping[type, list[Any]]) -> None:
        if not self.found and any(switch.ovn for switch in touched.get(Switch, ())):
            self.wake()
