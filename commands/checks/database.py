"""Asks an OVSDB server, or a daemon's control socket, within a check's deadline."""

import os
import select
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.ovsdb.connection import Connection, switch_keys
from neutop.node.clients.ovsdb.query import Row, result_of, rows_of, selection
from neutop.node.clients.ovsdb.streams import Keys
from neutop.node.common.deadline import Deadline
from neutop.node.common.errors import Unavailable

SWITCH = "Open_vSwitch"


class Database:
    def __init__(self, remote: str, deadline: Deadline, keys: Keys = ()) -> None:
        self.remote, self.deadline, self.keys = remote, deadline, keys

    def connect(self) -> Connection:
        try:
            return Connection(self.remote, self.keys)
        except (OSError, ValueError) as error:
            reason = f"cannot reach {self.remote}: {getattr(error, 'strerror', None) or error}"
            denied = isinstance(error, PermissionError)
            remedy = "Run neutop with sudo." if denied else "Start the server that belongs there."
            raise Unavailable(reason, remedy, denied=denied) from None

    def call(self, method: str, *params: object) -> Any:
        with closing(self.connect()) as connection:
            connection.request("neutop", method, *params)
            poll = select.poll()
            poll.register(connection.fileno(), select.POLLIN)
            while True:
                poll.poll(self.deadline.slice(self.remote) * 1000)
                for message in connection.receive():
                    if message.get("id") == "neutop":
                        return result_of(message, self.remote, method)

    def rows(
        self, table: str, columns: str, *where: Sequence[object], of: str = SWITCH
    ) -> list[Row]:
        answer = self.call("transact", of, selection(table, columns, *where))[0]
        return rows_of(answer, self.remote, table)

    def external_ids(self) -> dict[str, str]:
        rows = self.rows(SWITCH, "external_ids")
        return rows[0]["external_ids"] if rows else {}

    @property
    def run_directory(self) -> str:
        """Where ovs-vswitchd keeps its sockets."""
        beside = os.path.dirname(self.remote[5:]) if self.remote.startswith("unix:") else ""
        return beside or os.environ.get("OVS_RUNDIR") or "/run/openvswitch"


def first_reachable(remotes: Sequence[str], deadline: Deadline, keys: Keys) -> Database:
    problems = []
    for remote in dict.fromkeys(remotes):
        database = Database(remote, deadline, keys)
        try:
            database.connect().close()
        except Unavailable as problem:
            problems.append(problem)
        else:
            return database
    raise next((each for each in problems if each.denied), problems[0])


def find_switch(discovery: Discovery, deadline: Deadline) -> Database:
    remotes = discovery.ovsdb_remotes()
    configured = discovery.config_or_empty().get("ovs", "ovsdb_connection")
    if configured and not discovery.options.ovsdb:
        # A unix socket goes before a port, because ovs-vswitchd's sockets lie beside it.
        remotes = sorted([configured, *remotes], key=lambda each: not each.startswith("unix:"))
    return first_reachable(remotes, deadline, switch_keys(discovery))
