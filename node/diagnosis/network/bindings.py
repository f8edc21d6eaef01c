"""A MAC that an OVN router has learned for an address, which now has another MAC."""

from collections.abc import Iterator

from neutop.node.diagnosis.network.fault import Cut, Fault, kept_until
from neutop.node.diagnosis.network.ports import behind_logical
from neutop.node.diagnosis.network.routers import label
from neutop.node.engine.state import Node
from neutop.node.model.facts import Index
from neutop.node.model.ovn import Binding, LogicalRouter, LogicalSwitch, MacBinding
from neutop.node.model.remedy import Remedy

_BY_ADDRESS = Index(Binding, lambda it: it.addresses if it.here and not it.type else ())


def _local_owner(node: Node, learned: MacBinding) -> str:
    """The MAC of a VM here that has the address, on a switch of that router."""
    for binding in node.find(_BY_ADDRESS, learned.ip):
        switch = node.get(LogicalSwitch, binding.datapath)
        if switch and learned.router in switch.routers and not node.find(_BY_ADDRESS, learned.mac):
            return binding.addresses[0]
    return ""


@kept_until(MacBinding, LogicalRouter, LogicalSwitch, _BY_ADDRESS)
def stale(node: Node) -> Iterator[Fault]:
    for learned in node.all(MacBinding).values():
        if not (owner := learned.owner_mac or _local_owner(node, learned)):
            continue
        # A router has a flow of higher priority for the address of each port of its switches.
        is_used, router = bool(learned.owner_mac), label(node, learned.router)
        cut = behind_logical(node, learned.router) if is_used else Cut()
        yield Fault(
            "mac-binding-stale", f"the MAC_Binding of {learned.ip} on {router}",
            f"has {learned.mac}, but that address is now at {owner}",
            Remedy("", "restore-binding", learned.ip),
            (f"southbound: MAC_Binding {learned.port} {learned.ip} {learned.mac}",),
            "arp", f"ip={learned.ip}", cut, ("ovn-sb", learned.router), harmless=not is_used,
        )  # fmt: skip
