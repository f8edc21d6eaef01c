"""How a traced packet enters and crosses OVN's switches and routers."""

import socket
from functools import cached_property

from neutop.node.backends.endpoints import (
    ELSEWHERE,
    VM,
    Endpoint,
    HostRoute,
    Stop,
    Subnet,
    not_followed,
)
from neutop.node.backends.groups import NOT_INSTALLED
from neutop.node.backends.ml2_ovn import dhcp_options
from neutop.node.backends.ml2_ovn.drops import ADVERTISE, DHCP_OFFER, OvnDrops, controller_request
from neutop.node.backends.ml2_ovn.topology import ROUTER_PORTS, addresses_in
from neutop.node.clients.tracing.crossing import Crossing, Translations, cross
from neutop.node.clients.tracing.ofproto import Step
from neutop.node.clients.tracing.switch import Listed
from neutop.node.evidence.causes import Cause
from neutop.node.model.ovn import CONTROLLER, NORTHD
from neutop.node.model.packet import bare, contains, dhcp_request, translation_text
from neutop.node.model.remedy import Remedy


class OvnTopology(OvnDrops):
    restore_snat = Remedy("Turn the router's SNAT off and on, or run neutron-ovn-db-sync-util.")
    restore_routes = Remedy("Set the router's gateway again, or run neutron-ovn-db-sync-util.")
    restore_rules = Remedy(
        "Check that ovn-northd runs. If northbound lacks the ACL, run neutron-ovn-db-sync-util."
    )
    restore_router = Remedy("Compare its port with `ovn-nbctl show`. Run neutron-ovn-db-sync-util.")
    restore_dhcp = "Update the port in Neutron, or run neutron-ovn-db-sync-util."
    metadata_agents = "neutron-ovn-metadata-agent", "neutron-ovn-agent"

    def why_changes_wait(self) -> Cause | None:
        if fault := self.not_running(CONTROLLER):
            return fault
        if self.readers.ask(CONTROLLER, "connection-status") == "not connected":
            advice = "Check ovn-remote, the southbound database, and the certificates."
            text = f"{CONTROLLER} is not connected to southbound"
            return Cause("ovn-daemon-down", text, Remedy(advice))
        if self.readers.daemon_state(NORTHD) == "T":
            return self.not_running(NORTHD)
        if self.readers.ask(NORTHD, "is-paused") == "true":
            advice = f"Run `ovn-appctl -t {NORTHD} resume`."
            return Cause("ovn-daemon-down", f"{NORTHD} is paused on this node", Remedy(advice))
        return None

    def group_fault(self, port: Endpoint) -> Stop | None:
        """Southbound has a copy of each port group for each switch, with a prefix in its name."""
        for id, name in zip(port.groups, self.groups_of(port), strict=True):
            rows = self.south.rows("Port_Group", "name", ["ports", "includes", port.port_id])
            group = f"pg_{id.replace('-', '_')}"
            if not any(row["name"].endswith(group) for row in rows):
                text = f"it has the security group {name}, but is not in its Port_Group"
                advice = (
                    "Take the group off the port and set it again, or run neutron-ovn-db-sync-util."
                )
                return Stop(port.name, NOT_INSTALLED, text, Remedy(advice))
        return None

    def router_should_have(self, network: str, ip: str) -> bool:
        ids = (row["external_ids"] for row in self.of_type(network, *ROUTER_PORTS))
        cidrs = (cidr for each in ids for cidr in each.get("neutron:cidrs", "").split())
        return ip in map(bare, cidrs) or super().router_should_have(network, ip)

    def subnets(self, port: Endpoint) -> list[Subnet]:
        row = self.south.binding(port.port_id)
        cidrs = row["external_ids"].get("neutron:cidrs", "").split() if row else []
        peers = filter(None, map(self.peer, self.of_type(port.network, *ROUTER_PORTS)))
        inner = [peer for peer in peers if peer["external_ids"].get("neutron:is_ext_gw") != "True"]
        routers = [cidr for peer in inner for cidr in addresses_in(peer["mac"])]
        gateways = [dhcp_options.router(self._offered(port)), *map(bare, routers)]
        found = [
            Subnet(cidr, next((ip for ip in gateways if contains(cidr, ip)), ""))
            for cidr in cidrs or routers
        ]
        return self.api_subnets(port) or found

    def host_routes(self, port: Endpoint, source: str) -> list[HostRoute]:
        offered = dhcp_options.routes(self._offered(port)) if ":" not in source else []
        return offered or super().host_routes(port, source)

    def _offered(self, port: Endpoint) -> bytes:
        """The DHCP options that the port's flow tells ovn-controller to give."""
        if not (port.mac and (listed := self.switch.listed.get(port.interface))):
            return b""
        if port.port_id not in self._offers:
            request = dhcp_request(port.mac)._replace(vlans=(port.vlan,) if port.vlan else ())
            crossing = cross(self.switch, listed, "", request, Translations())
            self._offers[port.port_id] = controller_request(crossing, DHCP_OFFER)[20:]
        return self._offers[port.port_id]

    @cached_property
    def _offers(self) -> dict[str, bytes]:
        return {}

    def entrance(self, network: str, target: Endpoint | None, source: str) -> Endpoint:
        if localnets := self.of_type(network, "localnet"):
            physical, bridge, vlan = max(map(self._provider, localnets), key=lambda it: bool(it[1]))
            return self.provider_entrance(physical, bridge, network, vlan)
        row = self.south.binding(target.port_id) if target else None
        tunnel = next((e for e in self.switch.listed.values() if e.type == "geneve"), None)
        if tunnel is None or row is None:
            raise not_followed(source, "it is not on this node, and there is no Geneve tunnel")
        sender = self.holder(source, network)
        origins = [self.south.binding(sender.port_id)] if sender else self.of_type(network, "patch")
        if not origins or origins[0] is None:
            raise Stop(
                self.label(row["datapath"]),
                "no-route",
                f"it has no port with {source}, and no router",
            )
        key = self.south.row("Datapath_Binding", "tunnel_key", row["datapath"]).get("tunnel_key", 0)
        ports = origins[0]["tunnel_key"] << 16 | row["tunnel_key"]
        mac = self.endpoint(origins[0]).mac
        fields = f"tun_id={key},tun_metadata0={ports:#x},"
        return Endpoint(
            tunnel.name, ELSEWHERE, "", mac, network, interface=tunnel.name, fields=fields
        )

    def describe(self, crossing: Crossing, sender: Endpoint) -> list[tuple[str, str]]:
        hops = []
        if sender.kind == VM:
            text = sender.interface + (f" with tag {sender.vlan}" if sender.vlan else "")
            allowed = any(_is_rule(step, "reg14") for step in crossing.steps)
            hops.append((sender.name, f"{text}; {self.allows(sender)} it out" if allowed else text))
        if crossing.packet.destination_mac.startswith("ff"):
            return hops
        keys = [key for step in crossing.steps if (key := step.number("metadata"))]
        path = [k for k, before in zip(keys, [None, *keys], strict=False) if k != before][:8]
        labels = [self.label(datapath) for key in path if (datapath := self._datapath(key))]
        notes = [translation_text(*each) for each in crossing.translations]
        learned = {
            self.label(port["datapath"]): [f"its MAC_Binding has {row['ip']} at {row['mac']}"]
            for row in filter(None, map(self._mac_binding, crossing.steps))
            if (port := self.south.binding(row["logical_port"]))
        }
        steps = zip(labels, labels[1:], labels[2:], strict=False)
        routers = [step for step in steps if step[1].startswith("router ")]
        outermost = routers[:1] if sender.kind == ELSEWHERE else routers[-1:]
        for before, label, after in routers:
            own = notes if (before, label, after) in outermost else []
            hops.append((label, "; ".join([f"{before} → {after}", *own, *learned.get(label, ())])))
        return hops

    def is_filtered(self, crossing: Crossing, port: Endpoint) -> bool:
        return any(_is_rule(step, "reg15") for step in crossing.steps)

    def offer(self, crossing: Crossing) -> str | None:
        if len(data := controller_request(crossing, DHCP_OFFER)) < 20:
            return None
        self._need_controller("DHCP", "dhcp-not-running")
        return socket.inet_ntoa(data[16:20])

    def answers_discovery(self, crossing: Crossing) -> bool:
        if not controller_request(crossing, *ADVERTISE):
            return False
        self._need_controller("neighbour discovery", "no-neighbour")
        return True

    def _need_controller(self, service: str, cause: str) -> None:
        if fault := self.not_running(CONTROLLER):
            text = f"it answers {service}, and {fault.text.removeprefix(f'{CONTROLLER} ')}"
            raise Stop(CONTROLLER, cause, text, Remedy("Start ovn-controller."))

    def tunnel_peer(self, remote: str) -> str:
        for encap in self.south.rows("Encap", "chassis_name", ["ip", "==", remote]):
            for row in self.south.rows(
                "Chassis", "hostname", ["name", "==", encap["chassis_name"]]
            ):
                return str(row["hostname"])
        return ""

    def tunnel_address(self, tunnel: Listed | None) -> str:
        return self.switch.ids.get("ovn-encap-ip", "").split(",")[0].strip()


def _is_rule(step: Step, register: str) -> bool:
    """Neutron's ACLs that allow have priority 1002, and northd adds 1000."""
    return step.priority == 2002 and (f"{register}=" in step.match or "conj_id" in step.match)
