"""A packet that leaves the node, by a tunnel or a NIC."""

import shlex

from neutop.node.backends.endpoints import Stop
from neutop.node.clients.tracing.actions import Tunnel
from neutop.node.clients.tracing.crossing import Crossing, Output
from neutop.node.diagnosis.trace.path import Path
from neutop.node.model.kernel import HOST
from neutop.node.model.packet import Packet, as_address
from neutop.node.model.remedy import Remedy

_OVERHEADS = {"vxlan": 50, "geneve": 58, "gre": 42}


def exits_of(path: Path, crossing: Crossing) -> list[Output]:
    is_exit = path.topology.is_exit
    return [e for e in crossing.outputs if e.tunnel or e.interface is None or is_exit(e.interface)]


def leave(path: Path, exits: list[Output]) -> str:
    """How the packet leaves. Raises Stop if none of these ways works."""
    ways, faults = [], []
    for each in exits[:8]:
        try:
            ways.append(_by_tunnel(path, each, each.tunnel) if each.tunnel else _by_nic(path, each))
        except Stop as fault:
            faults.append(fault)
    if not ways:
        raise faults[0]
    path.tunnels = [each for each in exits if each.tunnel]
    path.warnings += [fault.text for fault in faults]
    more = f" and {len(exits) - 3} more" if len(ways) > 3 else ""
    return ", ".join(ways[:3]) + more


def _by_nic(path: Path, output: Output) -> str:
    tag = f" with VLAN {output.packet.vlan}" if output.packet.vlan else ""
    if output.interface is None:
        return f"by a bond{tag}"
    _check_nic(path, output.interface.name, output.packet, 0)
    return f"by {output.interface.name} on {output.interface.bridge}{tag}"


def _check_nic(path: Path, name: str, packet: Packet, overhead: int) -> None:
    row = path.topology.switch.interface(name)
    device = path.topology.readers.kernel.namespace(HOST).devices.get(name)
    is_up = device.is_up if device else row is None or row.link_up
    mtu = device.mtu if device else row.mtu if row else None
    if not is_up:
        advice = f"Check its cable and its switch port: ip link show {shlex.quote(name)}"
        raise Stop(name, "link-down", f"{name} is down", Remedy(advice))
    path.send_by(name, name)
    if mtu:
        what = f"a tunnel over {name} (MTU {mtu})" if overhead else name
        needed = max(path.largest, packet.size) + overhead
        advice = f"Raise the MTU of {name} to {needed}, or lower the network's."
        path.carry(packet, name, what, mtu - overhead, advice)


def _by_tunnel(path: Path, output: Output, tunnel: Tunnel) -> str:
    topology = path.topology
    host, listed = topology.readers.kernel.namespace(HOST), topology.switch.tunnel_to(tunnel.remote)
    peer = topology.tunnel_peer(tunnel.remote)
    place = listed.name if listed else "tunnel"
    to = f"{peer} ({tunnel.remote})" if peer else tunnel.remote
    local = as_address(topology.tunnel_address(listed))
    if local and not host.has_address(local):
        text = f"this node's tunnel address is {local}, but no interface has that address"
        advice = f"Give {local} to the tunnel's interface, or correct local_ip or ovn-encap-ip."
        raise Stop(place, "tunnel-address-wrong", text, Remedy(advice))
    overhead, nic = tunnel.overhead, output.interface.name if output.interface else ""
    if not overhead and as_address(tunnel.remote):  # The kernel's datapath, which routes it.
        route = host.route(Packet("udp", local or tunnel.remote, tunnel.remote))
        if route.error:
            text = f"this node has no route to {to}"
            raise Stop(place, "no-route", text, Remedy(f"ip route get {tunnel.remote}"))
        nic = route.device
        overhead = _OVERHEADS.get(listed.type if listed else "", 50) + 20 * (":" in tunnel.remote)
    if nic:
        _check_nic(path, nic, output.packet, overhead)
    row = topology.switch.interface(listed.name) if listed else None
    if row and row.bfd.get("state") == "down":
        advice = f"Check that {to} runs, and that no firewall drops the tunnel's packets."
        raise Stop(
            place, "tunnel-down", f"BFD says that the tunnel to {to} is down", Remedy(advice)
        )
    kind = f"{listed.type} " if listed else ""
    return f"by the {kind}tunnel to {to}" + (f" with VNI {tunnel.vni}" if tunnel.vni else "")
