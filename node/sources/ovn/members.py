"""Chooses which member of a database's cluster to read from."""

import random
from collections.abc import Mapping
from typing import Any

from neutop.node.clients.ovsdb import query
from neutop.node.clients.ovsdb.connection import Connection, connect
from neutop.node.clients.ovsdb.servers import DATABASES, Servers
from neutop.node.common.errors import Unavailable
from neutop.node.model.ovn import SIDES, Side

STANDING = "model", "connected", "leader"
"""The columns of the ``_Server`` database that say how a member stands."""


def role_in(standing: Mapping[str, Any]) -> str:
    """Raises Unavailable for a member that is cut off, since what it serves may be old."""
    if not standing.get("connected"):
        raise Unavailable("it is cut off from its cluster")
    if standing.get("model") == "clustered":
        return "leader" if standing.get("leader") else "follower"
    return str(standing.get("model"))


def _role(connection: Connection, side: Side) -> str:
    if connection.remote.startswith("file:"):
        return "file"
    named = ["name", "==", DATABASES[side]]
    for row in query.rows(connection, "_Server", "Database", " ".join(STANDING), named, timeout=3):
        return role_in(row)
    raise Unavailable(f"it has no {DATABASES[side]} database")


def choose(servers: Servers, side: Side) -> tuple[Connection, str]:
    """A connection and its server's role. The leader does every write, so it is the last resort;
    and the order is random, or every node would pick the same follower."""
    what, remedy = f"the {SIDES[side]} database", f"Say where it is with --ovn-{side}."
    leader, failures = None, []
    for remote in random.sample(servers.remotes, len(servers.remotes)):
        try:
            connection = connect([remote], servers.keys, what, remedy)
        except Unavailable as problem:
            failures.append(problem)
            continue
        try:
            role = _role(connection, side)
        except Unavailable as problem:
            connection.close()
            reason = f"cannot use {what} at {remote}: {problem.reason}"
            failures.append(Unavailable(reason, problem.remedy or remedy))
            continue
        if leader:
            leader.close()
        if role != "leader":
            return connection, role
        leader = connection
    if leader:
        return leader, "leader"
    failures.sort(key=lambda each: each.reason)
    first, tried = failures[0], [line for each in failures for line in each.tried or [each.reason]]
    raise Unavailable(first.reason, first.remedy, denied=first.denied, tried=tried)
