"""Why OVN drops a traced packet. See ovn-architecture(7) and ovn-northd(8)."""

import re
import shlex
from dataclasses import replace
from itertools import pairwise

from neutop.node.backends.endpoints import (
    ELSEWHERE,
    METADATA,
    VM,
    Endpoint,
    Stop,
    dropped_by_flow,
    not_followed,
    own_address,
)
from neutop.node.backends.groups import dropped_by_groups
from neutop.node.backends.ml2_ovn.faults import MATCH_MACS, RESTORE_PORT
from neutop.node.backends.ml2_ovn.gateways import OvnGateways
from neutop.node.backends.ml2_ovn.next_hop import unresolved
from neutop.node.backends.ml2_ovn.topology import ROUTER_PORTS
from neutop.node.clients.ovsdb.query import Row, members
from neutop.node.clients.tracing.crossing import Crossing
from neutop.node.clients.tracing.ofproto import Step
from neutop.node.model.packet import Packet
from neutop.node.model.remedy import Remedy

_INGRESS_START, _MULTICAST = 8, 0x8000
# What a flow asks of ovn-controller: enum action_opcode in OVN's actions.h.
_RESOLVE, _TOO_LARGE = (0, 9), (13, 14, 20, 21)
DHCP_OFFER, ADVERTISE = 2, (3, 12)
_RESTART = Remedy("Restart ovn-controller, which installs its flows again.")
_SETS_PORT = re.compile(r"(?:set_field|load):(\w+)->(?:reg15|NXM_NX_REG15\[\])$")
_MOVES_PORT = re.compile(r"-> NXM_NX_REG15\[[\d.]*\] is now (\w+)$")
"""What comes by a tunnel has the port in its Geneve option."""


class OvnDrops(OvnGateways):
    def _provider(self, localnet: Row) -> tuple[str, str, int | None]:
        """Its physical network, that one's bridge, and its VLAN."""
        physical = localnet["options"].get("network_name", "")
        pairs = (
            e.partition(":") for e in self.switch.ids.get("ovn-bridge-mappings", "").split(",")
        )
        bridge = next((bridge for name, _, bridge in pairs if name == physical), "")
        return physical, bridge, localnet["tag"]

    def port_fault(self, port: Endpoint) -> Stop | None:
        if port.kind == METADATA and not port.namespace:
            advice = "Restart neutron-ovn-metadata-agent."
            text = "this node has no metadata namespace for the network"
            return Stop(port.name, "metadata-missing", text, Remedy(advice))
        row = self.south.binding(port.port_id)
        if row is None:
            return Stop(port.name, "port-not-bound", "southbound has no such port", RESTORE_PORT)
        if row["external_ids"].get("neutron:port_name", "").startswith("ovn-lb-vip"):
            text = "it is the address of a load balancer, which the trace does not follow"
            return not_followed(port.name, text, "Trace to one of its members.")
        if port.kind == VM and row["chassis"] is None:
            remedy = Remedy("", "why", port.port_id)
            return Stop(port.name, "port-not-bound", "no chassis has claimed it", remedy)
        return None

    def link_fault(self, port: Endpoint) -> Stop | None:
        return super().link_fault(port) or self._other_mac(port)

    def _other_mac(self, port: Endpoint) -> Stop | None:
        """A trace uses southbound's MAC. The guest has the one that Nova gave its interface."""
        row = self.switch.interface(port.interface)
        if port.kind != VM or port.vlan or row is None or row.mac in ("", port.mac):
            return None
        text = f"OVN has its MAC as {port.mac}, but {port.interface} was plugged with {row.mac}"
        binding = self.south.binding(port.port_id) or {}
        if "unknown" in members(binding.get("mac")):  # Some frames reach it all the same.
            return not_followed(port.name, text, MATCH_MACS.advice)
        return Stop(port.name, "ovn-mac-differs", text, MATCH_MACS)

    def _datapath(self, key: int | None) -> str:
        if not key or key >> 24:
            return ""
        rows = self.south.rows("Datapath_Binding", "_uuid", ["tunnel_key", "==", key])
        return str(rows[0]["_uuid"]) if rows else ""

    def _outport(self, steps: list[Step]) -> tuple[str, int, Row | None]:
        """The logical datapath that the packet was in last, and the port that it was meant for."""
        key, port = None, 0
        for step in steps:
            key = step.number("metadata") or key
            for action in step.actions:
                if found := _SETS_PORT.match(action) or _MOVES_PORT.match(action):
                    port = int(found[1], 16)
        datapath = self._datapath(key)
        if not datapath or not 0 < port < _MULTICAST:
            return datapath, port, None
        where = ["datapath", "==", ["uuid", datapath]], ["tunnel_key", "==", port]
        return datapath, port, next(iter(self.south.bindings(*where)), None)

    def _logical_flow(self, steps: list[Step], step: Step) -> Row:
        """Where the egress pipeline starts differs between releases. A table with no cookie, which
        clears the registers, comes just before it."""
        pairs = pairwise(steps)
        starts = [
            b.table for a, b in pairs if not a.cookie and a.has("->reg9") and b.table > a.table
        ]
        start = starts[0] if starts and step.table >= starts[0] else _INGRESS_START
        if not step.cookie or step.cookie >> 32 or step.priority is None or step.table < start:
            return {}
        return self.south.logical_flow(step.cookie, step.priority, step.table - start)

    def explain(self, crossing: Crossing, sender: Endpoint, target: Endpoint | None) -> Stop | None:
        steps = [step for step in crossing.steps if step.bridge == self.bridge]
        packet = crossing.translations[-1][1] if crossing.translations else crossing.packet
        is_local = bool(target and target.interface) and sender.kind != ELSEWHERE
        outer = (it for it in crossing.steps if it.bridge != self.bridge and it.priority is None)
        if not is_local and (empty := next(outer, None)):
            command = "ovs-ofctl", "add-flow", empty.bridge, "priority=0,actions=NORMAL"
            remedy = Remedy(shlex.join(command))
            return Stop(empty.bridge, "flows-missing", f"no flow in {empty.where} matches", remedy)
        if not steps:
            return None
        last = steps[-1]
        if last.table == 0 and not last.priority:
            place = sender.name if sender.kind == VM else self.bridge
            return Stop(
                place, "flows-missing", f"{self.bridge} table 0 has no flow for it", _RESTART
            )
        datapath, key, row = self._outport(steps)
        place = self.label(datapath) if datapath else self.bridge
        if controller_request(crossing, *_RESOLVE):
            return unresolved(self, place, steps, row, packet)
        if controller_request(crossing, *_TOO_LARGE):
            text = f"{packet.size} bytes are more than the MTU of its next network"
            return Stop(place, "mtu-too-small", text, Remedy("Give both networks the same MTU."))
        floods = [step for step in steps if (step.number("reg15") or 0) >= _MULTICAST]
        datapath = self._datapath(floods[-1].number("metadata")) if floods else datapath
        if (
            floods
            or key >= _MULTICAST
            or (row and row["type"] == "localnet")
            or crossing.steps[-1] is not last
        ):
            localnets = self.of_type(self.network_of(datapath), "localnet") if datapath else []
            faults = [self.provider_fault(*self._provider(each)) for each in localnets]
            if faults and all(faults) and not (target and target.interface):
                return faults[0]
            return None
        if flow := self._logical_flow(steps, last):
            found = self._by_stage(flow, steps, sender, row, packet, place)
            if found.cause == "no-neighbour" and packet.protocol == "neighbour":
                return None
            raw = f"logical flow: match ({flow['match']}), action ({flow['actions']})"
            return replace(found, raw=(raw,))
        if last.priority and last.actions in (["drop"], []) and not last.number("metadata"):
            return dropped_by_flow(last)
        return self._not_output(row, last)

    def _by_stage(
        self,
        flow: Row,
        steps: list[Step],
        sender: Endpoint,
        row: Row | None,
        packet: Packet,
        place: str,
    ) -> Stop:
        stage = flow["external_ids"].get("stage-name", "")
        receiver = self.endpoint(row) if row and stage.startswith("ls_out") else None
        if router_port := self._disabled_router_port(stage, steps, packet):
            return self.disabled_router_port(router_port)
        if "port_sec" in stage and receiver:
            text = "a route leads to this port, whose port security drops what is for others"
            advice = (
                "Check the static routes. If this VM should forward packets, give its port allowed"
                " address pairs."
            )
            return Stop(receiver.name, "port-security", text, Remedy(advice))
        if "port_sec" in stage and not sender.has(packet.source) and packet.source != "0.0.0.0":
            return self.spoofed(sender, packet)
        if "port_sec" in stage:
            advice = f"openstack port show {sender.port_id} -c admin_state_up -c mac_address"
            return Stop(
                sender.name,
                "port-not-bound",
                "the port is disabled, or has another MAC",
                Remedy(advice),
            )
        if "acl" in stage and any("+inv" in step.match for step in steps[-4:]):
            reply = packet if packet.is_reply else packet.reply()  # A router answered it.
            return dropped_by_groups(
                self, receiver or sender, "ingress" if receiver else "egress", reply
            )
        if "acl" in stage:
            # Since OVN 23.06, one stage finds the ACL and a later one acts on it.
            rules = (
                s
                for s in reversed(steps[-4:-1])
                if 1000 <= (s.priority or 0) < 34000 and "reg8" not in s.match
            )
            rule = self._logical_flow(steps, next(rules, steps[-1])) if "action" in stage else flow
            if "neutron_pg_drop" in rule.get("match", ""):
                return dropped_by_groups(
                    self, receiver or sender, "ingress" if receiver else "egress", packet
                )
            text = f"an ACL that is not a security group drops it: {rule.get('match', '')}"
            return Stop(place, "acl", text, Remedy("Find who added it: ovn-nbctl list ACL"))
        if stage == "lr_out_delivery":
            advice = (
                "Look for one that is disabled: ovn-nbctl find Logical_Router_Port enabled=false"
            )
            return Stop(
                place, "router-broken", "no port of it takes the packet out", Remedy(advice)
            )
        if "policy" in stage or ("ip_routing" in stage and ".dst == " in flow["match"]):
            what = "policy" if "policy" in stage else "route"
            advice = f"Find who added it: ovn-nbctl lr-{what}-list neutron-ROUTER_ID"
            return Stop(place, "no-route", f"a {what} drops it: {flow['match']}", Remedy(advice))
        if "ip_routing" in stage:
            for _, outer in self.gateways_of(self._outport(steps)[0]):
                gateway, ip = self.endpoint(outer), packet.destination
                if own := own_address(gateway, ip):
                    return self.lost_default_route(place, gateway, ip, own)
            advice = "Give the router an external gateway, an interface or a static route."
            return Stop(
                place, "no-route", f"it has no route to {packet.destination}", Remedy(advice)
            )
        if "l2_unknown" in stage or "l2_lkup" in stage:
            text = (
                f"no port that is enabled has {packet.destination}, or the MAC that it is sent to"
            )
            return Stop(
                place, "no-neighbour", text, Remedy("Check that the port exists, and is enabled.")
            )
        text = f"stage {stage} drops it ({flow['match']}); the flow is in {steps[-1].where}"
        return Stop(place, "flow-drops", text, Remedy("See the rule: ovn-sbctl lflow-list"))

    def _disabled_router_port(self, stage: str, steps: list[Step], packet: Packet) -> Row | None:
        """A switch drops what comes from a disabled port, and what is sent to its MAC."""
        is_entering = stage.startswith("ls_in") and "port_sec" in stage
        if not (is_entering or "l2_lkup" in stage or "l2_unknown" in stage):
            return None
        datapath, actions = self._outport(steps)[0], " ".join(a for s in steps for a in s.actions)
        inports = re.findall(r"(?:set_field|load):(\w+)->(?:reg14|NXM_NX_REG14)", actions)
        macs = re.findall(r"set_field:([0-9a-f:]{17})->eth_dst", actions) or [
            packet.destination_mac
        ]
        for row in self.of_type(self.network_of(datapath), *ROUTER_PORTS) if datapath else ():
            if is_entering and inports and int(inports[-1], 16) == row["tunnel_key"]:
                return row
            if not is_entering and self.endpoint(row).mac == macs[-1]:
                return row
        return None

    def _not_output(self, row: Row | None, last: Step) -> Stop | None:
        """The packet has a logical port to go to, and no flow takes it there."""
        if last.priority and last.actions in (["drop"], []):
            if row and last.number("reg14") == last.number("reg15") == row["tunnel_key"]:
                text = "OVN does not send it out by the port by which it came in"
                advice = "Between VMs behind one router, use their fixed IPs."
                return Stop(self.label(row["datapath"]), "no-route", text, Remedy(advice))
            return dropped_by_flow(last)
        if row and row["type"] == "chassisredirect" and row["chassis"] is None:
            return self.unclaimed_gateway(row)
        if row and row["chassis"] not in (None, self.chassis):
            host = self.host_of(row["chassis"])
            advice = f"Check ovn-encap-ip and ovn-controller on {host}, and ovn-controller here."
            return Stop(
                self.bridge, "tunnel-missing", f"it has no tunnel to {host}", Remedy(advice)
            )
        if (
            row
            and row["type"] in ("", "localport")
            and (fault := self.port_fault(self.endpoint(row)))
        ):
            return fault
        return Stop(self.bridge, "flows-missing", f"{last.where} has no flow for it", _RESTART)

    def audit(self, crossing: Crossing, sender: Endpoint) -> Stop | None:
        for step in crossing.steps:
            if not (learned := self._mac_binding(step)):
                continue
            port = self.south.binding(learned["logical_port"])
            if not port or not (peer := self.peer(port)):
                continue
            ip, mac = learned["ip"], learned["mac"]
            rows = self.listing(["datapath", "==", ["uuid", peer["datapath"]]])
            entries = (
                e.split() for r in rows for e in (*members(r["nat_addresses"]), *members(r["mac"]))
            )
            claims = [words for words in entries if words]
            right = [words[0] for words in claims if ip in words[1:]]
            closed = not any(words == ["unknown"] for words in claims)
            known = any(words[0] == mac for words in claims)
            is_nat = any(ip in e.split() for r in rows for e in members(r["nat_addresses"]))
            if (is_nat and mac not in right) or (closed and not known and not crossing.outputs):
                text = f"its MAC_Binding for {ip} has {mac}, "
                text += f"but that address is at {right[0]}" if is_nat else "which no port has"
                remedy = Remedy("", "restore-binding", ip)
                return Stop(
                    self.label(port["datapath"]), "mac-binding-stale", text, remedy, (str(step),)
                )
        return None

    def _mac_binding(self, step: Step) -> Row | None:
        found = re.search(r"set_field:([0-9a-f:]{17})->eth_dst", " ".join(step.actions))
        if not found or not step.has("0x40/0x40->reg10"):
            return None
        rows = self.south.rows("MAC_Binding", "_uuid ip mac logical_port", ["mac", "==", found[1]])
        return next((row for row in rows if row["_uuid"].startswith(f"{step.cookie:08x}")), None)


def controller_request(crossing: Crossing, *opcodes: int) -> bytes:
    """The data of a request to ovn-controller of one of these kinds, if the packet makes one."""
    for step in crossing.to_controller:
        found = re.search(r"userdata=((?:[0-9a-f]{2}\.)+[0-9a-f]{2})", " ".join(step.actions))
        data = bytes.fromhex(found[1].replace(".", "")) if found else b""
        if len(data) >= 4 and int.from_bytes(data[:4], "big") in opcodes:
            return data
    return b""
