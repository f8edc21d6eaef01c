"""Makes and removes all that probes need. Only the runner gives access to it."""

import contextlib
import logging
import os
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from neutop.commands.checks import workspace
from neutop.commands.checks.database import MARK, SWITCH, Database, bridge_name, find_switch
from neutop.commands.checks.outcomes import Fail
from neutop.commands.ovsdb.ports import Interface
from neutop.node.clients.discovery import Discovery
from neutop.node.clients.netlink.namespaces import UnnamedNamespace
from neutop.node.clients.ovsdb.query import Row, includes
from neutop.node.common import debug_log
from neutop.node.common.deadline import Deadline, TimedOut
from neutop.node.common.errors import Unavailable

if TYPE_CHECKING:
    from neutop.commands.checks.bridge import BridgeWriter

log = logging.getLogger(__name__)
_FIND_SECONDS = 3
BRIDGE, NAMESPACES = "an OVS bridge with no uplink", "network namespaces"
FILES = "files in the state directory"


class Scratch:
    """A run's checks share one bridge, since each change makes ovs-vswitchd process every port."""

    def __init__(self, discovery: Discovery) -> None:
        self.owner = os.urandom(4).hex()
        self._discovery = discovery
        self._bridge_lock, self._files_lock = threading.Lock(), threading.Lock()
        self._writer: BridgeWriter | None = None
        self._created: int | None = None
        self._switch_answered = self._closed = False
        self._directory: Path | None = None
        self._files = contextlib.ExitStack()

    def bridge(self, database: Database) -> str:
        """Its name, after ovs-vswitchd has made it."""
        from neutop.commands.checks.bridge import BridgeWriter

        datapath = self._datapath(database)
        with database.deadline.holding(self._bridge_lock, "ovsdb-server"):
            self._refuse_if_closed()
            if self._writer is None:
                self._writer = BridgeWriter(database, self.owner)
                self._created = self._writer.create(datapath, database.deadline)
        if self._created is None:  # The result of the write is unknown, so it is not tried again.
            raise Unavailable("ovsdb-server did not add the scratch bridge")
        wait_for_switch(database, self._created)
        self._switch_answered = True
        name = bridge_name(self.owner)
        if (self._interfaces(database)[name]["ofport"] or -1) < 0:
            raise Fail(
                f"ovs-vswitchd cannot make a bridge of datapath type {datapath}",
                "Load the openvswitch module, or fix [ovs] datapath_type; see ovs-vswitchd.log.",
            )
        return name

    def _datapath(self, database: Database) -> str:
        config = self._discovery.config_or_empty()
        if configured := config.get("ovs", "datapath_type"):
            return configured
        name = config.get("ovs", "integration_bridge") or "br-int"
        rows = database.rows("Bridge", "datapath_type", ["name", "==", name])
        return (rows and rows[0]["datapath_type"]) or "system"

    def ports(
        self, database: Database, kind: str, options: Mapping[str, Mapping[str, str]]
    ) -> list[Row]:
        """Adds ports to the bridge, and returns each one's ``ofport`` and ``error``."""
        self.bridge(database)
        with database.deadline.holding(self._bridge_lock, "ovsdb-server"):
            self._refuse_if_closed()
            assert self._writer
            wanted = [Interface(name, kind, each) for name, each in options.items()]
            added = self._writer.add(wanted, database.deadline)
        wait_for_switch(database, added)
        interfaces = self._interfaces(database)
        return [interfaces[name] for name in options]

    def _interfaces(self, database: Database) -> dict[str, Row]:
        ours = includes("external_ids", MARK, self.owner)
        if not (rows := database.rows("Interface", "name ofport error", ours)):
            raise Unavailable("something else deleted the scratch bridge", "Run the check again.")
        return {row["name"]: row for row in rows}

    @contextlib.contextmanager
    def namespace(self) -> Iterator[None]:
        """Moves this thread, and the programs that it starts, into a new network namespace."""
        with contextlib.closing(UnnamedNamespace()) as made, made.entered():
            yield

    def directory(self) -> Path:
        with self._files_lock:
            self._refuse_if_closed()
            if self._directory is None:
                self._directory = self._files.enter_context(workspace.created(self.owner))
            return self._directory

    def _refuse_if_closed(self) -> None:
        if self._closed:
            raise Unavailable("the run has ended")

    def remove_leftovers(self, deadline: Deadline) -> Iterator[str]:
        """Removes what killed runs left, and names each thing."""
        yield from workspace.remove_leftovers()
        try:
            database = find_switch(self._discovery, deadline.within(_FIND_SECONDS))
            bridges = database.rows("Bridge", "name external_ids")
        except Unavailable as problem:  # The checks that need OVSDB report it.
            log.debug("old scratch bridges are left for a later run: %s", problem.reason)
            return
        database.deadline = deadline
        for row in bridges:
            owner = row["external_ids"].get(MARK, "")
            if row["name"] == bridge_name(owner) and owner.isalnum() and owner != self.owner:
                from neutop.commands.checks.bridge import BridgeWriter

                with contextlib.closing(BridgeWriter(database, owner)) as writer:
                    # Its owner may have removed it since the listing.
                    if writer.owns and _exists(writer, database):
                        _remove(writer, database, wait=True)
                        yield f"bridge {writer.name}"

    def close(self, deadline: Deadline) -> None:
        """Raises Unavailable if something may be left."""
        with self._files_lock:
            self._closed = True
        try:
            with deadline.holding(self._bridge_lock, "ovsdb-server"):
                if self._writer:
                    with contextlib.closing(self._writer) as writer:
                        database = find_switch(self._discovery, deadline)
                        _remove(writer, database, wait=self._switch_answered)
        except Unavailable as problem:
            reason = f"bridge {bridge_name(self.owner)} may be left: {problem.reason}"
            raise Unavailable(reason) from None
        finally:
            self._files.close()


def wait_for_switch(database: Database, wanted: int) -> None:
    """Until ovs-vswitchd has applied the change with this number."""

    def applied() -> bool:
        database.deadline.slice("ovs-vswitchd")
        return bool(database.rows(SWITCH, "cur_cfg")[0]["cur_cfg"] >= wanted)

    database.deadline.until(applied, "ovs-vswitchd")


def _exists(writer: "BridgeWriter", database: Database) -> bool:
    return bool(database.rows("Bridge", "name", ["name", "==", writer.name]))


def _remove(writer: "BridgeWriter", database: Database, *, wait: bool) -> None:
    deleted = writer.delete(database)
    if _exists(writer, database):
        raise Unavailable("it is still in OVSDB")
    # The rows are deleted, so a blocked ovs-vswitchd removes the link when it runs again.
    with debug_log.ignored(TimedOut):
        deadline = database.deadline.within(10 if wait else 1)
        wait_for_switch(Database(database.remote, deadline, database.keys), deleted)
