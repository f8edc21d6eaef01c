"""Whose port is where under ML2/OVS, from the switch, the namespaces and dnsmasq's files."""

import shlex
import socket
from dataclasses import replace
from functools import cached_property
from itertools import islice

from neutop.node.backends.endpoints import (
    DHCP,
    ROUTER,
    VM,
    Endpoint,
    HostRoute,
    Stop,
    Subnet,
)
from neutop.node.backends.topology import Topology
from neutop.node.clients.oslo import Config
from neutop.node.clients.ovsdb import query
from neutop.node.clients.tracing.kernel import NamespaceReader
from neutop.node.clients.tracing.readers import Readers
from neutop.node.clients.tracing.switch import Interface, Sender
from neutop.node.common.debug_log import ignored
from neutop.node.common.errors import Unavailable
from neutop.node.common.units import short
from neutop.node.model.kernel import PERMANENT
from neutop.node.model.packet import Packet, bare, contains, is_from_mac
from neutop.node.model.remedy import Remedy

_HOMES = {"qr-": ("qrouter-",), "qg-": ("qrouter-", "snat-"), "sg-": ("snat-",), "fg-": ("fip-",)}
_SOURCE_TABLES = 71, 24
"""Where the OVS firewall, and the agent without it, list the addresses that a port may use."""


class OvsPorts(Topology):
    def __init__(self, readers: Readers) -> None:
        super().__init__(readers)
        self._ports: dict[str, Endpoint | None] = {}
        self._services: dict[str, list[Endpoint]] = {}
        self._members: dict[str, list[str]] = {}

    @cached_property
    def config(self) -> Config:
        discovery = self.readers.discovery
        return discovery.config_or_empty(discovery.daemon("neutron-openvswitch-agent"))

    @cached_property
    def bridge(self) -> str:
        return self.config.get("ovs", "integration_bridge") or "br-int"

    @cached_property
    def host(self) -> str:
        return self.config.get("DEFAULT", "host") or socket.gethostname()

    def _interfaces(self, port_id: str) -> list[Interface]:
        """An old interface can have the id too. Those that are open and wired come first."""
        rows, listed = self.switch.having("iface-id", port_id), self.switch.listed
        return sorted(rows, key=lambda row: (row.name not in listed, not row.agent_record))

    def wired(self, port_id: str) -> Interface | None:
        """The port's interface on the integration bridge. For a trunk, that is a patch port."""
        rows, listed = self._interfaces(port_id), self.switch.listed
        here = (e for e in rows if e.name not in listed or listed[e.name].bridge == self.bridge)
        return next(here, None)

    def port(self, port_id: str) -> Endpoint | None:
        if port_id not in self._ports:
            self._ports[port_id] = self._read(port_id)
        return self._ports[port_id]

    def _read(self, port_id: str) -> Endpoint | None:
        rows, wired = self._interfaces(port_id), self.wired(port_id)
        if not rows:
            remote = self.with_api(Endpoint(short(port_id), port_id=port_id))
            return remote if remote.mac else None
        outer = next((row for row in rows if row.type != "patch"), rows[0])
        network = wired.agent_record.get("net_uuid", "") if wired else ""
        port = Endpoint(short(port_id), VM, port_id, outer.mac, network, interface=outer.name)
        if service := self._service(port, outer):
            return service
        if inner := next((row for row in rows if row.name.startswith("spt-")), None):
            port = replace(port, interface=self._parent_of(inner.name), vlan=inner.tag)
        elif servers := self.readers.servers(outer.ids.get("vm-uuid") or port_id):
            port = replace(port, name=servers[0].name or port.name)
        return self.with_api(self._with_addresses(port, wired))

    def _parent_of(self, patch: str) -> str:
        listed = self.switch.listed
        bridge = listed[patch].bridge if patch in listed else ""
        beside = (e for e in listed.values() if e.bridge == bridge and e.name != bridge)
        return next((each.name for each in beside if each.type != "patch"), patch)

    def _service(self, port: Endpoint, row: Interface) -> Endpoint | None:
        """A port of a router or of DHCP. With ``ovs_use_veth``, its device has another name."""
        if "vm-uuid" in row.ids or row.name[:3] not in (*_HOMES, "tap"):
            return None
        kernel, stem = self.readers.kernel, row.name[3:]
        if row.name[:3] in _HOMES:
            homes = [(row.name, _HOMES[row.name[:3]])]
        elif row.type == "internal":
            homes = [(row.name, (f"qdhcp-{port.network}",))]
        else:
            homes = [(f"ns-{stem}", (f"qdhcp-{port.network}",))]
            homes += [(prefix + stem, places) for prefix, places in _HOMES.items()]
        for device, places in homes:
            if (home := kernel.home_of(device, *places)) and device in home.devices:
                addresses = tuple(map(bare, home.devices[device].addresses))
                kind = DHCP if home.name.startswith("qdhcp-") else ROUTER
                found = replace(port, kind=kind, addresses=addresses, device=device)
                return replace(found, name=self.namespace_name(home.name), namespace=home.name)
        if row.name[:3] in _HOMES:
            return replace(port, name=f"router port {row.name}", kind=ROUTER)
        return (
            replace(port, name=f"DHCP port {row.name}", kind=DHCP)
            if row.type == "internal"
            else None
        )

    def namespace_name(self, namespace: str) -> str:
        kind, _, id = namespace.partition("-")
        if kind in ("qrouter", "snat"):
            return f"{'router' if kind == 'qrouter' else 'SNAT of'} {self.name_of('routers', id)}"
        return f"{'DHCP' if kind == 'qdhcp' else 'floating IPs'} of {self.name_of('networks', id)}"

    def _with_addresses(self, port: Endpoint, wired: Interface | None) -> Endpoint:
        listed = self.switch.listed.get(wired.name) if wired else None
        senders = self._allowed(listed.ofport, None) if listed else []
        allowed = sorted({it.prefix for it in senders if not it.prefix.startswith("fe80:")})
        macs = tuple(sorted({(it.prefix, it.mac) for it in senders if it.mac}))
        port, files = replace(port, pair_macs=macs), self.readers.dhcp_files(port.network)
        fixed = files.hosts.get(port.mac) if files else None
        fixed = fixed or [ip for ip in allowed if "/" not in ip and port.mac_for(ip) == port.mac]
        fixed = fixed or [ip for ip, mac in self._neighbours(port.network) if mac == port.mac]
        fixed = [*fixed, *(ip for ip in allowed if is_from_mac(ip, port.mac) and ip not in fixed)]
        pairs = tuple(ip for ip in allowed if ip not in fixed)
        return replace(port, addresses=tuple(fixed), pairs=pairs)

    def _allowed(self, ofport: int | None, ip: str | None) -> list[Sender]:
        for table in _SOURCE_TABLES:
            with ignored(Unavailable):
                if found := self.switch.source_addresses(self.bridge, table, ofport, ip):
                    return found
        return []

    def _neighbours(self, network: str) -> list[tuple[str, str]]:
        return [
            (ip, entry.mac)
            for each in self.services(network)
            if each.namespace
            for (device, ip), entry in self.home(each).neighbours.items()
            if device == each.device and entry.mac and not ip.startswith(("fe80:", "ff"))
            if entry.state in (PERMANENT, "REACHABLE", "STALE", "DELAY")
        ]

    def home(self, port: Endpoint) -> NamespaceReader:
        return self.readers.kernel.namespace(port.namespace)

    def members(self, network: str) -> list[str]:
        if network not in self._members:
            where = query.includes("other_config", "net_uuid", network)
            rows = self.switch.rows("Port", "name", where)
            self._members[network] = sorted(row["name"] for row in rows)
        return self._members[network]

    def services(self, network: str) -> list[Endpoint]:
        """The network's ports of routers and of DHCP on this node."""
        if network not in self._services:
            self._services[network] = []
            self._services[network] = self.routers_on(network) + self._dhcp_ports(network)
        return self._services[network]

    def routers_on(self, network: str) -> list[Endpoint]:
        ports = (self.at(name, None) for name in self.members(network) if name[:3] in _HOMES)
        return [port for port in ports if port and port.kind == ROUTER]

    def _dhcp_ports(self, network: str, ip: str | None = None) -> list[Endpoint]:
        """With ``ip``, only the one that has it. To name one costs a request to the API."""
        kernel, namespace = self.readers.kernel, f"qdhcp-{network}"
        devices = kernel.namespace(namespace).devices if namespace in kernel.names else {}
        names = (
            f"tap{name[3:]}"
            for name, device in devices.items()
            if name[:3] in ("tap", "ns-") and (ip is None or ip in map(bare, device.addresses))
        )
        return [port for name in names if (port := self.at(name, None))]

    def dhcp_port(self, network: str) -> Endpoint | None:
        return next((port for port in self._dhcp_ports(network) if port.kind == DHCP), None)

    def at(self, interface: str, vlan: int | None) -> Endpoint | None:
        row, listed = self.switch.interface(interface), self.switch.listed
        if vlan and interface in listed and listed[interface].bridge.startswith("tbr-"):
            tagged = (
                each["name"] for each in self.switch.rows("Port", "name", ["tag", "==", vlan])
            )
            bridge = listed[interface].bridge
            name = next((n for n in tagged if n in listed and listed[n].bridge == bridge), "")
            row = self.switch.interface(name)
        return self.port(row.port_id) if row and row.port_id else None

    def at_ofport(self, ofport: int | None) -> Endpoint | None:
        listed = self.switch.listed.values()
        name = next((e.name for e in listed if (e.bridge, e.ofport) == (self.bridge, ofport)), "")
        return self.at(name, None)

    def with_mac(self, mac: str) -> list[Endpoint]:
        ids = {row.port_id for row in self.switch.having("attached-mac", mac)}
        return [port for id in sorted(ids) if id and (port := self.port(id))]

    def named(self, word: str) -> list[Endpoint]:
        return []

    def _networks(self) -> list[str]:
        rows = self.switch.rows("Port", "other_config")
        return sorted({row["other_config"].get("net_uuid", "") for row in rows} - {""})

    def networks_named(self, word: str) -> list[str]:
        named = (
            row for kind in ("networks", "routers") for row in self.cloud.find(kind, name=word)
        )
        ids = tuple(row["id"] for row in named) or ((word,) if len(word) >= 8 else ())
        kernel = self.readers.kernel
        routers = [name for name in kernel.names if name.removeprefix("qrouter-").startswith(ids)]
        devices = (name for router in routers for name in kernel.namespace(router).devices)
        ports = (self.at(name, None) for name in devices if name.startswith("qr-"))
        own = [network for network in self._networks() if network.startswith(ids)]
        return own or sorted({port.network for port in ports if port and port.network})

    def networks_served_at(self, ip: str) -> list[str]:
        ports = (port for network in self._networks() for port in self.services(network))
        return sorted({port.network for port in ports if ip in port.addresses})

    def gateway_without_snat(self, sender: Endpoint, mac: str) -> str:
        """With the rule, a packet that keeps its address is in the gateway's address scope."""
        for port in (each for each in self.with_mac(mac) if each.device.startswith("qg-")):
            if f" -o {port.device} -j SNAT " not in (self.home(port).iptables(False) or ""):
                return port.namespace.partition("-")[2]
        return ""

    def gateway_here(self, network: str) -> Endpoint | None:
        homes = (self.home(port) for port in self.routers_on(network) if port.namespace)
        names = (name for home in homes for name in home.devices if name.startswith("qg-"))
        return next((it for name in names if (it := self.at(name, None)) and it.addresses), None)

    def vms_on(self, network: str, most: int) -> list[Endpoint]:
        ports = (self.at(name, None) for name in self.members(network) if name[:3] not in _HOMES)
        return list(islice((port for port in ports if port and port.kind == VM), most))

    def _by_flows(self, ip: str) -> list[Endpoint]:
        ofports = sorted({each.ofport for each in self._allowed(None, ip)})
        return [port for ofport in ofports if (port := self.at_ofport(ofport))]

    def local_holders(self, ip: str) -> list[Endpoint]:
        if found := self._by_flows(ip):
            return found
        holders = (self.holder(ip, network) for network in self._networks())
        here = (port for port in holders if port and port.interface and ip in port.addresses)
        return [port for port in here if not self._is_floating(port, ip)]

    def _is_floating(self, port: Endpoint, ip: str) -> bool:
        """A router that is not distributed has its floating IPs on its gateway device."""
        is_gateway = port.device.startswith("qg-")
        return is_gateway and f"{ip}/32" in self.home(port).devices[port.device].addresses

    def holder(self, ip: str, network: str) -> Endpoint | None:
        for port in self.routers_on(network) + self._dhcp_ports(network, ip):
            if ip in port.addresses or self._proxies(port, ip):
                return port
        if ports := [port for port in self._by_flows(ip) if port.network == network]:
            return min(ports, key=lambda port: ip not in port.addresses)
        for row in self.cloud.find("ports", network_id=network, fixed_ips=f"ip_address={ip}"):
            if (known := self.port(row["id"])) and not (known.kind == ROUTER and known.namespace):
                return known
        files = self.readers.dhcp_files(network)
        macs = [mac for mac, ips in files.hosts.items() if ip in ips] if files else []
        for mac in macs or [mac for other, mac in self._neighbours(network) if other == ip]:
            local = (port for port in self.with_mac(mac) if port.network == network)
            if here := next((port for port in local if not port.namespace), None):
                return here
            if macs:
                return Endpoint(ip, mac=mac, network=network, addresses=(ip,))
        return None

    def _proxies(self, port: Endpoint, ip: str) -> bool:
        """DVR answers ARP for a floating IP because it has a route to it."""
        if not port.device.startswith("fg-") or ":" in ip:
            return False
        routed = self.home(port).route(Packet("icmp", "0.0.0.0", ip)).device.startswith("fpr-")
        return routed and not self._proxy_fault(port)

    def _proxy_fault(self, port: Endpoint) -> Stop | None:
        paths = (f"ipv4/conf/{each}/proxy_arp" for each in (port.device, "all"))
        if not port.device.startswith("fg-") or "1" in map(self.home(port).sysctl, paths):
            return None
        name = f"net.ipv4.conf.{port.device}.proxy_arp"
        text = f"it answers ARP for no floating IP: {name} is 0"
        command = shlex.join(["ip", "netns", "exec", port.namespace, "sysctl", f"{name}=1"])
        return Stop(port.name, "floating-ip-broken", text, Remedy(command))

    def subnets(self, port: Endpoint) -> list[Subnet]:
        if listed := self.api_subnets(port):
            return listed
        files, found = self.readers.dhcp_files(port.network), []
        for each in self.services(port.network):
            for cidr in self.home(each).devices[each.device].addresses if each.namespace else ():
                routers = [*(files.routers if files else ())]
                routers += [bare(cidr)] if each.device.startswith("qr-") else []
                found.append(Subnet(cidr, next((ip for ip in routers if contains(cidr, ip)), "")))
        return sorted(found, key=lambda subnet: not subnet.gateway)

    def host_routes(self, port: Endpoint, source: str) -> list[HostRoute]:
        """dnsmasq also gives routes to the network's other subnets, which the API does not show."""
        files = self.readers.dhcp_files(port.network)
        own = [each.cidr for each in self.subnets(port) if contains(each.cidr, source)]
        for routes in files.routes if files and own else ():
            if any(contains(own[0], hop) for _, hop in routes):
                return [HostRoute(*each) for each in routes]
        return super().host_routes(port, source)

    def may_answer(self, asker: Endpoint, ip: str) -> Endpoint | None:
        allowed: dict[int, list[str]] = {}
        for ofport, prefix, _ in self._allowed(None, None):
            allowed.setdefault(ofport, []).append(prefix)
        for name in self.members(asker.network):
            listed = self.switch.listed.get(name)
            prefixes = allowed.get(listed.ofport) if listed else []
            if name[:3] in _HOMES or not (
                prefixes is None or any(contains(p, ip) for p in prefixes)
            ):
                continue
            port = self.at(name, None)
            if (
                port
                and port.kind == VM
                and port.port_id != asker.port_id
                and not self.port_fault(port)
            ):
                return port
        return None

    def metadata_hop(self, port: Endpoint) -> str:
        files, subnets = self.readers.dhcp_files(port.network), self.subnets(port)
        own = [
            each.cidr for each in subnets if any(contains(each.cidr, ip) for ip in port.addresses)
        ]
        hops = files.metadata_hops if files else []
        return next((hop for hop in hops if any(contains(cidr, hop) for cidr in own)), "")
