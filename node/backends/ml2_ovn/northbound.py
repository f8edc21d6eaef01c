"""Ports and trunks as the northbound database has them, when that is all that was given."""

from collections.abc import Hashable, Iterator

from neutop.node.backends.trunks import LocalTrunk, SubportRow, TrunkWiring
from neutop.node.engine.rows import Within
from neutop.node.engine.state import Node
from neutop.node.model.facts import Index
from neutop.node.model.ovn import LogicalPort
from neutop.node.model.remedy import Remedy
from neutop.node.model.switch import Port

PREFIX = "northbound:"
"""A trunk's key is this and its parent's id."""
_BY_TRUNK = Index(LogicalPort, lambda port: [PREFIX + port.parent] if port.parent else [])


def ports_called(node: Node, word: str) -> list[LogicalPort]:
    word, ports = word.strip().lower(), node.all(LogicalPort).values()
    named = [p for p in ports if word in (p.name, p.label.lower(), p.server, p.mac, *p.ips)]
    if not named and len(word) >= 8:
        named = [
            port for port in ports if port.name.startswith(word) or port.server.startswith(word)
        ]
    return sorted(named, key=lambda port: port.name) if word else []


def trunk_keys_of(port: LogicalPort) -> list[str]:
    return [PREFIX + port.name, PREFIX + port.parent]


def changed_by(node: Node, port: LogicalPort) -> Iterator[Hashable]:
    yield Within(PREFIX + port.name)
    yield PREFIX + port.parent, port.name


class LogicalTrunks(TrunkWiring):
    def keys(self, node: Node) -> set[str]:
        return {PREFIX + port.parent for port in node.all(LogicalPort).values() if port.parent}

    def trunk(self, node: Node, key: str) -> LocalTrunk | None:
        parent = node.get(LogicalPort, key.removeprefix(PREFIX))
        if parent is None or not node.find(_BY_TRUNK, key):
            return None
        port = Port(parent.name, "", iface_id=parent.name, vm_id=parent.server or None)
        return LocalTrunk(port, "", None, None, parent.up, name=parent.title)

    def subport_ids(self, node: Node, key: str) -> set[str]:
        return {port.name for port in node.find(_BY_TRUNK, key)}

    def subport(self, node: Node, key: str, port_id: str) -> SubportRow | None:
        it = node.get(LogicalPort, port_id)
        if it is None or not it.parent or PREFIX + it.parent != key:
            return None
        problem, ips = None if it.up else "not up in northbound", " ".join(it.ips) or None
        return SubportRow(it.tag, it.title, None, it.up, None, ips, "", problem, None, port_id, key)

    def keys_with(self, node: Node, port_id: str) -> set[str]:
        return {PREFIX + port_id} if node.find(_BY_TRUNK, PREFIX + port_id) else set()

    def changed_by(self, node: Node, port: Port) -> tuple[()]:
        return ()

    def remedy(self, recover: Remedy, trunk_id: str | None) -> Remedy:
        return Remedy("Run neutop on the host of its parent.")
