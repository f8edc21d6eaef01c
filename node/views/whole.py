"""For a small table whose rows join many kinds of fact, and are all made again together."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

from neutop.node.engine.rows import everything
from neutop.node.engine.state import Node
from neutop.node.model.network import NETWORK, Checked
from neutop.node.model.ovn import Role
from neutop.node.model.switch import Switch
from neutop.node.model.timeline import OvnLogged


def all_at_once(
    rows: Callable[[Node], Iterable[tuple[Hashable, Any]]], *kinds: type
) -> dict[str, Any]:
    """The ``keys``, ``row`` and ``on`` of a view. ``rows`` gives each key with its row."""
    inputs = *kinds, Role, Switch, OvnLogged  # These choose the backend.

    def by_key(node: Node) -> dict[Hashable, Any]:
        return dict(rows(node))

    return {
        "keys": lambda node: node.derived(by_key, *inputs),
        "row": lambda node, key: node.derived(by_key, *inputs).get(key),
        "on": dict.fromkeys(inputs, everything),
    }


def unread(part: str, what: str) -> Callable[[Node], list[str]]:
    """The ``own_gaps`` of a view whose rows come from that part of the network source."""

    def gaps(node: Node) -> list[str]:
        checked = node.get(Checked, part) if node.live(NETWORK) else None
        if checked is None:
            return [f"{what} were not read"]
        return [f"{what} cannot be read: {checked.problem}"] if checked.problem else []

    return gaps
