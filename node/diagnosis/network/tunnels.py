"""Tunnels that are missing or down, and a local address that the host does not have."""

from collections.abc import Iterator

from neutop.node.backends.choice import backend_of
from neutop.node.common import units
from neutop.node.diagnosis.network.fault import Cut, Fault, kept_until
from neutop.node.diagnosis.network.ports import WIRED_INPUTS, behind_logical, on_vlan, wired
from neutop.node.engine.state import Node
from neutop.node.model import indexes
from neutop.node.model.facts import Index
from neutop.node.model.kernel import HOST, Link, canonical_ip
from neutop.node.model.network import INTEGRATION_BRIDGE, FlowDefect, Tunnel, Underlay
from neutop.node.model.ovn import LogicalRouter, Peers
from neutop.node.model.remedy import Remedy
from neutop.node.model.switch import Bridge, Port

HOST_LINKS_BY_ADDRESS = Index(
    Link, lambda k: [a.partition("/")[0] for a in k.addresses] if k.namespace == HOST else []
)
_BFD_DOWN = Index(Tunnel, lambda tunnel: [True] if tunnel.bfd in ("down", "init") else [])
SOUTHBOUND = "ovn-sb", "peers"


def same_form(address: str) -> str:
    try:
        return canonical_ip(address)
    except (OSError, ValueError):
        return address


def is_linked(node: Node, bridge: str) -> bool:
    """A pair of patch ports, or of veths in old releases, joins it to br-int."""
    ports = node.find(indexes.PORTS_BY_BRIDGE, bridge)
    peers = (node.get(Port, port.peer) for port in ports if port.type == "patch")
    is_veth = any(port.name.startswith("phy-") and port.type == "system" for port in ports)
    return is_veth or any(peer and peer.bridge == INTEGRATION_BRIDGE for peer in peers)


def peer_name(node: Node, address: str) -> str | None:
    peers = node.get(Peers, None)
    return next((p.host for p in (peers.chassis if peers else ()) if address in p.addresses), None)


def _tunnelled(node: Node) -> Cut:
    return Cut(networks=frozenset(network.id for _, network in wired(node) if network.tunnelled))


def _by_gateway(node: Node, addresses: tuple[str, ...]) -> Cut:
    routers = node.all(LogicalRouter).values()
    names = (r.name for r in routers if any(p.tunnel_address in addresses for p in r.ports))
    return Cut.of([Cut(), *(behind_logical(node, name) for name in names)])


@kept_until(Tunnel, HOST_LINKS_BY_ADDRESS, *WIRED_INPUTS)
def wrong_address(node: Node) -> Iterator[Fault]:
    underlay, tunnels = node.get(Underlay, None), node.all(Tunnel).values()
    if not (underlay and underlay.is_local and node.find(HOST_LINKS_BY_ADDRESS, "127.0.0.1")):
        return
    # OVN has a tunnel to every chassis. With l2population, the OVS agent may have none yet.
    if not (tunnels or (underlay.tunnel_bridge and _tunnelled(node).networks)):
        return
    option, configured = underlay.address_option, set(map(same_form, underlay.addresses))
    managed = [each for each in tunnels if _is_managed(node, each, underlay)]
    used = {same_form(t.local): t.name for t in managed if t.local not in ("", "flow")}
    for address in sorted(configured | used.keys()):
        evidence = [f"{option} is {', '.join(underlay.addresses) or 'not known'}"]
        evidence += [f"ovsdb: {used[address]} has local_ip={address}"] if address in used else []
        if not node.find(HOST_LINKS_BY_ADDRESS, address):
            summary = "is on no interface of this host"
            remedy = Remedy(f"Put {address} on the underlay interface, or correct {option}.")
        elif configured and address not in configured:
            summary = f"is not the one in {option}"
            remedy = Remedy(f"Check {option}. Then restart {backend_of(node).wiring_daemon}.")
        else:
            continue
        if address in used and configured and address not in configured:
            command = f"ovs-vsctl set Interface {used[address]} options:local_ip={min(configured)}"
            remedy = Remedy(f"Run, for each such tunnel: {command}")
        yield Fault(
            "tunnel-address-wrong", f"the tunnel address {address}", summary, remedy,
            tuple(evidence), "tunnels", "", _tunnelled(node),
        )  # fmt: skip


def _is_managed(node: Node, tunnel: Tunnel, underlay: Underlay) -> bool:
    port = node.get(Port, tunnel.name)
    return port is not None and port.bridge == (underlay.tunnel_bridge or INTEGRATION_BRIDGE)


@kept_until(Tunnel, FlowDefect, Peers, LogicalRouter, Bridge, *WIRED_INPUTS)
def missing(node: Node) -> Iterator[Fault]:
    underlay = node.get(Underlay, None)
    if underlay is None:
        return
    code, bridge = "tunnel-missing", underlay.tunnel_bridge
    remedy = Remedy(f"Restart {backend_of(node).wiring_daemon}, which makes the tunnels again.")
    is_known = bridge and (underlay.addresses or node.get(Bridge, bridge))
    if is_known and (cut := _tunnelled(node)).networks and not is_linked(node, bridge):
        summary = "is not joined to br-int, so no tunnel can be reached"
        evidence = f"ovsdb: no patch port on {bridge} has its peer on br-int"
        yield Fault(code, f"bridge {bridge}", summary, remedy, (evidence,), "tunnels", "", cut)
    lost: dict[int | None, list[int]] = {}
    for defect in node.all(FlowDefect).values():
        if defect.kind == "no-tunnel":
            lost.setdefault(defect.vlan, []).append(defect.number)
    for vlan, numbers in lost.items():
        for network in {each.network for each in on_vlan(node, vlan)}:
            listed = ", ".join(map(str, sorted(numbers)))
            yield Fault(
                code, f"network {units.short(network)}",
                f"has lost {units.plural(len(numbers), 'tunnel')} to other hosts", remedy,
                (f"openflow: {bridge} floods VLAN {vlan} to ports that are gone: {listed}",),
                "tunnels", "", Cut(networks=frozenset([network])),
            )  # fmt: skip
    remotes = {same_form(each.remote) for each in node.all(Tunnel).values()}
    peers = node.get(Peers, None) if "flow" not in remotes else None
    for peer in peers.chassis if peers else ():
        if remotes.isdisjoint(map(same_form, peer.addresses)):
            where = ", ".join(peer.addresses)
            yield Fault(
                code, f"chassis {peer.host}", f"has no tunnel from this host to {where}",
                Remedy("Read ovn-controller's log, and compare ovn-encap-type on both hosts."),
                (f"southbound: its Encap is {where}; ovsdb: no tunnel has that remote_ip",),
                "tunnels", "", _by_gateway(node, peer.addresses), SOUTHBOUND,
            )  # fmt: skip


def down(node: Node) -> Iterator[Fault]:
    for tunnel in node.find(_BFD_DOWN, True):
        peer = peer_name(node, tunnel.remote) or tunnel.remote
        yield Fault(
            "tunnel-down", f"the tunnel to {peer}", "is down: BFD gets no answer",
            Remedy(f"Check that {peer} runs, and that the underlay passes {tunnel.kind} to it."),
            (f"ovsdb: {tunnel.name} to {tunnel.remote} has bfd_status:state={tunnel.bfd}",),
            "tunnels", f"name={tunnel.name}", _by_gateway(node, (tunnel.remote,)),
        )  # fmt: skip
