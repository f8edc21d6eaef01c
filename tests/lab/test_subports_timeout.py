"""The fault itself, under a short ``rpc_response_timeout``."""

import re
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.driver import console, live
from tests.lab.cloud import frozen, lab_file, restart
from tests.lab.subports_yard import started, yard_in
from tests.system import neutop, wait_for

TIMEOUT, COUNT = 5, 40
VLANS = range(100, 100 + COUNT)
BINDING = "update_subport_bindings"


def restart_agent(config):
    log = lab_file("log/ovs-agent.log")
    lab_file("etc/ovs-agent.conf").write_text(config)
    offset = log.stat().st_size
    restart("ovs-agent")
    wait_for(lambda: b"iteration:0 completed" in log.read_bytes()[offset:], 200, 0.3)


@pytest.fixture
def yard(cloud):
    """With a fresh agent, because Neutron doubles a timeout each time that it expires."""
    config = lab_file("etc/ovs-agent.conf").read_text()
    with ExitStack() as stack:
        stack.callback(restart_agent, config)
        restart_agent(f"{config}\n[DEFAULT]\nrpc_response_timeout = {TIMEOUT}\n")
        yield stack.enter_context(yard_in(cloud))


@contextmanager
def slowed(service):
    """It runs for half of the time."""
    stop = threading.Event()

    def throttle():
        while not stop.wait(0.05):
            with frozen(service):
                stop.wait(0.05)

    thread = threading.Thread(target=throttle)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@pytest.mark.timeout(900)
async def test_a_boot_that_times_out_is_seen_and_recovered(yard):
    ports = yard.cloud.ports(f"{yard.name}-sub", yard.net, COUNT)
    trunk = yard.trunk("t", ports, boot=False)
    async with console(size=(140, 40)) as screen:
        await screen.press("6")
        await screen.sees("Calls from the wire")
        await screen.press("slash", *trunk.id[:13], "enter")
        with slowed("rpc"):  # So that the fastest machine times out too.
            yard.boot(trunk, wait=False)
            await screen.until(lambda: re.search(rf"{BINDING} +pending", screen.text), 90)
            await screen.until(lambda: re.search(rf"{BINDING} +timeout", screen.text), 90)
        await screen.press("4")
        await screen.sees(f"0 of {COUNT} subports wired", "BUILD", timeout=90)
    agent, vlans = Path("/run/ovs-agent.pid").read_text(), yard.vlans(trunk)

    with started("subports", "recover", trunk.name) as process:
        said = process.stdout.read()
        assert process.wait() == 0, said
    assert f"RPC timeout: {TIMEOUT} s (from this node's config)" in said
    yard.assert_up(trunk, VLANS)
    assert yard.vlans(trunk) == vlans
    now = {port.id: port.fixed_ips for port in yard.api.ports(network_id=yard.net.id)}
    assert now == {port.id: port.fixed_ips for port in ports}
    assert Path("/run/ovs-agent.pid").read_text() == agent
    assert "Nothing to change" in neutop("subports", "recover", trunk.name, "--yes").stdout


@pytest.mark.timeout(900)
def test_auto_adds_as_many_with_no_timeout_and_shrinks_when_the_server_slows(yard):
    trunk, began, sizes, said = yard.trunk(), time.time(), [], ""
    arguments = "--count", COUNT, "--network", yard.net.name, "--vlans", "100-199"
    with started("subports", "add", trunk.name, *arguments) as process, ExitStack() as slow:
        for line in process.stdout:
            said += line
            if found := re.match(r"batch of (\d+) \((\w+)", line):
                sizes.append(int(found[1]))
                if len(sizes) == 2:
                    slow.enter_context(slowed("rpc"))
                elif len(sizes) > 3 and (found[2] == "shrunk" or sizes[-1] == 1):
                    slow.close()
        assert process.wait() == 0, said
    yard.assert_up(trunk, VLANS)
    assert sum(sizes) == COUNT, said
    assert min(sizes[3:-1]) < max(sizes[1:3]) or max(sizes[1:3]) == 1, said
    with live("logs") as node:
        timeouts = node.rows("rpc", "outcome=timeout")
    assert [call for call in timeouts if call.time > began and call.method == BINDING] == [], said
