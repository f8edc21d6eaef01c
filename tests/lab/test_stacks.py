"""What a real agent waits on, for a neutop that starts after the call did."""

import json
import os
from types import SimpleNamespace

import pytest

from tests.cloud.faults import locked_table
from tests.lab.cloud import frozen
from tests.system import neutop, show, wait_for

RELEASE = os.environ.get("LAB_NEUTRON")
USES_EVENTLET = bool(RELEASE)


def test_a_server_thread_that_waits_for_a_locked_table_is_shown(cloud):
    """On eventlet it is a green thread, which py-spy cannot see."""

    def waits():
        if not USES_EVENTLET:
            return show("stacks", "--filter", "daemon=neutron-server on=database")
        done = neutop("threads", "server", "--yes")
        return "waiting for its database" in done.stdout + done.stderr

    port = cloud.bind(cloud.port("threads", cloud.network("threads")))
    with locked_table(SimpleNamespace(prefix=()), "provisioningblocks"):
        cloud.attach(port)
        wait_for(waits, 40, 1)
    cloud.wait_active(port)
    cloud.delete(port)


@pytest.fixture(scope="module")
def stuck(cloud):
    """A port whose agent waits for a frozen server."""
    port = cloud.bind(cloud.port("stacks", cloud.network("stacks")))
    with frozen("rpc"):
        cloud.attach(port)
        wait_for(
            lambda: [r for r in show("boots", "--filter", port.id) if r["seconds"] > 10], 60, 1
        )
        yield port
    cloud.wait_active(port)
    cloud.delete(port)


def test_the_call_is_seen_in_the_stack_or_else_said_to_be_hidden(stuck):
    done = neutop("show", "stacks", "--json", "--filter", "task=loop")
    answer = json.loads(done.stdout)
    if USES_EVENTLET:
        assert any("neutop threads" in reason for reason in answer["incomplete"])
        return
    assert [(row["daemon"], row["on"]) for row in answer["rows"]] == [
        ("neutron-openvswitch-agent", "rpc")
    ]
    assert show("rpc", "--filter", "outcome=pending seen_by=stack caller=openvswitch-agent")
    (row,) = json.loads(neutop("why", stuck.id, "--json", expect=1).stdout)["rows"]
    assert row["cause"] == "rpc-slow" and "stopped by a signal" in row["verdict"]
    assert any("amqpdriver.py" in line for line in row["evidence"])


def test_the_agents_own_report_shows_the_call_and_none_of_its_config(stuck):
    command = "threads", "openvswitch-agent"
    if RELEASE == "2024.1":  # Its agents have no report, and the signal would end them.
        assert "does not catch" in neutop(*command, "--yes", expect=2).stderr
    else:
        if not USES_EVENTLET:
            assert "does not use eventlet" in neutop(*command, "--yes", expect=2).stderr
            command += ("--no-stacks",)
        plan = neutop(*command, "--dry-run").stdout
        assert "SIGUSR2" in plan and ("can hang" in plan) != USES_EVENTLET
        done = neutop(*command, "--yes")
        assert "waiting for the reply to its RPC call" in done.stdout + done.stderr
        assert "transport_url" not in done.stdout + done.stderr
    (agent,) = show("daemons", "--filter", "openvswitch-agent")
    assert agent["state"] == "running"
