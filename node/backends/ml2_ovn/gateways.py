"""The external gateways of OVN's routers, and the floating IPs that they serve."""

import shlex
from collections.abc import Iterator

from neutop.node.backends.endpoints import Endpoint, Floating, Stop
from neutop.node.backends.ml2_ovn.topology import ROUTER_PORTS, OvnPorts, mac_of
from neutop.node.clients.ovsdb.query import Row, includes, members
from neutop.node.model.remedy import Remedy

_GATEWAY_OWNER = "network:router_gateway"


class OvnGateways(OvnPorts):
    def gateways_of(self, router: str) -> Iterator[tuple[Row, Row]]:
        """Each external port of the router with this datapath, with the switch's side of it."""
        for row in self.south.bindings(["datapath", "==", ["uuid", router]]):
            outer = self.peer(row)
            if outer and outer["external_ids"].get("neutron:device_owner") == _GATEWAY_OWNER:
                yield row, outer

    def _gateways(self, network: str) -> Iterator[tuple[Row, Row]]:
        for inner in filter(None, map(self.peer, self.of_type(network, *ROUTER_PORTS))):
            yield from self.gateways_of(inner["datapath"])

    def _chassis_of(self, gateway: Row) -> str | None:
        redirect = self.south.binding(f"cr-{gateway['logical_port']}") or gateway
        return str(redirect["chassis"]) if redirect["chassis"] else None

    def gateway_without_snat(self, sender: Endpoint, mac: str) -> str:
        """If the gateway is on another chassis, that one translates."""
        for row, outer in self._gateways(sender.network):
            if mac_of(row) == mac and self._chassis_of(row) == self.chassis:
                return str(outer["external_ids"].get("neutron:device_id", ""))
        return ""

    def gateway_here(self, network: str) -> Endpoint | None:
        own = (it for row, it in self._gateways(network) if self._chassis_of(row) == self.chassis)
        return next(map(self.endpoint, own), None)

    def floating_ips(self, port: Endpoint) -> list[str]:
        row = self.south.binding(port.port_id)
        return str(row["external_ids"].get("neutron:port_fip", "")).split() if row else []

    def floating(self, ip: str) -> Floating | None:
        for row in self.south.bindings(includes("external_ids", "neutron:port_fip", ip)):
            port = self.endpoint(row)
            for gateway, outer in self._gateways(port.network):
                server = self._server_of(ip, port, gateway, outer)
                network = self.network_of(outer["datapath"])
                return Floating(network, port, server, self._silence(gateway, outer))
            return Floating("", port, "a router that is not attached to its network")
        return None

    def _silence(self, gateway: Row, outer: Row) -> Stop | None:
        if self.cloud.get("ports", outer["logical_port"]).get("admin_state_up") is False:
            return self.disabled_router_port(outer)
        return None if self._chassis_of(gateway) else self.unclaimed_gateway(gateway)

    def unclaimed_gateway(self, row: Row) -> Stop:
        advice = "Check that a chassis has enable-chassis-as-gw, and that its BFD is up."
        text = "no chassis has claimed its gateway port"
        return Stop(self.label(row["datapath"]), "ha-router-fault", text, Remedy(advice))

    def disabled_router_port(self, row: Row) -> Stop:
        """For the switch's side of it."""
        text = f"its port on {self.label(row['datapath'])} is disabled"
        remedy = Remedy(f"openstack port set --enable {shlex.quote(row['logical_port'])}")
        return Stop(self.endpoint(row).name, "router-broken", text, remedy)

    def _server_of(self, ip: str, port: Endpoint, gateway: Row, outer: Row) -> str:
        entries = [each for each in members(outer["nat_addresses"]) if ip in each.split()]
        if not entries or any(port.port_id in each for each in entries):
            return "" if port.interface else port.host
        chassis = self._chassis_of(gateway)
        return "" if chassis == self.chassis else self.host_of(chassis)
