"""Whether this node uses OVN. If not, OVN's sources are not listed."""

import logging
import time
from collections.abc import Mapping
from typing import Any

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.ovsdb.servers import switch_ids
from neutop.node.clients.unixctl import has_socket
from neutop.node.model import Delete
from neutop.node.model.facts import Facts
from neutop.node.model.ovn import CONTROLLER, NORTHD, Role
from neutop.node.model.status import Health
from neutop.node.model.switch import Switch
from neutop.node.sources.source import Source

log = logging.getLogger(__name__)
SWITCH_TIMEOUT = 1.0
"""How long to wait for the switch, on a node that may not use OVN."""
_LOOK_AGAIN = 120.0


def role_of(discovery: Discovery, ids: Mapping[str, str] | None) -> Role:
    """``ids`` are the switch's ``external_ids``, if it can be asked."""
    if ids is None:
        return Role(central=bool(discovery.options.root) or not has_socket(discovery, CONTROLLER))
    if "ovn-remote" not in ids:
        return Role(central=True)
    here = (has_socket(discovery, each) for each in (NORTHD, "ovnsb_db"))
    central = not discovery.options.root and any(here)
    return Role(ids.get("system-id", ""), ids.get("hostname", ""), central)


def is_chassis(discovery: Discovery) -> bool:
    ids = switch_ids(discovery, SWITCH_TIMEOUT)
    if ids is None:  # Without root, the switch cannot be asked.
        return not discovery.options.root and has_socket(discovery, CONTROLLER)
    return "ovn-remote" in ids


class OvnSource(Source):
    """Until OVN is found it has no health, because on a node without OVN nothing is missing."""

    def __init__(self, discovery: Discovery) -> None:
        super().__init__(discovery)
        self.found = False
        self.switch_has_ovn = False

    def is_present(self) -> bool:
        raise NotImplementedError

    def wait_for_ovn(self) -> None:
        while not self.found:
            if self.switch_has_ovn or self.is_present():
                log.debug("%s: OVN found (ovn-remote seen: %s)", self.name, self.switch_has_ovn)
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

    def observe(self, node: Facts, touched: Mapping[type, list[Any]]) -> None:
        if Switch in touched:
            switch = node.get(Switch, None)
            self.switch_has_ovn = switch is not None and switch.ovn
            if self.switch_has_ovn and not self.found:
                self.settled = False
                self.wake()
