"""Proves the cloud lab itself, so that a failure in another test here is neutop's."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.cloud.nodes import DRIVER, L2_AGENT, NODES, PROFILE
from tests.cloud.servers import LIFE_CYCLES
from tests.system import sh, wait_for

production = pytest.mark.skipif(PROFILE != "production", reason="needs the production profile")
each_node = pytest.mark.parametrize("node", NODES.values(), ids=NODES)


def wait_ping(address):
    ping = ["ping", "-c1", "-W1", address]
    wait_for(lambda: subprocess.run(ping, capture_output=True).returncode == 0, 180, every=0.2)


@pytest.fixture(scope="module")
def network(cloud):
    network = cloud.network("lab-proof")
    cloud.router("lab-proof", network, gateway=True)
    return network


@pytest.fixture(scope="module")
def guest(cloud, network):
    """One server for every life cycle, and its floating IP."""
    server = cloud.boot("lab-proof", network)
    yield server, cloud.floating_ip(server)
    cloud.delete_server(server)


@each_node
def test_a_guest_takes_its_lease(cloud, boot, network, node):
    server = boot(f"lease-{node.name}", network, node=node.name)
    assert server.compute_host == node.name
    assert len(cloud.wait_leases(server)) == 1


@pytest.mark.parametrize("name", LIFE_CYCLES)
def test_each_life_cycle_ends_with_an_active_server_that_answers(cloud, guest, name):
    server, address = guest
    wait_ping(address)
    before = cloud.node_of(server)
    assert LIFE_CYCLES[name](cloud, server).status == "ACTIVE"
    if name.endswith("migration"):
        assert cloud.node_of(server) != before
    if name != "live-migration":  # Neutron can leave the port DOWN, although it passes traffic.
        cloud.wait_ports(server)
    wait_ping(address)


def test_an_attached_interface_takes_a_lease(cloud, guest):
    server, _ = guest
    port = cloud.attach_interface(server, cloud.network("lab-proof-second"))
    wait_for(lambda: port.fixed_ips[0]["ip_address"] in cloud.leases(server), 180, every=1)
    cloud.detach_interface(server, port)
    assert cloud.wait_status(server).status == "ACTIVE"


def test_an_ha_router_serves_guests_on_both_nodes(cloud, boot):
    """With ML2/OVS, one of the two guests can be reached only through the tunnel."""
    network = cloud.network("lab-proof-ha")
    kind = {"ovs": {"is_ha": True, "is_distributed": False}, "ovn": {}}[DRIVER]
    router = cloud.router("lab-proof-ha", network, gateway=True, **kind)
    servers = [boot(f"ha-{name}", network, node=name, wait=False) for name in NODES]
    for server in servers:
        wait_ping(cloud.floating_ip(cloud.wait_status(server)))
    assert {agent.host for agent in cloud.api.routers_hosting_l3_agents(router)} == set(NODES)


@each_node
def test_a_node_has_no_route_out(node):
    assert node.sh("ip route show default") == sh("ip route show default") == ""


@each_node
@pytest.mark.parametrize("service", [L2_AGENT, "nova-compute"])
def test_a_containers_files_are_visible_only_in_it(node, service):
    project, pid = service.split("-")[0], node.pid(service)
    for path in f"/etc/{project}/tls/key.pem", f"/var/log/{project}/{service}.log":
        assert Path(f"/proc/{pid}/root{path}").exists()
        node.sh("test ! -e", path)
    assert node.sh("ls", os.environ["LAB_DIR"]) == ""
    assert os.readlink(f"/proc/{pid}/ns/pid") != node.sh("readlink /proc/self/ns/pid").strip()


@production
@each_node
def test_a_node_has_no_credentials_in_its_environment(node):
    assert [line for line in node.sh("env").splitlines() if line.startswith("OS_")] == []


@production
def test_the_broker_and_ovn_accept_only_tls():
    controller = NODES["node1"]
    listening = controller.sh("ss -Hltn")
    assert ":5671 " in listening
    assert ":5672 " not in listening
    if DRIVER == "ovn":
        for program in "ovn-nbctl", "ovn-sbctl":
            assert "pssl:" in controller.sh(program, "get-connection")
