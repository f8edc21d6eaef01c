"""What the kernel does with a packet in a namespace of Neutron's."""

import errno
from typing import NamedTuple

from neutop.node.backends.endpoints import Stop, not_followed
from neutop.node.clients.tracing.kernel import NamespaceReader, Route
from neutop.node.diagnosis.trace.netfilter import Rules, State, Undecided
from neutop.node.diagnosis.trace.path import Path
from neutop.node.model.packet import (
    METADATA_ADDRESS,
    Packet,
    bare,
    contains,
    same_family,
    translation_text,
)
from neutop.node.model.remedy import Remedy, bring_up

_RESTART = Remedy("Restart neutron-l3-agent, which sets up its routers again.")
_NO_ECHO = "ipv4/icmp_echo_ignore_all"


class Routed(NamedTuple):
    packet: Packet
    device: str
    """Empty if the namespace itself takes the packet."""
    next_hop: str = ""
    text: str = ""
    raw: tuple[str, ...] = ()


def forward(path: Path, home: NamespaceReader, place: str, device: str, packet: Packet) -> Routed:
    """``device`` is the one that it arrives on, or nothing if the namespace sends it."""
    text = home.iptables(packet.is_ipv6)
    if text is None and home.name.startswith(("qrouter-", "snat-")):
        advice = "Install iptables on the host, of the kind (nft or legacy) that the agent uses."
        raise not_followed(place, "iptables-save cannot read its NAT and filter rules", advice)
    try:
        return _Passage(path, home, place, Rules(text or ""), device, packet).run()
    except Undecided as rule:
        raise not_followed(place, f"the trace cannot evaluate the iptables rule {rule}") from None


def admit(path: Path, home: NamespaceReader, place: str, device: str, packet: Packet) -> None:
    """For a broadcast, which has no route. Raises Stop if an iptables rule drops it."""
    text = home.iptables(packet.is_ipv6)
    passage = _Passage(path, home, place, Rules(text or ""), device, packet)
    try:
        passage.filter("PREROUTING", "raw", "mangle")
        passage.filter("INPUT", "mangle", "filter")
    except Undecided:
        text = None
    if text is None:
        path.unchecked.append(f"the iptables rules of {home.name}")


class _Passage:
    def __init__(
        self,
        path: Path,
        home: NamespaceReader,
        place: str,
        rules: Rules,
        device: str,
        packet: Packet,
    ) -> None:
        self.path, self.home, self.place, self.rules = path, home, place, rules
        self.device, self.original = device, packet
        self.undone = path.nat.undone(home.name, packet)
        known = "ESTABLISHED" if self.undone else "INVALID" if packet.is_reply else "NEW"
        self.state = State(packet, device, {known}, path.connection_marks.get(home.name, 0))
        self.nat = () if packet.is_reply else ("nat",)

    def run(self) -> Routed:
        state, undone = self.state, self.undone
        self.filter("PREROUTING" if self.device else "OUTPUT", "raw", "mangle", *self.nat)
        if undone:
            own = undone.destination, undone.destination_port
            state.packet = state.packet._replace(destination=own[0], destination_port=own[1])
        route = Route(is_local=True)
        if not state.is_redirected:
            route = self.home.route(state.packet, self.device, state.mark)
        if route.is_local:
            return self._take()
        self._check(route)
        out = self.home.devices[route.device]
        state.leaves_by = out.name
        state.own_address = next(
            (bare(a) for a in out.addresses if same_family(a, state.packet.source)), ""
        )
        if self.device:
            self.filter("FORWARD", "mangle", "filter")
        else:
            self.filter("OUTPUT", "filter")
        if state.packet.size > out.mtu:
            text = f"{out.name} has MTU {out.mtu}, and this packet has {state.packet.size} bytes"
            raise Stop(
                self.place, "mtu-too-small", text, Remedy("Give both networks the same MTU.")
            )
        self.filter("POSTROUTING", "mangle", *self.nat)
        if undone:
            state.packet = state.packet.addressed_like(undone)
        self._check_snat()
        self._remember()
        packet, next_hop = state.packet, route.gateway or state.packet.destination
        words = [f"{self.device} → {out.name}" if self.device else f"sends it by {out.name}"]
        if packet.connection[1::2] != self.original.connection[1::2]:
            words.append(translation_text(self.original, packet))
        via = f" via {route.gateway}" if route.gateway else ""
        raw = f"{self.home.name}: route{via} dev {out.name} table {route.table}", *state.used
        return Routed(
            packet._replace(ttl=packet.ttl - 1), out.name, next_hop, "; ".join(words), raw
        )

    def filter(self, chain: str, *tables: str) -> None:
        if not self.rules.passes(self.state, chain, *tables):
            rule = self.state.used[-1]
            if "-scope " in rule:
                text = "the two networks are in different address scopes"
                advice = "Put their subnet pools in one address scope, or use a floating IP."
            else:
                text = f"an iptables rule drops it: {rule}"
                command = f"ip netns exec {self.home.name} iptables-save"
                advice = f"Find who added it, with `{command}` or iptables-legacy-save."
            raise Stop(self.place, "iptables-drops", text, Remedy(advice), (rule,))

    def _remember(self) -> None:
        if not self.original.is_reply:
            self.path.nat.remember(self.home.name, self.original, self.state.packet)
            self.path.connection_marks[self.home.name] = self.state.connection_mark

    def _take(self) -> Routed:
        packet, device = self.state.packet, self.home.devices.get(self.device)
        if (
            device
            and device.name.startswith("qg-")
            and f"{packet.destination}/32" in device.addresses
        ):
            raise self._no_nat_rule()
        self.filter("INPUT", "mangle", "filter")
        self._remember()
        if packet.protocol != "icmp" and not packet.is_reply:
            self._check_listener(packet)
        elif not packet.is_reply and not packet.is_ipv6 and self.home.sysctl(_NO_ECHO) == "1":
            name = f"net.{_NO_ECHO.replace('/', '.')}"
            advice = Remedy(f"ip netns exec {self.home.name} sysctl {name}=0")
            raise Stop(self.place, "not-listening", f"it answers no ping: {name} is 1", advice)
        listens = f"; something listens on {packet.label}" if packet.protocol != "icmp" else ""
        return Routed(
            packet, "", text=f"takes it on {self.device}{listens}", raw=tuple(self.state.used)
        )

    def _check_listener(self, packet: Packet) -> None:
        if packet.is_ipv6 and packet.protocol == "udp":
            raise not_followed(self.place, "the trace does not check UDP listeners for IPv6")
        is_metadata = self.original.destination == METADATA_ADDRESS
        if self.home.listens(packet.protocol, packet.destination_port):
            if is_metadata and (fault := self.path.topology.metadata_agent_fault()):
                text = f"its proxy listens, but {fault.text}"
                raise Stop(self.place, "metadata-missing", text, fault.remedy)
            return
        text = f"nothing listens on {packet.label} in {self.home.name}"
        if not is_metadata:
            raise Stop(self.place, "not-listening", text)
        advice = f"Restart {self._agent}, which starts the metadata proxy."
        raise Stop(self.place, "metadata-missing", text, Remedy(advice))

    @property
    def _agent(self) -> str:
        """The one that sets up the namespace."""
        agents = {"qdhcp": "dhcp", "ovnmeta": "ovn-metadata"}
        return f"neutron-{agents.get(self.home.name.partition('-')[0], 'l3')}-agent"

    def _no_nat_rule(self) -> Stop:
        text = f"it has no DNAT rule for the floating IP {self.state.packet.destination}"
        return Stop(self.place, "floating-ip-broken", text, _RESTART)

    def _check_snat(self) -> None:
        """A packet that goes to DVR's floating IP namespace must have its floating IP."""
        state = self.state
        if not state.leaves_by.startswith("rfp-") or not self.nat or "SNAT" in state.conntrack:
            return
        if f"--to-destination {state.packet.source}\n" in (self.home.iptables(False) or ""):
            text = f"it has no SNAT rule for the floating IP of {state.packet.source}"
            raise Stop(self.place, "floating-ip-broken", text, _RESTART)

    def _check_devices(self, packet: Packet) -> None:
        """Raises Stop if the router has the device that the missing route would use."""
        topology, ip = self.path.topology, packet.destination
        devices = [
            d
            for d in self.home.devices.values()
            if any(same_family(bare(a), ip) for a in d.addresses)
        ]
        near = [each for each in devices if any(contains(cidr, ip) for cidr in each.addresses)]
        gateways = [each for each in devices if each.name.startswith(("qg-", "fg-"))]
        for device in near or gateways:
            if not device.is_up:
                remedy = bring_up(self.home.name, device.name)
                raise Stop(self.place, "link-down", f"{device.name} is down", remedy)
            if near:
                text = f"it has lost its route to {ip} by {device.name}"
                raise Stop(self.place, "router-broken", text, _RESTART)
            gateway = topology.at(device.name, None)
            raise topology.lost_default_route(self.place, gateway, ip, device.name)

    def _check_way_to_snat(self, packet: Packet) -> None:
        """A distributed router has a policy rule for each subnet, which leads to its gateway."""
        kind, _, id = self.home.name.partition("-")
        topology = self.path.topology
        is_gateway = topology.readers.kernel.has_device(self.home.name, "qg-")
        if kind != "qrouter" or is_gateway or packet.is_ipv6 or not self.device.startswith("qr-"):
            return
        is_here = topology.readers.kernel.has_device(f"snat-{id}", "qg-")
        if is_here or topology.cloud.get("routers", id).get("external_gateway_info"):
            text = f"it has an external gateway, but no rule or route leads {packet.source} there"
            raise Stop(self.place, "router-broken", text, _RESTART)

    def _check(self, route: Route) -> None:
        packet, home = self.state.packet, self.home
        switch = (
            "ipv6/conf/all/forwarding" if packet.is_ipv6 else f"ipv4/conf/{self.device}/forwarding"
        )
        if self.device and home.sysctl(switch) == "0":
            if not home.name.startswith(("qrouter-", "snat-", "fip-")):
                cause = "metadata-missing" if packet.destination == METADATA_ADDRESS else "no-route"
                raise Stop(self.place, cause, f"{home.name} does not have {packet.destination}")
            text = f"forwarding is off: net.{switch.replace('/', '.')} is 0 in {home.name}"
            raise Stop(
                self.place, "forwarding-off", text, Remedy("", "restore-forwarding", home.name)
            )
        if route.error in (errno.EXDEV, errno.EINVAL) and not home.route(packet).error:
            text = f"rp_filter drops it: the route back to {packet.source} is not by {self.device}"
            raise Stop(
                self.place, "no-route", text, Remedy(f"ip -n {home.name} route show table all")
            )
        if route.error and self.device.startswith("rfp-") and packet == self.original:
            raise self._no_nat_rule()
        if route.error == errno.ENETUNREACH:
            self._check_devices(packet)
            self._check_way_to_snat(packet)
        if route.error and packet.source == METADATA_ADDRESS and not self.device:
            text = f"{home.name} has no address in the subnet of {packet.destination}"
            advice = f"Restart {self._agent}, which sets up the namespace again."
            raise Stop(self.place, "metadata-missing", text, Remedy(advice))
        if route.error:
            advice = "Give the router an external gateway, an interface or a static route."
            raise Stop(
                self.place, "no-route", f"it has no route to {packet.destination}", Remedy(advice)
            )
        if packet.ttl <= 1:
            raise Stop(
                self.place,
                "no-route",
                "the packet is routed in a loop",
                Remedy("Check the static routes."),
            )
