"""The datapaths of this chassis's ports: their switches' metadata ports, their routers, and those
routers' MAC bindings. They are polled, because a monitor's conditions cannot select only these
rows, and MAC_Binding can be the largest table."""

import time
from collections.abc import Callable, Collection, Hashable, Iterable
from typing import NamedTuple

from neutop.node.clients.ovsdb import query
from neutop.node.model import Change, Delete, Fact
from neutop.node.model.ovn import Binding, LogicalRouter, LogicalSwitch
from neutop.node.sources.ovn import peers
from neutop.node.sources.ovn.routers import Routers, physnets, select
from neutop.node.sources.ovsdb.monitor import Monitor

_MACS_EVERY, _LINKS_EVERY = 30.0, 300.0
_IDLE_FACTOR = 50
"""Wait at least this many times as long as the requests took."""
_GATEWAYS = "chassisredirect", "l3gateway"


class _Links(NamedTuple):
    metadata: str | None
    routers: dict[str, dict[str, str]]
    """Each router's ``external_ids``, by its datapath."""
    expires: float
    network: str = ""
    physnets: tuple[str, ...] = ()


def has_address(macs: Iterable[str]) -> bool:
    """Each is a MAC with its addresses after it, or a word such as "unknown"."""
    return any(len(each.split()) > 1 for each in macs)


def _ids(monitor: Monitor, datapath: str) -> dict[str, str]:
    rows = select(monitor, "Datapath_Binding", "external_ids", ["_uuid", "==", ["uuid", datapath]])
    return rows[0]["external_ids"] if rows else {}


def _read_links(monitor: Monitor, datapath: str) -> _Links:
    ids, expires = _ids(monitor, datapath), time.monotonic() + _LINKS_EVERY
    if "logical-router" in ids:
        return _Links(None, {datapath: ids}, expires)
    special = ["datapath", "==", ["uuid", datapath]], ["type", "!=", ""]
    metadata, routers = None, {}
    network = ids.get("name", "").removeprefix("neutron-")
    rows = select(monitor, "Port_Binding", "type options mac external_ids", *special)
    for row in rows:
        owner = row["external_ids"].get("neutron:device_owner")
        if row["type"] == "localport" and owner in ("network:distributed", "network:dhcp"):
            metadata = f"ovnmeta-{network}" if has_address(query.members(row["mac"])) else metadata
        if peer := row["options"].get("peer"):
            for end in select(monitor, "Port_Binding", "datapath", ["logical_port", "==", peer]):
                routers[end["datapath"]] = _ids(monitor, end["datapath"])
    return _Links(metadata, routers, expires, network, physnets(rows))


def _name(datapath: str, ids: dict[str, str]) -> str:
    return ids.get("name") or datapath


class Datapaths:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._links: dict[str, _Links] = {}
        self._emitted: set[tuple[type, Hashable]] = set()
        self._macs: dict[str, list[Fact]] = {}
        self._served: set[str] = set()
        self._due = 0.0
        self._expired = self._asked = False
        self._routers, self._rest_until = Routers(), 0.0
        self._peers: list[Fact] = []
        self._peers_due = 0.0

    def expire(self) -> None:
        self._expired = True

    def ask(self) -> None:
        """A finding waits for a newer reading of the routers and the peers."""
        self._asked = True

    def forget(self) -> list[Change]:
        """They are shown among the kernel's live rows, where nothing would mark them as old."""
        self._links, self._macs, self._peers = {}, {}, []
        return self._changes()

    def read(
        self, monitor: Monitor, bindings: Collection[Binding], macs: bool, chassis: str = ""
    ) -> list[Change]:
        """With ``chassis``, which is this one's name, its peers are read too."""
        local = {b.datapath for b in bindings if b.here and b.type in ("", *_GATEWAYS)}
        vms = (b for b in bindings if b.here and b.may_be_vm and not b.type)
        served = {b.datapath for b in vms if b.has_address}
        began = time.monotonic()
        is_asked = self._expired or (self._asked and began >= self._rest_until)
        is_due = began >= self._due or is_asked
        if local == self._links.keys() and served == self._served and not is_due:
            return []
        kept = {} if self._expired else self._links
        if is_asked:
            self._asked, self._peers_due = False, 0
            self._routers.expire()
        self._expired, self._served = False, served
        if chassis and began >= self._peers_due:
            self._peers = [peers.read(monitor, chassis, self._clock())]
            self._peers_due = began + _LINKS_EVERY
        self._links = {
            each: kept[each]
            if each in kept and kept[each].expires > began
            else _read_links(monitor, each)
            for each in local
        }
        routers = {k: v for each in self._links.values() for k, v in each.routers.items() if macs}
        self._macs = {
            each: self._router(monitor, each, ids)
            if is_due or each not in self._macs
            else self._macs[each]
            for each, ids in routers.items()
        }
        if is_due:
            ended = time.monotonic()
            self._due = ended + max(_MACS_EVERY, _IDLE_FACTOR * (ended - began))
            self._rest_until = ended + max(2, _IDLE_FACTOR / 5 * (ended - began))
        return self._changes()

    def _router(self, monitor: Monitor, datapath: str, ids: dict[str, str]) -> list[Fact]:
        router = LogicalRouter(_name(datapath, ids), ids.get("name2") or None, self._clock())
        return list(self._routers.read(monitor, datapath, router))

    def _changes(self) -> list[Change]:
        facts: list[Fact] = [fact for each in (self._peers, *self._macs.values()) for fact in each]
        for datapath, links in self._links.items():
            if datapath not in links.routers:
                names = sorted(_name(*router) for router in links.routers.items())
                metadata = links.metadata if datapath in self._served else None
                facts.append(
                    LogicalSwitch(datapath, metadata, tuple(names), links.network, links.physnets)
                )
        before, self._emitted = self._emitted, {(type(fact), fact.key) for fact in facts}
        return [*(Delete(*key) for key in before - self._emitted), *facts]
