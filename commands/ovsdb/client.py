"""An operation's connections to one database. It reads where it writes: on the leader."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

from neutop.commands.ovsdb.databases import NORTHBOUND, VSWITCH, Schema, Unconfirmed
from neutop.commands.ovsdb.operations import Clause, Operation, named, present
from neutop.node.clients.discovery import Discovery
from neutop.node.clients.ovsdb import query
from neutop.node.clients.ovsdb.connection import Connection, connect, connect_switch, switch_keys
from neutop.node.clients.ovsdb.query import Row
from neutop.node.clients.ovsdb.servers import Servers, split
from neutop.node.common.deadline import Deadline
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.common.options import Options

if TYPE_CHECKING:
    from neutop.commands.ovsdb.writer import Writer

_MEMBER_SECONDS = 5
_SLICE = 0.2
_REMEDIES = {
    NORTHBOUND: "Say where it is with --ovn-nb, and list every member of a cluster.",
    VSWITCH: "Start Open vSwitch, or say where it is with --ovsdb.",
}


def _refuse_files(*remotes: str) -> None:
    for remote in remotes:
        if remote.startswith("file:"):
            raise BadInput(f"{remote[5:]} is a file, which can only be read; name a running server")


def switch_servers(discovery: Discovery) -> Servers:
    _refuse_files(*discovery.ovsdb_remotes())
    with closing(connect_switch(discovery)) as switch:
        return Servers((switch.remote,), switch_keys(discovery))


def remembered(stored: Mapping[str, Any], options: Options) -> Servers:
    """The northbound servers that a journal names, unless the command line names others."""
    given = options.private_key, options.certificate, options.ca_cert
    remotes = split(options.ovn_nb or "") or tuple(stored["remotes"])
    return Servers(remotes, given if all(given) else tuple(stored["keys"]))


class Client:
    def __init__(
        self, schema: Schema, servers: Servers, timeout: float, lock: str | None = None
    ) -> None:
        _refuse_files(*servers.remotes)
        if not servers.remotes:
            raise Unavailable(f"this node knows of no {schema.name} database", _REMEDIES[schema])
        self.schema, self.servers, self.timeout, self._lock = schema, servers, timeout, lock
        self._writer: Writer | None = None
        self._reader: Connection | None = self._leader()
        self.remote = self._reader.remote

    def close(self) -> None:
        self._drop_reader()
        self._drop_writer()

    def _leader(self) -> Connection:
        name, remedy, problems = self.schema.name, _REMEDIES[self.schema], []
        remotes = self.servers.remotes
        patience = self.timeout if len(remotes) == 1 else min(self.timeout, _MEMBER_SECONDS)
        for remote in remotes:
            try:
                with ExitStack() as stack:
                    member = connect([remote], self.servers.keys, name, remedy)
                    stack.callback(member.close)
                    asked = "_Server", "Database", "leader connected"
                    rows = query.rows(member, *asked, named(name), timeout=patience)
                    if not rows:
                        raise Unavailable(f"{remote} does not serve {name}", remedy)
                    if not (rows[0]["leader"] and rows[0]["connected"]):
                        raise Unavailable(f"{remote} is not the leader of its cluster", remedy)
                    stack.pop_all()
                    return member
            except Unavailable as problem:
                problems.append(problem)
        raise Unavailable("; ".join(each.reason for each in problems), problems[0].remedy)

    def _ask(self, operations: Sequence[Operation]) -> Any:
        """Asking twice does no harm, so this outlasts a restart or an election."""
        deadline = Deadline(self.timeout)
        while True:
            try:
                reader = self._reader = self._reader or self._leader()
                if reader.remote != self.remote:
                    self.remote = reader.remote
                    self._drop_writer()
                asked = "transact", self.schema.name
                return query.call(reader, *asked, *operations, timeout=self.timeout + _SLICE)
            except Unavailable:
                self._drop_reader()
                if deadline.left < _SLICE:
                    raise
                time.sleep(_SLICE)

    def select(self, *selections: Operation) -> list[list[Row]]:
        """The rows of each, all as of one moment."""
        answers = zip(selections, self._ask(selections), strict=False)
        return [query.rows_of(rows, self.remote, str(asked["table"])) for asked, rows in answers]

    def rows(self, table: str, columns: str, *where: Clause) -> list[Row]:
        return self.select(query.selection(table, columns, *where))[0]

    def appears(self, table: str, *where: Clause, pause: Callable[[float], None]) -> bool:
        """Whether such a row comes in time. The server answers the moment that it does.

        ``pause`` is called now and then, and may raise to end the wait.
        """
        deadline = Deadline(self.timeout)
        while deadline.left:
            wait = present(table, *where, seconds=min(deadline.left, _SLICE))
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
        from neutop.commands.ovsdb.writer import Writer  # A plan needs none of ovsdbapp.

        self._writer = self._writer or Writer(
            self.schema, self.remote, self.servers.keys, Deadline(self.timeout), self._lock
        )
        return self._writer

    def commit(self, operations: Sequence[Operation], *, count: bool = False) -> int:
        """As ``Writer.commit``. After a failure, the leader is looked for again."""
        try:
            return self.writer().commit(operations, Deadline(self.timeout), count=count)
        except Unconfirmed:
            self.close()
            raise

    def _drop_reader(self) -> None:
        if self._reader:
            self._reader.close()
        self._reader = None

    def _drop_writer(self) -> None:
        if self._writer:
            self._writer.close()
        self._writer = None
