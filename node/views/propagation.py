"""The progress of a change from northbound to each chassis, and OVN's servers."""

from collections.abc import Hashable
from typing import Annotated, NamedTuple

from neutop.node.backends.ml2_ovn.sequences import host_of, is_echoed, north, south
from neutop.node.engine.rows import Column, count, duration, everything, on_health, one_per_fact
from neutop.node.engine.state import Node
from neutop.node.model.ovn import SIDES, Role
from neutop.node.model.ovn_health import Chassis, Progress, Sequence, Server
from neutop.node.model.status import Health
from neutop.node.views.view import View

NO_OVN = "This node does not use OVN."
_HOPS = "northbound", "southbound", "slowest chassis", "chassis"


class HopRow(NamedTuple):
    name: Annotated[str, Column("Hop", "A database, or a chassis's host")]
    sequence: Annotated[int, count("nb_cfg", "The last number that it has")]
    behind: Annotated[int | None, count("Behind", "How far it is behind the hop before it")]
    seconds: Annotated[float | None, duration("Took", "Since northd saw it; the clocks must agree")]
    time: Annotated[float | None, Column("At", "When it got there", moment=True)]
    hop: Annotated[str, Column("", "northbound, southbound, slowest chassis or chassis")]
    chassis: Annotated[str | None, Column("", "The chassis's name")]


def _hop_row(node: Node, key: tuple[str, str]) -> HopRow | None:
    (hop, name), first = key, north(node, "nb")
    it: Sequence | Progress | None
    if hop == "chassis":
        it = node.get(Progress, name) if node.live("ovn-sb") else None
    elif hop == "slowest chassis":  # Where every chassis has a row, this one adds nothing.
        role = node.get(Role, None)
        it = None if role and role.central and node.live("ovn-sb") else north(node, "hv")
    else:
        it = first if hop == "northbound" else south(node)
    if it is None:
        return None
    before = None if hop == "northbound" else first if hop == "southbound" else south(node)
    counts = before and (hop == "southbound" or is_echoed(node))
    behind = max(before.number - it.number, 0) if before and counts else None
    seconds = None
    if before and first and first.time and it.time and it.number and it.number == first.number:
        seconds = round(it.time - first.time, 3) if it.time >= first.time else None
    label = host_of(node, name) or hop
    return HopRow(label, it.number, behind, seconds, it.time, hop, name or None)


def _hop_keys(node: Node) -> list[tuple[str, str]]:
    return [*((hop, "") for hop in _HOPS[:3]), *(("chassis", name) for name in node.all(Progress))]


def _hop_order(row: HopRow) -> Hashable:
    return _HOPS.index(row.hop), -(row.behind or 0), -(row.seconds or 0), row.name


OVN_PROPAGATION = View(
    name="ovn-propagation",
    help="The sequence number on its way from northbound to southbound to each chassis",
    row_type=HopRow,
    keys=_hop_keys,
    row=_hop_row,
    on={
        Sequence: everything,
        Role: everything,
        Progress: lambda node, progress: [("chassis", progress.chassis)],
        Chassis: lambda node, chassis: [("chassis", chassis.name)],
        Health: on_health("ovn-nb", "ovn-sb"),
    },
    needs=("ovn-sb", "ovn-nb"),
    order=_hop_order,
    empty=NO_OVN,
    tone=lambda row: "warn" if row.behind else None,
)


class ServerRow(NamedTuple):
    database: Annotated[str, Column("Database", "northbound or southbound")]
    server: Annotated[str, Column("Server", "This node's own, or the one that neutop reads")]
    role: Annotated[str | None, Column("Role", "leader, follower, candidate, relay or standalone")]
    term: Annotated[int | None, Column("Term", "Raft's term; it rises at elections", number=True)]
    leader_changes: Annotated[
        int, Column("Changes", "Changes of leader while neutop watched", number=True)
    ]
    drops: Annotated[
        int, Column("Drops", "Connections lost: its own to other members, or neutop's", number=True)
    ]
    problem: Annotated[str | None, Column("Problem", "Why it is not a sound member")]
    leader: Annotated[str | None, Column("Leader", "The leader's Raft address", drop=2)]
    backlog: Annotated[
        int | None, Column("Backlog", "Entries not yet committed or applied", number=True, drop=3)
    ]
    election: Annotated[
        str | None, Column("Election", "Why it last began one; timeout is trouble", drop=3)
    ]


def _server_row(node: Node, it: Server) -> ServerRow:
    return ServerRow(
        SIDES[it.side], it.remote or "this node", it.role, it.term, it.leader_changes, it.drops,
        it.problem, it.leader, it.backlog, it.election,
    )  # fmt: skip


OVN_SERVERS = View(
    name="ovn-servers",
    help="The databases' servers: Raft role, leader changes and lost connections",
    row_type=ServerRow,
    **one_per_fact(Server, _server_row),
    needs=("ovn-sb", "ovn-nb", "ovn-ctl"),
    order=lambda row: (row.database, row.server != "this node"),
    empty=NO_OVN,
    tone=lambda row: "bad" if row.problem else None,
)
