"""Whose port is where under ML2/OVN, from the switch and single rows of southbound."""

import re
from dataclasses import replace
from functools import cached_property

from neutop.node.backends.endpoints import METADATA, ROUTER, VM, Endpoint
from neutop.node.backends.topology import Topology
from neutop.node.clients.ovsdb.query import Row, includes, members
from neutop.node.clients.tracing.readers import Readers
from neutop.node.common.units import short
from neutop.node.model.packet import as_address, bare, contains

ROUTER_PORTS = "patch", "l3gateway"


def addresses_in(entries: object) -> list[str]:
    """Of a column whose strings are a MAC and then addresses or prefixes."""
    words = (word for entry in members(entries) for word in entry.split()[1:])
    return [word for word in words if as_address(bare(word))]


class OvnPorts(Topology):
    def __init__(self, readers: Readers) -> None:
        super().__init__(readers)
        self.south = readers.southbound
        self._datapaths: dict[str, str] = {}

    @cached_property
    def bridge(self) -> str:
        return self.switch.ids.get("ovn-bridge", "br-int")

    @cached_property
    def chassis(self) -> str:
        """The id of this node's row."""
        rows = self.south.rows(
            "Chassis", "_uuid", ["name", "==", self.switch.ids.get("system-id", "")]
        )
        return str(rows[0]["_uuid"]) if rows else ""

    @cached_property
    def host(self) -> str:
        return self.host_of(self.chassis)

    def host_of(self, chassis: str | None) -> str:
        return (
            str(self.south.row("Chassis", "hostname", chassis).get("hostname", ""))
            if chassis
            else ""
        )

    def network_of(self, datapath: str) -> str:
        ids = self.south.row("Datapath_Binding", "external_ids", datapath).get("external_ids", {})
        network = str(ids.get("name", datapath)).removeprefix("neutron-")
        self._datapaths[network] = datapath
        return network

    def label(self, datapath: str) -> str:
        ids = self.south.row("Datapath_Binding", "external_ids", datapath).get("external_ids", {})
        name = ids.get("name2") or short(ids.get("name", datapath).removeprefix("neutron-"))
        return f"{'router' if 'logical-router' in ids else 'network'} {name}"

    def network_name(self, network: str) -> str:
        known = network in self._datapaths
        return self.label(self._datapaths[network]).partition(" ")[2] if known else short(network)

    def dhcp_can_leave(self, network: str) -> bool:
        return bool(self.of_type(network, "localnet"))

    def on(self, network: str) -> list[object]:
        """A condition for the rows of a network that has been seen."""
        return ["datapath", "==", ["uuid", self._datapaths[network]]]

    def of_type(self, network: str, *types: str) -> list[Row]:
        if network not in self._datapaths:
            return []
        return [
            row
            for kind in types
            for row in self.south.bindings(self.on(network), ["type", "==", kind])
        ]

    def port(self, port_id: str) -> Endpoint | None:
        if row := self.south.binding(port_id):
            return self.endpoint(row)
        for each in self.switch.having("iface-id", port_id):
            return self.with_api(
                Endpoint(short(port_id), VM, port_id, each.mac, interface=each.name)
            )
        return None

    def endpoint(self, row: Row) -> Endpoint:
        id, ids, network = (
            row["logical_port"],
            row["external_ids"],
            self.network_of(row["datapath"]),
        )
        if row["type"] in ROUTER_PORTS and (peer := self.peer(row)):
            addresses = tuple(map(bare, addresses_in(peer["mac"])))
            return Endpoint(
                self.label(peer["datapath"]), ROUTER, id, mac_of(peer), network, addresses
            )
        fixed = tuple(filter(None, (as_address(bare(each)) for each in addresses_in(row["mac"]))))
        own = {as_address(bare(cidr)) for cidr in ids.get("neutron:cidrs", "").split()}
        fixed = tuple(ip for ip in fixed if ip in own) or fixed
        pairs = tuple(each for each in addresses_in(row.get("port_security")) if each not in fixed)
        rows = self.switch.having("iface-id", row["parent_port"] or id)
        elsewhere = row["chassis"] not in (None, self.chassis)
        port = Endpoint(
            ids.get("neutron:port_name") or short(id),
            VM,
            id,
            mac_of(row) or (rows[0].mac if rows else ""),
            network,
            fixed,
            pairs,
            rows[0].name if rows and not elsewhere else "",
            row["tag"] if row["parent_port"] else None,
            host=self.host_of(row["chassis"]) if elsewhere else "",
            groups=tuple(ids.get("neutron:security_group_ids", "").split()),
            pair_macs=tuple(
                (prefix, entry[:17].lower())
                for entry in sorted(members(row.get("port_security")))
                for prefix in addresses_in(entry)
                if not entry.startswith("VRRP")
            ),
        )
        if row["type"] == "localport":
            return self._metadata(replace(port, kind=METADATA), row)
        if not ids.get("neutron:port_name") and ids.get("neutron:device_id") and port.interface:
            servers = self.readers.servers(ids["neutron:device_id"])
            return replace(port, name=servers[0].name or port.name) if servers else port
        return port

    def _metadata(self, port: Endpoint, row: Row) -> Endpoint:
        """The namespace is named after the network or, before Zed, after its datapath."""
        device, names = f"{port.interface[:-1]}1", (port.network, row["datapath"])
        home = self.readers.kernel.home_of(device, *(f"ovnmeta-{name}" for name in names))
        port = replace(port, name=f"metadata of {self.label(row['datapath']).partition(' ')[2]}")
        return replace(port, namespace=home.name, device=device) if home else port

    def peer(self, row: Row) -> Row | None:
        return self.south.binding(row["options"].get("peer", ""))

    def at(self, interface: str, vlan: int | None) -> Endpoint | None:
        row = self.switch.interface(interface)
        if not row or not row.port_id:
            return None
        if vlan:
            children = self.south.bindings(["parent_port", "==", row.port_id], ["tag", "==", vlan])
            return self.endpoint(children[0]) if children else None
        return self.port(row.port_id)

    def named(self, word: str) -> list[Endpoint]:
        for key in "neutron:port_name", "neutron:device_id":
            if rows := self.south.bindings(includes("external_ids", key, word)):
                return [self.endpoint(row) for row in rows[:20]]
        return []

    def networks_named(self, word: str) -> list[str]:
        rows = self.south.rows("Datapath_Binding", "_uuid", includes("external_ids", "name2", word))
        if not rows and re.fullmatch(r"[0-9a-f]{8}[0-9a-f-]*", word):
            every = self.south.rows("Datapath_Binding", "_uuid external_ids")
            start = f"neutron-{word}"
            rows = [row for row in every if row["external_ids"].get("name", "").startswith(start)]
        datapaths = []
        for uuid in (row["_uuid"] for row in rows):
            if self.label(uuid).startswith("router "):
                peers = map(self.peer, self.south.bindings(["datapath", "==", ["uuid", uuid]]))
                datapaths += [peer["datapath"] for peer in peers if peer]
            else:
                datapaths.append(uuid)
        return sorted(set(map(self.network_of, datapaths)))

    def networks_served_at(self, ip: str) -> list[str]:
        """A switch's side of a router's port has its addresses in an external id."""
        return sorted(
            self.network_of(row["datapath"])
            for kind in (*ROUTER_PORTS, "localport")
            for row in self.south.rows(
                "Port_Binding", "datapath external_ids", ["type", "==", kind]
            )
            if ip in map(bare, row["external_ids"].get("neutron:cidrs", "").split())
        )

    def _here(self, network: str) -> list[Row]:
        here = ["chassis", "==", ["uuid", self.chassis]]
        return self.south.bindings(self.on(network), here) if self.chassis else []

    def vms_on(self, network: str, most: int) -> list[Endpoint]:
        return [
            self.endpoint(row) for row in [r for r in self._here(network) if not r["type"]][:most]
        ]

    def is_isolated(self, port: Endpoint) -> bool:
        return not self.of_type(port.network, "localnet", *ROUTER_PORTS)

    def listing(self, where: list[object]) -> list[Row]:
        return self.south.rows("Port_Binding", "logical_port mac nat_addresses", where)

    def _having(self, ip: str, where: list[object]) -> list[Endpoint]:
        rows = (row for row in self.listing(where) if ip in map(bare, addresses_in(row["mac"])))
        return [port for row in rows if (port := self.port(row["logical_port"]))]

    def local_holders(self, ip: str) -> list[Endpoint]:
        here = self._having(ip, ["chassis", "==", ["uuid", self.chassis]]) if self.chassis else []
        return [port for port in here if port.interface]

    def holder(self, ip: str, network: str) -> Endpoint | None:
        if network not in self._datapaths:
            return None
        if router := next((it for it in self.routers_on(network) if ip in it.addresses), None):
            return router
        if ports := self._having(ip, self.on(network)):
            # A virtual IP has a port of its own, which is plugged nowhere.
            if (best := min(ports, key=lambda port: not (port.interface or port.host))).interface:
                return best
            if best.host or best.kind != VM:
                return best
            row = self.south.binding(best.port_id) or {}
            if row.get("type") == "virtual" and not row["virtual_parent"]:
                return None  # No guest has sent ARP from it.
        here = [row for row in self._here(network) if ip in addresses_in(row.get("port_security"))]
        claimed = {row["virtual_parent"] for row in here}
        paired = sorted(
            (row for row in here if not row["type"]), key=lambda r: r["logical_port"] not in claimed
        )
        return next(map(self.endpoint, paired), None) or next(iter(ports), None)

    def routers_on(self, network: str) -> list[Endpoint]:
        return [self.endpoint(row) for row in self.of_type(network, *ROUTER_PORTS)]

    def may_answer(self, asker: Endpoint, ip: str) -> Endpoint | None:
        """Southbound has port security since OVN 22.06."""
        for row in self.of_type(asker.network, ""):
            allowed = addresses_in(row.get("port_security"))
            is_allowed = not allowed or any(contains(each, ip) for each in allowed)
            if is_allowed and row["chassis"] and row["logical_port"] != asker.port_id:
                return self.endpoint(row)
        return None

    def is_physical(self, network: str) -> bool:
        return bool(self.of_type(network, "localnet"))

    def metadata_hop(self, port: Endpoint) -> str:
        rows = self.of_type(port.network, "localport")
        cidrs = (
            cidr for row in rows for cidr in row["external_ids"].get("neutron:cidrs", "").split()
        )
        usable = (
            c for c in cidrs if ":" not in c and any(contains(c, ip) for ip in port.addresses)
        )
        return bare(next(usable, ""))


def mac_of(row: Row) -> str:
    """That of an allowed address pair is listed too, with no address after it."""
    entries = sorted((entry.split() for entry in members(row["mac"])), key=len, reverse=True)
    words = (entry[0] for entry in entries if entry)
    return next((word.lower() for word in words if ":" in word), "")
