"""Decides which subports to add, and finds every fault in the request. Pure."""

import ipaddress
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

from neutop.commands.input.faults import Faults
from neutop.commands.subports import obstacles
from neutop.commands.subports.cloud import Network
from neutop.commands.subports.request import Addition, Cidr, Row
from neutop.commands.subports.work import Entry
from neutop.node.common import units
from neutop.node.model.cloud import SUBPORT_OWNER, NeutronPort, Trunk

Named = TypeVar("Named", NeutronPort, Network)


class NameLookup(Generic[Named]):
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
            raise ValueError(f"{wanted} names {len(found)} {self._noun}s; give one id: {ids}")
        return found[0]


@dataclass(frozen=True, kw_only=True)
class CloudState:
    """The part of the cloud that one request needs."""

    trunk: Trunk
    parent: NeutronPort
    ports: Sequence[NeutronPort] = ()
    """Those named, the trunk's own subports, and those that share the parent's MAC."""
    networks: Sequence[Network] = ()
    trunks: Sequence[Trunk] = ()
    cidrs: Sequence[str] = ()
    quota_left: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Choice:
    entries: tuple[Entry, ...]
    present: tuple[NeutronPort, ...]
    """Asked for, and on the trunk already."""
    notes: tuple[str, ...]


def choose(request: Addition, rows: Sequence[Row], state: CloudState, faults: Faults) -> Choice:
    """Raises BadInput with every fault."""
    if not state.trunk.admin_up:
        faults.add(obstacles.disabled(state.trunk))
    if state.trunk.status == "ERROR":
        remedy = f"neutop subports recover {state.trunk.id}"
        faults.add(f"trunk {state.trunk.label} is in ERROR and accepts no subports; run `{remedy}`")
    chooser = _Chooser(request, state)
    # The most specific rows are matched first to the subports that the trunk already has.
    ranks = [(not row.port, row.vlan is None, not row.name) for row in rows]
    chosen: dict[int, Entry | None] = {}
    for position, row in sorted(enumerate(rows), key=lambda item: ranks[item[0]]):
        with faults.catching(row.where):
            chosen[position] = chooser.entry(row)
    entries = [entry for _, entry in sorted(chosen.items()) if entry]
    with faults.catching():
        entries = chooser.numbered(entries)
    if request.cidr:
        with faults.catching("--cidr"):
            blocks = free_subnets(request.cidr, request.prefix_length, len(entries), state.cidrs)
            entries = [replace(e, cidr=b) for e, b in zip(entries, blocks, strict=True)]
    for fault in (*_over_quota(entries, state.quota_left, request.dhcp), *_same_names(entries)):
        faults.add(fault)
    faults.check()
    notes = []
    if request.inherit_mac:
        entries = list(_with_parent_mac(entries, state))
        if kept := sum(not entry.mac for entry in entries):
            why = "a network can have a MAC only once, and a bound port cannot change its MAC"
            notes.append(f"{kept:,} of {len(entries):,} do not get the parent's MAC: {why}")
        hidden = {port.id for port in state.ports if not port.shows_binding}
        if risky := sum(bool(e.old_mac) and e.port_id in hidden for e in entries):
            notes.append(
                f"Neutron may refuse to change the MAC of {units.plural(risky, 'existing port')},"
                " or to change it back: that needs an admin, or the network's manager and an"
                " unbound port, and this account cannot see bindings"
            )
    return Choice(tuple(entries), tuple(chooser.present.values()), tuple(notes))


class _Chooser:
    def __init__(self, request: Addition, state: CloudState) -> None:
        self._request, self._trunk = request, state.trunk
        self._ports = NameLookup("port", state.ports)
        self._networks = NameLookup("network", state.networks)
        self._parent_network = self._networks.by_id.get(state.parent.network_id)
        self._holders = {vlan: port_id for port_id, vlan in state.trunk.vlans.items()}
        self._used_by = obstacles.holders(state.trunks)
        self._on_network: defaultdict[str, list[NeutronPort]] = defaultdict(list)
        for port in self._ports.by_id.values():
            if port.id in state.trunk.vlans:
                self._on_network[port.network_id].append(port)
        self._first: dict[object, Row] = {}
        self.present: dict[str, NeutronPort] = {}

    def entry(self, row: Row) -> Entry | None:
        """None if the trunk has it already. A VLAN of 0 is not chosen yet."""
        if row.vlan:
            self._once(row.vlan, f"VLAN {row.vlan}", row)
        network = self._networks.find(row.network) if row.network else None
        port = self._ports.find(row.port) if row.port else self._made_before(row, network)
        if port:
            self._once(port.id, f"port {port.label}", row)
            if network and network.id != port.network_id:
                raise ValueError(f"port {port.label} is not on network {row.network}; remove one")
            if row.mac not in ("", port.mac):
                raise ValueError(f"port {port.label} has the MAC {port.mac}, not {row.mac}")
            if vlan := self._trunk.vlans.get(port.id):
                if row.vlan not in (None, vlan):
                    remedy = "remove it first to change that"
                    raise ValueError(f"port {port.label} is on this trunk as VLAN {vlan}; {remedy}")
                self.present[port.id] = port
                return None
            if port.id == self._trunk.parent_id:
                raise ValueError(f"port {port.label} is this trunk's parent; leave it out")
            if why := obstacles.other_use(port, self._used_by.get(port.id)):
                raise ValueError(why)
            network = self._networks.by_id.get(port.network_id)
        if holder := self._holders.get(row.vlan or 0):
            label = self._ports.by_id[holder].label if holder in self._ports.by_id else holder
            raise ValueError(f"VLAN {row.vlan} is taken on this trunk by {label}; choose another")
        if why := obstacles.large_mtu(network, self._parent_network):
            raise ValueError(why)
        vlan = row.vlan or 0
        if port is None:
            return Entry(vlan, row.name, network_id=network.id if network else "")
        return replace(Entry.of(port, vlan), network_id=port.network_id)

    def _once(self, key: object, what: str, row: Row) -> None:
        if key in self._first:
            line = self._first[key].where.rpartition(", ")[2]
            raise ValueError(f"{what} is also on {line}; keep one")
        self._first[key] = row

    def _made_before(self, row: Row, network: Network | None) -> NeutronPort | None:
        """A file says what the trunk should have, so that running it twice adds nothing."""
        for port in self._on_network[network.id] if network and self._request.file else ():
            same_vlan = row.vlan in (None, self._trunk.vlans[port.id])
            if port.id not in self._first and (row.name == port.name if row.name else same_vlan):
                return port
        return None

    def numbered(self, entries: list[Entry]) -> list[Entry]:
        taken = {*self._holders, *(entry.vlan for entry in entries)}
        free = [vlan for vlan in self._request.vlans if vlan not in taken]
        needed = sum(not entry.vlan for entry in entries)
        if needed > len(free):
            raise ValueError(
                f"{units.plural(needed, 'VLAN')} needed, and {len(free):,} free;"
                " widen --vlans, or add fewer"
            )
        numbers = iter(free)
        entries = [replace(entry, vlan=entry.vlan or next(numbers)) for entry in entries]
        prefix = self._trunk.label[:240]
        return [e if e.label else replace(e, name=f"{prefix}-{e.vlan}") for e in entries]


def free_subnets(block: Cidr, length: int, count: int, used: Iterable[str]) -> list[str]:
    """The lowest subnets of the block that overlap none in use, so that a router can join them."""
    others = [net for net in map(ipaddress.ip_network, used) if net.version == block.version]
    spans = sorted((int(net[0]), int(net[-1])) for net in others)
    step, start, end = 1 << (block.max_prefixlen - length), int(block[0]), int(block[-1]) + 1
    subnets: list[str] = []
    for low, high in [*spans, (end, end)]:
        while len(subnets) < count and start + step <= min(low, end):
            subnets.append(str(type(block)((start, length))))
            start += step
        start = max(start, (high // step + 1) * step)
    if len(subnets) < count:
        raise ValueError(
            f"{block} has room for {len(subnets):,} more /{length} subnets, not {count:,};"
            " give a larger block, or a longer --prefix-length"
        )
    return subnets


def _over_quota(entries: list[Entry], quota_left: Mapping[str, int], dhcp: bool) -> Iterator[str]:
    networks = sum(bool(entry.cidr) for entry in entries)
    ports = sum(not entry.port_id for entry in entries) + (networks if dhcp else 0)
    for resource, needed in ("port", ports), ("network", networks), ("subnet", networks):
        if needed > quota_left.get(resource, needed):
            yield (
                f"{units.plural(needed, resource)} needed, and the project's quota leaves"
                f" {quota_left[resource]:,}; raise it with `openstack quota set --{resource}s`"
            )


def _same_names(entries: list[Entry]) -> Iterator[str]:
    names = Counter(entry.name for entry in entries if entry.name and not entry.port_id)
    for name, count in names.items():
        if count > 1:
            yield f"{count} new ports would be named {name}; give each its own name"


def _with_parent_mac(entries: list[Entry], state: CloudState) -> Iterator[Entry]:
    mac, ports = state.parent.mac, {port.id: port for port in state.ports}
    taken = {port.network_id for port in (state.parent, *state.ports) if port.mac == mac}
    for entry in entries:
        port = ports.get(entry.port_id)
        if port and port.mac == mac:
            yield replace(entry, mac=mac)
        elif entry.network_id in taken or (port and _is_bound(port)):
            yield entry
        else:
            taken |= {entry.network_id} - {""}
            yield replace(entry, mac=mac, old_mac=port.mac if port else "")


def _is_bound(port: NeutronPort) -> bool:
    """Where the binding is hidden, a port that was once a subport is assumed to be still bound."""
    return bool(port.host) if port.shows_binding else port.owner == SUBPORT_OWNER
