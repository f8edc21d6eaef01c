"""Asks an OVSDB server within a check's deadline. Each request has its own connection, because
checks run on several threads."""

import os
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.ovsdb import query
from neutop.node.clients.ovsdb.connection import Connection, connect, connect_switch, switch_keys
from neutop.node.clients.ovsdb.streams import Keys
from neutop.node.common.deadline import Deadline

SWITCH = "Open_vSwitch"
MARK = "neutop-scratch"


def bridge_name(owner: str) -> str:
    return f"neutop-{owner}"


class Database:
    def __init__(self, remote: str, deadline: Deadline, keys: Keys = ()) -> None:
        self.remote, self.deadline, self.keys = remote, deadline, keys

    def connect(self) -> Connection:
        return connect([self.remote], self.keys)

    def call(self, method: str, *params: object) -> Any:
        with closing(self.connect()) as connection:
            return connection.call(method, *params, deadline=self.deadline)

    def rows(
        self, table: str, columns: str, *where: query.Clause, of: str = SWITCH
    ) -> list[query.Row]:
        answer = self.call("transact", of, query.selection(table, columns, *where))[0]
        return query.rows_of(answer, self.remote, table)

    def external_ids(self) -> dict[str, str]:
        rows = self.rows(SWITCH, "external_ids")
        return rows[0]["external_ids"] if rows else {}

    @property
    def run_directory(self) -> str:
        """Where ovs-vswitchd keeps its sockets."""
        beside = os.path.dirname(self.remote[5:]) if self.remote.startswith("unix:") else ""
        return beside or os.environ.get("OVS_RUNDIR") or "/run/openvswitch"


def first_reachable(remotes: Sequence[str], deadline: Deadline, keys: Keys) -> Database:
    with closing(connect(remotes, keys)) as connection:
        return Database(connection.remote, deadline, keys)


def find_switch(discovery: Discovery, deadline: Deadline) -> Database:
    with closing(connect_switch(discovery)) as connection:
        return Database(connection.remote, deadline, switch_keys(discovery))
