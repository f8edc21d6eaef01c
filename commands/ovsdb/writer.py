"""Commits transactions through ovsdbapp.

The IDL parses in Python whatever it monitors, before a write and again after it. So it is given
the database's global row alone, and a connection costs the same on any cloud. What a transaction
expects of other rows travels in it, where the server checks it atomically.
"""

import contextlib
import logging
import queue
import threading
from collections.abc import Sequence
from typing import Any

from ovs import poller
from ovs.db import idl
from ovsdbapp.backend import ovs_idl
from ovsdbapp.backend.ovs_idl import command, connection, idlutils, transaction

from neutop.commands.ovsdb.databases import Rejected, Schema, Unconfirmed
from neutop.commands.ovsdb.operations import Operation
from neutop.node.clients.ovsdb.streams import Keys, address, credentials
from neutop.node.common.deadline import Deadline, TimedOut

# Its errors are raised as well, and its log would be written over the console.
logging.getLogger("ovsdbapp").addHandler(logging.NullHandler())


class _Api(ovs_idl.Backend):  # type: ignore[misc]
    # ovsdbapp's property keeps one connection for the whole class.
    ovsdb_connection: Any = None


class _Operations(command.BaseCommand):  # type: ignore[misc]
    def __init__(self, api: _Api, operations: Sequence[Operation]) -> None:
        super().__init__(api)
        self.operations = operations

    def run_idl(self, txn: Any) -> None:
        for each in self.operations:
            txn.add_op(each)


class _Transaction(transaction.Transaction):  # type: ignore[misc]
    """ovsdbapp's own sends again when a guard fails or the connection is lost."""

    def __init__(self, api: _Api, counted: Schema | None, repeatable: bool, seconds: float) -> None:
        super().__init__(api, api.ovsdb_connection, seconds, check_error=True, log_errors=False)
        self.counted, self.repeatable = counted, repeatable
        self.count, self.spent = 0, False

    def pre_commit(self, txn: Any) -> None:
        if self.spent:
            raise Rejected("the database is not as the transaction expected")
        if not self.repeatable:
            self.spent = True
            self.api.idl.change_seqno += 1  # Or ovsdbapp awaits a change before it comes back here.
        if self.counted:
            (row,) = self.api.tables[self.counted.root].rows.values()
            row.increment(self.counted.asked)

    def post_commit(self, txn: Any) -> None:
        self.count = txn.get_increment_new_value() if self.counted else 0


class Writer:
    def __init__(
        self, schema: Schema, remote: str, keys: Keys, deadline: Deadline, lock: str | None = None
    ) -> None:
        """With ``lock``, it asks for that OVSDB lock, and can write only if it ``owns`` it. The
        server frees a lock when its connection ends."""
        self._schema, self._remote = schema, remote
        tables = {schema.root: {"columns": {schema.asked: {"type": "integer"}}}}
        helper = idl.SchemaHelper(schema_json={"name": schema.name, "tables": tables})
        helper.register_all()
        replica = connection.OvsdbIdl(address(remote), helper, probe_interval=0)
        replica.set_lock(lock)
        try:
            with credentials(remote, keys):
                self._load(replica, deadline)
        except BaseException:
            replica.close()
            raise
        self.owns = bool(replica.has_lock)
        self._api = _Api(connection.Connection(replica, deadline.seconds), auto_index=False)

    def _load(self, replica: Any, deadline: Deadline) -> None:
        while True:
            replica.run()
            decided = not replica.lock_name or replica.has_lock or replica.is_lock_contended
            if decided and replica.tables[self._schema.root].rows:
                return
            waiting = poller.Poller()
            replica.wait(waiting)
            waiting.timer_wait(deadline.slice(self._remote) * 1000)
            waiting.block()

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
        batch = _Transaction(self._api, self._schema if count else None, repeatable, deadline.left)
        batch.add(_Operations(self._api, operations))
        try:
            answer = self._send(batch, deadline)
        except TimedOut:
            raise Unconfirmed(f"{self._remote} did not answer in {deadline.seconds:g} s") from None
        finally:
            batch.spent = True  # What is still queued must not be sent behind the caller's back.
        if not isinstance(answer, idlutils.ExceptionResult):
            return batch.count
        if isinstance(answer.ex, Rejected):
            raise answer.ex
        raise Unconfirmed(f"{self._remote} refused a transaction: {str(answer.ex)[:300]}")

    def _send(self, batch: _Transaction, deadline: Deadline) -> object:
        """ovsdbapp's own wait cannot be interrupted, and outlasts a server that has gone."""
        session, waiting = self._api.idl._session, self._api.ovsdb_connection.txns
        connected = session.get_seqno()
        deadline.until(lambda: not waiting.full(), self._remote)
        waiting.put(batch)
        while True:
            answer = None
            with contextlib.suppress(queue.Empty):
                answer = batch.results.get(timeout=deadline.slice(self._remote))
            lost = session.get_seqno() != connected or not session.is_connected()
            if lost and not (batch.repeatable or isinstance(answer, list)):
                raise Unconfirmed(f"lost {self._remote} during a transaction")
            if answer is not None:
                return answer

    def close(self) -> None:
        # Stopping blocks for as long as a transaction hangs.
        stopping = threading.Thread(target=self._api.ovsdb_connection.stop, daemon=True)
        stopping.start()
        stopping.join(1)
