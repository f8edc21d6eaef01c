"""On OVN a subport is a logical port with a parent and a tag. It has no interface, so only
southbound shows whether it is wired. A trunk's key is its parent's id."""

from collections.abc import Hashable, Iterator

from neutop.node.backends.ml2_ovn import bindings
from neutop.node.backends.trunks import (
    NOT_LISTED,
    UNKNOWN,
    LocalTrunk,
    SubportRow,
    TrunkWiring,
    listed_trunk,
)
from neutop.node.engine.rows import Within
from neutop.node.engine.state import Node
from neutop.node.evidence.ports import describe
from neutop.node.model import indexes
from neutop.node.model.cloud import Trunk
from neutop.node.model.ovn import Binding
from neutop.node.model.remedy import Remedy
from neutop.node.model.switch import Port

_CHECK_DAEMONS = Remedy(
    "Check ovn-northd and ovn-controller. `neutop show subports` says what a subport waits for."
)


def _parent(node: Node, port_id: str) -> Port | None:
    """The interface of this port, if it is the parent of a trunk that OVN wires."""
    listed = bindings.is_chassis(node) and node.get(Trunk, port_id)
    if not (listed or node.find(indexes.BINDINGS_BY_PARENT, port_id)):
        return None
    ports = node.find(indexes.PORTS_BY_IFACE_ID, port_id)
    return min((p for p in ports if not p.is_trunk_parent), key=lambda p: p.name, default=None)


def _parent_ids(node: Node) -> set[str]:
    return {each.parent for each in node.all(Binding).values() if each.parent} | {*node.all(Trunk)}


def _binding_problem(node: Node, binding: Binding | None, parent_id: str) -> str | None:
    if not node.live("ovn-sb"):
        return UNKNOWN
    if binding is None or binding.parent != parent_id:
        return "not bound in southbound"
    if not binding.here:
        other = binding.chassis_id and bindings.chassis_name(node, binding.chassis_id)
        return f"claimed by {other}" if other else "not claimed"
    return None if binding.up else "claimed, but not up"


class ChildPorts(TrunkWiring):
    def keys(self, node: Node) -> list[str]:
        if not (node.all(Binding) or bindings.is_chassis(node)):
            return []
        return [each for each in node.derived(_parent_ids, Binding, Trunk) if _parent(node, each)]

    def trunk(self, node: Node, key: str) -> LocalTrunk | None:
        if (parent := _parent(node, key)) is None:
            return None
        trunk, unusable = listed_trunk(node, parent), None if node.live("ovn-sb") else UNKNOWN
        return LocalTrunk(
            parent, parent.bridge, trunk.id if trunk else None, unusable, parent.installed
        )

    def subport_ids(self, node: Node, key: str) -> set[str]:
        trunk = listed_trunk(node, _parent(node, key))
        bound = {binding.name for binding in node.find(indexes.BINDINGS_BY_PARENT, key)}
        return bound.union(trunk.vlans) if trunk else bound

    def subport(self, node: Node, key: str, port_id: str) -> SubportRow | None:
        parent, binding = _parent(node, key), node.get(Binding, port_id)
        trunk, tag = listed_trunk(node, parent), binding.tag if binding else None
        listed = trunk is not None and port_id in trunk.vlans
        if parent is None or not (listed or (binding and binding.parent == key)):
            return None
        problem = _binding_problem(node, binding, key)
        wired, vlan = problem is None, trunk.vlans[port_id] if trunk and listed else tag
        if wired and trunk and not listed:
            problem = NOT_LISTED
        elif wired and tag != vlan:
            problem = f"wired to VLAN {tag}"
        (name, status, ips), trunk_id = describe(node, port_id), trunk.id if trunk else None
        return SubportRow(
            vlan, name, status, wired, None, ips, parent.bridge, problem, trunk_id, port_id, key
        )

    def keys_with(self, node: Node, port_id: str) -> set[str]:
        binding = node.get(Binding, port_id)
        listing = [trunk.parent_id for trunk in node.find(indexes.TRUNKS_BY_SUBPORT, port_id)]
        return {port_id, *listing, (binding and binding.parent) or port_id}

    def changed_by(self, node: Node, port: Port) -> Iterator[Hashable]:
        if node.find(indexes.BINDINGS_BY_PARENT, port.iface_id) or node.get(Trunk, port.iface_id):
            yield Within(port.iface_id)

    def remedy(self, recover: Remedy, trunk_id: str | None) -> Remedy:
        return recover if trunk_id else _CHECK_DAEMONS  # Only the API can name the trunk.

    def waits_for_parent(self, node: Node, key: str) -> bool:
        parent = _parent(node, key)
        return parent is not None and not parent.installed


def changed_by_binding(node: Node, binding: Binding) -> Iterator[Hashable]:
    # On a node that is not a chassis, the first or last binding makes or ends the trunk.
    if binding.parent and not bindings.is_chassis(node):
        yield Within(binding.parent)
    for parent in {*ChildPorts().keys_with(node, binding.name), binding.parent or ""}:
        yield parent, binding.name
