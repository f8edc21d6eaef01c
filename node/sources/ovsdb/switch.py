"""Turns changes to the Open_vSwitch database's rows into changes to the model."""

import json
from collections.abc import Iterable, Mapping, Set
from itertools import filterfalse
from typing import Any

from neutop.node.clients.ovsdb.connection import Connection
from neutop.node.clients.ovsdb.mirror import Mirror, RowChange
from neutop.node.common import debug_log
from neutop.node.model import Change, Delete
from neutop.node.model.switch import Bridge, Port, Switch
from neutop.node.sources.ovsdb.bonds import BONDS, Bonds
from neutop.node.sources.ovsdb.monitor import Monitor

DATABASE = "Open_vSwitch"
# Interface.statistics is left out: it changes for every port, every five seconds.
COLUMNS = {
    "Open_vSwitch": ("ovs_version", "next_cfg", "cur_cfg", "external_ids", "other_config"),
    "Bridge": ("name", "ports", "datapath_type", "fail_mode"),
    "Port": ("name", "tag"),
    "Interface": ("name", "type", "ofport", "link_state", "error", "options", "external_ids"),
}
MAIN_BRIDGE = "br-int"
"""Its list of ports is never requested. It has every port that no other bridge has."""
_NOTHING: Mapping[str, str] = {}
_NO_SUBPORTS: frozenset[str] = frozenset()
_Fields = list[Any]
_BRIDGE, _TAG, _BOND = map(Port._fields.index, ("bridge", "tag", "bond"))


class SwitchMirror:
    def __init__(self, schema: Mapping[str, Any]) -> None:
        self.mirror, self._bonds = Mirror(schema, COLUMNS), Bonds(schema)
        self.uuid_of: dict[str, str] = {}
        """Each interface, by name."""
        self.stats_interval = 5.0
        self._fields: dict[str, _Fields] = {}
        self._port_named: dict[str, str] = {}
        self._unmatched: set[str] = set()
        """The names of the interfaces that have no port of that name."""
        self._bridge_of: dict[str, str] = {}
        """Of each port that is not on the main bridge."""
        self._main = ""
        self._outdated: dict[str, object] = {}
        """The interfaces to join again."""
        self._is_first_load = True
        """Then all are joined, in the order of arrival, which is faster for the CPU's cache."""

    def load(self, monitor: Monitor) -> list[Change]:
        """The two large tables start with no rows, and then their conditions are changed. The
        server copies every row for a monitor's first reply, and none for a change of condition.
        The requests are sent together, so it writes the ports while we parse the interfaces."""
        changes: list[Change] = []
        connection, send = monitor.connection, monitor.connection.send
        connection.on_update = lambda name, updates: changes.extend(self.apply(name, updates))
        others = [["name", "!=", MAIN_BRIDGE]]
        rest = self.mirror.monitor_request(Bridge=others, Interface=[False], Port=[False])
        columns = [name for name in self.mirror.columns["Bridge"] if name != "ports"]
        main = {"Bridge": [{"columns": columns, "where": [["name", "==", MAIN_BRIDGE]]}]}
        bonds = {"Port": [{"columns": ["interfaces"], "where": [False]}]}
        for request in rest["Interface"] + rest["Port"] + bonds["Port"]:
            request["select"] = {"initial": False}
        monitors = {"main": main, "rest": rest, BONDS: bonds}
        ids = {name: send("monitor_cond", DATABASE, name, each) for name, each in monitors.items()}
        send("monitor_cond_change", "rest", "rest", {"Interface": [{"where": [True]}]})
        last: int | None = send(
            "monitor_cond_change", "rest", "rest", {"Port": [{"where": [True]}]}
        )
        for name, sent in ids.items():
            changes += self.apply(name, monitor.result(sent))
        while last:
            monitor.result(last)
            last = self.request_bonds(connection)
            changes += self.joined()
        return changes

    def keys(self) -> set[tuple[type, str]]:
        bridges = self.mirror.tables["Bridge"].values()
        return {(Port, name) for name in self.uuid_of} | {(Bridge, b["name"]) for b in bridges}

    def request_bonds(self, connection: Connection) -> int | None:
        return self._bonds.request(connection, {self.uuid_of[name] for name in self._unmatched})

    def apply(self, monitor: str, updates: Mapping[str, Any]) -> list[Change]:
        """Returns all changes except new and changed ports, which ``joined`` returns."""
        if monitor == BONDS:
            rows = self.mirror.tables["Interface"]
            self._outdated |= {
                rows[i].get("name", ""): i for i in self._bonds.apply(updates) if i in rows
            }
            return []
        changed = self.mirror.apply(updates)
        interfaces, ports = changed.get("Interface", ()), changed.get("Port", ())
        # Deletions go first: one transaction may delete a row and make another of the same name.
        changes = self._remove(interfaces, ports)
        self._add(interfaces, ports)
        changes += [self._switch(row) for _, row, gone, _ in changed.get(DATABASE, ()) if not gone]
        for change in sorted(changed.get("Bridge", ()), key=lambda change: not change[2]):
            self._invalidate(self._move_ports(change))
            uuid, row, deleted, _ = change
            name, datapath = row.get("name", ""), row.get("datapath_type") or "system"
            if deleted:
                changes.append(Delete(Bridge, name))
                self._main = "" if uuid == self._main else self._main
                continue
            changes.append(Bridge(name, datapath, row.get("fail_mode")))
            if name == MAIN_BRIDGE and uuid != self._main:
                self._main = uuid
                self._outdated |= self.uuid_of  # They may have arrived on another monitor.
        return changes

    def joined(self) -> list[Change]:
        ports, bridges = self.mirror.tables["Port"], self.mirror.tables["Bridge"]
        known_fields, bridge_of, main = self._fields, self._bridge_of, self._main
        port_named, bonds, bond_of = self._port_named, self._bonds.rows, self._bonds.port_of
        joined: list[Change] = []
        outdated = (
            known_fields
            if self._is_first_load
            else {k: known_fields[k] for k in self._outdated if k in known_fields}
        )
        self._outdated, self._is_first_load = {}, False
        for name, fields in outdated.items():
            known = bond_of.get(self.uuid_of[name]) if bond_of else None
            parent = known or port_named.get(name, "")
            row, bridge = ports.get(parent), bridges.get(bridge_of.get(parent, main))
            if row is None or bridge is None or (not known and parent in bonds):
                continue
            fields[_BRIDGE], fields[_TAG] = bridge["name"], row.get("tag")
            fields[_BOND] = row["name"] if known and len(bonds[known]["interfaces"]) > 1 else None
            joined.append(tuple.__new__(Port, fields))  # Half the cost of calling the class.
        return joined

    def _invalidate(self, ports: Set[str]) -> None:
        rows, interfaces = self.mirror.tables["Port"], self.mirror.tables["Interface"]
        self._outdated |= {rows[uuid].get("name", ""): uuid for uuid in ports if uuid in rows}
        for port in self._bonds.rows.keys() & ports:
            for uuid in self._bonds.rows[port]["interfaces"] & interfaces.keys():
                self._outdated[interfaces[uuid].get("name", "")] = uuid

    def _remove(self, interfaces: Iterable[RowChange], ports: Iterable[RowChange]) -> list[Change]:
        gone = [row.get("name", "") for _, row, deleted, _ in interfaces if deleted]
        for name in gone:
            self._fields.pop(name, None)
            self.uuid_of.pop(name, None)
            self._unmatched.discard(name)
        for name in [row.get("name", "") for _, row, deleted, _ in ports if deleted]:
            self._port_named.pop(name, None)
            if name in self._fields:
                self._unmatched.add(name)
        return [Delete(Port, name) for name in gone]

    def _add(self, interfaces: Iterable[RowChange], ports: Iterable[RowChange]) -> None:
        interface_ids = {}
        for uuid, row, deleted, _ in interfaces:
            if not deleted:
                interface_ids[name := row.get("name", "")], self._fields[name] = (
                    uuid,
                    _interface_fields(row),
                )
        self.uuid_of |= interface_ids
        self._unmatched.update(filterfalse(self._port_named.__contains__, interface_ids))
        named = {row.get("name", ""): uuid for uuid, row, deleted, _ in ports if not deleted}
        self._port_named |= named
        self._unmatched.difference_update(named)
        if not self._is_first_load:
            self._outdated |= interface_ids | named
        self._invalidate(self._bonds.rows.keys() & named.values() if self._bonds.rows else set())

    def _switch(self, row: Mapping[str, Any]) -> Switch:
        interval = row.get("other_config", _NOTHING).get("stats-update-interval", "")
        self.stats_interval = max(int(interval) / 1000, 5.0) if interval.isdecimal() else 5.0
        behind = row.get("cur_cfg", 0) < row.get("next_cfg", 0)
        ovn = "ovn-remote" in row.get("external_ids", ())
        return Switch(row.get("ovs_version"), behind, ovn, row.get("cur_cfg", 0))

    def _move_ports(self, change: RowChange) -> set[str]:
        """Follows the ports that came to a bridge or left it, and returns them."""
        uuid, row, deleted, delta = change
        moved: set[str] = delta.get("ports") or set()
        for port in moved:
            if not deleted and port in row["ports"]:
                self._bridge_of[port] = uuid
            elif self._bridge_of.get(port) == uuid:
                del self._bridge_of[port]
        return moved


def _interface_fields(interface: Mapping[str, Any]) -> _Fields:
    """A Port's fields in their order, with those from the Interface row filled in. This is done
    when the row arrives, while on a first load the server is still busy with the ports."""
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
    with debug_log.ignored(ValueError, RecursionError):
        if type(ids := json.loads(text)) is list:
            return frozenset(each for each in ids if type(each) is str)
    return _NO_SUBPORTS
