"""Each fault is caused for real. The verdict names it, and its finding clears after the cure."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from neutop.node.diagnosis.boots import lookup
from neutop.node.diagnosis.boots.verdict import verdict
from tests.driver import Live, console, live
from tests.lab.cloud import broker_stopped, frozen, tap_of
from tests.system import neighbours, neutop, sh, show, wait_for


class Watched(Live):
    def verdict(self, port):
        self.feed.pump()
        return next(
            (verdict(self.node, boot) for boot in lookup.latest_boots(self.node, port.id)), None
        )

    def names(self, cause, port):
        """Prints how long that took after the fault was caused, for ``pytest -s``."""
        began = time.monotonic()
        said = self.until(lambda: (it := self.verdict(port)) and it.cause == cause and it, 90)
        print(f"\n{cause} after {time.monotonic() - began:.1f} s: {said.text}")
        return said

    def finds(self, code):
        return self.until_rows("findings", f"code={code} !severity=info", 90)[0]

    def clears(self, code):
        self.until(lambda: not self.rows("findings", f"code={code} !severity=info"), 180)


@pytest.fixture(scope="module")
def scene(cloud):
    network = cloud.network("boots")
    router = cloud.router("boots-router", network)
    resident = cloud.plug(cloud.port("boots-resident", network))
    neutop("wait", "metadata", "--timeout", "180")
    return SimpleNamespace(
        network=network, router=router, resident=resident, namespace=f"qrouter-{router.id}"
    )


@pytest.fixture
def node(scene):
    with live() as plain:
        yield Watched(plain.feed)


@pytest.fixture
def port(cloud, scene, request):
    bound = cloud.bind(cloud.port(request.node.name[5:25], scene.network))
    yield bound
    cloud.delete(bound)


def test_a_healthy_boot_is_seen_stage_by_stage_live_and_afterwards(cloud, node, port):
    assert (
        "has no interface" in neutop("wait", "port", port.name, "--timeout", "0", expect=1).stderr
    )
    cloud.attach(port)
    neutop("wait", "port", port.name)
    (row,) = node.until_rows("boots", f"{port.id} outcome=up")
    seen = {"added", "ofport", "picked", "details", "up", "dhcp", "arp", "metadata"}
    node.until(
        lambda: (
            {s.name for s in lookup.latest_boots(node.node, port.id)[0].stages if s.ended} == seen
        )
    )
    for word in (
        port.name,
        port.id[:8],
        tap_of(port),
        port.mac_address,
        port.fixed_ips[0]["ip_address"],
        port.device_id,
    ):
        (boot,) = node.until(lambda word=word: lookup.latest_boots(node.node, word))
        assert boot.port_id == port.id
    # A new process has only the logs.
    (later,) = show("boots", "--filter", port.id, "--listen", "0")
    assert later["seconds"] == pytest.approx(row.seconds, abs=0.5)
    assert node.rows("boot-stages", "stage=total window=hour")[0].max >= row.seconds


async def test_rpc_server_stopped(cloud, node, port):
    async with console() as screen:
        with frozen("rpc"):
            cloud.attach(port)
            node.names("rpc-slow", port)
            await screen.sees("Waiting now", "Time left", "the server has not answered")
            await screen.press("2")
            await screen.sees("so far", "unseen", "It has waited")
            node.finds("rpc-slow")
        node.until_rows("boots", f"{port.id} outcome=up", 120)
    node.clears("rpc-slow")
    assert node.verdict(port).cause in ("rpc-slow", "fine")


def test_ovs_agent_stopped(cloud, node, port):
    with frozen("ovs-agent"):
        cloud.attach(port)
        node.names("agent-down", port)
        assert node.finds("agent-down").subject == "openvswitch-agent"
        said = neutop("why", port.name, expect=1).stdout
        assert "neutron-openvswitch-agent is stopped" in " ".join(said.split())
    node.clears("agent-down")
    cloud.wait_active(port)


def test_l3_agent_stopped(cloud, scene, node):
    with frozen("l3-agent"):
        port = cloud.plug(cloud.port("no-route", scene.network))
        assert "neutron-l3-agent is stopped" in node.names("agent-down", port).text
        assert node.finds("agent-down").subject == "l3-agent"
        assert (
            "missing ARP entries" in neutop("wait", "metadata", "--timeout", "1", expect=1).stderr
        )
    node.clears("agent-down")
    neutop("wait", "metadata")
    cloud.delete(port)


def test_wait_metadata_does_not_pass_for_a_host_that_neutron_never_heard_of(tmp_path):
    (tmp_path / "c.conf").write_text("[DEFAULT]\nhost = misspelt\n")
    said = neutop(
        "wait", "metadata", "--timeout", "0", "--config-file", tmp_path / "c.conf", expect=1
    )
    assert "no agent or port of a host called misspelt" in said.stderr


def test_failed_binding(cloud, node):
    network = cloud.api.create_network(
        provider_network_type="flat", provider_physical_network="unmapped"
    )
    port = cloud.api.update_port(
        cloud.port("unbindable", network),
        binding_host_id="lab",
        device_owner="compute:nova",
        device_id="vm",
    )
    assert (
        json.loads(neutop("why", "unbindable", "--json", expect=1).stdout)["rows"][0]["cause"]
        == "binding-failed"
    )
    cloud.attach(port)
    node.names("binding-failed", port)
    node.until(lambda: node.finds("binding-failed").summary == "binding failed")
    node.until(lambda: "api: binding_failed" not in node.verdict(port).evidence)  # The log has it.
    cloud.delete(port)
    # Nova deletes the port of a failed boot, so the cause must stay known without the port.
    node.until(lambda: node.finds("binding-failed").summary.startswith("binding failed, last at"))
    assert node.verdict(port).cause == "binding-failed"
    cloud.api.delete_network(network)


def test_missing_tap_device(cloud, node, port):
    cloud.attach(port, device=False)
    assert "No such device" in node.names("port-failed", port).text
    node.finds("port-failed")
    sh("ip tuntap add", tap_of(port), "mode", "tap")
    node.clears("port-failed")
    cloud.wait_active(port)


def test_flushed_arp_table(scene, node):
    (device,) = {device for device, _ in neighbours(scene.namespace)}
    sh(f"ip -n {scene.namespace} neigh flush dev {device} nud all")
    cure = str(node.names("arp-missing", scene.resident).remedy)
    node.finds("arp-missing")
    neutop(*cure.split()[1:], "--yes")
    node.clears("arp-missing")


async def test_deleted_spt_port(cloud, scene, node):
    parent, subport = (
        cloud.port("spt-parent", scene.network),
        cloud.port("spt-sub", cloud.network("spt")),
    )
    trunk = cloud.trunk("spt trunk", parent, [subport])
    parent = cloud.plug(parent)
    neutop("wait", "trunk", trunk.name)
    node.until_rows("trunks", f"{trunk.id} active=1")
    async with console() as screen:
        sh("ovs-vsctl del-port", "spt-" + subport.id[:11])
        assert (
            str(node.names("trunk-half-wired", parent).remedy)
            == "neutop subports recover 'spt trunk'"
        )
        node.finds("trunk-half-wired")
        assert (
            "0 of 1 subport wired"
            in neutop("wait", "trunk", trunk.id, "--timeout", "0", expect=1).stderr
        )
        await screen.press("2", "slash", *parent.id[:8], "enter")
        await screen.sees("recover 'spt trunk'")
        await screen.press("r")
        await screen.sees("Make 1 change?", timeout=60)
        await screen.press("y")
        await screen.sees("Job 1 done", timeout=120)
    node.clears("trunk-half-wired")
    cloud.unplug(parent)


def test_fifty_healthy_boots_with_deletes_and_a_disabled_port_raise_no_finding(cloud, scene, node):
    neutop("arp", "repopulate", "--prune", "--yes")  # Other tests' routers must be healthy too.
    before, raised = {row.code + row.subject for row in node.rows("findings")}, set()
    ports = cloud.ports(
        "healthy", scene.network, 50, port_security_enabled=False, security_groups=[]
    )

    def boot_them():
        disabled = cloud.plug(
            cloud.port("disabled", scene.network, is_admin_state_up=False), wait=False
        )
        for start in range(0, 50, 10):
            wave = [cloud.plug(port, wait=False) for port in ports[start : start + 10]]
            cloud.wait_active(*wave)
            for port in wave:
                cloud.delete(port)
        cloud.delete(disabled)

    with ThreadPoolExecutor() as pool:
        booting = pool.submit(boot_them)
        node.until(lambda: raised.update(node.rows("findings")) or booting.done(), 380)
        booting.result()
    before.add("incompletestacks")  # True at times: py-spy does not pause a busy server.
    assert [row for row in raised if row.code + row.subject not in before] == []
    outcomes = {row.port_id: row.outcome for row in node.rows("boots")}
    assert [outcomes[port.id] for port in ports] == ["up"] * 50


def test_broker_stopped(cloud, node, port):
    with broker_stopped():
        node.finds("broker-lost")
        cloud.attach(port)
        node.names("broker-lost", port)
    node.clears("broker-lost")
    cloud.wait_active(port, timeout=300)
    wait_for(lambda: all(agent.is_alive for agent in cloud.api.agents()), 120, every=1)
