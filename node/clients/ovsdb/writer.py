"""Commits transactions through ovsdbapp. Only commands may import this.

The IDL parses in Python all that it monitors, before a write and again after it. So it monitors
only the database's global row, and a connection costs the same on any cloud. What a transaction
expects of other rows is sent as guard operations, which the server checks atomically.
"""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import Any

from ovs import poller
from ovs.db import idl
from ovsdbapp import exceptions
from ovsdbapp.backend.ovs_idl import connection, transaction

from neutop.node.clients.ovsdb.connection import connect
from neutop.node.clients.ovsdb.operations import Operation, Rejected, Schema, Unconfirmed
from neutop.node.clients.ovsdb.streams import Keys, address, credentials
from neutop.node.common import debug_log
from neutop.node.common.deadline import Deadline, TimedOut
from neutop.node.common.errors import Unavailable

log = logging.getLogger(__name__)
# ovsdbapp raises its errors too, and its log would be written over the console.
logging.getLogger("ovsdbapp").addHandler(logging.NullHandler())
_SLOW_SECONDS = 1


class _Transaction(transaction.Transaction):  # type: ignore[misc]
    """Runs ``write`` on ovsdbapp's thread. The base class would send the operations again after
    a failed guard or a lost connection, and would wait for a stopped server without a limit."""

    def __init__(self, owner: Any, seconds: float, write: Callable[[], int]) -> None:
        super().__init__(None, owner, seconds, check_error=True, log_errors=False)
        self._write = write

    def do_commit(self) -> int:
        return self._write()


class Writer:
    def __init__(
        self, schema: Schema, remote: str, keys: Keys, deadline: Deadline, lock: str | None = None
    ) -> None:
        """With ``lock``, it asks for that OVSDB lock, and can write only if it ``owns`` it. The
        server frees a lock when its connection ends."""
        self._schema, self._remote, self._keys = schema, remote, keys
        tables = {schema.root: {"columns": {schema.requested: {"type": "integer"}}}}
        helper = idl.SchemaHelper(schema_json={"name": schema.name, "tables": tables})
        helper.register_all()
        self._idl = connection.OvsdbIdl(address(remote), helper, probe_interval=0)
        self._idl.set_lock(lock)
        with ExitStack() as on_failure, debug_log.timed(log, "connect to %s to write", remote):
            on_failure.callback(self._idl.close)
            with credentials(remote, keys):
                while not self._is_loaded():
                    self._run(deadline)
            on_failure.pop_all()
        self.owns = bool(self._idl.has_lock)
        self._connection = connection.Connection(self._idl, deadline.seconds)
        self._connection.start()  # Its thread answers the server's probes, which keeps the lock.

    def _is_loaded(self) -> bool:
        decided = not self._idl.lock_name or self._idl.has_lock or self._idl.is_lock_contended
        return bool(decided and self._idl.tables[self._schema.root].rows)

    def _run(self, deadline: Deadline) -> None:
        waiting = poller.Poller()
        self._idl.wait(waiting)
        waiting.timer_wait(deadline.slice(self._remote) * 1000)
        waiting.block()
        self._idl.run()

    def commit(
        self,
        operations: Sequence[Operation],
        deadline: Deadline,
        *,
        count: bool = False,
        repeatable: bool = False,
    ) -> int:
        """One transaction, sent once unless it is ``repeatable``. Raises Unconfirmed.

        With ``count``, returns the sequence number at which the database's daemon has applied it.
        """
        deadline.slice(self._remote)
        abandoned = threading.Event()  # Nothing is sent after the caller has stopped waiting.

        def write() -> int:
            while not abandoned.is_set():
                if (number := self._send(operations, deadline, count, repeatable)) is not None:
                    return number
                if not repeatable:
                    break
                self._run(deadline)
            raise Unconfirmed(f"lost {self._remote} during a transaction")

        try:
            with debug_log.timed(log, "%d operations on %s", len(operations), self._remote):
                return int(_Transaction(self._connection, deadline.left, write).commit())
        except (TimedOut, exceptions.TimeoutException):
            raise Unconfirmed(f"{self._remote} did not answer in {deadline.seconds:g} s") from None
        except Unconfirmed:
            raise
        except Unavailable as problem:
            raise Unconfirmed(f"{problem.reason}, during a transaction") from None
        finally:
            abandoned.set()

    def _send(
        self, operations: Sequence[Operation], deadline: Deadline, count: bool, repeatable: bool
    ) -> int | None:
        """None if the connection was lost, before or after the server got the transaction."""
        deadline.slice(self._remote)
        batch = idl.Transaction(self._idl)
        for operation in operations:
            batch.add_op(operation)
        if count:
            (row,) = self._idl.tables[self._schema.root].rows.values()
            row.increment(self._schema.requested)
        sent = batch.commit() == batch.INCOMPLETE
        with ExitStack() as stack:
            slow, observer = Deadline(_SLOW_SECONDS), None
            while (status := batch.commit()) == batch.INCOMPLETE:
                # The IDL reports a lost server only when it is back. Another connection sees it.
                if not (slow.left or repeatable):
                    observer = observer or stack.enter_context(
                        closing(connect([self._remote], self._keys))
                    )
                    observer.receive()
                self._run(deadline)
        if status in (batch.SUCCESS, batch.UNCHANGED):
            return batch.get_increment_new_value() if count else 0
        if status != batch.TRY_AGAIN:
            raise Unconfirmed(f"{self._remote} refused a transaction: {batch.get_error()[:300]}")
        if sent and self._idl.state == self._idl.IDL_S_MONITORING:
            raise Rejected("the database is not as the transaction expected")
        return None

    def close(self) -> None:
        self._connection.stop(timeout=1)
