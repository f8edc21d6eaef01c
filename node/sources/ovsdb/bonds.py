"""Which interfaces a port has, for the few ports that do not say so by their name."""

from collections.abc import Mapping
from typing import Any

from neutop.node.clients.ovsdb.mirror import Mirror
from neutop.node.sources.ovsdb.opening import BONDS, Request

_MOST_CLAUSES = 50
"""The server tries each clause on each port. Past this, it is cheaper to ask for all."""


class Bonds:
    """By ovs-vswitchd.conf.db(5), an interface has its port's name unless it is in a bond. So only
    the ports of the others are asked for their members, which spares the server a third of the
    Port table's cost."""

    def __init__(self, schema: Mapping[str, Any]) -> None:
        self._mirror = Mirror(schema, {"Port": ["interfaces"]})
        self.rows = self._mirror.tables["Port"]
        self.port_of: dict[str, str] = {}
        self._asked: set[str] = set()

    def apply(self, updates: Mapping[str, Any]) -> set[str]:
        """Returns the interfaces that the changed ports have, or had."""
        changes = self._mirror.apply(updates).get("Port", ())
        self.port_of = {i: uuid for uuid, row in self.rows.items() for i in row["interfaces"]}
        return {i for _, row, _, delta in changes for i in row["interfaces"] | delta["interfaces"]}

    def request(self, strays: set[str]) -> Request | None:
        """For the ports of these interfaces, unless they have been asked for already."""
        if self._asked == strays:
            return None
        self._asked = strays
        where: list[object] = [["interfaces", "includes", ["uuid", uuid]] for uuid in strays]
        where = [True] if len(where) > _MOST_CLAUSES else where or [False]
        return BONDS, "monitor_cond_change", [BONDS, BONDS, {"Port": [{"where": where}]}]
