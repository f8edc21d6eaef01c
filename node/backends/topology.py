"""What a trace needs from a backend: whose port is where, and what a dropped packet means."""

from abc import abstractmethod
from dataclasses import replace

from neutop.node.backends.endpoints import (
    NO_DEFAULT_ROUTE,
    VM,
    Endpoint,
    Floating,
    HostRoute,
    Stop,
    Subnet,
)
from neutop.node.backends.links import Links
from neutop.node.clients.neutron.client import Json
from neutop.node.clients.tracing.crossing import Crossing
from neutop.node.clients.tracing.switch import Listed
from neutop.node.common.units import short
from neutop.node.evidence.causes import Cause
from neutop.node.model.cloud import ROUTER_INTERFACE_OWNERS
from neutop.node.model.packet import Packet, contains, same_family
from neutop.node.model.remedy import Remedy


class Topology(Links):
    """It lives for one trace, and keeps what it has read."""

    restore_snat: Remedy
    restore_rules: Remedy
    restore_router: Remedy
    restore_routes: Remedy
    restore_dhcp: str
    """The advice if a subnet has DHCP on, and nothing serves it. It has ``{network}``."""
    metadata_agents: tuple[str, ...]

    @property
    @abstractmethod
    def host(self) -> str:
        """The name that this node's ports are bound to."""

    @abstractmethod
    def port(self, port_id: str) -> Endpoint | None: ...

    @abstractmethod
    def at(self, interface: str, vlan: int | None) -> Endpoint | None: ...

    @abstractmethod
    def named(self, word: str) -> list[Endpoint]:
        """The ports with this name, if the node itself knows names."""

    @abstractmethod
    def local_holders(self, ip: str) -> list[Endpoint]:
        """The ports on this node that have this address, on any network."""

    @abstractmethod
    def holder(self, ip: str, network: str) -> Endpoint | None:
        """The port that should answer ARP for this address."""

    @abstractmethod
    def networks_named(self, word: str) -> list[str]:
        """The network with this id, id prefix or name, or those of such a router."""

    @abstractmethod
    def networks_served_at(self, ip: str) -> list[str]:
        """Those on which a router or a DHCP server has this address."""

    def networks_in_api(self, word: str) -> list[str]:
        """The network with this id or name, or those of such a router, on any node."""

        def called(resource: str) -> list[str]:
            rows = self.cloud.find(resource, name=word) or [self.cloud.get(resource, word)]
            return [row["id"] for row in rows if row]

        ports = (row for id in called("routers") for row in self.cloud.find("ports", device_id=id))
        inner = (row for row in ports if row.get("device_owner") in ROUTER_INTERFACE_OWNERS)
        return called("networks") or sorted({row["network_id"] for row in inner})

    @abstractmethod
    def gateway_without_snat(self, sender: Endpoint, mac: str) -> str:
        """The id of the router whose external gateway has this MAC, unless it has SNAT."""

    @abstractmethod
    def gateway_here(self, network: str) -> Endpoint | None:
        """The external port of a router of this network, if this node has it."""

    def lost_default_route(self, place: str, gateway: Endpoint | None, ip: str, by: str) -> Stop:
        """An external subnet need not have a gateway, and only the API says whether it has."""
        subnets = self.api_subnets(gateway) if gateway else []
        if any(each.gateway and same_family(each.gateway, ip) for each in subnets):
            text = f"it has lost its default route by {by}"
            return Stop(place, "router-broken", text, self.restore_routes)
        advice = f"Check that the external subnet has a gateway IP. {self.restore_routes}"
        text = f"it has the gateway {by}, but no default route"
        return Stop(place, NO_DEFAULT_ROUTE, text, Remedy(advice))

    def refuses_dhcp(self, port: Endpoint) -> bool:
        """ML2/OVN has an option for that."""
        return self.dhcp_options(port).get("dhcp_disabled", "").lower() == "true"

    def dhcp_options(self, port: Endpoint) -> dict[str, str]:
        """Those for IPv4 that the API has for this port alone."""
        row = self.cloud.get("ports", port.port_id) if port.kind == VM else {}
        own = (it for it in row.get("extra_dhcp_opts") or () if it.get("ip_version") == 4)
        return {it["opt_name"]: str(it["opt_value"]) for it in own}

    def has_dhcp_on(self, port: Endpoint) -> bool:
        """The API says so of the subnet of its IPv4 address."""
        rows = self.cloud.find("subnets", network_id=port.network) if port.network else []
        own = [ip for ip in port.addresses if ":" not in ip]
        return not self.refuses_dhcp(port) and any(
            row.get("enable_dhcp") and contains(row["cidr"], ip) for row in rows for ip in own
        )

    @abstractmethod
    def vms_on(self, network: str, most: int) -> list[Endpoint]:
        """Some of the network's VMs on this node."""

    def is_isolated(self, port: Endpoint) -> bool:
        """It is certain that the port's network has no gateway."""
        subnets = self.api_subnets(port)
        return bool(subnets) and not any(each.gateway for each in subnets)

    @abstractmethod
    def subnets(self, port: Endpoint) -> list[Subnet]: ...

    def host_routes(self, port: Endpoint, source: str) -> list[HostRoute]:
        """Those of the subnet of this address."""
        rows = self.cloud.find("subnets", network_id=port.network) if port.network else []
        own = (row.get("host_routes") or () for row in rows if contains(row["cidr"], source))
        return [HostRoute(it["destination"], it["nexthop"]) for routes in own for it in routes]

    @abstractmethod
    def routers_on(self, network: str) -> list[Endpoint]:
        """The ports of routers that this node knows."""

    @abstractmethod
    def may_answer(self, asker: Endpoint, ip: str) -> Endpoint | None:
        """Another VM on its network that port security allows to use this address."""

    @abstractmethod
    def is_physical(self, network: str) -> bool:
        """Machines outside the cloud can route to it."""

    @abstractmethod
    def metadata_hop(self, port: Endpoint) -> str:
        """The next hop that DHCP gives for the metadata address, if it is not the gateway."""

    @abstractmethod
    def floating_ips(self, port: Endpoint) -> list[str]: ...

    @abstractmethod
    def floating(self, ip: str) -> Floating | None: ...

    @abstractmethod
    def entrance(self, network: str, target: Endpoint | None, source: str) -> Endpoint:
        """Where a packet from another machine enters the network here. Raises Stop."""

    @abstractmethod
    def port_fault(self, port: Endpoint) -> Stop | None:
        """What is wrong with the wiring of a port of this node."""

    @abstractmethod
    def explain(self, crossing: Crossing, sender: Endpoint, target: Endpoint | None) -> Stop | None:
        """Why the packet did not come out. None if it was flooded, and nothing took it."""

    @abstractmethod
    def describe(self, crossing: Crossing, sender: Endpoint) -> list[tuple[str, str]]:
        """The place and the text of each hop inside the switch, the sender's first."""

    @abstractmethod
    def tunnel_peer(self, remote: str) -> str:
        """The name of the node with this tunnel address, if it is known."""

    @abstractmethod
    def tunnel_address(self, tunnel: Listed | None) -> str:
        """The address that this node tells other nodes to send to."""

    @abstractmethod
    def is_filtered(self, crossing: Crossing, port: Endpoint) -> bool:
        """Security groups decided whether the packet may enter this port."""

    def should_be_filtered(self, port: Endpoint) -> bool:
        """It is certain that the switch has to apply security groups to this port."""
        return False

    def allows(self, port: Endpoint) -> str:
        names = self.groups_of(port)
        if len(names) == 1:
            return (
                f"security group {short(names[0]) if names[0] in port.groups else names[0]} allows"
            )
        return "its security groups allow"

    def audit(self, crossing: Crossing, sender: Endpoint) -> Stop | None:
        """A fault that shows even though the packet comes out."""
        return None

    def offer(self, crossing: Crossing) -> str | None:
        """The address that the switch's controller offers to a DHCP request. Raises Stop."""
        return None

    def answers_discovery(self, crossing: Crossing) -> bool:
        """The switch's controller answers this neighbour solicitation."""
        return False

    def unchecked(self, port: Endpoint) -> list[str]:
        """What filters this port's packets outside the switch."""
        return []

    def dhcp_port(self, network: str) -> Endpoint | None:
        """That of the network's DHCP server on this node, if it is a port of the switch."""
        return None

    def dhcp_can_leave(self, network: str) -> bool:
        """A DHCP server on another machine may serve this network."""
        return True

    def namespace_name(self, namespace: str) -> str:
        """Empty if it is named like its port."""
        return ""

    def network_name(self, network: str) -> str:
        return self.name_of("networks", network)

    def name_of(self, resource: str, id: str) -> str:
        return self.cloud.name(resource, id) or short(id)

    def with_api(self, port: Endpoint) -> Endpoint:
        if not (row := self.cloud.get("ports", port.port_id)):
            return port
        fixed = tuple(each["ip_address"] for each in row.get("fixed_ips", ()))
        return replace(
            port,
            name=row.get("name") or port.name,
            mac=port.mac or row.get("mac_address", ""),
            network=port.network or row.get("network_id", ""),
            addresses=fixed or port.addresses,
            pairs=tuple(each for each in (*port.pairs, *port.addresses) if each not in fixed),
            groups=tuple(row.get("security_groups", ())),
            host=port.host or row.get("binding:host_id") or "",
        )

    def api_subnets(self, port: Endpoint) -> list[Subnet]:
        rows = self.cloud.find("subnets", network_id=port.network) if port.network else []
        return [Subnet(row["cidr"], row.get("gateway_ip") or "") for row in rows]

    def groups_of(self, port: Endpoint) -> list[str]:
        return [self.cloud.name("security-groups", id) or id for id in port.groups]

    def group_fault(self, port: Endpoint) -> Stop | None:
        """What keeps the rules of its security groups from applying to it."""
        return None

    @abstractmethod
    def why_changes_wait(self) -> Cause | None:
        """What keeps a change in Neutron from reaching this switch now, if that can be seen."""

    def not_running(self, daemon: str) -> Cause | None:
        state = self.readers.daemon_state(daemon)
        if state == "T":
            return Cause("daemon-stopped", f"{daemon} is stopped", Remedy("Send it SIGCONT."))
        if state in ("", "Z"):
            return Cause("daemon-exited", f"{daemon} does not run", Remedy(f"Start {daemon}."))
        return None

    def metadata_agent_fault(self) -> Cause | None:
        """The proxy passes each request to it. Without it, the proxy answers 503."""
        state = self.readers.daemon_state
        if not state("ovs-vswitchd"):  # The host's processes cannot be seen.
            return None
        return self.not_running(next(filter(state, self.metadata_agents), self.metadata_agents[0]))

    def api_holders(self, network: str, ip: str) -> list[Json]:
        where = {"network_id": network, "fixed_ips": f"ip_address={ip}"}
        return self.cloud.find("ports", **where) if network else []

    def router_should_have(self, network: str, ip: str) -> bool:
        """Neutron has given this address to a router's port."""
        rows = self.api_holders(network, ip)
        return any(row.get("device_owner") in ROUTER_INTERFACE_OWNERS for row in rows)

    def spoofed(self, port: Endpoint, packet: Packet) -> Stop:
        if packet.protocol == "udp" and packet.source_port in (67, 547):
            text = "port security does not let a VM act as a DHCP server"
            return Stop(port.name, "port-security", text, Remedy("Disable its port security."))
        text = f"port security drops it: {packet.source} is not an address of this port"
        advice = f"openstack port set --allowed-address ip-address={packet.source} {port.port_id}"
        return Stop(port.name, "port-security", text, Remedy(advice))
