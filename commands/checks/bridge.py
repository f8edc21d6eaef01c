"""The scratch bridge in OVSDB.

Its rows carry their owner's id, and the owner holds an OVSDB lock named for that id. The server
frees a lock when its connection ends, so a free lock proves that the bridge was abandoned.
"""

from collections.abc import Iterable, Sequence
from uuid import uuid4

from neutop.commands.checks.database import MARK, SWITCH, Database, bridge_name
from neutop.commands.ovsdb import ports
from neutop.node.clients.ovsdb import operations as op
from neutop.node.clients.ovsdb.query import includes
from neutop.node.clients.ovsdb.writer import Writer
from neutop.node.common.deadline import Deadline
from neutop.node.common.errors import Unavailable


class BridgeWriter:
    """Each write returns the ``cur_cfg`` at which ovs-vswitchd will have applied it."""

    def __init__(self, database: Database, owner: str) -> None:
        self.owner, self.name, self._id = owner, bridge_name(owner), str(uuid4())
        lock = f"neutop_{owner}"
        self._writer = Writer(op.VSWITCH, database.remote, database.keys, database.deadline, lock)
        self.owns = self._writer.owns

    def create(self, datapath: str, deadline: Deadline) -> int:
        mark = {MARK: self.owner}
        bridge = op.insert(
            "Bridge",
            self._id,
            name=self.name,
            datapath_type=datapath,
            fail_mode="secure",  # It starts with no flows, so it forwards nothing.
            protocols=("set", ["OpenFlow10", "OpenFlow13"]),
            external_ids=op.pairs(mark),
        )
        listed = op.mutate(SWITCH, [], ("bridges", "insert", op.references([self._id])))
        local = ports.adding(self.name, [ports.Interface(self.name, "internal")], mark)
        return self._commit([bridge, listed, *local], deadline)

    def add(self, interfaces: Iterable[ports.Interface], deadline: Deadline) -> int:
        return self._commit(ports.adding(self.name, interfaces, {MARK: self.owner}), deadline)

    def delete(self, database: Database) -> int:
        ours = op.named(self.name), includes("external_ids", MARK, self.owner)
        # Its own id as well, since the transaction that makes it may still be on its way.
        ids = {self._id, *(row["_uuid"] for row in database.rows("Bridge", "_uuid", *ours))}
        unlisted = op.mutate(SWITCH, [], ("bridges", "delete", op.references(ids)))
        return self._commit([unlisted], database.deadline, repeatable=True)

    def _commit(
        self, operations: Sequence[op.Operation], deadline: Deadline, *, repeatable: bool = False
    ) -> int:
        try:
            return self._writer.commit(operations, deadline, count=True, repeatable=repeatable)
        except op.Unconfirmed as error:
            raise Unavailable(f"ovsdb-server did not change {self.name}: {error}") from None

    def close(self) -> None:
        self._writer.close()
