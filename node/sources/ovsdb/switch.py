"""Turns changes to the Open_vSwitch database's rows into changes to the model."""

import json
from collections.abc import Iterable, Mapping, Set
from itertools import filterfalse
from typing import Any

from neutop.node.clients.ovsdb.mirror import Mirror, RowChange
from neutop.node.model import Change, Delete
from neutop.node.model.switch import Bridge, Port, Switch
from neutop.node.sources.ovsdb.bonds import Bonds
from neutop.node.sources.ovsdb.opening import (
    BONDS,
    COLUMNS,
    DATABASE,
    MAIN_BRIDGE,
    Request,
    requests,
)

_NOTHING: Mapping[str, str] = {}
_NO_SUBPORTS: frozenset[str] = frozenset()
_Own = list[Any]
_BRIDGE, _TAG, _BOND = map(Port._fields.index, ("bridge", "tag", "bond"))


class SwitchMirror:
    def __init__(self, schema: Mapping[str, Any]) -> None:
        self.mirror, self._bonds = Mirror(schema, COLUMNS), Bonds(schema)
        self.uuid_of: dict[str, str] = {}
        """Each interface, by name."""
        self.stats_interval = 5.0
        self._own: dict[str, _Own] = {}
        self._port_named: dict[str, str] = {}
        self._strays: set[str] = set()
        """The names of the interfaces that have no port of that name."""
        self._bridge_of: dict[str, str] = {}
        """Of each port that is not on the main bridge."""
        self._main = ""
        self._due: dict[str, object] = {}
        """The interfaces to join again."""
        self._is_first_load = True
        """Then all are joined, in the order of their coming, which suits the cache."""

    def requests(self) -> list[Request]:
        request = self.mirror.monitor_request()
        return requests(
            {
                table: list(filter(request[table][0]["columns"].__contains__, names))
                for table, names in COLUMNS.items()
            }
        )

    def keys(self) -> set[tuple[type, str]]:
        bridges = self.mirror.tables["Bridge"].values()
        return {(Port, name) for name in self.uuid_of} | {(Bridge, b["name"]) for b in bridges}

    def follow_up(self) -> Request | None:
        """What must be asked before every interface is known to have its port."""
        return self._bonds.request({self.uuid_of[name] for name in self._strays})

    def apply(self, monitor: str, updates: Mapping[str, Any]) -> list[Change]:
        """All but the ports that are new or changed, which wait for ``joined``."""
        if monitor == BONDS:
            rows = self.mirror.tables["Interface"]
            self._due |= {
                rows[i].get("name", ""): i for i in self._bonds.apply(updates) if i in rows
            }
            return []
        changed = self.mirror.apply(updates)
        interfaces, ports = changed.get("Interface", ()), changed.get("Port", ())
        # Deletions go first: one transaction may delete a row and make another of the same name.
        changes = self._forget(interfaces, ports)
        self._learn(interfaces, ports)
        changes += [self._switch(row) for _, row, gone, _ in changed.get(DATABASE, ()) if not gone]
        for change in sorted(changed.get("Bridge", ()), key=lambda change: not change[2]):
            self._mark(self._reparent(change))
            uuid, row, deleted, _ = change
            name, datapath = row.get("name", ""), row.get("datapath_type") or "system"
            if deleted:
                changes.append(Delete(Bridge, name))
                self._main = "" if uuid == self._main else self._main
                continue
            changes.append(Bridge(name, datapath, row.get("fail_mode")))
            if name == MAIN_BRIDGE and uuid != self._main:
                self._main = uuid
                self._due |= self.uuid_of  # They may have come by another monitor.
        return changes

    def joined(self) -> list[Change]:
        ports, bridges = self.mirror.tables["Port"], self.mirror.tables["Bridge"]
        own, bridge_of, main = self._own, self._bridge_of, self._main
        port_named, bonds, bond_of = self._port_named, self._bonds.rows, self._bonds.port_of
        joined: list[Change] = []
        due = own if self._is_first_load else {k: own[k] for k in self._due if k in own}
        self._due, self._is_first_load = {}, False
        for name, fields in due.items():
            known = bond_of.get(self.uuid_of[name]) if bond_of else None
            parent = known or port_named.get(name, "")
            row, bridge = ports.get(parent), bridges.get(bridge_of.get(parent, main))
            if row is None or bridge is None or (not known and parent in bonds):
                continue
            fields[_BRIDGE], fields[_TAG] = bridge["name"], row.get("tag")
            fields[_BOND] = row["name"] if known and len(bonds[known]["interfaces"]) > 1 else None
            joined.append(tuple.__new__(Port, fields))  # Half the cost of calling the class.
        return joined

    def _mark(self, ports: Set[str]) -> None:
        rows, interfaces = self.mirror.tables["Port"], self.mirror.tables["Interface"]
        self._due |= {rows[uuid].get("name", ""): uuid for uuid in ports if uuid in rows}
        for port in self._bonds.rows.keys() & ports:
            for uuid in self._bonds.rows[port]["interfaces"] & interfaces.keys():
                self._due[interfaces[uuid].get("name", "")] = uuid

    def _forget(self, interfaces: Iterable[RowChange], ports: Iterable[RowChange]) -> list[Change]:
        gone = [row.get("name", "") for _, row, deleted, _ in interfaces if deleted]
        for name in gone:
            self._own.pop(name, None)
            self.uuid_of.pop(name, None)
            self._strays.discard(name)
        for name in [row.get("name", "") for _, row, deleted, _ in ports if deleted]:
            self._port_named.pop(name, None)
            if name in self._own:
                self._strays.add(name)
        return [Delete(Port, name) for name in gone]

    def _learn(self, interfaces: Iterable[RowChange], ports: Iterable[RowChange]) -> None:
        interface_ids = {}
        for uuid, row, deleted, _ in interfaces:
            if not deleted:
                interface_ids[name := row.get("name", "")], self._own[name] = uuid, _own_fields(row)
        self.uuid_of |= interface_ids
        self._strays.update(filterfalse(self._port_named.__contains__, interface_ids))
        named = {row.get("name", ""): uuid for uuid, row, deleted, _ in ports if not deleted}
        self._port_named |= named
        self._strays.difference_update(named)
        if not self._is_first_load:
            self._due |= interface_ids | named
        self._mark(self._bonds.rows.keys() & named.values() if self._bonds.rows else set())

    def _switch(self, row: Mapping[str, Any]) -> Switch:
        interval = row.get("other_config", _NOTHING).get("stats-update-interval", "")
        self.stats_interval = max(int(interval) / 1000, 5.0) if interval.isdecimal() else 5.0
        behind = row.get("cur_cfg", 0) < row.get("next_cfg", 0)
        ovn = "ovn-remote" in row.get("external_ids", ())
        return Switch(row.get("ovs_version"), behind, ovn, row.get("cur_cfg", 0))

    def _reparent(self, change: RowChange) -> set[str]:
        """Follows the ports that came to a bridge or left it, and returns them."""
        uuid, row, deleted, delta = change
        moved: set[str] = delta.get("ports") or set()
        for port in moved:
            if not deleted and port in row["ports"]:
                self._bridge_of[port] = uuid
            elif self._bridge_of.get(port) == uuid:
                del self._bridge_of[port]
        return moved


def _own_fields(interface: Mapping[str, Any]) -> _Own:
    """A Port's fields in their order, with those from the Interface row filled in. They are taken
    as it arrives, because on a first load the server is still busy with the ports then."""
    get = interface.get
    ids, options = get("external_ids", _NOTHING), get("options")
    return [
        get("name", ""), None, get("type") or "system", None,
        get("ofport"), get("link_state"), get("error"),
        (options.get("peer") or options.get("remote_ip")) if options else None, None,
        ids.get("iface-id"), ids.get("attached-mac"), ids.get("vm-uuid"), ids.get("trunk_id"),
        _subport_ids(ids["subport_ids"]) if "subport_ids" in ids else _NO_SUBPORTS,
        ids.get("ovn-installed") == "true",
    ]  # fmt: skip


def _subport_ids(text: str) -> frozenset[str]:
    try:
        ids = json.loads(text)
    except (ValueError, RecursionError):
        return _NO_SUBPORTS
    return (
        frozenset(i for i in ids if isinstance(i, str)) if isinstance(ids, list) else _NO_SUBPORTS
    )
