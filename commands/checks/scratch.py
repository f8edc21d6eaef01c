"""All that probes make, and its removal. Only the runner hands one of these out."""

import contextlib
import os
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from neutop.commands.checks import workspace
from neutop.commands.checks.check import Fail
from neutop.commands.checks.database import SWITCH, Database, find_switch
from neutop.commands.ovsdb.ports import Interface
from neutop.commands.scratch.namespace import Namespace
from neutop.node.clients.discovery import Discovery
from neutop.node.clients.ovsdb.query import Row, includes
from neutop.node.common.deadline import Deadline, TimedOut
from neutop.node.common.errors import Unavailable

if TYPE_CHECKING:
    from neutop.commands.checks.bridge import BridgeWriter

MARK = "neutop-scratch"
_FIND_SECONDS = 3


def bridge_name(owner: str) -> str:
    return f"neutop-{owner}"


class Scratch:
    """A run's checks share one bridge, since each change makes ovs-vswitchd go over every port."""

    def __init__(self, discovery: Discovery) -> None:
        self.owner = os.urandom(4).hex()
        self._discovery = discovery
        self._writing, self._filing = threading.Lock(), threading.Lock()
        self._writer: BridgeWriter | None = None
        self._created: int | None = None
        self._switch_answered = self._closed = False
        self._workspace: workspace.Workspace | None = None

    def bridge(self, database: Database) -> str:
        """Its name, once ovs-vswitchd has made it."""
        from neutop.commands.checks.bridge import BridgeWriter

        datapath = self._datapath(database)
        with database.deadline.holding(self._writing, "ovsdb-server"):
            self._refuse_if_closed()
            if self._writer is None:
                self._writer = BridgeWriter(database, self.owner)
                self._created = self._writer.create(datapath, database.deadline)
        if self._created is None:  # The write is in doubt, so it is not tried again.
            raise Unavailable("ovsdb-server did not add the scratch bridge")
        _await_switch(database, self._created)
        self._switch_answered = True
        name = bridge_name(self.owner)
        if (self._interfaces(database)[name]["ofport"] or -1) < 0:
            raise Fail(
                f"ovs-vswitchd cannot make a bridge of datapath type {datapath}",
                "Load the openvswitch module, or mend [ovs] datapath_type; see ovs-vswitchd.log.",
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
        with database.deadline.holding(self._writing, "ovsdb-server"):
            self._refuse_if_closed()
            assert self._writer
            wanted = [Interface(name, kind, each) for name, each in options.items()]
            added = self._writer.add(wanted, database.deadline)
        _await_switch(database, added)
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
        with contextlib.closing(Namespace()) as made, made.entered():
            yield

    def directory(self) -> Path:
        with self._filing:
            self._refuse_if_closed()
            self._workspace = self._workspace or workspace.Workspace(self.owner)
            return self._workspace.path

    def _refuse_if_closed(self) -> None:
        if self._closed:
            raise Unavailable("the run has ended")

    def sweep(self, deadline: Deadline) -> Iterator[str]:
        """Removes what killed runs left, and names each thing."""
        yield from workspace.sweep()
        try:
            database = find_switch(self._discovery, deadline.within(_FIND_SECONDS))
            bridges = database.rows("Bridge", "name external_ids")
        except Unavailable:  # The checks that need OVSDB say so, and a later run will sweep.
            return
        database.deadline = deadline
        for row in bridges:
            owner = row["external_ids"].get(MARK, "")
            if row["name"] == bridge_name(owner) and owner.isalnum() and owner != self.owner:
                from neutop.commands.checks.bridge import BridgeWriter

                with contextlib.closing(BridgeWriter(database, owner)) as writer:
                    # Its owner may have ended well since the listing.
                    if writer.owns and _exists(writer, database):
                        _remove(writer, database, wait=True)
                        yield f"bridge {writer.name}"

    def close(self, deadline: Deadline) -> None:
        """Raises Unavailable if something may be left."""
        with self._filing:
            self._closed = True
        try:
            with deadline.holding(self._writing, "ovsdb-server"):
                if self._writer:
                    with contextlib.closing(self._writer) as writer:
                        database = find_switch(self._discovery, deadline)
                        _remove(writer, database, wait=self._switch_answered)
        except Unavailable as problem:
            reason = f"bridge {bridge_name(self.owner)} may be left: {problem.reason}"
            raise Unavailable(reason) from None
        finally:
            if self._workspace:
                self._workspace.remove()


def _await_switch(database: Database, wanted: int) -> None:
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
    # With the rows gone, a stalled ovs-vswitchd takes the link away as soon as it runs again.
    with contextlib.suppress(TimedOut):
        patience = database.deadline.within(10 if wait else 1)
        _await_switch(Database(database.remote, patience, database.keys), deleted)
