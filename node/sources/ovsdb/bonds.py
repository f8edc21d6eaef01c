"""The interfaces of the few ports whose interface does not have the port's name."""

from collections.abc import Mapping
from typing import Any

from neutop.node.clients.ovsdb.connection import Connection
from neutop.node.clients.ovsdb.mirror import Mirror

BONDS = "bonds"
"""The id of the monitor of ports' interfaces, which starts with no rows."""
_MOST_CLAUSES = 50
"""The server tries each clause on each port. With more, it is cheaper to ask for all."""


class Bonds:
    """By ovs-vswitchd.conf.db(5), an interface has its port's name unless it is in a bond. So only
    the ports of the others are asked for their members, which saves the server a third of the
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

    def request(self, connection: Connection, interfaces: set[str]) -> int | None:
        """Asks for their ports, unless that is already done. Returns the request's id."""
        if self._asked == interfaces:
            return None
        self._asked = interfaces
        where: list[object] = [["interfaces", "includes", ["uuid", uuid]] for uuid in interfaces]
        where = [True] if len(where) > _MOST_CLAUSES else where or [False]
        return connection.send("monitor_cond_change", BONDS, BONDS, {"Port": [{"where": where}]})
