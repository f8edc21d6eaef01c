"""Takes servers through every life cycle and two failures, and saves what the nodes show.

    ./dev cloud exec client python -m tests.cloud.save_logs FOLDER

FOLDER/index.txt says which server and ports went through what, and when. It is the source of the
real log lines in unit tests.
"""

import os
import shutil
import sys
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from tests.cloud.nodes import DRIVER, L2_AGENT, NODES
from tests.cloud.servers import LIFE_CYCLES, NovaCloud
from tests.system import wait_for

COMMAND_LINES = r"""for p in /proc/[0-9]*; do
    echo "$p $(readlink $p/ns/pid) $(tr '\0' ' ' <$p/cmdline)"
done 2>/dev/null; true"""


class Recorder:
    def __init__(self, folder):
        self.cloud, self.folder = NovaCloud(), folder
        self.folder.mkdir(parents=True, exist_ok=True)
        self.index = (folder / "index.txt").open("w", buffering=1)
        self.note(
            f"ML2/{DRIVER.upper()}. Logs are in NODE/SERVICE/, and NODE/host/ if no container."
        )

    def note(self, text):
        print(text, flush=True)
        print(text, file=self.index)

    def describe(self, server):
        now = self.cloud.compute.get_server(server.id)
        self.note(f"    {now.name} {now.id} {now.instance_name} {now.status} on {now.compute_host}")
        if now.fault:
            self.note(f"        fault: {now.fault['message']}")
        for port in self.cloud.ports_of(now):
            address = port.fixed_ips[0]["ip_address"]
            self.note(f"        port {port.id} {port.mac_address} {address} {port.status}")

    @contextmanager
    def step(self, title, *servers):
        """Yields the list of servers to describe at the end. More can be added to it."""
        servers = list(servers)
        self.note(f"{datetime.now():%F %T.%f} start: {title}")
        yield servers
        self.note(f"{datetime.now():%F %T.%f} end: {title}")
        for server in servers:
            self.describe(server)
        shutil.copytree(Path(os.environ["LAB_DIR"], "log"), self.folder, dirs_exist_ok=True)

    def save_state(self, node, state):
        folder = self.folder / node.name / f"state-{state}"
        folder.mkdir(exist_ok=True)
        commands = {
            "ovs-vsctl-list-interface": "ovs-vsctl list interface",
            "ovs-vsctl-list-port": "ovs-vsctl list port",
            "ip-link": "ip -d link; ip netns",
            "cmdlines": COMMAND_LINES,
            "domain-xml": "tail -vn+1 /etc/libvirt/qemu/*.xml /run/libvirt/qemu/*.xml || true",
        }
        if DRIVER == "ovn" and node.name == "node1":
            commands["ovn-port-bindings"] = "ovn-sbctl list Port_Binding"
            commands["ovn-switch-ports"] = "ovn-nbctl list Logical_Switch_Port"
        for name, command in commands.items():
            (folder / f"{name}.txt").write_text(node.sh("sh -c", command))
        self.note(f"    saved {folder.relative_to(self.folder)}/")


def healthy_boots(recorder, first, second):
    cloud = recorder.cloud
    for name, node, networks in (
        ("web-1", "node1", [first]),
        ("web-2", "node2", [first]),
        ("two-ports", "node2", [first, second]),
    ):
        with recorder.step(f"boot {name} on {node}") as servers:
            servers.append(cloud.boot(name, *networks, node=node))
            cloud.wait_leases(servers[0])
    with recorder.step("delete two-ports"):
        cloud.delete_server(servers[0])


def life_cycles(recorder, first, second):
    cloud = recorder.cloud
    with recorder.step("boot cycles, with a floating IP") as servers:
        server = cloud.boot("cycles", first)
        servers.append(server)
        cloud.floating_ip(server)
        cloud.wait_leases(server)
    node = cloud.node_of(server)
    recorder.save_state(node, "cycles-running")
    with recorder.step("stop", server):
        cloud.stop(server)
        wait_for(lambda: cloud.ports_of(server)[0].status == "DOWN", 120, every=0.5)
    recorder.save_state(node, "cycles-stopped")
    with recorder.step("start", server):
        cloud.start(server)
        cloud.wait_leases(server)
    with recorder.step("attach an interface", server):
        port = cloud.attach_interface(server, second)
        cloud.wait_leases(server)
    with recorder.step("detach that interface", server):
        cloud.detach_interface(server, port)
    for name, life_cycle in LIFE_CYCLES.items():
        if name == "stop-and-start":
            continue
        with recorder.step(f"{name}, from {cloud.node_of(server).name}", server):
            life_cycle(cloud, server)
            cloud.wait_ports(server)
            if name != "live-migration":
                cloud.wait_leases(server)


def failed_boots(recorder, network):
    cloud, node = recorder.cloud, NODES["node2"]
    unmapped = cloud.api.create_network(
        name="unmapped", provider_network_type="flat", provider_physical_network="unmapped"
    )
    cloud.api.create_subnet(network_id=unmapped.id, cidr="10.99.0.0/24", ip_version=4)
    with recorder.step("binding fails on node2: no bridge for the physical network") as servers:
        server = cloud.boot("no-binding", unmapped, node=node.name, wait=False)
        servers.append(cloud.wait_status(server, "ERROR"))
    # After a clean stop, ovn-controller removes its chassis, and the binding would fail instead.
    title = f"vif plug timeout on node2: {L2_AGENT} gets SIGSTOP"
    with recorder.step(title) as servers, node.frozen(L2_AGENT):
        server = cloud.boot("plug-timeout", network, node=node.name, wait=False)
        wait_for(lambda: server.id in node.sh("virsh list --uuid"), 120, every=1)
        recorder.describe(server)
        recorder.save_state(node, "plug-timeout-waiting")
        servers.append(cloud.wait_status(server, "ERROR"))


def main(folder):
    recorder = Recorder(Path(folder))
    first, second = recorder.cloud.network("first"), recorder.cloud.network("second")
    recorder.cloud.router("router", first, gateway=True)
    healthy_boots(recorder, first, second)
    life_cycles(recorder, first, second)
    failed_boots(recorder, first)
    for node in NODES.values():
        recorder.save_state(node, "end")


if __name__ == "__main__":
    main(sys.argv[1])
