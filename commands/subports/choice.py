"""Decides which subports to add, and finds every fault in the request. Pure."""

import ipaddress
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

from neutop.commands.input.faults import Faults
from neutop.commands.subports import obstacles
from neutop.commands.subports.cloud import SUBPORT_OWNER, Network, Port, Trunk
from neutop.commands.subports.request import Addition, Cidr, Row
from neutop.commands.subports.work import Entry
from neutop.node.common import units

Named = TypeVar("Named", Port, Network)


class Directory(Generic[Named]):
    def __init__(self, noun: str, things: Iterable[Named]) -> None:
        self._noun = noun
        self.by_id: dict[str, Named] = {thing.id: thing for thing in things}
        self._by_name: defaultdict[str, list[Named]] = defaultdict(list)
        for thing in self.by_id.values():
            self._by_name[thing.name].append(thing)

    def find(self, wanted: str) -> Named:
        if wanted.lower() in self.by_id:
            return self.by_id[wanted.lower()]
        found = self._by_name.get(wanted, [])
        if not found:
            raise ValueError(f"there is no {self._noun} {wanted}; check its name or id")
        if len(found) > 1:
            ids = ", ".join(sorted(thing.id for thing in found)[:3])
            raise ValueError(f"{wanted} names {len(found)} {self._noun}s; give one's id: {ids}")
        return found[0]


@dataclass(frozen=True, kw_only=True)
class World:
    """As much of the cloud as one request concerns."""

    trunk: Trunk
    parent: Port
    ports: Sequence[Port] = ()
    """Those named, the trunk's own subports, and those that share the parent's MAC."""
    networks: Sequence[Network] = ()
    trunks: Sequence[Trunk] = ()
    cidrs: Sequence[str] = ()
    room: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Choice:
    entries: tuple[Entry, ...]
    present: tuple[Port, ...]
    """Asked for, and on the trunk already."""
    notes: tuple[str, ...]


def choose(wish: Addition, rows: Sequence[Row], world: World, faults: Faults) -> Choice:
    """Raises BadInput with all that is wrong."""
    if not world.trunk.admin_up:
        faults.add(disabled(world.trunk))
    if world.trunk.status == "ERROR":
        cure = f"neutop subports recover {world.trunk.id}"
        faults.add(f"trunk {world.trunk.label} is in ERROR and takes no subports; run `{cure}`")
    chooser = _Chooser(wish, world)
    # A row that says more has the first claim on a subport that is there already.
    order = sorted(range(len(rows)), key=lambda n: _vagueness(rows[n]))
    chosen: dict[int, Entry | None] = {}
    for position in order:
        with faults.catching(rows[position].where):
            chosen[position] = chooser.entry(rows[position])
    entries = [entry for _, entry in sorted(chosen.items()) if entry]
    with faults.catching():
        entries = chooser.numbered(entries)
    if wish.cidr:
        with faults.catching("--cidr"):
            blocks = carve(wish.cidr, wish.prefix_length, len(entries), world.cidrs)
            entries = [replace(e, cidr=b) for e, b in zip(entries, blocks, strict=True)]
    for fault in (*_over_quota(entries, world.room, wish.dhcp), *_same_names(entries)):
        faults.add(fault)
    faults.check()
    notes = []
    if wish.inherit_mac:
        entries = list(_inheriting(entries, world))
        if kept := sum(not entry.mac for entry in entries):
            why = "a network can hold a MAC only once, and a bound port cannot change its MAC"
            notes.append(f"{kept:,} of {len(entries):,} do not get the parent's MAC: {why}")
        hidden = {port.id for port in world.ports if not port.shows_binding}
        if risky := sum(bool(e.old_mac) and e.port_id in hidden for e in entries):
            notes.append(
                f"Neutron may refuse to change the MAC of {units.plural(risky, 'existing port')},"
                " or to change it back: that takes an admin, or the network's manager and an"
                " unbound port, and this account cannot see bindings"
            )
    return Choice(tuple(entries), tuple(chooser.present.values()), tuple(notes))


def disabled(trunk: Trunk) -> str:
    cure = f"openstack network trunk set --enable {trunk.id}"
    return f"trunk {trunk.label} is administratively down; run `{cure}`"


def _vagueness(row: Row) -> tuple[bool, bool, bool]:
    return not row.port, row.vlan is None, not row.name


class _Chooser:
    def __init__(self, wish: Addition, world: World) -> None:
        self._wish, self._world, self._trunk = wish, world, world.trunk
        self._ports = Directory("port", world.ports)
        self._networks = Directory("network", world.networks)
        self._holders = {vlan: port_id for port_id, vlan in world.trunk.vlans.items()}
        self._used_by = obstacles.holders(world.trunks)
        self._on_network: defaultdict[str, list[Port]] = defaultdict(list)
        for port in self._ports.by_id.values():
            if port.id in world.trunk.vlans:
                self._on_network[port.network_id].append(port)
        self._first: dict[object, Row] = {}
        self.present: dict[str, Port] = {}

    def entry(self, row: Row) -> Entry | None:
        """None if the trunk has it already. A VLAN of 0 is yet to be chosen."""
        if row.vlan:
            self._once(row.vlan, f"VLAN {row.vlan}", row)
        network = self._networks.find(row.network) if row.network else None
        port = self._ports.find(row.port) if row.port else self._made_before(row, network)
        if port:
            self._once(port.id, f"port {port.label}", row)
            if network and network.id != port.network_id:
                raise ValueError(f"port {port.label} is not on network {row.network}; drop one")
            if row.mac not in ("", port.mac):
                raise ValueError(f"port {port.label} has the MAC {port.mac}, not {row.mac}")
            if vlan := self._trunk.vlans.get(port.id):
                if row.vlan not in (None, vlan):
                    cure = "remove it first to change that"
                    raise ValueError(f"port {port.label} is on this trunk as VLAN {vlan}; {cure}")
                self.present[port.id] = port
                return None
            self._check_free(port)
            network = self._networks.by_id.get(port.network_id)
        if holder := self._holders.get(row.vlan or 0):
            label = self._ports.by_id.get(holder, Port(holder)).label
            raise ValueError(f"VLAN {row.vlan} is taken on this trunk by {label}; choose another")
        self._check_mtu(network)
        vlan = row.vlan or 0
        if port is None:
            return Entry(vlan, row.name, network_id=network.id if network else "")
        return Entry(
            vlan, port.name, port.id, port.network_id, old_owner=port.owner, old_host=port.host
        )

    def _once(self, key: object, what: str, row: Row) -> None:
        if key in self._first:
            line = self._first[key].where.rpartition(", ")[2]
            raise ValueError(f"{what} is also on {line}; keep one")
        self._first[key] = row

    def _made_before(self, row: Row, network: Network | None) -> Port | None:
        """A file says what the trunk should have, so that running it twice adds nothing."""
        for port in self._on_network[network.id] if network and self._wish.file else ():
            if port.id in self._first:
                continue
            if (
                row.name == port.name
                if row.name
                else row.vlan in (None, self._trunk.vlans[port.id])
            ):
                return port
        return None

    def _check_free(self, port: Port) -> None:
        if port.id == self._trunk.parent_id:
            raise ValueError(f"port {port.label} is this trunk's parent; leave it out")
        if why := obstacles.other_use(port, self._used_by.get(port.id)):
            raise ValueError(why)

    def _check_mtu(self, network: Network | None) -> None:
        parent = self._networks.by_id.get(self._world.parent.network_id)
        if why := obstacles.large_mtu(network, parent):
            raise ValueError(why)

    def numbered(self, entries: list[Entry]) -> list[Entry]:
        taken = {*self._holders, *(entry.vlan for entry in entries)}
        free = [vlan for vlan in self._wish.vlans if vlan not in taken]
        needed = sum(not entry.vlan for entry in entries)
        if needed > len(free):
            raise ValueError(
                f"{units.plural(needed, 'VLAN')} needed, and {len(free):,} free;"
                " widen --vlans, or add fewer"
            )
        numbers = iter(free)
        entries = [replace(entry, vlan=entry.vlan or next(numbers)) for entry in entries]
        stem = self._trunk.label[:240]
        return [e if e.label else replace(e, name=f"{stem}-{e.vlan}") for e in entries]


def carve(block: Cidr, length: int, count: int, used: Iterable[str]) -> list[str]:
    """The lowest subnets of the block that overlap none in use, so that a router can join them."""
    others = [net for net in map(ipaddress.ip_network, used) if net.version == block.version]
    spans = sorted((int(net[0]), int(net[-1])) for net in others)
    step, start, end = 1 << (block.max_prefixlen - length), int(block[0]), int(block[-1]) + 1
    carved: list[str] = []
    for low, high in [*spans, (end, end)]:
        while len(carved) < count and start + step <= min(low, end):
            carved.append(str(type(block)((start, length))))
            start += step
        start = max(start, (high // step + 1) * step)
    if len(carved) < count:
        raise ValueError(
            f"{block} has room for {len(carved):,} more /{length} subnets, not {count:,};"
            " give a larger block, or a longer --prefix-length"
        )
    return carved


def _over_quota(entries: list[Entry], room: Mapping[str, int], dhcp: bool) -> Iterator[str]:
    networks = sum(bool(entry.cidr) for entry in entries)
    ports = sum(not entry.port_id for entry in entries) + networks * dhcp
    for resource, needed in ("port", ports), ("network", networks), ("subnet", networks):
        if needed > room.get(resource, needed):
            yield (
                f"{units.plural(needed, resource)} needed, and the project's quota leaves"
                f" {room[resource]:,}; raise it with `openstack quota set --{resource}s`"
            )


def _same_names(entries: list[Entry]) -> Iterator[str]:
    names = Counter(entry.name for entry in entries if entry.name and not entry.port_id)
    for name, count in names.items():
        if count > 1:
            yield f"{count} new ports would be named {name}; give each its own name"


def _inheriting(entries: list[Entry], world: World) -> Iterator[Entry]:
    mac, ports = world.parent.mac, {port.id: port for port in world.ports}
    taken = {port.network_id for port in (world.parent, *world.ports) if port.mac == mac}
    for entry in entries:
        port = ports.get(entry.port_id)
        if port and port.mac == mac:
            yield replace(entry, mac=mac)
        elif entry.network_id in taken or (port and _is_bound(port)):
            yield entry
        else:
            taken |= {entry.network_id} - {""}
            yield replace(entry, mac=mac, old_mac=port.mac if port else "")


def _is_bound(port: Port) -> bool:
    """Where the binding is hidden, a port that was once a subport is taken to have kept it."""
    return bool(port.host) if port.shows_binding else port.owner == SUBPORT_OWNER
