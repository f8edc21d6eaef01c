"""Faults that cut off ports which came up. The findings and ``why`` both come from these."""

import re
from collections.abc import Callable, Iterable, Iterator

from neutop.node.backends.choice import backend_of
from neutop.node.diagnosis.network import (
    bindings,
    floating,
    flows,
    mtu,
    routers,
    services,
    tags,
    tunnels,
    uplinks,
)
from neutop.node.diagnosis.network.fault import Fault
from neutop.node.diagnosis.network.ports import addresses_of, interfaces_of
from neutop.node.engine.state import Node
from neutop.node.evidence.boot import Boot
from neutop.node.evidence.causes import Cause
from neutop.node.model.network import FLOWS, NAMESPACES, NETWORK, SWITCH, Checked

_LOOKS: tuple[Callable[[Node], Iterable[Fault]], ...] = (
    flows.switch_dead,
    tags.wrong,
    flows.missing,
    flows.stale,
    uplinks.missing,
    tunnels.wrong_address,
    tunnels.missing,
    tunnels.down,
    routers.forwarding_off,
    routers.broken,
    routers.ha_faults,
    services.dhcp_not_running,
    floating.broken,
    bindings.stale,
    mtu.too_small,
)
"""The nearest to the VM first."""
_PARTS = {
    SWITCH: "VLAN tags, tunnels and uplinks",
    FLOWS: "flows",
    NAMESPACES: "routers and DHCP servers",
}


def faults_of(node: Node, boot: Boot) -> Iterator[Cause]:
    """Those that cut this port off now, wholly or from some destinations. Each text can follow
    the word "but"."""
    ports = interfaces_of(node, boot)
    names, addresses = {port.name for port in ports}, addresses_of(node, boot)
    known = [it for port in ports if (it := backend_of(node).network_of(node, port))]
    networks = {each.id for each in known}
    for look in _LOOKS if ports and node.live("ovsdb") and node.live(NETWORK) else ():
        for fault in look(node):
            cut = fault.cuts
            if names & cut.ports or networks & cut.networks or addresses & cut.addresses:
                yield fault.cause
    if node.live("logs"):
        yield from (fault.cause for fault in services.logged_for(node, boot, addresses))


def faults_about(node: Node, word: str) -> Iterator[Cause]:
    """Those of a router, a network or a floating IP, also if it has no VM on this node."""
    is_id = re.fullmatch(r"[0-9a-f]{8}[0-9a-f-]*", word)
    for look in _LOOKS if node.live("ovsdb") and node.live(NETWORK) else ():
        for fault in look(node):
            places = fault.subject, fault.filter, *fault.evidence, *fault.cuts.networks
            is_named = word in fault.subject.split()[1:] and not fault.subject.startswith("port ")
            is_named |= bool(is_id) and any(word in each for each in places)
            if is_named and not fault.harmless:
                yield fault.cause


def unchecked(node: Node) -> list[str]:
    """What ``faults_of`` could not look at, each with the reason."""
    found = []
    for part, what in _PARTS.items():
        checked = node.get(Checked, part) if node.live(NETWORK) else None
        if checked is None or checked.problem:
            found.append(f"{what} ({checked.problem if checked else 'not read'})")
    return found
