"""One logical router, from southbound: its ports, its gateway, and what it has learned."""

import re
import time
from collections.abc import Iterator, Sequence

from neutop.node.clients.ovsdb import query
from neutop.node.clients.ovsdb.operations import identified
from neutop.node.clients.ovsdb.servers import DATABASES
from neutop.node.model import Fact
from neutop.node.model.ovn import LogicalRouter, MacBinding, RouterPort
from neutop.node.sources.ovsdb.monitor import Monitor

_OWNERS_EVERY = 300.0
_ADDRESS = re.compile(r"(?<= )[0-9a-f]*[.:][0-9a-f.:]+(?=/| |$)")


def select(monitor: Monitor, table: str, columns: str, *where: Sequence[object]) -> list[query.Row]:
    answer = monitor.call("transact", DATABASES["sb"], query.selection(table, columns, *where))[0]
    return query.rows_of(answer, "the southbound database", table)


def claims(row: query.Row) -> Iterator[tuple[str, str]]:
    """Each address and its MAC, from the ``nat_addresses`` of a switch's port to a router. They
    are the router's own addresses there, and its floating IPs."""
    for entry in query.members(row["nat_addresses"]):
        yield from ((ip, entry[:17].lower()) for ip in _ADDRESS.findall(entry))


def physnets(rows: list[query.Row]) -> tuple[str, ...]:
    return tuple(
        sorted(r["options"].get("network_name", "") for r in rows if r["type"] == "localnet")
    )


class _Switch:
    """An external switch. It has a port for each router of the cloud, so it is read rarely."""

    def __init__(self, monitor: Monitor, datapath: str) -> None:
        where = ["datapath", "==", ["uuid", datapath]], ["type", "!=", ""]
        rows = select(monitor, "Port_Binding", "type options nat_addresses", *where)
        self.physnets, self.read = physnets(rows), time.monotonic()
        self.owners: dict[str, set[str]] = {}
        for ip, mac in (claim for row in rows for claim in claims(row)):
            self.owners.setdefault(ip, set()).add(mac)

    def other_owner(self, ip: str, mac: str) -> str:
        owners = self.owners.get(ip, {mac})
        return "" if mac in owners else min(owners)


class Routers:
    def __init__(self) -> None:
        self._switches: dict[str, _Switch] = {}

    def expire(self) -> None:
        self._switches = {}

    def _switch(self, monitor: Monitor, datapath: str, age: float = _OWNERS_EVERY) -> _Switch:
        known = self._switches.get(datapath)
        if known is None or time.monotonic() - known.read > age:
            known = self._switches[datapath] = _Switch(monitor, datapath)
        return known

    def read(self, monitor: Monitor, datapath: str, router: LogicalRouter) -> Iterator[Fact]:
        """Gives the router again, with its ports."""
        own = ["datapath", "==", ["uuid", datapath]]
        columns = "logical_port type mac options chassis ha_chassis_group"
        rows = select(monitor, "Port_Binding", columns, own)
        redirects = {r["options"].get("distributed-port"): r for r in rows}
        ports, switch_of = [], {}
        for row in (each for each in rows if each["type"] != "chassisredirect"):
            name, words = row["logical_port"], " ".join(query.members(row["mac"])).split()
            port = RouterPort(name, tuple(w for w in words[1:] if not w.startswith("fe80:")))
            if redirect := redirects.get(name):
                peer = ["logical_port", "==", row["options"].get("peer", "")]
                ends = select(monitor, "Port_Binding", "datapath nat_addresses", peer)
                if ends:
                    switch_of[name] = ends[0]["datapath"]
                mapped = self._switch(monitor, switch_of[name]).physnets if ends else ()
                port = _gateway(monitor, port, redirect, ends, mapped)
            ports.append(port)
        for row in select(monitor, "MAC_Binding", "logical_port ip mac", own):
            name, ip, mac, owner = row["logical_port"], row["ip"], row["mac"].lower(), ""
            if name in switch_of and self._switch(monitor, switch_of[name]).other_owner(ip, mac):
                owner = self._switch(monitor, switch_of[name], age=5).other_owner(ip, mac)
            yield MacBinding(router.name, name, ip, row["mac"], owner)
        ports.sort(key=lambda each: each.name)
        yield LogicalRouter(router.name, router.label, router.read, tuple(ports))


def _gateway(
    monitor: Monitor,
    port: RouterPort,
    redirect: query.Row,
    ends: list[query.Row],
    mapped: tuple[str, ...],
) -> RouterPort:
    own = {cidr.partition("/")[0] for cidr in port.addresses}
    floating = sorted({ip for end in ends for ip, _ in claims(end)} - own)
    group, members = redirect["ha_chassis_group"], []
    for row in (
        select(monitor, "HA_Chassis_Group", "ha_chassis", identified(group)) if group else ()
    ):
        for member in query.members(row["ha_chassis"]):
            members += select(monitor, "HA_Chassis", "chassis priority", identified(member))
    members.sort(key=lambda row: -row["priority"])
    hosts, address = {}, ""
    for uuid in filter(None, [redirect["chassis"], *(row["chassis"] for row in members)]):
        if uuid not in hosts and (rows := _chassis(monitor, uuid)):
            hosts[uuid] = rows[0]["hostname"] or rows[0]["name"]
            encaps = query.members(rows[0]["encaps"])[:1] if uuid == redirect["chassis"] else ()
            for encap in encaps:
                address = "".join(
                    r["ip"] for r in select(monitor, "Encap", "ip", identified(encap))
                )
    active = hosts.pop(redirect["chassis"], "")
    standby = tuple(hosts.values())
    return RouterPort(
        port.name, port.addresses, True, active, address, standby, mapped, tuple(floating)
    )


def _chassis(monitor: Monitor, uuid: str) -> list[query.Row]:
    return select(monitor, "Chassis", "name hostname encaps", identified(uuid))
