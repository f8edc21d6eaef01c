"""Guests that are a namespace and a veth, on a node of either lab. They cost far less than VMs."""

import uuid
from dataclasses import dataclass
from pathlib import Path

from tests import system
from tests.lab.cloud import HOST, guest_of, tap_of
from tests.packets import probes


class OnlyNode:
    """The one-node lab, with the methods of a node of the cloud lab."""

    name, prefix = HOST, ()

    def sh(self, command, *arguments):
        return system.sh(command, *arguments)

    def neutop(self, *arguments, **options):
        return system.neutop("--no-api", *arguments, **options)

    def neutop_with_api(self, *arguments, **options):
        return system.neutop(*arguments, **options)


def path_on(node, path):
    """How the test reaches a file of the node."""
    if not node.prefix:
        return path
    return f"/proc/{Path(f'/run/{node.name}.pid').read_text().strip()}/root{path}"


@dataclass
class Guest:
    port: object
    node: object
    namespace: str
    router: object = None
    floating: str = ""

    @property
    def id(self):
        return self.port.id

    @property
    def tap(self):
        return tap_of(self.port)

    @property
    def ip(self):
        return next(ip for ip in self.addresses if ":" not in ip)

    @property
    def ip6(self):
        return next(ip for ip in self.addresses if ":" in ip)

    @property
    def addresses(self):
        return [fixed["ip_address"] for fixed in self.port.fixed_ips]

    @property
    def path(self):
        return path_on(self.node, f"/run/netns/{self.namespace}")

    def ip_command(self, words):
        return self.node.sh(f"ip -n {self.namespace} {words}")


def _configure(cloud, port, namespace):
    mtu = cloud.api.get_network(port.network_id).mtu
    lines = [f"link set eth0 address {port.mac_address} mtu {mtu} up", "link set lo up"]
    for fixed in port.fixed_ips:
        subnet = cloud.api.get_subnet(fixed["subnet_id"])
        flags = " nodad" if subnet.ip_version == 6 else ""
        lines.append(f"addr add {fixed['ip_address']}/{subnet.cidr.split('/')[1]} dev eth0{flags}")
        lines.append(f"route add default via {subnet.gateway_ip}")
    return [f"ip -n {namespace} {line}" for line in lines]


def plug(cloud, node, port):
    """Binds the port and adds its interface, as Nova does. It does not wait for ACTIVE."""
    port = cloud.api.update_port(
        port.id, binding_host_id=node.name, device_owner="compute:nova", device_id=str(uuid.uuid4())
    )
    bridge, guest = port.binding_vif_details.get("bridge_name", "br-int"), guest_of(port)
    tap, mtu = tap_of(port), cloud.api.get_network(port.network_id).mtu
    ids = f"iface-id={port.id},attached-mac={port.mac_address},vm-uuid={port.device_id}"
    script = [
        f"ip netns add {guest}",
        f"ip link add {tap} mtu {mtu} up type veth peer name eth0 netns {guest}",
        *_configure(cloud, port, guest),
        f"ovs-vsctl --may-exist add-br {bridge} -- set Bridge {bridge} datapath_type=netdev"
        f" -- add-port {bridge} {tap} -- set Interface {tap} external_ids:{{{ids}}}",
    ]
    node.sh("bash -ec", "\n".join(script))
    made = Guest(port, node, guest)
    probes.complete_checksums(made.path, "eth0")
    return made


def unplug(guest):
    bridge = (guest.port.binding_vif_details or {}).get("bridge_name", "")
    script = [f"ovs-vsctl --if-exists del-port {guest.tap}", f"ip netns del {guest.namespace}"]
    if bridge.startswith("tbr-"):
        script.append(f"ovs-vsctl --if-exists del-br {bridge}")
    guest.node.sh("bash -ec", "\n".join(script))
