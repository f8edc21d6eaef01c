"""Single rows of OVN's southbound database. No table is monitored or read in full."""

from contextlib import ExitStack, closing
from functools import cached_property

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.ovsdb import query, servers
from neutop.node.clients.ovsdb.connection import Connection, connect
from neutop.node.common.deadline import Deadline
from neutop.node.common.errors import Unavailable

_BINDING = (
    "logical_port type mac datapath tunnel_key chassis parent_port tag options external_ids"
    " nat_addresses virtual_parent"
)
_REMEDY = "Check the southbound database, or say where it is with --ovn-sb."


class SouthboundReader:
    """Every method raises Unavailable."""

    def __init__(self, discovery: Discovery, deadline: Deadline, stack: ExitStack) -> None:
        self._discovery, self._deadline, self._stack = discovery, deadline, stack
        self._answers: dict[str, list[query.Row]] = {}

    @cached_property
    def _connection(self) -> Connection:
        found = servers.locate(self._discovery, "sb")
        if not found.remotes:
            raise Unavailable("OVN's southbound database was not found", _REMEDY)
        return self._stack.enter_context(
            closing(connect(found.remotes, found.keys, remedy=_REMEDY))
        )

    def rows(self, table: str, columns: str, *where: query.Clause) -> list[query.Row]:
        select = query.selection(table, columns, *where)
        if (key := repr(select)) not in self._answers:
            database = servers.DATABASES["sb"]
            self._answers[key] = query.rows(self._connection, database, select, self._deadline)
        return self._answers[key]

    def names(self) -> set[str]:
        rows = [row for answer in self._answers.values() for row in answer]
        keys = "name2", "neutron:port_name"
        labels = {row.get("external_ids", {}).get(key, "") for row in rows for key in keys}
        return labels | {row.get("hostname", "") for row in rows}

    def row(self, table: str, columns: str, uuid: str) -> query.Row:
        """Empty if it has gone."""
        return next(iter(self.rows(table, columns, ["_uuid", "==", ["uuid", uuid]])), {})

    @cached_property
    def _binding_columns(self) -> str:
        """OVN 22.06 added ``port_security``."""
        select = query.selection("Port_Binding", "port_security", ["_uuid", "==", ["uuid", _NIL]])
        database = servers.DATABASES["sb"]
        answer = self._connection.call("transact", database, select, deadline=self._deadline)[0]
        return f"{_BINDING} port_security" if "rows" in answer else _BINDING

    def bindings(self, *where: query.Clause) -> list[query.Row]:
        found = self.rows("Port_Binding", self._binding_columns, *where)
        return sorted(found, key=lambda row: str(row["logical_port"]))

    def binding(self, name: str) -> query.Row | None:
        return next(iter(self.bindings(["logical_port", "==", name])), None)

    def logical_flow(self, cookie: int, priority: int, table: int) -> query.Row:
        """A cookie is the start of the row's id. OVSDB cannot select by that, so this asks for the
        ids of one priority of one table, and then for the row."""
        where = ["priority", "==", priority], ["table_id", "==", table]
        try:
            rows = self.rows("Logical_Flow", "_uuid", *where)
        except Unavailable as error:
            if "constraint violation" not in error.reason:  # It is not a logical table.
                raise
            return {}
        for row in rows:
            if row["_uuid"].startswith(f"{cookie:08x}"):
                return self.row("Logical_Flow", "match actions external_ids", row["_uuid"])
        return {}


_NIL = "00000000-0000-0000-0000-000000000000"
