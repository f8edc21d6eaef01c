"""OVN's trunks have no bridge and no patch ports, so southbound says which to ask about."""

from collections.abc import Mapping
from typing import Any

from neutop.node.model import indexes
from neutop.node.model.cloud import NeutronPort
from neutop.node.model.facts import Facts
from neutop.node.model.ovn import Binding
from neutop.node.model.switch import Port
from neutop.node.sources.api.schedule import Question


def affected(node: Facts, touched: Mapping[type, list[Any]], *, everything: bool) -> set[Question]:
    bindings = node.all(Binding).values() if everything else touched.get(Binding, ())
    parents = {port.id for port in touched.get(NeutronPort, ()) if port.has_trunk}
    parents.update(port.iface_id for port in touched.get(Port, ()))
    parents.update(binding.parent for binding in bindings)
    subports = {("port", binding.name) for binding in bindings if binding.parent}
    return {("trunk", each) for each in parents if each} | subports


def is_wanted(node: Facts, question: Question) -> bool:
    resource, each = question
    if resource == "port":
        binding = node.get(Binding, each)
        return bool(binding and binding.parent)
    known = node.get(NeutronPort, each)
    is_parent = node.find(indexes.BINDINGS_BY_PARENT, each) or (known and known.has_trunk)
    return resource == "trunk" and bool(is_parent and node.find(indexes.PORTS_BY_IFACE_ID, each))
