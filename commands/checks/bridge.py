"""The scratch bridge in OVSDB.

Its rows carry their owner's id, and the owner holds an OVSDB lock named for that id. The server
frees a lock when its connection ends, so a free lock proves that the bridge was abandoned.
"""

import logging
import threading
from collections.abc import Mapping
from typing import Any

from ovs.db import idl
from ovsdbapp.backend.ovs_idl import command, connection, transaction
from ovsdbapp.exceptions import OvsdbAppException
from ovsdbapp.schema.open_vswitch import impl_idl

from neutop.commands.checks.database import SWITCH, Database
from neutop.commands.checks.deadline import Deadline
from neutop.commands.checks.scratch import MARK, bridge_name
from neutop.node.errors import Unavailable
from neutop.node.sources.ovsdb.query import includes
from neutop.node.sources.ovsdb.streams import address, credentials

_COLUMNS = {
    SWITCH: ["bridges", "next_cfg"],
    "Bridge": ["name", "ports", "datapath_type", "fail_mode", "protocols", "external_ids"],
    "Port": ["name", "interfaces", "external_ids"],
    "Interface": ["name", "type", "options", "external_ids"],
}
Ports = Mapping[str, tuple[str, Mapping[str, str]]]
"""The type and the options of each interface, by name."""

# Its errors are raised as well, and its log would be written over the console.
logging.getLogger("ovsdbapp").addHandler(logging.NullHandler())


class _Api(impl_idl.OvsdbIdl):  # type: ignore[misc]
    ovsdb_connection = None  # ovsdbapp's property keeps one connection for the whole class.


class _Transaction(transaction.Transaction):  # type: ignore[misc]
    """ovsdbapp's own waits for ovs-vswitchd where nothing can interrupt it."""

    def pre_commit(self, txn: Any) -> None:
        self.api._ovs.increment("next_cfg")

    def post_commit(self, txn: Any) -> None:
        self.next_cfg = txn.get_increment_new_value()


class _Add(command.BaseCommand):  # type: ignore[misc]
    """Inserts ports, and the bridge if ``datapath`` is given, with the mark on every row."""

    def __init__(self, api: _Api, owner: str, ports: Ports, datapath: str | None) -> None:
        super().__init__(api)
        self.owner, self.ports, self.datapath = owner, ports, datapath

    def run_idl(self, txn: Any) -> None:
        def insert(table: str, **columns: object) -> Any:
            row = txn.insert(self.api.tables[table])
            for column, value in (*columns.items(), ("external_ids", {MARK: self.owner})):
                setattr(row, column, value)
            return row

        name, ports = bridge_name(self.owner), []
        for port, (kind, options) in self.ports.items():
            interface = insert("Interface", name=port, type=kind, options=dict(options))
            ports.append(insert("Port", name=port, interfaces=[interface]))
        if self.datapath is None:
            for each in ports:
                self.api.lookup("Bridge", name).addvalue("ports", each)
            return
        bridge = insert(
            "Bridge",
            name=name,
            ports=ports,
            datapath_type=self.datapath,
            fail_mode="secure",  # It starts with no flows, so it forwards nothing.
            protocols=["OpenFlow10", "OpenFlow13"],
        )
        self.api._ovs.addvalue("bridges", bridge)


class BridgeWriter:
    """Sees no row but its owner's, so it costs the same on any node and can harm no other."""

    def __init__(self, database: Database, owner: str) -> None:
        self.owner, self.name = owner, bridge_name(owner)
        helper = idl.SchemaHelper(schema_json=database.call("get_schema", SWITCH))
        for table, columns in _COLUMNS.items():
            helper.register_columns(table, columns)
        replica = connection.OvsdbIdl(address(database.remote), helper)
        for table in "Bridge", "Port", "Interface":
            replica.cond_change(table, [includes("external_ids", MARK, owner)])
        replica.set_lock(f"neutop_{owner}")

        def ready() -> bool:
            replica.run()
            decided = replica.has_lock or replica.is_lock_contended
            return bool(decided and replica.tables[SWITCH].rows)

        try:
            with credentials(database.remote, database.keys):
                database.deadline.until(ready, database.remote)
        except BaseException:
            replica.close()
            raise
        self.owns = bool(replica.has_lock)
        self._connection = connection.Connection(replica, database.deadline.seconds)
        self._api = _Api(self._connection, auto_index=False)

    def create(self, datapath: str, deadline: Deadline) -> int:
        local: Ports = {self.name: ("internal", {})}
        return self._commit(_Add(self._api, self.owner, local, datapath), deadline)

    def add(self, ports: Ports, deadline: Deadline) -> int:
        return self._commit(_Add(self._api, self.owner, ports, None), deadline)

    def delete(self, deadline: Deadline) -> int:
        return self._commit(self._api.del_br(self.name, if_exists=True), deadline)

    def _commit(self, change: object, deadline: Deadline) -> int:
        """Returns the ``cur_cfg`` at which ovs-vswitchd will have applied it."""
        deadline.slice("ovsdb-server")
        batch = _Transaction(self._api, self._connection, deadline.left or 0.1, True, False)
        batch.add(change)
        try:
            batch.commit()
        except (OvsdbAppException, RuntimeError) as error:
            cause = "it did not answer" if "Timeout" in type(error).__name__ else error
            raise Unavailable(f"ovsdb-server did not change {self.name}: {cause}") from None
        return int(getattr(batch, "next_cfg", 0))

    def close(self) -> None:
        # Stopping blocks for as long as a transaction hangs.
        stopping = threading.Thread(target=self._connection.stop, daemon=True)
        stopping.start()
        stopping.join(1)
