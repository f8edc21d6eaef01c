"""A VM on this node: its interfaces, its name and its traffic."""

from collections.abc import Collection
from itertools import zip_longest

from neutop.node.common import units
from neutop.node.engine.state import Node
from neutop.node.model.cloud import NeutronPort
from neutop.node.model.datapath import vm_key
from neutop.node.model.facts import Index
from neutop.node.model.ovn import Binding
from neutop.node.model.switch import Port, Rate
from neutop.node.model.timeline import Guest

PORTS_BY_VM = Index(Port, lambda port: [key] if (key := vm_key(port)) else [])


def ports_of(node: Node, vm: str) -> list[Port]:
    return sorted(node.find(PORTS_BY_VM, vm), key=lambda port: port.name)


def name_of(node: Node, vm: str) -> str:
    """From libvirt. Without it, the name of a port is more use than an id."""
    if (guest := node.get(Guest, vm)) and guest.name:
        return guest.name
    for port in ports_of(node, vm):
        known, binding = node.get(NeutronPort, port.iface_id), node.get(Binding, port.iface_id)
        if name := (known and known.name) or (binding and binding.label):
            return name
    return units.short(vm)


def label_of(node: Node, owner: str) -> str:
    """``owner`` is a VM's key, or the name of a port that no VM has."""
    return f"port {owner}" if node.get(Port, owner) else f"VM {name_of(node, owner)}"


def rate_of(node: Node, ports: Collection[Port]) -> Rate | None:
    """The sum. It is unknown if any port that can carry traffic has not been measured."""
    measured = node.all(Rate)
    rates = [measured[port.name] for port in ports if port.name in measured]
    if len(rates) == len(ports) == 1:
        return rates[0]
    if not rates or any(port.has_ofport and port.name not in measured for port in ports):
        return None
    rx_bytes, tx_bytes, rx, tx, drops = (round(sum(r[n] for r in rates), 1) for n in range(1, 6))  # type: ignore[misc]
    newest_first = zip_longest(*(reversed(rate.trend) for rate in rates), fillvalue=0)
    return Rate("", rx_bytes, tx_bytes, rx, tx, drops, tuple(map(sum, newest_first))[::-1])
