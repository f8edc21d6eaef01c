"""What the OVS agent's tables mean for a traced packet."""

import re
import shlex
from itertools import zip_longest

from neutop.node.backends.endpoints import ELSEWHERE, ROUTER, VM, Endpoint, Stop, dropped_by_flow
from neutop.node.backends.groups import dropped_by_groups
from neutop.node.backends.ml2_ovs.floating import OvsFloating
from neutop.node.clients.tracing.crossing import Crossing
from neutop.node.clients.tracing.ofproto import Step
from neutop.node.clients.tracing.switch import TUNNEL_TYPES, Listed
from neutop.node.evidence.causes import Cause
from neutop.node.model.agents import L2_AGENT
from neutop.node.model.remedy import Remedy
from neutop.node.model.switch import DEAD_VLAN

_SPOOFING, _BASE_EGRESS, _EGRESS, _BASE_INGRESS, _INGRESS, _DROPPED = (24, 25), 71, 72, 81, 82, 93
_FLOOD_TO_TUNNELS = 22
_RESTART = Remedy("Restart neutron-openvswitch-agent, which installs its flows again.")


class OvsTopology(OvsFloating):
    restore_snat = Remedy("Restart neutron-l3-agent, which writes the router's rules again.")
    restore_routes = Remedy("Restart neutron-l3-agent, which sets up its routers again.")
    restore_rules = _RESTART
    restore_router = Remedy("Check the L3 agent that has the router, and the tunnel to its node.")
    restore_dhcp = "See which DHCP agents have it: openstack network agent list --network {network}"
    metadata_agents = ("neutron-metadata-agent",)

    def _record(self, network: str) -> dict[str, str]:
        """The network's type and segment, as the agent noted them."""
        rows = (self.switch.interface(name) for name in self.members(network))
        return next((row.agent_record for row in rows if row), {})

    def is_physical(self, network: str) -> bool:
        return self._record(network).get("network_type") not in TUNNEL_TYPES

    def _mapped_bridge(self, physical: str) -> str:
        pairs = (each.partition(":") for each in self.config.items("ovs", "bridge_mappings"))
        if mappings := {name.strip(): bridge.strip() for name, _, bridge in pairs}:
            return mappings.get(physical, "")
        joined = [e.bridge for e in self.switch.listed.values() if e.name.startswith("phy-")]
        return joined[0] if joined else ""

    def entrance(self, network: str, target: Endpoint | None, source: str) -> Endpoint:
        record = self._record(network)
        kind, number = record.get("network_type", ""), _segment(record)
        if kind not in TUNNEL_TYPES:
            physical = record.get("physical_network", "")
            return self.provider_entrance(physical, self._mapped_bridge(physical), network, number)
        tunnel = next((each for each in self.switch.listed.values() if each.type == kind), None)
        if tunnel is None:
            raise self._no_tunnel(network, f"this node has no {kind} tunnel")
        fields = f"tun_id={number or 0},"
        return Endpoint(
            tunnel.name, ELSEWHERE, network=network, interface=tunnel.name, fields=fields
        )

    def provider_fault(self, physical: str, bridge: str, vlan: int | None) -> Stop | None:
        if fault := super().provider_fault(physical, bridge, vlan):
            return fault
        if self._links(bridge):
            return None
        text = f"it has no patch port between {self.bridge} and {bridge}"
        return Stop(f"physical network {physical}", "no-uplink", text, _RESTART)

    def _links(self, bridge: str) -> list[Listed]:
        """Its ports that lead to the integration bridge. Old releases can use a veth pair."""
        listed = self.switch.listed

        def leads_there(port: Listed) -> bool:
            if port.type != "patch":
                return port.name.startswith("phy-")
            peer = listed.get(port.options.get("peer", ""))
            return bool(
                peer and (peer.bridge, peer.options.get("peer")) == (self.bridge, port.name)
            )

        return [each for each in listed.values() if each.bridge == bridge and leads_there(each)]

    def _tagged_uplink(self, physical: str) -> Stop | None:
        """For a flat network, whose frames have no tag."""
        bridge = self._mapped_bridge(physical)
        inner, outer = (
            {row.tag: row.name for port in ports if (row := self.switch.interface(port.name))}
            for ports in (self._links(bridge), self.uplinks(bridge))
        )
        if not outer or None in outer or inner.keys() & outer.keys():
            return None
        tag, name = next(iter(outer.items()))
        text = f"the network is flat, but its uplink {name} has the tag {tag}"
        remedy = Remedy(f"ovs-vsctl clear Port {shlex.quote(name)} tag")
        return Stop(f"physical network {physical}", "tag-wrong", text, remedy)

    def port_fault(self, port: Endpoint) -> Stop | None:
        if port.kind == ROUTER and not port.namespace:
            text = f"{port.interface} is on the switch, but in no router's namespace"
            return Stop(port.name, "router-missing", text, Remedy("Restart neutron-l3-agent."))
        if shared := self.shared_id(port):
            return shared
        wired = self.wired(port.port_id)
        if wired is None:
            text = f"it has no patch port between its trunk's bridge and {self.bridge}"
            return Stop(port.name, "flows-missing", text, _RESTART)
        wanted = wired.agent_record.get("tag", "")
        if wired.tag == DEAD_VLAN:
            text = f"{wired.name} is on the dead VLAN {DEAD_VLAN}: it is disabled, or not bound"
            advice = f"openstack port show {port.port_id} -c admin_state_up -c binding_vif_type"
            return Stop(port.name, "port-not-bound", text, Remedy(advice))
        if not wanted and wired.tag is None:
            text = f"the OVS agent has not wired {wired.name}: it has no VLAN"
            return Stop(port.name, "flows-missing", text, Remedy("", "why", port.port_id))
        if wanted and str(wired.tag) != wanted:
            has = "no VLAN" if wired.tag is None else f"VLAN {wired.tag}"
            text = f"{wired.name} has {has}, but its network has VLAN {wanted} on this node"
            return Stop(port.name, "tag-wrong", text, Remedy("", "restore-tag", wired.name))
        return None

    def explain(self, crossing: Crossing, sender: Endpoint, target: Endpoint | None) -> Stop | None:
        inner = [step for step in crossing.steps if step.bridge == self.bridge]
        if found := self._by_firewall(crossing, inner, sender):
            return found
        is_local = target is not None and bool(target.interface)
        flooded = crossing.find("flooding") or len(crossing.outputs) > 1
        record = self._record(sender.network)
        tunnelled = record.get("network_type") in TUNNEL_TYPES
        physical = record.get("physical_network", "")
        is_flat = record.get("network_type") == "flat"
        uses_uplink = is_flat and (sender.kind == ELSEWHERE or not is_local)
        if uses_uplink and (tagged := self._tagged_uplink(physical)):
            return tagged
        # A flood also goes to the bridges of other networks, which rightly drop it.
        bridges = [self.bridge, *self._own(sender)]
        if not is_local and sender.kind != ELSEWHERE:
            tunnels = self.config.get("ovs", "tunnel_bridge") or "br-tun"
            bridges.append(tunnels if tunnelled else self._mapped_bridge(physical))
        relevant = [step for step in crossing.steps if step.bridge in bridges]
        if missing := next((step for step in relevant if step.priority is None), None):
            return Stop(
                missing.bridge, "flows-missing", f"no flow in {missing.where} matches", _RESTART
            )
        if inner and _drops(inner[-1]) and not crossing.outputs:
            return dropped_by_flow(inner[-1])
        if is_local or sender.kind == ELSEWHERE:
            return dropped_by_flow(relevant[-1]) if relevant and _drops(relevant[-1]) else None
        if record.get("network_type") in ("flat", "vlan"):
            if fault := self.provider_fault(
                physical, self._mapped_bridge(physical), _segment(record)
            ):
                return fault
        elif lost := next((step for step in relevant if step.has("Nonexistent output port")), None):
            return self._no_tunnel(
                sender.network, f"the flow in {lost.where} leads to a tunnel that is gone"
            )
        if standby := self._standby(crossing, sender, target):
            return standby
        last = next((step for step in reversed(relevant) if step.bridge != self.bridge), None)
        if tunnelled and target and (last is None or last.table == _FLOOD_TO_TUNNELS):
            text = f"{target.name} is not on this node, and the network has no tunnel to another"
            return self._no_tunnel(sender.network, text)
        if (
            last
            and _drops(last)
            and last.table != _FLOOD_TO_TUNNELS
            and (last.match or not flooded)
        ):
            is_own_gateway = "arp_tpa" in last.match or ("dl_dst" in last.match and last.table == 1)
            return None if is_own_gateway else dropped_by_flow(last)
        return None

    def audit(self, crossing: Crossing, sender: Endpoint) -> Stop | None:
        """A provider bridge that has only a NORMAL flow lets frames out with their local VLAN."""
        nics = [it for it in crossing.outputs if it.interface and self.is_exit(it.interface)]
        record = self._record(sender.network) if nics else {}
        if record.get("network_type") not in ("flat", "vlan"):
            return None
        local, bridge = record.get("tag"), self._mapped_bridge(record.get("physical_network", ""))
        is_local = all(str(it.packet.vlan) == local != str(_segment(record)) for it in nics)
        steps = [it for it in crossing.steps if it.bridge == bridge]
        if is_local and steps and all(it.actions[:1] == ["NORMAL"] for it in steps):
            text = f"no flow replaces the local VLAN {local}, so frames leave with that tag"
            return Stop(bridge, "flows-missing", text, _RESTART)
        return None

    def _own(self, sender: Endpoint) -> list[str]:
        listed = self.switch.listed.get(sender.interface)
        return [listed.bridge] if listed else []

    def _by_firewall(self, crossing: Crossing, steps: list[Step], sender: Endpoint) -> Stop | None:
        packet = crossing.packet
        for step, following in zip_longest(steps, steps[1:]):
            if not (_drops(step) or (following and following.table == _DROPPED)):
                continue
            port = self.at_ofport(_last_port(steps, step)) or sender
            if step.table in (_EGRESS, _INGRESS) and step.priority == 40:
                return dropped_by_groups(
                    self, port, "egress" if step.table == _EGRESS else "ingress", packet
                )
            if step.table in (_BASE_EGRESS, *_SPOOFING) and (step.priority or 0) <= 70:
                if step.priority == 70 or not (
                    port.has(packet.source) or packet.source == "0.0.0.0"
                ):
                    return self.spoofed(port, packet)
                text = f"{step.where} has no flow for its address {packet.source}"
                return Stop(port.name, "flows-missing", text, _RESTART)
            if step.table in (_EGRESS, _EGRESS + 1, _BASE_INGRESS, _INGRESS) and not step.priority:
                text = f"{step.bridge} table {step.table} has no flow for this port"
                return Stop(port.name, "flows-missing", text, _RESTART)
        return None

    def _standby(
        self, crossing: Crossing, sender: Endpoint, target: Endpoint | None
    ) -> Stop | None:
        """The network has a router here that holds no address, and no way to another node."""
        if target and target.kind == VM and target.port_id:
            return None
        for port in self.routers_on(sender.network):
            if port.addresses or (target and target.mac != port.mac):
                continue
            if not port.namespace:
                return self.port_fault(port)
            if any(name.startswith("ha-") for name in self.home(port).devices):
                text = "it is not the master here, and the network has no tunnel to another node"
                advice = f"Check keepalived and the ha- interface in {port.namespace}."
                return Stop(port.name, "ha-router-fault", text, Remedy(advice))
            text = f"{port.device} has no address"
            return Stop(port.name, "router-missing", text, Remedy("Restart neutron-l3-agent."))
        return None

    def _no_tunnel(self, network: str, text: str) -> Stop:
        advice = "If the other port is up, restart neutron-openvswitch-agent here."
        return Stop(
            f"network {self.name_of('networks', network)}", "tunnel-missing", text, Remedy(advice)
        )

    def describe(self, crossing: Crossing, sender: Endpoint) -> list[tuple[str, str]]:
        if sender.kind != VM:
            return []
        wired = self.wired(sender.port_id)
        text = sender.interface + (f" with tag {sender.vlan}" if sender.vlan else "")
        text += f", VLAN {wired.tag}" if wired and wired.tag else ""
        allowed = any(s.table == _EGRESS and (s.priority or 0) >= 70 for s in crossing.steps)
        return [(sender.name, f"{text}; {self.allows(sender)} it out" if allowed else text)]

    def why_changes_wait(self) -> Cause | None:
        return self.not_running(f"neutron-{L2_AGENT}")

    def tunnel_peer(self, remote: str) -> str:
        return ""

    def tunnel_address(self, tunnel: Listed | None) -> str:
        return tunnel.options.get("local_ip", "") if tunnel else ""

    def is_filtered(self, crossing: Crossing, port: Endpoint) -> bool:
        return any(step.table == _INGRESS for step in crossing.steps)

    def should_be_filtered(self, port: Endpoint) -> bool:
        driver = self.config.get("securitygroup", "firewall_driver")
        return bool(port.groups) and driver == "openvswitch" and not self.unchecked(port)

    def unchecked(self, port: Endpoint) -> list[str]:
        if not port.interface.startswith("qvo"):
            return []
        return [f"the security groups of {port.name}: they are in iptables, outside the switch"]


def _segment(record: dict[str, str]) -> int | None:
    text = record.get("segmentation_id", "")
    return int(text) if text.isdecimal() else None


def _drops(step: Step) -> bool:
    """``drop`` also follows each ``ct`` that recirculates."""
    return step.actions in (["drop"], [])


def _last_port(steps: list[Step], until: Step) -> int | None:
    """The port that the firewall was working on."""
    actions = " ".join(action for step in steps[: steps.index(until)] for action in step.actions)
    found = re.findall(r"(?:set_field|load):(0x[0-9a-f]+)->(?:reg5|NXM_NX_REG5)", actions)
    return int(found[-1], 16) if found else None
