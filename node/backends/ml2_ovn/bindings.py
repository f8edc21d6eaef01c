"""What OVN's databases say about this node's ports."""

from neutop.node.common.units import short
from neutop.node.engine.state import Node
from neutop.node.model.facts import Index
from neutop.node.model.ovn import Absent, Binding, Move, Role
from neutop.node.model.ovn_health import Chassis

MOVES_BY_PORT = Index(Move, lambda move: [move.port])
_CONTEST_WINDOW = 30.0
CONTESTED_AFTER = 3
"""This many moves in a row are not a migration."""


def is_chassis(node: Node) -> bool:
    role = node.get(Role, None)
    return role is not None and role.chassis is not None


def chassis_name(node: Node, id: str | None) -> str:
    chassis = node.get(Chassis, id)
    return (chassis.host or chassis.name) if chassis else short(id or "none")


def is_absent(node: Node, side: str, port_id: str | None) -> bool:
    return node.live(f"ovn-{side}") and node.get(Absent, (side, port_id)) is not None


def binding_of(node: Node, port_id: str | None) -> Binding | None:
    """None if it may be out of date."""
    return node.get(Binding, port_id) if node.live("ovn-sb") else None


def last_moves(node: Node, port_id: str) -> list[Move]:
    """The port's latest run of moves. The log and the database show the same moves, so only the
    longer list is used."""
    moves = sorted(node.find(MOVES_BY_PORT, port_id), key=lambda move: move.time)
    run = [move for move in moves if moves[-1].time - move.time < _CONTEST_WINDOW]
    return max(([m for m in run if m.logged == logged] for logged in (False, True)), key=len)


def is_contested(node: Node, port_id: str) -> bool:
    moves = last_moves(node, port_id)
    return len(moves) >= CONTESTED_AFTER and node.now - moves[-1].time < _CONTEST_WINDOW / 3


def claimants(node: Node, moves: list[Move]) -> str:
    ids = {each for move in moves for each in (move.loser, move.winner)}
    return " and ".join(sorted(ids if moves[0].logged else (chassis_name(node, i) for i in ids)))
