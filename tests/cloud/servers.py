"""Boots servers with the cloud lab's Nova, and takes them through each life cycle.

Each method waits until Nova has finished, and returns the server as it is then.
"""

import contextlib
import re
import tempfile
from pathlib import Path

from keystoneauth1.exceptions import ConnectFailure

from tests.cloud.nodes import NODES
from tests.cloud.populate import upload
from tests.lab.cloud import Cloud
from tests.system import wait_for

TIMEOUT = 120


class NovaCloud(Cloud):
    """Networks, routers, ports and trunks are made as in the one-node lab."""

    def __init__(self):
        super().__init__()
        self.compute = self.connection.compute
        self.image = self.connection.image.find_image("guest", ignore_missing=False)
        self.flavors = {flavor.name: flavor.id for flavor in self.compute.flavors()}

    def boot(self, name, *networks, ports=(), node=None, image=None, wait=True):
        """Nova makes a port on each network, and also uses the given ports."""
        attributes = {}
        if node:
            attributes["availability_zone"] = f"nova:{node}"
        server = self.compute.create_server(
            name=name,
            image_id=image or self.image.id,
            flavor_id=self.flavors["small"],
            networks=[{"uuid": net.id} for net in networks] + [{"port": p.id} for p in ports],
            **attributes,
        )
        return self.wait_status(server) if wait else server

    def copy_of_image(self, name):
        """Returns its id. No node has it in its cache."""
        images, old = self.connection.image, self.image
        kept = {"kernel_id": old.kernel_id, "ramdisk_id": old.ramdisk_id}
        kept["os_command_line"] = old.os_command_line
        with tempfile.NamedTemporaryFile() as file:
            images.download_image(old, output=file.name)
            return upload(self.connection, name, Path(file.name), "qcow2", **kept)

    def wait_for_neutron(self):
        def answers():
            with contextlib.suppress(ConnectFailure):
                return all(agent.is_alive for agent in self.api.agents())

        wait_for(answers, TIMEOUT, every=1)

    def wait_status(self, server, status="ACTIVE"):
        def reached():
            now = self.compute.get_server(server.id)
            assert now.status != "ERROR" or status == "ERROR", f"{now.name}: {now.fault}"
            return now.status == status and not now.task_state and now

        return wait_for(reached, TIMEOUT, every=0.5)

    def node_of(self, server):
        return NODES[self.compute.get_server(server.id).compute_host]

    def ports_of(self, server):
        return list(self.api.ports(device_id=server.id))

    def wait_ports(self, server):
        """Nova does not wait for Neutron in every life cycle."""
        node = self.node_of(server).name

        def active():
            ports = self.ports_of(server)
            return all((p.status, p.binding_host_id) == ("ACTIVE", node) for p in ports) and ports

        return wait_for(active, TIMEOUT, every=0.5)

    def leases(self, server):
        """The addresses that the guest has taken since it last started on this node."""
        console = self.compute.get_server_console_output(server.id)["output"]
        return set(re.findall(r"guest: lease (\S+)", console))

    def wait_leases(self, server):
        wanted = {port.fixed_ips[0]["ip_address"] for port in self.ports_of(server)}
        wait_for(lambda: wanted <= self.leases(server), TIMEOUT, every=1)
        return wanted

    def stop(self, server):
        self.compute.stop_server(server)
        return self.wait_status(server, "SHUTOFF")

    def start(self, server):
        self.compute.start_server(server)
        return self.wait_status(server)

    def hard_reboot(self, server):
        self.compute.reboot_server(server, "HARD")
        return self.wait_status(server)

    def rebuild(self, server):
        self.compute.rebuild_server(server.id, image=self.image.id)
        return self.wait_status(server)

    def resize(self, server):
        """Changes to the other flavor. Nova also moves the server to the other node."""
        current = self.compute.get_server(server.id).flavor.original_name
        self.compute.resize_server(server, self.flavors["large" if current == "small" else "small"])
        return self._confirm(server)

    def cold_migrate(self, server):
        self.compute.migrate_server(server, host=self._other_node(server))
        return self._confirm(server)

    def live_migrate(self, server):
        target = self._other_node(server)
        self.compute.live_migrate_server(server, host=target, block_migration="auto")
        moved = self.wait_status(server)
        assert moved.compute_host == target, "Nova gave up; see nova-compute's log on both nodes"
        # The source cleans up after the server is ACTIVE, and until then it cannot move back.
        wait_for(lambda: self._migrations(server) <= {"completed", "confirmed"}, TIMEOUT, every=0.5)
        return moved

    def shelve(self, server):
        self.compute.shelve_server(server)
        return self.wait_status(server, "SHELVED_OFFLOADED")

    def unshelve(self, server):
        self.compute.unshelve_server(server)
        return self.wait_status(server)

    def attach_interface(self, server, network):
        """Returns the new port."""
        interface = self.compute.create_server_interface(server, net_id=network.id)
        return self.api.get_port(interface.port_id)

    def detach_interface(self, server, port):
        self.compute.delete_server_interface(port.id, server=server)
        wait_for(lambda: port.id not in {p.id for p in self.ports_of(server)}, TIMEOUT, every=0.5)

    def delete_server(self, server):
        self.compute.delete_server(server)
        self.compute.wait_for_delete(server, interval=0.5, wait=TIMEOUT)

    def floating_ip(self, server):
        """Returns an address that the client can ping. The network needs a router's gateway."""
        port = self.ports_of(server)[0]
        group = self.api.create_security_group(name=f"ping-{port.id}")
        self.api.create_security_group_rule(
            security_group_id=group.id, direction="ingress", protocol="icmp"
        )
        self.api.update_port(port, security_group_ids=[*port.security_group_ids, group.id])
        created = self.api.create_ip(floating_network_id=self._external().id, port_id=port.id)
        return created.floating_ip_address

    def _confirm(self, server):
        self.wait_status(server, "VERIFY_RESIZE")
        self.compute.confirm_server_resize(server)
        return self.wait_status(server)

    def _other_node(self, server):
        (other,) = set(NODES) - {self.node_of(server).name}
        return other

    def _migrations(self, server):
        return {migration.status for migration in self.compute.migrations(server_id=server.id)}


# Each takes the cloud and an ACTIVE server, and returns the server when it is ACTIVE again.
LIFE_CYCLES = {
    "stop-and-start": lambda cloud, server: cloud.start(cloud.stop(server)),
    "hard-reboot": NovaCloud.hard_reboot,
    "rebuild": NovaCloud.rebuild,
    "resize": NovaCloud.resize,
    "shelve-and-unshelve": lambda cloud, server: cloud.unshelve(cloud.shelve(server)),
    "live-migration": NovaCloud.live_migrate,
    "cold-migration": NovaCloud.cold_migrate,
}
