"""The northbound database: its sequence numbers, its load balancers, and this node's ports."""

import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

from neutop.node.clients.ovsdb.mirror import RowChange
from neutop.node.clients.ovsdb.query import includes
from neutop.node.clients.ovsdb.values import Row
from neutop.node.model import Change, Delete
from neutop.node.model.balancers import BalancerChange
from neutop.node.model.ovn import LogicalPort
from neutop.node.model.ovn_health import Sequence
from neutop.node.model.switch import STEM
from neutop.node.model.timeline import Mark
from neutop.node.sources.ovn import balancers
from neutop.node.sources.ovn.follower import Conditions, Follower

_HOPS = "nb", "sb", "hv"


class NorthSource(Follower):
    name, side, longest_backoff = "ovn-nb", "nb", 30
    ports_table = "Logical_Switch_Port", "name"
    columns: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "NB_Global": tuple(f"{hop}_cfg{end}" for hop in _HOPS for end in ("", "_timestamp")),
        "Logical_Switch_Port": (
            *("name", "type", "options", "up", "enabled", "addresses", "external_ids"),
            *("parent_name", "tag"),
        ),
        **balancers.COLUMNS,
    }

    @property
    def _stands_alone(self) -> bool:
        """The user gave this database, and no switch says which of its ports are of interest."""
        return bool(self.discovery.options.ovn_nb) and not self.has_switch

    def conditions(self, ports: Iterable[str]) -> Conditions:
        named: list[list[Any]] = [["name", "==", port] for port in ports]
        if self.role.host:  # Neutron writes this when it binds a port, well before the VM starts.
            named.append(includes("options", "requested-chassis", self.role.host))
        wanted: Conditions = (
            {table: [] for table in balancers.COLUMNS} if self.ports_only else balancers.WHERE
        )
        return wanted if self._stands_alone else {"Logical_Switch_Port": named, **wanted}

    def begin(self) -> None:
        self._balancers = balancers.Balancers(self.mirror.tables)

    def translate(self, changed: Mapping[str, list[RowChange]]) -> list[Change]:
        changes = self._balancers.apply(changed)
        if changes and self.loaded:
            changes.append(BalancerChange(time.time()))
        for _, row, deleted, _ in changed.get("NB_Global", ()):
            changes += () if deleted else _sequences(row)
        for _, row, deleted, delta in changed.get("Logical_Switch_Port", ()):
            if self._stands_alone:
                changes.append(Delete(LogicalPort, row.get("name", "")) if deleted else _port(row))
                continue
            requested = row.get("options", {}).get("requested-chassis") == self.role.host
            is_new = delta is row and not deleted and (requested or not self.widening)
            if self.loaded and is_new and not row.get("type"):
                name, text = row.get("name", ""), "northbound: its logical port exists"
                changes.append(Mark(name[:STEM], "logical", time.time(), text, name))
        return changes


def _sequences(row: Row) -> Iterator[Sequence]:
    for hop in _HOPS:
        stamp = row.get(f"{hop}_cfg_timestamp", 0) / 1000
        yield Sequence(hop, row.get(f"{hop}_cfg", 0), stamp or None)


def _port(row: Row) -> LogicalPort:
    ids = row.get("external_ids", {})
    mac, *ips = min(
        (each.split() for each in row.get("addresses", ()) if ":" in each), default=[""]
    )
    is_vm = ids.get("neutron:device_owner", "").startswith("compute:")
    return LogicalPort(
        row.get("name", ""),
        ids.get("neutron:network_name", ""),
        row.get("type", ""),
        bool(row.get("up")),
        row.get("enabled") is not False,
        ids.get("neutron:port_name", ""),
        ids.get("neutron:device_id", "") if is_vm else "",
        row.get("options", {}).get("requested-chassis", ""),
        mac,
        tuple(ips),
        row.get("parent_name") or "",
        row.get("tag"),
    )
