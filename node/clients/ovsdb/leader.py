"""An operation's connections to one database. It reads and writes on the cluster's leader."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.ovsdb import operations as op
from neutop.node.clients.ovsdb import query
from neutop.node.clients.ovsdb.cluster import choose
from neutop.node.clients.ovsdb.connection import (
    SWITCH_REMEDY,
    Connection,
    connect_switch,
    switch_keys,
)
from neutop.node.clients.ovsdb.query import Clause, Row
from neutop.node.clients.ovsdb.servers import Servers, split
from neutop.node.common.deadline import Deadline
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.common.options import Options

log = logging.getLogger(__name__)
if TYPE_CHECKING:
    from neutop.node.clients.ovsdb.writer import Writer

_MEMBER_SECONDS = 5
_SLICE = 0.2
_REMEDIES = {
    op.NORTHBOUND: "Say where it is with --ovn-nb, and list every member of a cluster.",
    op.SOUTHBOUND: "Say where it is with --ovn-sb, and list every member of a cluster.",
    op.VSWITCH: SWITCH_REMEDY,
}


def _refuse_files(*remotes: str) -> None:
    for remote in remotes:
        if remote.startswith("file:"):
            raise BadInput(f"{remote[5:]} is a file, which can only be read; name a running server")


def switch_servers(discovery: Discovery) -> Servers:
    _refuse_files(*discovery.ovsdb_remotes())
    with closing(connect_switch(discovery)) as switch:
        return Servers((switch.remote,), switch_keys(discovery))


def journal_servers(stored: Mapping[str, Any], options: Options) -> Servers:
    """The northbound servers that a journal names, unless the command line names others."""
    given = options.private_key, options.certificate, options.ca_cert
    remotes = split(options.ovn_nb or "") or tuple(stored["remotes"])
    return Servers(remotes, given if all(given) else tuple(stored["keys"]))


class LeaderClient:
    def __init__(
        self, schema: op.Schema, servers: Servers, timeout: float, lock: str | None = None
    ) -> None:
        _refuse_files(*servers.remotes)
        if not servers.remotes:
            raise Unavailable(f"no {schema.name} database was found", _REMEDIES[schema])
        self.schema, self.servers, self.timeout, self._lock = schema, servers, timeout, lock
        self._writer: Writer | None = None
        self._reader: Connection | None = self._leader()
        self.remote = self._reader.remote

    def close(self) -> None:
        for connection in self._reader, self._writer:
            if connection:
                connection.close()
        self._reader = self._writer = None

    def _leader(self) -> Connection:
        name, alone = self.schema.name, len(self.servers.remotes) == 1
        timeout = self.timeout if alone else min(self.timeout, _MEMBER_SECONDS)
        return choose(self.servers, name, name, _REMEDIES[self.schema], timeout, write=True)[0]

    def _ask(self, operations: Sequence[op.Operation]) -> Any:
        """A read is safe to repeat, so it is tried again after a restart or an election."""
        deadline = Deadline(self.timeout)
        while True:
            try:
                reader = self._reader = self._reader or self._leader()
                if reader.remote != self.remote and self._writer:
                    self._writer.close()
                    self._writer = None
                self.remote, limit = reader.remote, Deadline(self.timeout + _SLICE)
                return reader.call("transact", self.schema.name, *operations, deadline=limit)
            except Unavailable as problem:
                log.debug("reading %s failed: %s", self.schema.name, problem.reason)
                if self._reader:
                    self._reader.close()
                self._reader = None
                if deadline.left < _SLICE:
                    raise
                time.sleep(_SLICE)

    def select(self, *selections: op.Operation) -> list[list[Row]]:
        """The rows of each, read in one transaction."""
        answers = zip(selections, self._ask(selections), strict=False)
        return [query.rows_of(rows, self.remote, str(asked["table"])) for asked, rows in answers]

    def rows(self, table: str, columns: str, *where: Clause) -> list[Row]:
        return self.select(query.selection(table, columns, *where))[0]

    def appears(self, table: str, *where: Clause, pause: Callable[[float], None]) -> bool:
        """Whether such a row appears in time. The server answers as soon as it does.

        ``pause`` is called regularly, and may raise to end the wait.
        """
        deadline = Deadline(self.timeout)
        while deadline.left:
            wait = op.present(table, *where, seconds=min(deadline.left, _SLICE))
            if "error" not in (answer := self._ask([wait])[0]):
                return True
            if answer["error"] != "timed out":
                raise Unavailable(f"{self.remote} refused to watch {table}: {answer}")
            pause(0)
        return False

    def applied(self, count: int, pause: Callable[[float], None]) -> bool:
        """Whether the database's daemon reaches that sequence number in time."""
        return self.appears(self.schema.root, (self.schema.applied, ">=", count), pause=pause)

    def writer(self) -> "Writer":
        from neutop.node.clients.ovsdb.writer import Writer  # A plan needs no ovsdbapp.

        self._writer = self._writer or Writer(
            self.schema, self.remote, self.servers.keys, Deadline(self.timeout), self._lock
        )
        return self._writer

    def commit(self, operations: Sequence[op.Operation], *, count: bool = False) -> int:
        """As ``Writer.commit``. After a failure, the leader is looked for again."""
        try:
            return self.writer().commit(operations, Deadline(self.timeout), count=count)
        except op.Unconfirmed:
            self.close()
            raise
