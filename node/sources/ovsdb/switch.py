"""Turns changes to the Open_vSwitch database's rows into changes to the model."""

import json
from collections.abc import Mapping
from typing import Any

from neutop.node.model import Change, Delete
from neutop.node.model.switch import Bridge, Port, Switch
from neutop.node.opening import COLUMNS, DATABASE, MAIN_BRIDGE, monitors
from neutop.node.sources.ovsdb.mirror import Mirror, RowChange

_NOTHING: Mapping[str, str] = {}
_NO_SUBPORTS: frozenset[str] = frozenset()
_Own = tuple[str, str, tuple[Any, ...], tuple[Any, ...]]


class SwitchMirror:
    def __init__(self, schema: Mapping[str, Any]) -> None:
        self.mirror = Mirror(schema, COLUMNS)
        self.uuid_of: dict[str, str] = {}
        """Each interface that has been emitted, by name."""
        self.stats_interval = 5.0
        self._own: dict[str, _Own] = {}
        self._bridge_of: dict[str, str] = {}
        """Of each port that is not on the main bridge."""
        self._main = ""
        self._port_of: dict[str, str] = {}

    def monitors(self) -> Mapping[str, object]:
        request = self.mirror.monitor_request()
        return monitors(
            {
                table: list(filter(request[table][0]["columns"].__contains__, names))
                for table, names in COLUMNS.items()
            }
        )

    def keys(self) -> set[tuple[type, str]]:
        bridges = self.mirror.tables["Bridge"].values()
        return {(Port, name) for name in self.uuid_of} | {(Bridge, b["name"]) for b in bridges}

    def apply(self, updates: Mapping[str, Any]) -> list[Change]:
        changed, tables = self.mirror.apply(updates), self.mirror.tables
        # Deletions go first: one transaction may delete a row and make another of the same name.
        deletes: list[Change] = []
        puts: list[Change] = []
        ports: set[str] = set()
        interfaces: set[str] = set()
        for _, row, deleted, _ in changed.get(DATABASE, ()):
            puts += [] if deleted else [self._switch(row)]
        for change in changed.get("Bridge", ()):
            ports |= _reparent(change, "ports", self._bridge_of)
            uuid, row, deleted, _ = change
            name, datapath = row.get("name", ""), row.get("datapath_type") or "system"
            if deleted:
                deletes.append(Delete(Bridge, name))
                self._main = "" if uuid == self._main else self._main
                continue
            puts.append(Bridge(name, datapath, row.get("fail_mode")))
            if name == MAIN_BRIDGE and uuid != self._main:
                self._main = uuid
                ports |= tables["Port"].keys()  # They may have come first, by the other monitor.
        port_of = self._port_of
        for change in changed.get("Port", ()):
            uuid, row, deleted, delta = change
            if delta is row and not deleted:  # A first load has thousands of these.
                for member in row["interfaces"]:
                    port_of[member] = uuid
                    interfaces.add(member)
                continue
            interfaces |= _reparent(change, "interfaces", port_of)
            ports.add(uuid)
        for uuid in ports & tables["Port"].keys():
            interfaces |= tables["Port"][uuid]["interfaces"]
        for uuid, row, deleted, _ in changed.get("Interface", ()):
            if not deleted:
                self._own[uuid] = _own_fields(row)
                interfaces.add(uuid)
            elif self.uuid_of.pop(name := self._own.pop(uuid)[0], ""):
                deletes.append(Delete(Port, name))
        return deletes + puts + self._join(interfaces)

    def _switch(self, row: Mapping[str, Any]) -> Switch:
        interval = row.get("other_config", _NOTHING).get("stats-update-interval", "")
        self.stats_interval = max(int(interval) / 1000, 5.0) if interval.isdecimal() else 5.0
        behind = row.get("cur_cfg", 0) < row.get("next_cfg", 0)
        ovn = "ovn-remote" in row.get("external_ids", ())
        return Switch(row.get("ovs_version"), behind, ovn, row.get("cur_cfg", 0))

    def _join(self, interfaces: set[str]) -> list[Change]:
        ports, port_of, bridge_of = self.mirror.tables["Port"], self._port_of, self._bridge_of
        bridges = self.mirror.tables["Bridge"]
        own, main, uuid_of, new = self._own, self._main, self.uuid_of, tuple.__new__
        joined: list[Change] = []
        # When most are due, taking them in the order of their making is kinder to the cache.
        for uuid in (
            filter(interfaces.__contains__, own) if len(interfaces) * 2 > len(own) else interfaces
        ):
            parent = port_of.get(uuid)
            if parent is None or uuid not in own:
                continue
            if (bridge := bridges.get(bridge_of.get(parent, main))) is None:
                continue
            port, (name, kind, state, ids) = ports[parent], own[uuid]
            bond = port.get("name") if len(port["interfaces"]) > 1 else None
            uuid_of[name] = uuid
            # Half the cost of calling the class.
            joined.append(
                new(Port, (name, bridge["name"], kind, port.get("tag"), *state, bond, *ids))
            )
        return joined


def _own_fields(interface: Mapping[str, Any]) -> _Own:
    """A Port's fields that come from the Interface row alone, in their order. They are taken as
    it arrives, because on a first load the server is still busy with the other tables then."""
    get = interface.get
    ids, options = get("external_ids", _NOTHING), get("options", _NOTHING)
    peer = options.get("peer") or options.get("remote_ip")
    return (
        get("name", ""),
        get("type") or "system",
        (get("ofport"), get("link_state"), get("error"), peer),
        (
            ids.get("iface-id"),
            ids.get("attached-mac"),
            ids.get("vm-uuid"),
            ids.get("trunk_id"),
            _subport_ids(ids["subport_ids"]) if "subport_ids" in ids else _NO_SUBPORTS,
            ids.get("ovn-installed") == "true",
        ),
    )


def _reparent(change: RowChange, column: str, parents: dict[str, str]) -> set[str]:
    """Follows the members that came or went, and returns them."""
    uuid, row, deleted, delta = change
    moved: set[str] = delta.get(column) or set()
    for member in moved:
        if not deleted and member in row[column]:
            parents[member] = uuid
        elif parents.get(member) == uuid:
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
