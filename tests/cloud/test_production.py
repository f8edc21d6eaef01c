"""On a healthy cloud with containers, TLS and no credentials, neutop raises no warning."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL

import pytest

from tests.cloud.nodes import L2_AGENT, NODES
from tests.cloud.servers import LIFE_CYCLES
from tests.system import NEUTOP, wait_for

BOOTS = 20
VM_LINKS = "ovs-vsctl --bare --columns admin_state find Interface external_ids:vm-uuid!=none"


def faults_in(rows):
    return [row for row in rows if row["severity"] != "info"]


def why(node, word, expect=0):
    answer = json.loads(node.neutop("why", word, "--json", expect=expect).stdout)
    assert answer["incomplete"] == []
    return answer["rows"]


@contextmanager
def watched(directory):
    """Fails if a neutop that runs on either node meanwhile shows a fault at any moment."""
    paths = {node: Path(directory, f"{node.name}.jsonl") for node in NODES.values()}
    command = NEUTOP, "show", "findings", "--watch", "--json"
    running = []
    for node, path in paths.items():
        with path.open("w") as output:
            running.append(
                subprocess.Popen([*node.prefix, *command], stdout=output, stderr=DEVNULL)
            )
    try:
        wait_for(lambda: all(path.stat().st_size for path in paths.values()), 60)
        yield
        assert [process.poll() for process in running] == [None] * len(running)
    finally:
        for process in running:
            end(process.pid)
            process.wait()
    for node, path in paths.items():
        shown = [row for line in path.read_text().splitlines() for row in json.loads(line)["rows"]]
        assert faults_in(shown) == [], node


def end(pid):
    """nsenter does not pass a signal on to its child."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    for child in children:
        end(child)
    if not children:
        subprocess.run(["kill", str(pid)], check=True)


@pytest.fixture(scope="module")
def network(cloud):
    network = cloud.network("production")
    cloud.router("production", network, gateway=True)
    return network


def test_each_source_that_can_be_read_is_found_through_the_containers():
    node = NODES["node2"]
    sources = {row["name"]: row for row in node.show("sources")}
    assert {sources[name]["state"] for name in ("ovsdb", "logs", "config", "libvirt")} == {"live"}
    assert all(f"{name}.log" in sources["logs"]["reason"] for name in (L2_AGENT, "nova-compute"))
    assert sources["api"]["state"] == "absent"
    assert sources.get("ovn-sb", {"state": "live"})["state"] == "live"


def test_healthy_boots_raise_no_warning(cloud, network, tmp_path):
    ids = set()
    with watched(tmp_path):
        for number in range(BOOTS // len(NODES)):
            servers = [cloud.boot(f"{n}-{number}", network, node=n, wait=False) for n in NODES]
            for server in list(map(cloud.wait_status, servers)):
                node = NODES[server.compute_host]
                for port in cloud.api.ports(device_id=server.id):
                    # With the userspace datapath, a new tap is sometimes left down.
                    node.sh(f"ip link set tap{port.id[:11]} up")
                wait_for(lambda node=node: "down" not in node.sh(VM_LINKS))
                (row,) = why(node, server.name)
                assert (row["server"], row["action"], row["outcome"]) == (
                    server.name,
                    "create",
                    "up",
                )
                assert row["seconds"] > 0 and 0 < row["nova_seconds"] <= row["total_seconds"]
                cloud.compute.delete_server(server)  # An emulated guest needs a whole core.
                ids.add(server.id)
    rows = [row for node in NODES.values() for row in node.show("boots") if row["vm_id"] in ids]
    assert [row["outcome"] for row in rows] == ["up"] * BOOTS


def test_no_life_cycle_raises_a_warning(cloud, boot, network, tmp_path):
    with watched(tmp_path):
        server = boot("cycles", network)
        cloud.wait_leases(server)  # Until then the guest does not notice its power button.
        node = cloud.node_of(cloud.stop(server))
        wait_for(lambda: why(node, "cycles")[0]["cause"] == "stopped", 30, every=1)
        assert faults_in(node.show("findings")) == []
        cloud.start(server)
        for name, life_cycle in LIFE_CYCLES.items():
            before = cloud.node_of(server)
            if name != "stop-and-start":
                life_cycle(cloud, server)
            node = cloud.node_of(server)
            wait_for(lambda node=node: why(node, "cycles")[0]["outcome"] == "up", 30, every=1)
            if name == "live-migration":
                assert f"The VM moved to {node.name}" in why(before, server.id)[0]["verdict"]
            elif name == "cold-migration":
                assert why(before, server.id)[0]["cause"] == "moved"
                assert node.name in before.neutop_with_api("why", "cycles").stdout
            elif node != before:
                assert why(before, server.id)[0]["cause"] in ("moved", "stopped"), name
        port = cloud.attach_interface(server, cloud.network("second"))
        cloud.wait_ports(server)
        assert [row["outcome"] for row in why(node, "cycles")] == ["up", "up"]
        cloud.detach_interface(server, port)
        wait_for(lambda: len(why(node, "cycles")) == 1, 30, every=1)
    for node in NODES.values():
        assert faults_in(node.show("findings")) == []


def test_a_server_whose_port_cannot_be_bound_is_explained_after_nova_deleted_the_port(cloud, boot):
    network = cloud.api.create_network(
        name="unmapped", provider_network_type="flat", provider_physical_network="unmapped"
    )
    cloud.api.create_subnet(network_id=network.id, cidr="10.99.0.0/24", ip_version=4)
    server = cloud.wait_status(boot("unbound", network, node="node2", wait=False), "ERROR")
    assert [row["cause"] for row in why(NODES["node2"], server.id, 1)] == ["binding-failed"]
    assert [row["code"] for row in faults_in(NODES["node2"].show("findings"))] == ["binding-failed"]
    by_name = json.loads(
        NODES["node2"].neutop_with_api("why", "unbound", "--json", expect=1).stdout
    )
    assert [row["cause"] for row in by_name["rows"]] == ["binding-failed"]
