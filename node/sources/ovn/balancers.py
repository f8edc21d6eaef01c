"""Turns changes to northbound's rows into changes to the model of load balancers."""

from collections.abc import Mapping
from typing import Any

from neutop.node.clients.ovsdb.mirror import RowChange
from neutop.node.clients.ovsdb.values import Row
from neutop.node.model import Change, Delete
from neutop.node.model.balancers import (
    Balancer,
    BalancerGroup,
    Datapath,
    Holders,
    Member,
    ServiceKey,
    Vip,
    owner_of,
)

_REFERENCES = "load_balancer", "load_balancer_group"
_DATAPATHS = "Logical_Switch", "Logical_Router"
_CHECKS, _GROUPS = "Load_Balancer_Health_Check", "Load_Balancer_Group"
COLUMNS = {
    "Load_Balancer": (
        *("name", "vips", "protocol"),
        *("health_check", "ip_port_mappings", "external_ids"),
    ),
    _CHECKS: ("vip",),
    _GROUPS: ("name", "load_balancer"),
    **dict.fromkeys(_DATAPATHS, ("name", *_REFERENCES)),
}
WHERE: dict[str, list[list[Any]]] = {
    table: [[column, "!=", ["set", []]] for column in _REFERENCES] for table in _DATAPATHS
}


def _service(address: str, mappings: Mapping[str, str], protocol: str) -> ServiceKey | None:
    """northd checks only a backend that has a port, and whose address is in the mappings."""
    host, _, port = address.rpartition(":")
    mapping = mappings.get(host) or mappings.get(host.strip("[]"))
    if not (mapping and port.isdecimal() and len(port) < 6):
        return None
    return mapping.partition(":")[0], host.strip("[]"), int(port), protocol


class Balancers:
    def __init__(self, tables: Mapping[str, Mapping[str, Row]]) -> None:
        self._tables = tables
        self._holders: dict[str, set[str]] = {}
        self._datapaths: dict[str, Datapath] = {}

    def apply(self, changed: Mapping[str, list[RowChange]]) -> list[Change]:
        changes: list[Change] = []
        held: set[str] = set()
        for table in (*_DATAPATHS, _GROUPS):
            for change in changed.get(table, ()):
                held |= self._refer(change)
                uuid, row, deleted, _ = change
                name = row.get("name") or uuid
                if table == _GROUPS:
                    changes.append(
                        Delete(BalancerGroup, uuid) if deleted else BalancerGroup(uuid, name)
                    )
                elif deleted:
                    del self._datapaths[uuid]
                else:
                    self._datapaths[uuid] = Datapath(name, table == "Logical_Router", uuid)
        changes += map(self._holders_of, held)
        for uuid, row, deleted, _ in changed.get("Load_Balancer", ()):
            changes.append(Delete(Balancer, uuid) if deleted else self._balancer(uuid, row))
        # A check that comes or goes changes its balancer's row too. One that is edited does not.
        if edited := {uuid for uuid, row, _, delta in changed.get(_CHECKS, ()) if delta is not row}:
            changes += (
                self._balancer(uuid, row)
                for uuid, row in self._tables["Load_Balancer"].items()
                if not edited.isdisjoint(row.get("health_check", ()))
            )
        return changes

    def _refer(self, change: RowChange) -> set[str]:
        """Follows the references that came or went, and returns what they refer to."""
        uuid, row, deleted, delta = change
        affected: set[str] = set()
        for column in _REFERENCES:
            now = row.get(column, set())
            for target in delta.get(column, ()):
                holders = self._holders.setdefault(target, set())
                (holders.add if target in now and not deleted else holders.discard)(uuid)
                affected.add(target)
            if "name" in delta:
                affected |= now
        return affected

    def _holders_of(self, target: str) -> Change:
        if not (holders := self._holders[target]):
            del self._holders[target]
            return Delete(Holders, target)
        datapaths = frozenset(filter(None, map(self._datapaths.get, holders)))
        return Holders(target, datapaths, frozenset(h for h in holders if h not in self._datapaths))

    def _balancer(self, uuid: str, row: Row) -> Balancer:
        checks, protocol = self._tables[_CHECKS], row.get("protocol") or "tcp"
        checked = {checks.get(each, {}).get("vip") for each in row.get("health_check", ())}
        vips = []
        for vip, listed in sorted(row.get("vips", {}).items()):
            mappings = row.get("ip_port_mappings", {}) if vip in checked else {}
            addresses = dict.fromkeys(listed.replace(",", " ").split())
            backends = (Member(each, _service(each, mappings, protocol)) for each in addresses)
            vips.append(Vip(vip, tuple(backends)))
        owner = owner_of(row.get("name", ""), row.get("external_ids", {}))
        return Balancer(uuid, row.get("name") or uuid, protocol, tuple(vips), owner)
