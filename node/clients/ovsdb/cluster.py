"""Chooses the member of a database's cluster to connect to."""

import logging
import random
from collections.abc import Mapping
from typing import Any

from neutop.node.clients.ovsdb import query
from neutop.node.clients.ovsdb.connection import Connection, connect
from neutop.node.clients.ovsdb.servers import Servers
from neutop.node.common.deadline import Deadline
from neutop.node.common.errors import Unavailable

log = logging.getLogger(__name__)
ROLE_COLUMNS = "model", "connected", "leader"
"""Of the ``Database`` table in the ``_Server`` database."""


def role_in(row: Mapping[str, Any]) -> str:
    """Raises Unavailable for a member that has lost its cluster, because its data may be old."""
    if not row.get("connected"):
        raise Unavailable("it is not connected to its cluster")
    if row.get("model") == "clustered":
        return "leader" if row.get("leader") else "follower"
    return str(row.get("model"))


def _role(connection: Connection, database: str, timeout: float) -> str:
    if connection.remote.startswith("file:"):
        return "file"
    select = query.selection("Database", " ".join(ROLE_COLUMNS), ["name", "==", database])
    for row in query.rows(connection, "_Server", select, Deadline(timeout)):
        return role_in(row)
    raise Unavailable(f"it has no {database} database")


def choose(
    servers: Servers, database: str, title: str, remedy: str, timeout: float, *, write: bool = False
) -> tuple[Connection, str]:
    """A connection and its server's role. A writer needs the leader. A reader takes the leader
    only if no follower answers, and tries in random order so that nodes use different followers."""
    leader, failures = None, []
    remotes = servers.remotes if write else random.sample(servers.remotes, len(servers.remotes))
    for remote in remotes:
        try:
            connection = connect([remote], servers.keys, title, remedy)
        except Unavailable as problem:
            failures.append(problem)
            continue
        try:
            role = _role(connection, database, timeout)
            log.debug("%s at %s is %s", database, remote, role)
            if write and role == "follower":
                raise Unavailable("it is not the leader of its cluster")
        except Unavailable as problem:
            connection.close()
            reason = f"cannot use {title} at {remote}: {problem.reason}"
            failures.append(Unavailable(reason, problem.remedy or remedy))
            continue
        if leader:
            leader.close()
        if write or role != "leader":
            return connection, role
        leader = connection
    if leader:
        return leader, "leader"
    failures.sort(key=lambda each: each.reason)
    first, tried = failures[0], [line for each in failures for line in each.tried or [each.reason]]
    reason = "; ".join(each.reason for each in failures) if write else first.reason
    raise Unavailable(reason, first.remedy, denied=first.denied, tried=tried)
