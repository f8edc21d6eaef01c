"""The southbound database. A chassis reads only its own rows, and nobody reads Logical_Flow."""

import time
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from typing import Any, ClassVar

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.ovsdb.mirror import RowChange
from neutop.node.clients.ovsdb.values import Row
from neutop.node.model import Change, Delete
from neutop.node.model.balancers import Service
from neutop.node.model.facts import Facts
from neutop.node.model.network import NETWORK
from neutop.node.model.ovn import Binding, Move
from neutop.node.model.ovn_health import Chassis, Progress, Sequence
from neutop.node.model.status import Health
from neutop.node.model.switch import STEM
from neutop.node.model.timeline import Mark
from neutop.node.sources.ovn.datapaths import Datapaths, has_address
from neutop.node.sources.ovn.follower import Conditions, Follower
from neutop.node.sources.ovsdb.monitor import Monitor

_REQUESTS = "requested_chassis", "requested_additional_chassis"
_MOST_OTHERS = 64


class SouthSource(Follower):
    name, side, longest_backoff = "ovn-sb", "sb", 8
    ports_table = "Port_Binding", "logical_port"
    columns: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "SB_Global": ("nb_cfg", "options"),
        "Chassis": ("name", "hostname"),
        "Chassis_Private": ("name", "nb_cfg", "nb_cfg_timestamp"),
        "Port_Binding": (
            *("logical_port", "type", "parent_port", "tag", "up", "datapath", "options", "mac"),
            *("chassis", "additional_chassis", *_REQUESTS, "external_ids"),
        ),
        "Service_Monitor": ("logical_port", "ip", "port", "protocol", "status"),
    }

    def __init__(self, discovery: Discovery) -> None:
        super().__init__(discovery)
        self._own: str | None = None
        self._other_chassis: tuple[str, ...] = ()
        """The other chassis that have held one of our ports, whose names are wanted."""
        self._bindings: dict[str, Binding] = {}
        self._holders: dict[str, str] = {}
        self._datapaths = Datapaths(self.discovery.clock.now)
        self._reads_datapaths = self._reads_network = False

    def observe(self, node: Facts, touched: Mapping[type, list[Any]]) -> None:
        # They are shown with namespaces, so they are needed only if namespaces are read.
        self._reads_datapaths = node.get(Health, "netlink") is not None
        self._reads_network = node.get(Health, NETWORK) is not None
        super().observe(node, touched)

    def ask(self, readings: Collection[tuple[str, str]]) -> None:
        if any(source == self.name for source, _ in readings):
            self._datapaths.ask()

    def retry(self) -> None:
        self._datapaths.expire()
        super().retry()

    def condition_inputs(self) -> Hashable:
        return self._own, self._other_chassis

    def conditions(self, ports: Iterable[str]) -> Conditions:
        named = [["logical_port", "==", port] for port in ports]
        # A port that nobody has claimed has no chassis, so that clause alone would hide it.
        bindings: list[list[Any]] = [*named, *(["parent_port", "==", c[2]] for c in named)]
        if self._own:
            bindings += [[c, "==", ["uuid", self._own]] for c in ("chassis", "requested_chassis")]
        if self.role.central and not self.ports_only:
            return {"Port_Binding": bindings}
        own: list[list[Any]] = [["name", "==", self.role.chassis or ""]]
        return {
            "Port_Binding": bindings,
            "Chassis": [
                *own,
                *([["hostname", "==", self.role.host]] if self.role.host else []),
                *(["_uuid", "==", ["uuid", each]] for each in self._other_chassis),
            ],
            "Chassis_Private": own,
            "Service_Monitor": [] if self.ports_only else list(named),
        }

    def begin(self) -> None:
        self._bindings, self._holders = {}, {}
        self._datapaths = Datapaths(self.discovery.clock.now)

    def end(self) -> list[Change]:
        return self._datapaths.forget()

    def poll(self, monitor: Monitor) -> None:
        if self._reads_datapaths or (self._reads_network and not self.ports_only):
            routers = self._reads_network or not self.ports_only
            chassis = (self.role.chassis or "") if self._reads_network else ""
            self.publish(self._datapaths.read(monitor, self._bindings.values(), routers, chassis))

    def translate(self, changed: Mapping[str, list[RowChange]]) -> list[Change]:
        # Deletions go first: one transaction may delete a row and make another of the same name.
        changes: list[Change] = []
        for table in self.columns:
            for uuid, row, deleted, _ in sorted(changed.get(table, ()), key=lambda c: not c[2]):
                if table == "Port_Binding":
                    changes += self._port(uuid, row, deleted)
                else:
                    fact = self._fact(table, uuid, row)
                    changes.append(Delete(type(fact), fact.key) if deleted else fact)
        return changes

    def _fact(self, table: str, uuid: str, row: Row) -> Sequence | Chassis | Progress | Service:
        get = row.get
        if table == "SB_Global":
            echoed = get("options", {}).get("enable_chassis_nb_cfg_update") != "false"
            return Sequence("sb-own", get("nb_cfg", 0), echoed=echoed)
        if table == "Chassis":
            self._own = uuid if get("name") == self.role.chassis else self._own
            return Chassis(uuid, get("name", ""), get("hostname", ""))
        if table == "Chassis_Private":
            stamp = get("nb_cfg_timestamp", 0) / 1000
            return Progress(get("name", ""), get("nb_cfg", 0), stamp or None)
        key = get("logical_port", ""), get("ip", ""), get("port", 0), get("protocol") or "tcp"
        return Service(key, get("status"))

    def _port(self, uuid: str, row: Row, deleted: bool) -> Iterator[Change]:
        old, get = self._bindings.pop(uuid, None), row.get
        if deleted:
            self._holders.pop(uuid, None)
            yield Delete(Binding, get("logical_port", ""))
            return
        holder, own = get("chassis"), self._own or "none"
        requested = own == get(_REQUESTS[0]) or own in get(_REQUESTS[1], ())
        wanted = get("options", {}).get("requested-chassis")
        requested |= not {self.role.chassis, self.role.host}.isdisjoint((wanted or "?").split(","))
        ids = get("external_ids", {})
        new = self._bindings[uuid] = Binding(
            get("logical_port", ""),
            get("type", ""),
            get("parent_port"),
            get("tag"),
            holder,
            own == holder or own in get("additional_chassis", ()),
            bool(get("up")),
            None if requested else wanted,
            get("datapath", ""),
            has_address(get("mac", ())),
            ids.get("neutron:device_owner", ""),
            ids.get("neutron:device_id", ""),
            ids.get("neutron:port_name", ""),
            tuple(max(get("mac", ()), key=len, default="").split()),
            int(mtu) if (mtu := ids.get("neutron:mtu", "")[:6]).isdecimal() else None,
        )
        yield new
        if holder:
            if holder not in (own, *self._other_chassis):
                self._other_chassis = (*self._other_chassis[-_MOST_OTHERS:], holder)
            last = self._holders.get(uuid) or holder
            self._holders[uuid] = holder
            if last != holder and not new.parent:
                yield Move(new.name, time.time(), last, holder)
        if self.loaded and not (new.type or new.parent):
            yield from _marks(old, new, requested or not (self.widening or new.here))


def _marks(old: Binding | None, new: Binding, is_new: bool) -> Iterator[Mark]:
    """``is_new``: a row that was not here before has only now been made, or bound to this host."""
    for event, happened, text in (
        ("bound", old is None and is_new, "its Port_Binding exists"),
        ("claimed", new.here and not (old and old.here), "this chassis has claimed it"),
        ("ovn-up", new.here and new.up and not (old and old.here and old.up), "it is up"),
    ):
        if happened:
            yield Mark(new.name[:STEM], event, time.time(), f"southbound: {text}", new.name)
