"""One command in the client, over the real sshd of both nodes. Neither node has credentials."""

import json
import os
import re
from pathlib import Path

import pytest

from tests.cloud import faults
from tests.cloud.nodes import DRIVER, NODES
from tests.cloud.test_causes import booting, network, only  # noqa: F401
from tests.packets import paths
from tests.packets.site import OUTSIDE, Site, until
from tests.system import NEUTOP, neutop, wait_for

NODE1, NODE2 = NODES["node1"], NODES["node2"]
BOTH = "--host", "node1", "--host", "node2"


@pytest.fixture(autouse=True)
def ssh(tmp_path, monkeypatch):
    """The system's ssh, with the lab's key in place of the files in the real home."""
    etc = Path(os.environ["LAB_DIR"], "etc")
    known = etc / "node1/host/ssh/ssh_known_hosts"
    (tmp_path / "config").write_text(f"IdentityFile {etc}/ssh-key\nUserKnownHostsFile {known}\n")
    (tmp_path / "ssh").write_text(f'#!/bin/sh\nexec /usr/bin/ssh -F {tmp_path}/config "$@"\n')
    (tmp_path / "ssh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")


def run(*arguments, api=False, expect=(0, 1, 2)):
    options = "--remote-command", NEUTOP, *([] if api else ["--no-api"])
    return neutop(*arguments, *options, expect=expect)


def answer(*arguments, **options):
    done = run(*arguments, *BOTH, "--json", **options)
    return json.loads(done.stdout) if done.stdout else {"rows": [{"cause": done.stderr}]}


def named(word, cause, pattern):
    seen = []

    def is_named():
        seen.append(row := answer("why", word)["rows"][0])
        return row["cause"] == cause and re.search(pattern, row["verdict"]) and row

    try:
        row = wait_for(is_named, 70, every=2)
    except TimeoutError:
        pytest.fail(f"not {cause}: {[(it['cause'], it.get('verdict')) for it in seen[-4:]]}")
    print(row["verdict"], *row["evidence"], sep="\n    ")
    assert row["node"] == "node2"
    return row


@only("ovs")
def test_a_boot_on_a_compute_waits_for_the_controllers_database(booting):  # noqa: F811
    with booting("far-locked", NODE2, faults.locked_table(NODE1, "provisioningblocks")) as server:
        named(server, "database-slow", "server on node1 waits for its database")
        alone = json.loads(NODE2.neutop("why", server, "--json", expect=1).stdout)["rows"][0]
        assert alone["cause"] != "database-slow"


def test_a_boot_on_a_compute_waits_for_a_stopped_daemon_on_the_controller(booting):  # noqa: F811
    if DRIVER == "ovs":
        name, cause = "neutron-rpc-server", "rpc-slow"
        fault = faults.frozen(NODE1, name)
    else:
        name, cause = "ovn-northd", "ovn-daemon-down"
        fault = faults.frozen_on_host(NODE1, name)
    with booting("far-frozen", NODE2, fault) as server:
        assert "on node1" in named(server, cause, f"{name} on node1 is stopped")["cure"]


def test_both_ends_of_a_migration_are_in_one_waterfall(cloud, boot, network):  # noqa: F811
    server = boot("moving", network, node="node1")
    cloud.live_migrate(server)
    (row,) = answer("why", "moving")["rows"]
    print(text := run("why", "moving", *BOTH).stdout)
    assert row["node"] == "node2"
    assert ("node1", "moved") in {(each["node"], each["event"]) for each in row["other_end"]}
    assert re.search(r"node1: migration ends +\d\d:\d\d:\d\d +│", text)


@pytest.fixture(scope="module")
def site(cloud):
    made = Site(cloud, list(NODES.values()), "nodes", 43)
    try:
        yield made.build()
    finally:
        made.remove()


def test_a_trace_agrees_with_a_real_packet_that_crosses_the_tunnel(site):
    for source, port, result in (
        (site.web, 80, "delivered"),
        (site.db, 80, "delivered"),
        (site.web, 81, "dropped"),
        (site.db, 81, "dropped"),
    ):
        real = paths.connect(source, site.far, site.far.ip, port).works
        assert until(real) if result == "delivered" else not real()
        print(run("trace", source.id, site.far.id, "--tcp", port, *BOTH).stdout)
        found = answer("trace", source.id, site.far.id, "--tcp", port)
        assert found["result"] == result, found
        nodes = [row["node"] for row in found["rows"]]
        assert (nodes[0], nodes[-1]) == ("node1", "node1" if port == 80 else "node2")
        assert found["cause"] == (None if port == 80 else "security-group")
        assert port == 80 or f"ingress rule for TCP 81 from {source.ip}" in found["verdict"]
    for destination in site.db.ip, site.web.ip6:
        assert until(paths.ping(site.far, destination).works)
        assert answer("trace", site.far.id, destination)["result"] == "delivered"
    assert until(paths.ping(site.far, OUTSIDE).works)
    print(run("trace", site.far.id, OUTSIDE, *BOTH).stdout)
    found = answer("trace", site.far.id, OUTSIDE)
    assert found["result"] == "leaves" and "tunnel" not in found["verdict"]
    assert answer("trace", "outside", site.floating, "--tcp", 80)["result"] == "delivered"


def test_a_vm_whose_node_has_no_router_uses_the_port_of_its_own_subnet(site):
    """The network has a router port for each IP version, so the wrong one fails one of these."""
    guest = site.guest("remote", site.api.get_network(site.other.port.network_id), NODE2)
    second = site.network("second")
    for subnet in site.api.subnets(network_id=second.id):
        site.api.add_interface_to_router(site.other.router, subnet=subnet.id)
    server = site.guest("second", second)
    site.wait()
    for ip in server.ip, server.ip6:
        assert until(paths.ping(guest, ip).works)
        found = answer("trace", guest.id, ip)
        assert found["result"] == "delivered", found["verdict"]


def test_a_flow_on_the_far_node_that_drops_the_packet_is_named(site):
    match, real = f"ip,nw_dst={site.far.ip}", paths.ping(site.web, site.far.ip)
    NODE2.sh("ovs-ofctl add-flow br-int", f"priority=60000,{match},actions=drop")
    try:
        until(lambda: not real.works())
        assert real.trace()["result"] == "leaves"
        found = answer("trace", site.web.ip, site.far.ip, expect=1)
    finally:
        NODE2.sh("ovs-ofctl del-flows --strict br-int", f"priority=60000,{match}")
    assert found["cause"] == "flow-drops" and found["verdict"].startswith("On node2: ")


def test_the_clients_credentials_give_names_and_run_a_job_on_a_node(site):
    found = answer("trace", "nodes-web", "nodes-far", "--tcp", 81, api=True)
    assert found["cure"].startswith("openstack security group rule create nodes-far-group ")
    rows = answer("show", "ports", api=True)["rows"]
    names = {(row["node"], row["neutron_port"]) for row in rows}
    assert {("node1", "nodes-web"), ("node2", "nodes-far")} <= names
    site.trunk("trunk", site.front, site.back)
    site.wait()
    add = "subports", "add", "nodes-trunk", "--count", 2, "--cidr", "10.143.0.0/20", "--yes"
    run(*add, "--host", "node1", api=True, expect=0)
    assert len(site.api.get_trunk(site.trunks[0]).sub_ports) == 3
    run("jobs", "undo", "--yes", "--host", "node1", api=True, expect=0)
    assert len(site.api.get_trunk(site.trunks[0]).sub_ports) == 1
