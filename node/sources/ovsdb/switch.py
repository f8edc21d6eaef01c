"""Turns changes to the Open_vSwitch database's rows into changes to the model."""

import json
from collections.abc import Mapping
from typing import Any

from neutop.node.model import Change, Delete
from neutop.node.model.switch import Bridge, Port, Switch
from neutop.node.sources.ovsdb.mirror import Mirror, RowChange

DATABASE = "Open_vSwitch"
# Interface.statistics is left out: it changes for every port, every five seconds.
COLUMNS = {
    "Open_vSwitch": ("ovs_version", "next_cfg", "cur_cfg", "external_ids", "other_config"),
    "Bridge": ("name", "ports", "datapath_type", "fail_mode"),
    "Port": ("name", "interfaces", "tag"),
    "Interface": ("name", "type", "ofport", "link_state", "error", "options", "external_ids"),
}
_NOTHING: Mapping[str, str] = {}
_NO_SUBPORTS: frozenset[str] = frozenset()


class SwitchMirror:
    def __init__(self, schema: Mapping[str, Any]) -> None:
        self.mirror = Mirror(schema, COLUMNS)
        self.uuid_of: dict[str, str] = {}
        """Each interface that has been emitted, by name."""
        self.stats_interval = 5.0
        self._bridge_of: dict[str, str] = {}
        self._port_of: dict[str, str] = {}

    def keys(self) -> set[tuple[type, str]]:
        bridges = self.mirror.tables["Bridge"].values()
        return {(Port, name) for name in self.uuid_of} | {(Bridge, b["name"]) for b in bridges}

    def apply(self, updates: Mapping[str, Any]) -> list[Change]:
        changed, tables = self.mirror.apply(updates), self.mirror.tables
        # Deletions go first: one transaction may delete a row and make another of the same name.
        deletes: list[Change] = []
        puts: list[Change] = [
            self._switch(c.row) for c in changed.get(DATABASE, ()) if not c.deleted
        ]
        ports: set[str] = set()
        interfaces: set[str] = set()
        for change in changed.get("Bridge", ()):
            ports.update(_reparent(change, "ports", self._bridge_of))
            name, row = change.row.get("name", ""), change.row
            if change.deleted:
                deletes.append(Delete(Bridge, name))
            else:
                puts.append(
                    Bridge(name, row.get("datapath_type") or "system", row.get("fail_mode"))
                )
        for change in changed.get("Port", ()):
            interfaces.update(_reparent(change, "interfaces", self._port_of))
            ports.add(change.uuid)
        for uuid in ports & tables["Port"].keys():
            interfaces |= tables["Port"][uuid]["interfaces"]
        for change in changed.get("Interface", ()):
            interfaces.add(change.uuid)
            if change.deleted and self.uuid_of.pop(change.row.get("name", ""), ""):
                deletes.append(Delete(Port, change.row.get("name", "")))
        puts += [
            port for uuid in interfaces & tables["Interface"].keys() if (port := self._port(uuid))
        ]
        return deletes + puts

    def _switch(self, row: Mapping[str, Any]) -> Switch:
        interval = row.get("other_config", _NOTHING).get("stats-update-interval", "")
        self.stats_interval = max(int(interval) / 1000, 5.0) if interval.isdecimal() else 5.0
        behind = row.get("cur_cfg", 0) < row.get("next_cfg", 0)
        ovn = "ovn-remote" in row.get("external_ids", ())
        return Switch(row.get("ovs_version"), behind, ovn, row.get("cur_cfg", 0))

    def _port(self, uuid: str) -> Port | None:
        tables = self.mirror.tables
        try:
            interface, port_uuid = tables["Interface"][uuid], self._port_of[uuid]
            port, bridge = tables["Port"][port_uuid], tables["Bridge"][self._bridge_of[port_uuid]]
        except KeyError:
            return None
        name = interface.get("name", "")
        ids, options = interface.get("external_ids", _NOTHING), interface.get("options", _NOTHING)
        self.uuid_of[name] = uuid
        return Port(
            name,
            bridge.get("name", ""),
            interface.get("type") or "system",
            port.get("tag"),
            interface.get("ofport"),
            interface.get("link_state"),
            interface.get("error"),
            options.get("peer") or options.get("remote_ip"),
            port.get("name") if len(port["interfaces"]) > 1 else None,
            ids.get("iface-id"),
            ids.get("attached-mac"),
            ids.get("vm-uuid"),
            ids.get("trunk_id"),
            _subport_ids(ids["subport_ids"]) if "subport_ids" in ids else _NO_SUBPORTS,
            ids.get("ovn-installed") == "true",
        )


def _reparent(change: RowChange, column: str, parents: dict[str, str]) -> set[str]:
    """Follows the members that came or went, and returns them."""
    moved: set[str] = change.delta.get(column, set())
    for member in moved:
        if not change.deleted and member in change.row[column]:
            parents[member] = change.uuid
        elif parents.get(member) == change.uuid:
            del parents[member]
    return moved


def _subport_ids(text: str) -> frozenset[str]:
    try:
        ids = json.loads(text)
    except (ValueError, RecursionError):
        return _NO_SUBPORTS
    return (
        frozenset(i for i in ids if isinstance(i, str)) if isinstance(ids, list) else _NO_SUBPORTS
    )
