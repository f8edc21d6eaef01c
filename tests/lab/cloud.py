"""Makes things in the lab's Neutron, and plugs ports into its switch the way Nova does."""

import itertools
import os
import signal
import uuid
from contextlib import contextmanager
from pathlib import Path

import openstack

from tests.system import sh, wait_for

HOST = "lab"


class Cloud:
    def __init__(self):
        assert os.path.exists("/run/neutop-lab"), "this belongs in the lab: ./dev lab exec ..."
        self.connection = openstack.connect()
        self.api = self.connection.network

    def network(self, name, *cidrs):
        """With none given, it gets a /24 that nothing else in the lab has."""
        network = self.api.create_network(name=name)
        if not cidrs:
            used = {subnet.cidr for subnet in self.api.subnets()}
            free = (f"10.{100 + n // 250}.{n % 250}.0/24" for n in itertools.count())
            cidrs = [next(cidr for cidr in free if cidr not in used)]
        for cidr in cidrs:
            self.api.create_subnet(
                network_id=network.id, cidr=cidr, ip_version=6 if ":" in cidr else 4
            )
        return self.api.get_network(network.id)

    def router(self, name, *networks, gateway=False, **attributes):
        if gateway:
            attributes["external_gateway_info"] = {"network_id": self._external().id}
        router = self.api.create_router(name=name, **attributes)
        for network in networks:
            for subnet_id in network.subnet_ids:
                self.api.add_interface_to_router(router, subnet=subnet_id)
        return router

    def _external(self):
        network = self.api.find_network("public")
        if network is None:
            network = self.api.create_network(
                name="public",
                is_router_external=True,
                provider_network_type="flat",
                provider_physical_network="public",
            )
            self.api.create_subnet(
                network_id=network.id, cidr="203.0.113.0/24", ip_version=4, is_dhcp_enabled=False
            )
        return network

    def port(self, name, network, **attributes):
        return self.api.create_port(name=name, network_id=network.id, **attributes)

    def ports(self, prefix, network, count, **attributes):
        wanted = [
            {"name": f"{prefix}-{n}", "network_id": network.id, **attributes} for n in range(count)
        ]
        return list(self.api.create_ports(wanted))

    def trunk(self, name, parent, subports, first_vlan=100):
        listed = [
            {"port_id": port.id, "segmentation_type": "vlan", "segmentation_id": vlan}
            for vlan, port in enumerate(subports, first_vlan)
        ]
        return self.api.create_trunk(name=name, port_id=parent.id, sub_ports=listed)

    def bind(self, port):
        port = self.api.update_port(
            port.id, binding_host_id=HOST, device_owner="compute:nova", device_id=str(uuid.uuid4())
        )
        assert port.binding_vif_type in ("ovs", "vhostuser"), "is the L2 agent or chassis alive?"
        return port

    def plug(self, port, *, guest=False, wait=True):
        """Binds the port, then adds its interface to whichever bridge the binding names.

        With ``guest``, the interface is a veth whose far end, in namespace vm-<id>, can ping.
        """
        port = self.attach(self.bind(port), guest=guest)
        if wait:
            self.wait_active(port)
        return port

    def attach(self, port, *, guest=False, device=True):
        """The second half of ``plug``. Without ``device``, the tap is left unmade."""
        bridge, tap = port.binding_vif_details.get("bridge_name", "br-int"), tap_of(port)
        mtu = self.api.get_network(port.network_id).mtu
        if guest:
            self._make_guest(port, mtu)
        elif device:
            sh("ip", "tuntap", "add", tap, "mode", "tap")
        if device:
            sh("ip", "link", "set", tap, "mtu", mtu, "up")
        ids = {
            "iface-id": port.id,
            "iface-status": "active",
            "attached-mac": port.mac_address,
            "vm-uuid": port.device_id,
        }
        sh(
            f"ovs-vsctl --may-exist add-br {bridge} -- set Bridge {bridge} datapath_type=netdev"
            f" -- add-port {bridge} {tap} -- set Interface {tap}",
            *(f'external_ids:{key}="{value}"' for key, value in ids.items()),
        )
        return port

    def _make_guest(self, port, mtu):
        guest = guest_of(port)
        sh("ip netns add", guest)
        sh(
            f"ip link add {tap_of(port)} type veth peer name eth0 netns {guest}"
            f" address {port.mac_address} mtu {mtu}"
        )
        for fixed in port.fixed_ips:
            prefix = self.api.get_subnet(fixed["subnet_id"]).cidr.split("/")[1]
            sh(f"ip -n {guest} addr add {fixed['ip_address']}/{prefix} dev eth0")
        sh(f"ip -n {guest} link set eth0 up")

    def unplug(self, port):
        bridge = port.binding_vif_details.get("bridge_name", "br-int")
        sh("ovs-vsctl --if-exists del-port", tap_of(port))
        if bridge.startswith("tbr-"):
            sh("ovs-vsctl --if-exists del-br", bridge)
        sh("ip link del", tap_of(port))
        if os.path.exists(f"/run/netns/{guest_of(port)}"):
            sh("ip netns del", guest_of(port))
        self.api.update_port(port.id, binding_host_id="", device_owner="", device_id="")

    def delete(self, port):
        self.unplug(port)
        self.api.delete_port(port)

    def wait_active(self, *ports, timeout=120):
        ids = [port.id for port in ports]
        wait_for(
            lambda: all(port.status == "ACTIVE" for port in self.api.ports(id=ids)),
            timeout,
            every=0.5,
        )


def tap_of(port):
    return "tap" + port.id[:11]


def guest_of(port):
    return "vm-" + port.id[:8]


def lab_file(name):
    """Such as etc/ovs-agent.conf or log/rpc.log."""
    return Path(os.environ["LAB_DIR"]) / name


def sql(statement):
    sh("mariadb neutron -e", statement)


def restart(service):
    sh(Path(__file__).with_name("lab.sh"), "_restart", service)


@contextmanager
def broker_stopped():
    script = Path(__file__).with_name("lab.sh")
    sh(script, "_rabbitmqctl", "stop_app")
    try:
        yield
    finally:
        sh(script, "_rabbitmqctl", "start_app")


@contextmanager
def frozen(service):
    """SIGSTOP for a lab service and its workers."""
    group = int(Path(f"/run/{service}.pid").read_text())
    os.killpg(group, signal.SIGSTOP)
    try:
        yield
    finally:
        os.killpg(group, signal.SIGCONT)
