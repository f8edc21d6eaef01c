"""ARP repopulation, compared with what Neutron's own L3 agent writes."""

import json
import threading
from types import SimpleNamespace

import pytest

from neutop.commands.arp import from_api
from neutop.commands.jobs.runner import Runner
from neutop.node.common.options import Options
from tests.driver import console
from tests.lab.cloud import frozen
from tests.system import neighbours, neutop, sh, show, wait_for

PAIR_MAC = "fa:16:3e:aa:bb:cc"


@pytest.fixture(scope="module")
def made(cloud):
    dual = cloud.network("arp-dual", "10.20.0.0/24", "fd00:20::/64")
    other = cloud.network("arp-other", "10.21.0.0/24")
    router = cloud.router("arp-router", dual, other, gateway=True)
    cloud.port("arp-vip", dual, fixed_ips=[{"ip_address": "10.20.0.250"}])
    pairs = [
        {"ip_address": "10.20.0.250", "mac_address": PAIR_MAC},
        {"ip_address": "fd00:20::ffff/128"},
        {"ip_address": "10.20.0.224/28"},
    ]
    first = cloud.plug(
        cloud.port("arp-vm", dual, allowed_address_pairs=pairs), guest=True, wait=False
    )
    second = cloud.plug(cloud.port("arp-vm2", other), guest=True)
    cloud.wait_active(first)
    # Taking the router down and up makes the agent do its full load, which is the reference.
    namespace = f"qrouter-{router.id}"
    wait_for(lambda: namespace in sh("ip netns"), 120)
    cloud.api.update_router(router, admin_state_up=False)
    wait_for(lambda: namespace not in sh("ip netns"), 120)
    cloud.api.update_router(router, admin_state_up=True)
    # On each of three subnets a VM, a DHCP port and a SNAT port; two pairs; and the rfp- entry.
    wait_for(
        lambda: namespace in sh("ip netns") and len(neighbours(namespace)) == 12, 180, every=0.5
    )
    table = neighbours(namespace)
    return SimpleNamespace(id=router.id, namespace=namespace, table=table, vm=first, vm2=second)


@pytest.fixture
def router(made):
    """The agent may still have an update queued, which would write entries during the test."""
    with frozen("l3-agent"):
        yield made
        neutop("arp", "repopulate", made.id, "--prune", "--yes")
        assert neighbours(made.namespace) == made.table


def flush(router):
    for device in {device for device, _ in router.table if device.startswith("qr-")}:
        sh(f"ip -n {router.namespace} neigh flush dev {device} nud all")


def slot(router, ip):
    return next(each for each in router.table if each[1] == ip)


async def test_a_flushed_table_is_repaired_from_the_console_and_undone(router):
    assert router.table[slot(router, "10.20.0.250")] == PAIR_MAC
    assert slot(router, "fd00:20::ffff")
    async with console() as screen:
        await screen.find("arp-router", "router")
        await screen.until(lambda: screen.row.summary == "ok")
        flush(router)
        flushed = neighbours(router.namespace)
        await screen.until(lambda: screen.row.missing == 11)
        await screen.press("1", "slash", *"arp-router", "enter")
        await screen.sees("11 of 11 ARP entries missing", "r repair")
        await screen.press("r")
        await screen.sees("Make 11 changes?")
        await screen.press("y")
        await screen.sees("100%", "Job 1 done")
        assert neighbours(router.namespace) == router.table
        await screen.press("escape")
        await screen.stops_seeing("ARP entries missing")
        await screen.press("5", "r")
        await screen.sees("Nothing to change", "11 already right")
        await screen.press("escape", "9", "u")
        await screen.sees("Make 11 changes?")
        await screen.press("y")
        await screen.sees("Job 1 undone")
        assert neighbours(router.namespace) == flushed


def test_verdicts_and_the_command_line(router):
    device, ip = slot(router, router.vm2.fixed_ips[0]["ip_address"])
    sh(f"ip -n {router.namespace} neigh replace {ip} lladdr {PAIR_MAC} dev {device}")
    sh(f"ip -n {router.namespace} neigh add 192.0.2.77 lladdr {PAIR_MAC} dev {device}")
    sh("ip -n {0} neigh del {2} dev {1}".format(router.namespace, *slot(router, "10.20.0.250")))
    rows = show("arp", "--filter", f"{router.namespace} !verdict=ok !verdict=")
    assert {row["ip"]: row["verdict"] for row in rows} == {
        ip: "wrong-mac",
        "192.0.2.77": "extra",
        "10.20.0.250": "missing",
    }
    without_api = show("arp", "--no-api", "--filter", f"{router.namespace} device={device}")
    assert {row["verdict"] for row in without_api} == {"unknown"}
    assert "--prune removes" in neutop("arp", "repopulate", "--yes").stdout
    assert neighbours(router.namespace) == router.table | {(device, "192.0.2.77"): PAIR_MAC}
    assert "did you mean arp-router" in neutop("arp", "repopulate", "arp-ruoter", expect=2).stderr


def test_a_user_who_cannot_see_every_port_gets_no_verdict_and_no_repair(
    cloud, router, tmp_path, monkeypatch
):
    identity = cloud.connection.identity
    project = cloud.connection.current_project_id
    user = identity.create_user(
        name=f"member-{router.id}", password="member-secret", domain_id="default"
    )
    identity.assign_project_role_to_user(project, user, identity.find_role("member"))
    auth = cloud.connection.config.auth | {"username": user.name, "password": "member-secret"}
    (tmp_path / "clouds.yaml").write_text(json.dumps({"clouds": {"lab": {"auth": auth}}}))
    with monkeypatch.context() as patch:
        patch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.yaml"))
        assert {row["verdict"] for row in show("arp", "--filter", f"{router.namespace} qr-")} == {
            "unknown"
        }
        assert (
            "admin" in neutop("arp", "repopulate", router.id, "--prune", "--yes", expect=3).stderr
        )
        (tmp_path / "clouds.yaml").write_text(
            json.dumps({"clouds": {"lab": {"auth": auth | {"password": "x"}}}})
        )
        assert "Keystone refused" in neutop("doctor", expect=1).stdout


def test_resuming_asks_the_api_again(cloud, router):
    port = cloud.bind(cloud.port("arp-brief", cloud.api.find_network("arp-other")))
    flush(router)
    cancel = threading.Event()
    cancel.set()
    assert Runner().run(from_api.plan(Options(), [router.id]), cancel=cancel).state == "cancelled"
    cloud.api.delete_port(port)
    assert "it has changed in Neutron" in neutop("jobs", "resume", "--yes").stdout
    assert neighbours(router.namespace) == router.table
