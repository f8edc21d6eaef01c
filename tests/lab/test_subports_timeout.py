"""The fault itself, under a short ``rpc_response_timeout``."""

import os
import re
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from neutop.node.diagnosis.boots import lookup
from neutop.node.diagnosis.boots.verdict import verdict
from tests.driver import console, live
from tests.lab.cloud import frozen, lab_file, restart
from tests.lab.trunks import slowed, started, trunk_lab
from tests.system import neutop, show, wait_for

TIMEOUT, COUNT = 5, 30
VLANS = range(100, 100 + COUNT)
BINDING = "update_subport_bindings"


def restart_agent(config):
    log = lab_file("log/ovs-agent.log")
    lab_file("etc/ovs-agent.conf").write_text(config)
    offset = log.stat().st_size
    restart("ovs-agent")
    wait_for(lambda: b"iteration:0 completed" in log.read_bytes()[offset:], 200, 0.3)


@pytest.fixture(scope="module")
def lab(cloud):
    """Neutron doubles a timeout each time that it expires, so the test that expires it is last."""
    config = lab_file("etc/ovs-agent.conf").read_text()
    with ExitStack() as stack:
        stack.callback(restart_agent, config)
        restart_agent(f"{config}\n[DEFAULT]\nrpc_response_timeout = {TIMEOUT}\n")
        yield stack.enter_context(trunk_lab(cloud))


@pytest.mark.timeout(900)
def test_auto_adds_as_many_as_time_out_at_boot_with_no_timeout(lab):
    trunk, began = lab.trunk(), time.time()
    arguments = "--count", COUNT, "--network", lab.net.name, "--vlans", "100-199"
    with started("subports", "add", trunk.name, *arguments) as process:
        output = process.stdout.read()
        assert process.wait() == 0, output
    lab.assert_up(trunk, VLANS)
    assert sum(map(int, re.findall(r"batch of (\d+) .*: bound in", output))) == COUNT, output
    with live("logs") as node:
        timeouts = node.rows("rpc", f"outcome=timeout method={BINDING}")
    assert [call for call in timeouts if call.time > began] == [], output


@pytest.mark.timeout(900)
async def test_a_boot_that_times_out_is_seen_and_recovered(lab):
    ports = lab.cloud.ports(f"{lab.name}-sub", lab.net, COUNT)
    trunk = lab.trunk("u", ports, boot=False)
    async with console(size=(149, 40)) as screen:
        await screen.press("6")
        await screen.sees("Calls from the wire")
        await screen.press("slash", *BINDING, "enter")
        with slowed("rpc", 1.5):  # So that the fastest machine times out too.
            lab.boot(trunk, wait=False)
            await screen.until(lambda: re.search(rf"{BINDING} +pending", screen.text), 90)
            with frozen("ovs-agent"):  # Its log cannot end the call while the other tab is read.
                await screen.press("4")
                await screen.until(lambda: re.search(r"pending \d+ s of", screen.text))
            await screen.press("6")
            await screen.until(lambda: re.search(rf"{BINDING} +timeout", screen.text), 90)
        await screen.press("4")
        # 2024.1 makes a trunk ACTIVE when its parent port becomes ACTIVE.
        status = [] if os.environ.get("LAB_NEUTRON") else ["BUILD"]
        await screen.sees(f"0 of {COUNT} subports wired", *status, "timed out", timeout=90)
        node = screen.app.main.feed.node
        (boot,) = lookup.latest_boots(node, trunk.port_id)
        await screen.until(
            lambda: "trunk-failed" in lookup.latest_boots(node, boot.port_id)[0].timeline.first, 60
        )
        said = verdict(node, lookup.latest_boots(node, boot.port_id)[0])
        assert (
            f"was spent on one {BINDING} call for {COUNT} subports, which timed out at "
            in said.text
        )
        assert str(said.remedy) == f"neutop subports recover {trunk.name}"
        await screen.press("1")
        await screen.sees(f"trunk {trunk.name}", "the agent gave up")
    agent, vlans = Path("/run/ovs-agent.pid").read_text(), lab.vlans(trunk)

    with started("subports", "recover", trunk.name) as process:
        output = process.stdout.read()
        assert process.wait() == 0, output
    assert f"RPC timeout: {TIMEOUT} s (from this node's config)" in output
    lab.assert_up(trunk, VLANS)
    assert lab.vlans(trunk) == vlans
    now = {port.id: port.fixed_ips for port in lab.api.ports(id=list(vlans.values()))}
    assert now == {port.id: port.fixed_ips for port in ports}
    assert Path("/run/ovs-agent.pid").read_text() == agent
    assert "Nothing to change" in neutop("subports", "recover", trunk.name, "--yes").stdout
    assert show("findings", "--filter", "code=trunk-half-wired", "--listen", "0") == []
