"""What OVN's facts say of this node's ports, for views and findings alike."""

from neutop.node.common.units import short
from neutop.node.engine.state import Node
from neutop.node.model import indexes
from neutop.node.model.cloud import Trunk
from neutop.node.model.facts import Index
from neutop.node.model.ovn import Absent, Binding, Chassis, Move, Role
from neutop.node.model.status import Health
from neutop.node.model.switch import Port

MOVES_BY_PORT = Index(Move, lambda move: [move.port])
_FIGHT_WINDOW = 30.0
UNKNOWN = "unknown: southbound cannot be read"
FIGHT = 3
"""This many moves in a row are no migration."""


def is_chassis(node: Node) -> bool:
    role = node.get(Role, None)
    return role is not None and role.chassis is not None


def is_spare(node: Node, health: Health) -> bool:
    """A source that an OVN node can lack with nothing amiss: OVN makes no RPC calls, and a chassis
    is seldom let into northbound."""
    role = node.get(Role, None)
    if role is None or health.state != "absent":
        return False
    return health.source == "amqp" or (health.source == "ovn-nb" and not role.central)


def chassis_name(node: Node, id: str | None) -> str:
    chassis = node.get(Chassis, id)
    return (chassis.host or chassis.name) if chassis else short(id or "none")


def is_absent(node: Node, side: str, port_id: str | None) -> bool:
    return node.live(f"ovn-{side}") and node.get(Absent, (side, port_id)) is not None


def binding_of(node: Node, port_id: str | None) -> Binding | None:
    """Unless it may be out of date."""
    return node.get(Binding, port_id) if node.live("ovn-sb") else None


def last_moves(node: Node, port_id: str) -> list[Move]:
    """The port's latest run of moves. The log and the database tell of the same ones, so only the
    fuller account is taken."""
    moves = sorted(node.find(MOVES_BY_PORT, port_id), key=lambda move: move.time)
    run = [move for move in moves if moves[-1].time - move.time < _FIGHT_WINDOW]
    return max(([m for m in run if m.logged == logged] for logged in (False, True)), key=len)


def is_fought_over(node: Node, port_id: str) -> bool:
    moves = last_moves(node, port_id)
    return len(moves) >= FIGHT and node.now - moves[-1].time < _FIGHT_WINDOW / 3


def rivals(node: Node, moves: list[Move]) -> str:
    ids = {each for move in moves for each in (move.loser, move.winner)}
    return " and ".join(sorted(ids if moves[0].logged else (chassis_name(node, i) for i in ids)))


def trunk_parent(node: Node, port_id: str | None) -> Port | None:
    """The interface of this port, if it is the parent of a trunk that OVN wires."""
    if node.find(indexes.BINDINGS_BY_PARENT, port_id) or (
        is_chassis(node) and node.get(Trunk, port_id)
    ):
        ports = node.find(indexes.PORTS_BY_IFACE_ID, port_id)
        return min((p for p in ports if not p.is_trunk_parent), key=lambda p: p.name, default=None)
    return None


def trunk_parents(node: Node) -> list[str]:
    if not (node.all(Binding) or is_chassis(node)):
        return []
    return [each for each in node.derived(_parents, Binding, Trunk) if trunk_parent(node, each)]


def _parents(node: Node) -> set[str]:
    return {each.parent for each in node.all(Binding).values() if each.parent} | {*node.all(Trunk)}


def subport_problem(node: Node, binding: Binding | None, parent_id: str) -> str | None:
    """Why a subport does not pass traffic here. It has no interface, so only southbound knows."""
    if not node.live("ovn-sb"):
        return UNKNOWN
    if binding is None or binding.parent != parent_id:
        return "not bound in southbound"
    if not binding.here:
        other = binding.chassis_id and chassis_name(node, binding.chassis_id)
        return f"claimed by {other}" if other else "not claimed"
    return None if binding.up else "claimed, but not up"
