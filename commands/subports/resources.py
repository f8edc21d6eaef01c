"""Creates a job's networks, subnets and ports in bulk, and finds them again by their mark."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from neutop.commands.subports import cloud, obstacles
from neutop.commands.subports.api import JobApi, Names
from neutop.commands.subports.cloud import Network
from neutop.commands.subports.work import Entry, Work
from neutop.node.clients.neutron import reads
from neutop.node.clients.neutron.client import Json
from neutop.node.model.cloud import NeutronPort, Trunk

BULK = 32


class Duplicate(NamedTuple):
    kind: str
    id: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.id}, a duplicate of {self.name} that a repeated request created"


class JobResources:
    def __init__(self, api: JobApi, work: Work) -> None:
        self._api, self._work = api, work
        self.ports: list[NeutronPort] = []
        self.networks: list[Network] = []
        """All that have the mark. A request that was sent twice can create two with one name."""
        self._port_ids: dict[str, str] = {}
        self._networks: dict[str, Network] = {}
        self._mac_changed: set[str] = set()
        self._parent_mtu: int | None = None

    @property
    def made(self) -> int:
        return len(self._port_ids)

    @property
    def networks_made(self) -> int:
        return len(self._networks)

    def port_id(self, entry: Entry) -> str:
        return entry.port_id or self._port_ids.get(entry.name, "")

    def is_ready(self, entry: Entry) -> bool:
        return bool(self.port_id(entry)) and (
            not entry.old_mac or entry.port_id in self._mac_changed
        )

    def reread(self, attached: Collection[str] = ()) -> None:
        mark, entries = self._work.mark, self._work.entries
        if any(not entry.port_id for entry in entries):
            found = cloud.marked(self._api, "ports", reads.PORT_FIELDS, mark)
            self.ports = list(map(reads.parse_port, found))
        if any(entry.cidr for entry in entries):
            found = cloud.marked(self._api, "networks", cloud.NETWORK_FIELDS, mark)
            self.networks = list(map(cloud.parse_network, found))
        chosen, used = set(self._port_ids.values()), {port.network_id for port in self.ports}
        ports = sorted(self.ports, key=lambda port: (port.id in attached, port.id in chosen))
        networks = sorted(self.networks, key=lambda each: (each.id in used, each.has_subnet))
        self._port_ids = {port.name: port.id for port in ports}
        self._networks = {network.name: network for network in networks}

    def duplicates(self) -> list[Duplicate]:
        """The second of each name, unless it is in use. Ports come first."""
        extra = [port for port in self.ports if port.id != self._port_ids[port.name]]
        held = obstacles.holders(cloud.trunks(self._api) if extra else ())
        ports = [port for port in extra if not obstacles.other_use(port, held.get(port.id))]
        used = {port.network_id for port in self.ports if port not in ports}
        used.update(network.id for network in self._networks.values())
        found = [Duplicate("port", port.id, port.name) for port in ports]
        found += [Duplicate("network", n.id, n.name) for n in self.networks if n.id not in used]
        return found

    def to_make(self, entry: Entry) -> list[str]:
        kinds = ("network", "subnet", "port") if entry.cidr else ("port",)
        missing = [kind for kind in kinds if self.is_missing(f"make {kind}s", entry.name)]
        return [] if self.port_id(entry) else missing

    def is_missing(self, action: str, name: str) -> bool:
        if action == "make ports":
            return name not in self._port_ids
        network = self._networks.get(name)
        return network is None or (action == "make subnets" and not network.has_subnet)

    def prepare(self, entries: Sequence[Entry], trunk: Trunk) -> None:
        """Creates everything that these still need."""
        due = [entry for entry in entries if not self.is_ready(entry)]
        for start in range(0, len(due), BULK):
            some = due[start : start + BULK]
            if on_new_networks := [entry for entry in some if entry.cidr]:
                self._make("networks", on_new_networks, trunk, lambda entry: {})
                self._fit_mtu(on_new_networks, trunk)
                self._make("subnets", on_new_networks, trunk, self._subnet)
            self._make("ports", [entry for entry in some if not entry.port_id], trunk, self._port)
            for entry in some:
                if entry.old_mac:
                    self._api.update("port", entry.port_id, {"mac_address": entry.mac})
                    self._mac_changed.add(entry.port_id)

    def _subnet(self, entry: Entry) -> Json:
        return {
            "network_id": self._networks[entry.name].id,
            "cidr": entry.cidr,
            "ip_version": 6 if ":" in entry.cidr else 4,
            "enable_dhcp": self._work.dhcp,
        }

    def _port(self, entry: Entry) -> Json:
        network_id = entry.network_id or self._networks[entry.name].id
        return {"network_id": network_id} | ({"mac_address": entry.mac} if entry.mac else {})

    def _make(
        self, kind: str, entries: list[Entry], trunk: Trunk, body: Callable[[Entry], Json]
    ) -> None:
        action = f"make {kind}"
        common = {"description": self._work.mark, "project_id": trunk.project_id}
        by_name = {entry.name: entry for entry in entries}

        def send(names: Names) -> None:
            wanted = [{"name": name, **common, **body(by_name[name])} for name in names]
            for data in self._api.create(kind, wanted):
                name = data["name"]
                if kind == "ports":
                    self._port_ids[name] = data["id"]
                elif kind == "networks":
                    self._networks[name] = cloud.parse_network(data)
                else:
                    self._networks[name] = replace(self._networks[name], has_subnet=True)

        def read_back(names: Names) -> Names:
            self.reread()
            return [name for name in names if self.is_missing(action, name)]

        missing = [name for name in by_name if self.is_missing(action, name)]
        self._api.write(action, missing, send, read_back)

    def _fit_mtu(self, entries: list[Entry], trunk: Trunk) -> None:
        """A separate step, because asking for more than a network's type allows is an error."""
        if self._parent_mtu is None:
            found = cloud.networks(self._api, [cloud.parent(self._api, trunk).network_id])
            self._parent_mtu = found[0].mtu if found else 0
        for network in (self._networks[entry.name] for entry in entries):
            if 0 < self._parent_mtu < network.mtu:
                self._api.update("network", network.id, {"mtu": self._parent_mtu})
