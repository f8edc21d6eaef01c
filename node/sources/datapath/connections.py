"""Counts conntrack entries by VM and by zone, from a bounded part of the table."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing

from neutop.node.clients import datapath as answers
from neutop.node.clients.discovery import Discovery
from neutop.node.clients.netlink import conntrack
from neutop.node.clients.netlink.conntrack import Tracked
from neutop.node.clients.unixctl import open_control
from neutop.node.common import units
from neutop.node.common.errors import Unavailable
from neutop.node.model.datapath import ZONE, Connections, Gauge, Peer
from neutop.node.sources.datapath.gauges import Ask, in_kernel
from neutop.node.sources.datapath.owners import Owners

SAMPLE = 5000
MOST_LISTED = 100_000
"""The userspace table can only be listed whole, and that is done in ovs-vswitchd's main loop."""
_PEERS, _ZONES = 5, 10
Weighted = list[tuple[Tracked, float]]
"""Each entry, with how many it stands for."""


def ovn_zones(discovery: Discovery) -> dict[str, int]:
    """By logical port. Raises Unavailable."""
    with closing(open_control(discovery, "ovn-controller")) as connection:
        listed = re.findall(r"^(\S+) (\d{1,5})$", str(connection.call("ct-zone-list")), re.M)
    return {port: int(zone) for port, zone in listed}


def cost_for_the_switch(table: Gauge) -> float:
    """About how many seconds ovs-vswitchd needs to format the table."""
    entries = table.value or 0
    return 0 if in_kernel(table.subject) or entries > MOST_LISTED else entries * 3e-6


def sample(ask: Ask, table: Gauge) -> Weighted:
    """Raises Unavailable or OSError."""
    total = int(table.value or 0)
    if not total:
        return []
    if in_kernel(table.subject):
        entries = conntrack.entries(SAMPLE)
        weight = max(total / SAMPLE, 1) if len(entries) == SAMPLE else 1
    elif total > MOST_LISTED:
        raise Unavailable(f"listing over {units.count(MOST_LISTED)} would delay ovs-vswitchd")
    else:
        lines = ask("dpctl/dump-conntrack", table.subject).splitlines()
        weight = len(lines) // SAMPLE + 1
        entries = list(answers.tracked(lines[:: int(weight)]))
    return [(entry, weight) for entry in entries]


def count(entries: Weighted, owners: Owners) -> tuple[list[Connections], list[Gauge]]:
    by_vm: defaultdict[str, list[tuple[Tracked, float, bool | None]]] = defaultdict(list)
    by_zone: defaultdict[int, list[tuple[Tracked, float, str | None]]] = defaultdict(list)
    for entry, weight in entries:
        ends = list(owners.of(entry))
        for vm, outgoing in ends:
            by_vm[vm].append((entry, weight, outgoing))
        by_zone[entry.zone].append((entry, weight, ends[0][0] if ends else None))
    estimated = any(weight > 1 for _, weight in entries)
    counts = [
        Connections(
            vm,
            round(sum(weight for _, weight, _ in own)),
            round(sum(weight for entry, weight, _ in own if entry.unanswered)),
            estimated,
            tuple(_peers(own)) if own else (),
        )
        for vm in owners.countable
        for own in [by_vm.get(vm, [])]
    ]
    largest = sorted(by_zone, key=lambda zone: -len(by_zone[zone]))[:_ZONES]
    return counts, [_zone(zone, by_zone[zone], estimated=estimated) for zone in largest]


def _peers(entries: list[tuple[Tracked, float, bool | None]]) -> Iterator[Peer]:
    """Where the VM's address is not known, it is taken to be the one in most entries."""
    own = None
    if entries[0][2] is None:
        ends = (end for entry, _, _ in entries for end in (entry.source, entry.replier))
        ((own, _),) = Counter(ends).most_common(1)
    peers: defaultdict[tuple[bool, str, str, int], float] = defaultdict(float)
    for entry, weight, opened in entries:
        outgoing = entry.source == own if opened is None else opened
        address = entry.destination if outgoing else entry.source
        peers[outgoing, entry.protocol, address, entry.port] += weight
    for peer in sorted(peers, key=lambda each: (-peers[each], each))[:_PEERS]:
        yield Peer(*peer, round(peers[peer]))


def _zone(zone: int, entries: list[tuple[Tracked, float, str | None]], *, estimated: bool) -> Gauge:
    total = round(sum(weight for _, weight, _ in entries))
    owner, share = _commonest(vm for _, _, vm in entries)
    notes = ["estimated"] if estimated else []
    if owner is None:
        address, part = _commonest(entry.source for entry, _, _ in entries)
        notes.append(f"{part:.0%} from {address}")
    return Gauge(
        ZONE, str(zone), total, owner=owner, share=share if owner else None, note="; ".join(notes)
    )


def _commonest(values: Iterable[str | None]) -> tuple[str | None, float]:
    counted = Counter(values)
    ((value, times),) = counted.most_common(1)
    return value, round(times / counted.total(), 2)
