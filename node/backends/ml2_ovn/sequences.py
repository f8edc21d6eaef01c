"""The sequence number (``nb_cfg``) that each database and chassis has reached."""

from neutop.node.engine.state import Node
from neutop.node.model.facts import Index
from neutop.node.model.ovn_health import Chassis, Sequence

_CHASSIS_BY_NAME = Index(Chassis, lambda chassis: [chassis.name])


def north(node: Node, hop: str) -> Sequence | None:
    return node.get(Sequence, hop) if node.live("ovn-nb") else None


def south(node: Node) -> Sequence | None:
    """northd copies the number back to northbound, with the time, once southbound has it."""
    own, copy = node.get(Sequence, "sb-own") if node.live("ovn-sb") else None, north(node, "sb")
    return copy if own is None or (copy and copy.number >= own.number) else own


def is_echoed(node: Node) -> bool:
    own = node.get(Sequence, "sb-own")
    return own is None or own.echoed


def host_of(node: Node, chassis: str) -> str:
    return min((c.host for c in node.find(_CHASSIS_BY_NAME, chassis) if c.host), default=chassis)
