"""The floating IPs of this node under ML2/OVS, from the NAT rules and routes of its routers."""

import shlex
from itertools import pairwise

from neutop.node.backends.endpoints import Endpoint, Floating, Stop
from neutop.node.backends.ml2_ovs.topology import OvsPorts
from neutop.node.clients.neutron.client import Json
from neutop.node.model.packet import Packet, bare, contains
from neutop.node.model.remedy import Remedy

_MOST_RULE_SETS = 20


class OvsFloating(OvsPorts):
    def floating_ips(self, port: Endpoint) -> list[str]:
        found = {
            row["floating_ip_address"]
            for row in self.cloud.find("floatingips", port_id=port.port_id)
        }
        for namespace in {each.namespace for each in self.routers_on(port.network)}:
            pairs = self._nat_pairs(namespace) if namespace else {}
            found |= {floating for floating, fixed in pairs.items() if fixed in port.addresses}
        return sorted(found)

    def _nat_pairs(self, namespace: str) -> dict[str, str]:
        """The fixed IP of each floating IP that has at least one of its two rules."""
        found = {}
        for line in (self.readers.kernel.namespace(namespace).iptables(False) or "").splitlines():
            words = line.split()
            after = dict(pairwise(words))
            if "-d" in after and "--to-destination" in after and "-p" not in after:
                found[bare(after["-d"])] = after["--to-destination"]
            elif "-s" in after and "--to-source" in after and "float-snat" in line:
                found[after["--to-source"]] = bare(after["-s"])
        return found

    def floating(self, ip: str) -> Floating | None:
        names = [name for name in self.switch.listed if name[:3] in ("qg-", "fg-")]
        gateways = [port for name in names if (port := self.at(name, None)) and port.addresses]
        exact = [port for port in gateways if ip in port.addresses or self._proxies(port, ip)]
        near = [
            port
            for port in gateways
            if any(contains(cidr, ip) for cidr in self.home(port).devices[port.device].addresses)
        ]
        routers = [(port, name) for port in exact or near for name in self._behind(port, ip)]
        for port, namespace in routers[:_MOST_RULE_SETS]:
            if fixed := self._nat_pairs(namespace).get(ip):
                vm = self._routed_by(namespace, fixed)
                rival = _rival(ip, port, exact)
                return Floating(port.network, vm, "", self._proxy_fault(port), rival)
        if exact and (ip not in exact[0].addresses or self._is_floating(exact[0], ip)):
            return Floating(exact[0].network, None)
        for row in self.cloud.find("floatingips", floating_ip_address=ip):
            vm = self.port(row.get("port_id") or "")
            if vm and (own := next((it for it in near if self._serves(it, row, vm)), None)):
                return Floating(own.network, vm)
            return Floating("", vm, "another node, or none")
        return None

    def _serves(self, gateway: Endpoint, floating: Json, vm: Endpoint) -> bool:
        """The gateway of a router that is not distributed, or DVR's on the node of the VM."""
        router = f"qrouter-{floating.get('router_id')}"
        if gateway.device.startswith("fg-"):
            return bool(vm.interface) and f"fpr-{router[8:18]}" in self.home(gateway).devices
        return gateway.namespace == router

    def _behind(self, gateway: Endpoint, ip: str) -> list[str]:
        if not gateway.device.startswith("fg-"):
            return [gateway.namespace]
        home = self.home(gateway)
        device = home.route(Packet("icmp", "0.0.0.0", ip)).device if ":" not in ip else ""
        links = (
            [device] if device.startswith("fpr-") else [n for n in home.devices if n[:4] == "fpr-"]
        )
        starts = tuple(f"qrouter-{name[4:]}" for name in links)
        return [name for name in self.readers.kernel.names if name.startswith(starts)]

    def _routed_by(self, namespace: str, ip: str) -> Endpoint | None:
        device = (
            self.readers.kernel.namespace(namespace).route(Packet("icmp", "0.0.0.0", ip)).device
        )
        port = self.at(device, None)
        return self.holder(ip, port.network) if port else None


def _rival(ip: str, own: Endpoint, answering: list[Endpoint]) -> Stop | None:
    """Another device that has the address, as after a floating IP has moved."""
    for other in answering:
        if other != own and other.network == own.network and ip in other.addresses:
            text = f"{other.device} has {ip} too, so two devices answer ARP for it"
            command = "ip", "-n", other.namespace, "addr", "del", f"{ip}/32", "dev", other.device
            return Stop(other.name, "floating-ip-broken", text, Remedy(shlex.join(command)))
    return None
