"""OVN's load balancers, their backends and their groups.

Each handler names exact keys. ``Within`` would look through every row of the table.
"""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, NamedTuple

from neutop.node.engine.rows import Column, count, on_health, one_per_fact
from neutop.node.engine.state import Node
from neutop.node.model.balancers import Balancer, BalancerGroup, Datapath, Holders, Member, Service
from neutop.node.model.facts import Index
from neutop.node.model.status import Health
from neutop.node.views.view import Relation, Tone, View

_MEMBERS = Index(Holders, lambda holders: holders.groups)
_BY_SERVICE = Index(
    Balancer, lambda it: [b.service for vip in it.vips for b in vip.backends if b.service]
)
_EMPTY = "Northbound has none, or this node does not use OVN."
_MOST_NAMED = 40
Names = tuple[str, ...]


def _holders(node: Node, id: str) -> Holders:
    return node.get(Holders, id) or Holders(id)


@lru_cache(maxsize=256)
def _names(*sets: frozenset[Datapath]) -> tuple[Names, Names]:
    """The switches and the routers. A group's members all share one answer."""
    every = sorted(frozenset().union(*sets))
    switches = tuple(each.name for each in every if not each.is_router)
    return switches, tuple(each.name for each in every if each.is_router)


def _some(names: Names) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return " ".join(names[:_MOST_NAMED]) + more


def _health(node: Node, backend: Member) -> str | None:
    if backend.service is None:
        return None
    service = node.get(Service, backend.service) if node.live("ovn-sb") else None
    return (service and service.status) or "unknown"


class BalancerRow(NamedTuple):
    name: Annotated[str, Column("Balancer", "Its name, or its id")]
    vips: Annotated[Names, Column("VIPs", "Its virtual addresses", _some)]
    protocol: Annotated[str, Column("Proto", "tcp, udp or sctp", drop=3)]
    backends: Annotated[int, count("Backends", "Behind all of its VIPs")]
    health: Annotated[str | None, Column("Health", "Of the backends that have a health check")]
    switch_count: Annotated[int, count("Switches", "Those that it reaches, in any way")]
    router_count: Annotated[int, count("Routers", "The same")]
    groups: Annotated[Names, Column("Groups", "The groups that it is in", _some, drop=2)]
    direct: Annotated[int, count("Direct", "Switches and routers that name it", drop=3)]
    owner: Annotated[str | None, Column("Owner", "Octavia, Neutron or ovn-kubernetes", drop=4)]
    switches: Annotated[Names, Column("", "The names of its switches", _some)]
    routers: Annotated[Names, Column("", "The names of its routers", _some)]
    id: Annotated[str, Column("", "Its row's UUID")]


def _balancer_row(node: Node, it: Balancer) -> BalancerRow:
    holders = _holders(node, it.id)
    through = [_holders(node, group).datapaths for group in sorted(holders.groups)]
    switches, routers = _names(holders.datapaths, *through)
    groups = sorted(group.name for id in holders.groups if (group := node.get(BalancerGroup, id)))
    backends = [backend for vip in it.vips for backend in vip.backends]
    tally = Counter(filter(None, (_health(node, backend) for backend in backends)))
    return BalancerRow(
        it.name,
        tuple(vip.address for vip in it.vips),
        it.protocol,
        len(backends),
        ", ".join(f"{count} {status}" for status, count in sorted(tally.items())) or None,
        len(switches),
        len(routers),
        tuple(groups),
        len(holders.datapaths),
        it.owner,
        switches,
        routers,
        it.id,
    )


def _itself_and_members(node: Node, holders: Holders) -> list[str]:
    return [holders.id, *(member.id for member in node.find(_MEMBERS, holders.id))]


def _members(node: Node, group: BalancerGroup) -> list[str]:
    return [member.id for member in node.find(_MEMBERS, group.id)]


def _balancer_tone(row: BalancerRow) -> Tone:
    health = row.health or ""
    if "offline" not in health and "error" not in health:
        return None
    return "warn" if "online" in health or "unknown" in health else "bad"


def _ways(node: Node, row: BalancerRow) -> Iterator[tuple[str, str]]:
    holders = _holders(node, row.id)
    yield "directly", _some(sum(_names(holders.datapaths), ()))
    for group in filter(None, (node.get(BalancerGroup, each) for each in sorted(holders.groups))):
        names = _some(sum(_names(_holders(node, group.id).datapaths), ()))
        yield "through a group", f"{group.name}: {names or 'nothing'}"


def _groups_of(node: Node, row: BalancerRow) -> Iterator[Relation]:
    for group in filter(None, (node.get(BalancerGroup, g) for g in _holders(node, row.id).groups)):
        yield Relation(f"Group {group.name}", "ovn-groups", group.id)


OVN_BALANCERS = View(
    name="ovn-balancers",
    help="Load balancers, with their health and what they reach, directly or through a group",
    row_type=BalancerRow,
    **one_per_fact(
        Balancer,
        _balancer_row,
        {
            Holders: _itself_and_members,
            BalancerGroup: _members,
            Service: lambda node, service: [it.id for it in node.find(_BY_SERVICE, service.key)],
            Health: on_health("ovn-sb"),
        },
    ),
    needs=("ovn-nb",),
    uses=("ovn-sb",),
    empty=_EMPTY,
    tone=_balancer_tone,
    detail=_ways,
    related=_groups_of,
)

BackendKey = tuple[str, str, str]


class BackendRow(NamedTuple):
    vip: Annotated[str, Column("VIP", "The virtual address")]
    backend: Annotated[str | None, Column("Backend", "None for a VIP that has no backends")]
    health: Annotated[
        str | None, Column("Health", "online, offline, error or unknown; none without a check")
    ]
    port: Annotated[str | None, Column("Logical port", "Where it is checked", drop=2)]
    balancer: Annotated[str, Column("Balancer", "Its balancer's name", drop=1)]
    balancer_id: Annotated[str, Column("", "Its balancer's UUID")]


def _backend_keys(node: Node, it: Balancer) -> list[BackendKey]:
    return [
        (it.id, vip.address, backend.address)
        for vip in it.vips
        for backend in vip.backends or [Member("")]
    ]


def _backend_row(node: Node, key: BackendKey) -> BackendRow | None:
    it = node.get(Balancer, key[0])
    vip = next((each for each in it.vips if each.address == key[1]), None) if it else None
    if it is None or vip is None:
        return None
    for backend in vip.backends or [Member("")]:
        if backend.address == key[2]:
            port = backend.service[0] if backend.service else None
            return BackendRow(key[1], key[2] or None, _health(node, backend), port, it.name, it.id)
    return None


OVN_BACKENDS = View(
    name="ovn-backends",
    help="Each backend of each VIP, with its health",
    row_type=BackendRow,
    keys=lambda node: [k for it in node.all(Balancer).values() for k in _backend_keys(node, it)],
    row=_backend_row,
    on={
        Balancer: _backend_keys,
        Service: lambda node, service: [
            key for it in node.find(_BY_SERVICE, service.key) for key in _backend_keys(node, it)
        ],
        Health: on_health("ovn-sb"),
    },
    needs=("ovn-nb",),
    uses=("ovn-sb",),
    empty=_EMPTY,
    tone=lambda row: "bad" if row.health in ("offline", "error") else None,
    related=lambda node, row: [Relation("Its balancer", "ovn-balancers", row.balancer_id)],
)


class GroupRow(NamedTuple):
    name: Annotated[str, Column("Group", "Its name")]
    balancers: Annotated[int, count("Balancers", "Its members")]
    switch_count: Annotated[int, count("Switches", "Those that have it")]
    router_count: Annotated[int, count("Routers", "The same")]
    switches: Annotated[Names, Column("On switches", "Their names", _some, drop=2)]
    routers: Annotated[Names, Column("On routers", "Their names", _some, drop=2)]
    id: Annotated[str, Column("", "Its row's UUID")]


def _group_row(node: Node, group: BalancerGroup) -> GroupRow:
    switches, routers = _names(_holders(node, group.id).datapaths)
    size = len(node.find(_MEMBERS, group.id))
    return GroupRow(group.name, size, len(switches), len(routers), switches, routers, group.id)


OVN_GROUPS = View(
    name="ovn-groups",
    help="Load balancer groups, and the switches and routers that have them",
    row_type=GroupRow,
    **one_per_fact(
        BalancerGroup, _group_row, {Holders: lambda node, holders: [holders.id, *holders.groups]}
    ),
    needs=("ovn-nb",),
    empty=_EMPTY,
    related=lambda node, row: [Relation("Its balancers", "ovn-balancers", filter=f"'{row.name}'")],
)
