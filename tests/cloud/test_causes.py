"""neutop starts only after the fault, with TLS, containers and no credentials, and names it.

The servers run on node1, so only there can neutop see what is behind a call to them.
"""

import json
import re
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import pytest

from tests.cloud import faults
from tests.cloud.nodes import DRIVER, L2_AGENT, NODES
from tests.system import wait_for

NODE1, NODE2 = NODES["node1"], NODES["node2"]
SERVERS = ["neutron-api", *(["neutron-rpc-server"] if DRIVER == "ovs" else [])]


def only(driver):
    """The other backend does not have this daemon, so it has no such test."""
    return lambda test: test if driver == DRIVER else None


@pytest.fixture(scope="module")
def network(cloud):
    return cloud.network("causes")


def verdict(node, word):
    done = node.neutop("why", word, "--json", expect=(0, 1, 2))
    return json.loads(done.stdout)["rows"][0] if done.stdout else {"cause": None}


def named(node, word, cause, *words, seconds=70):
    """Each run of `why` is a new process, which knows nothing of the ones before it."""
    seen = []

    def is_named():
        seen.append(row := verdict(node, word))
        is_it = row["cause"] in cause.split("|")
        return is_it and all(re.search(w, row["verdict"]) for w in words) and row

    try:
        row = wait_for(is_named, seconds, every=2)
    except TimeoutError:
        pytest.fail(f"not {cause}: {[(it['cause'], it.get('verdict')) for it in seen[-4:]]}")
    print(row["verdict"], *row["evidence"], sep="\n    ")
    assert row["evidence"] and row["cure"]
    return row


def findings(node):
    return {row["code"]: row for row in node.show("findings") if row["severity"] != "info"}


@pytest.fixture
def booting(cloud, boot, network):
    """Boots a server. The fault begins when Nova has bound its port, before it is plugged."""

    @contextmanager
    def with_fault(name, node, fault):
        port = cloud.port(name, network)
        cloud.wait_for_neutron()
        server = boot(name, ports=[port], node=node.name, wait=False)
        wait_for(lambda: cloud.api.get_port(port.id).binding_vif_type == "ovs", 90)
        with fault:
            yield server.id
        cloud.wait_status(server)

    return with_fault


@only("ovs")
def test_a_locked_database(booting):
    with booting("locked", NODE1, faults.locked_table(NODE1, "provisioningblocks")) as server:
        row = named(NODE1, server, "database-slow", "waits for its database")
        assert any("pymysql" in line for line in row["evidence"])
        assert "database-slow" in findings(NODE1)


@contextmanager
def flight_recorder(node):
    pid_file, store = Path("/run/tmp/recorder.pid"), "/run/tmp/recorder-state"
    script = f"echo $$ >{pid_file}; NEUTOP_STATE_DIR={store} exec neutop record --flight --no-api"
    command = [*node.prefix, "sh", "-c", script]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "recording to" in process.stderr.readline()
            yield f"{store}/recorder"
        finally:
            node.sh("kill", pid_file.read_text().strip())
    shutil.rmtree(store)


@only("ovs")
def test_the_flight_recorder_names_each_of_three_locks_in_a_row(booting):
    def is_recorded(server):
        rows = NODE1.show("boots", "--replay", store, "--filter", f"vm_id={server}")
        return [row["cause"] for row in rows] == ["database-slow"]

    with flight_recorder(NODE1) as store:
        for number in range(3):
            lock = faults.locked_table(NODE1, "provisioningblocks")
            with booting(f"locked-{number}", NODE1, lock) as server:
                wait_for(partial(is_recorded, server), 50, every=3)


@only("ovs")
def test_a_frozen_rpc_server(booting):
    with booting("no-rpc", NODE2, faults.frozen(NODE1, "neutron-rpc-server")) as server:
        named(NODE2, server, "rpc-slow", "waits for the reply to its RPC call")
        calls = [row for row in NODE2.show("rpc") if row["outcome"] == "pending"]
        assert {row["seen_by"] for row in calls} == {"stack"}
        assert any(row["caller"] == "openvswitch-agent" and row["seconds"] > 0 for row in calls)
        assert NODE2.show("rpc", "--no-stacks", "--filter", "outcome=pending") == []
        assert "stopped" in findings(NODE1)["daemon-stopped"]["summary"]


@only("ovn")
def test_a_frozen_api(booting):
    with booting("no-api", NODE1, faults.frozen(NODE1, "neutron-api")) as server:
        named(NODE1, server, "daemon-stopped", "neutron-api is stopped")


@only("ovn")
def test_a_frozen_northd(booting):
    with booting("no-northd", NODE1, faults.frozen_on_host(NODE1, "ovn-northd")) as server:
        named(NODE1, server, "ovn-daemon-down", "ovn-northd")


@only("ovs")
def test_an_agent_that_gets_no_cpu(booting):
    with booting("starved", NODE2, faults.starved(NODE2, L2_AGENT)) as server:
        named(NODE2, server, "daemon-starved", f"{L2_AGENT} is short of CPU")


@only("ovs")
def test_an_agent_that_its_cgroup_throttles(booting):
    with booting("throttled", NODE2, faults.throttled(NODE2, L2_AGENT)) as server:
        row = named(NODE2, server, "daemon-throttled", f"{L2_AGENT} is throttled")
        assert any("0.002 cores" in line for line in row["evidence"])


def test_a_frozen_vswitchd(booting):
    with booting("no-switch", NODE2, faults.frozen_on_host(NODE2, "vswitchd")) as server:
        named(NODE2, server, "daemon-stopped", "ovs-vswitchd is stopped")
        assert findings(NODE2)["daemon-stopped"]["subject"] == "ovs-vswitchd"


def test_a_delay_that_is_novas_own(cloud, boot, network):
    """Glance does not send a new image."""
    image = cloud.copy_of_image("not-cached")
    with ExitStack() as stalled:
        with faults.frozen(NODE1, "nova-scheduler"):  # Nova's API asks Glance too, before this.
            server = boot("no-image", network, node="node2", image=image, wait=False)
            stalled.enter_context(faults.frozen(NODE1, "glance-api"))
        text = "nova-compute waits for an answer from Glance"
        named(NODE2, server.id, "nova-slow", text, seconds=110)
    cloud.wait_status(server)


@only("ovs")
def test_an_agent_that_exits_at_its_start(cloud, boot, network):
    """For 75 s the server still takes it for alive, and binds ports to its host."""
    wrong = faults.misconfigured(NODE2, [L2_AGENT], "[ovs]\nbridge_mappings = public:br-typo")
    with wrong:
        server = boot("no-agent", network, node="node2", wait=False)
        # Its main thread exits. Whether the process then ends depends on its other threads.
        named(NODE2, server.id, "agent-down|agent-no-physical-bridge", "br-typo.*terminated")
        assert any("br-typo" in row["summary"] for row in findings(NODE2).values())


def test_wrong_credentials_for_nova(cloud, boot, network):
    with faults.misconfigured(NODE1, SERVERS, "[nova]\npassword = not-the-password"):
        cloud.wait_for_neutron()
        server = boot("untold", network, node="node1", wait=False)
        row = named(NODE1, server.id, "nova-not-told", "401|Unauthorized", seconds=90)
        assert "[nova]" in row["cure"] and "not-the-password" not in json.dumps(row)
    cloud.wait_for_neutron()
