"""A real ML2/OVN node, with nothing configured."""

import json
import re

import pytest

from neutop.node.diagnosis.boots.boot import boots_of
from tests.driver import console, live
from tests.lab.cloud import frozen, sql
from tests.lab.subports_yard import started, yard_in
from tests.system import neutop, sh, show, wait_for


@pytest.fixture(autouse=True)
def nb_cfg_is_left_alone():
    """Neutron raises it when its agents are listed, unless it has just done so."""
    sh('ovn-nbctl remove NB_Global . external_ids "neutron:liveness_check_at"')
    before = sh("ovn-nbctl get NB_Global . nb_cfg")
    yield
    assert sh("ovn-nbctl get NB_Global . nb_cfg") == before


def why(port, expect):
    return json.loads(neutop("why", port.name, "--json", expect=expect).stdout)["rows"][0]


def test_a_boot_is_followed_from_its_logical_port_to_its_metadata_proxy(cloud):
    network = cloud.network("boot")
    router = cloud.router("edge", network)
    port = cloud.port("vm-1", network)
    with live() as node:
        with frozen("ovn-metadata-agent"):
            cloud.plug(port)
            said = neutop("wait", "metadata", "--timeout", "0", expect=1).stderr
            assert f"no namespace ovnmeta-{network.id}" in said
        neutop("wait", "metadata", "--timeout", 250)

        def seen():
            boots = boots_of(node.node, port.id[:11])
            return [stage.name for boot in boots for stage in boot.stages if stage.ended]

        node.until(lambda: {"active", "metadata"} <= set(seen()))
        assert seen()[:7] == [
            "logical",
            "bound",
            "added",
            "ofport",
            "claimed",
            "installed",
            "ovn-up",
        ]
        assert [row.name for row in node.rows("boots", "outcome=waiting")] == []
        assert node.rows("namespaces", f"kind=logical {router.id}")[0].router == "edge"
        node.until(lambda: not node.rows("findings", "code=daemon-stopped"))
        node.until(lambda: not node.feed.undecided)
        assert node.rows("findings", "!code=vswitchd-stall|ovn-slow|openflow-dropped") == []
    assert why(port, 0)["outcome"] == "up"
    neutop("wait", "port", "vm-1")
    assert re.search(r"^ovn-sb +live", neutop("doctor").stdout, re.M)


def test_up_in_ovn_and_down_in_neutron(cloud):
    port = cloud.plug(cloud.port("vm-2", cloud.network("status")))
    sql(f"update ports set status = 'DOWN' where id = '{port.id}'")  # As after a dropped event.
    try:
        with live() as node:
            (finding,) = node.until_rows("findings", "!severity=info", 60)
        assert finding.code == "ovn-up-api-down"
        assert why(port, 1)["cause"] == "ovn-up-api-down"
    finally:
        cloud.delete(port)


def tags(trunk):
    query = "ovn-sbctl --bare --columns=tag find Port_Binding up=true"
    return sorted(map(int, sh(query, f'parent_port="{trunk.port_id}"').split()))


async def test_subports_are_paced_on_southbound_and_shown_on_the_trunks_tab(cloud):
    with yard_in(cloud) as yard:
        trunk = yard.trunk()
        assert [row["subports"] for row in show("trunks", "--filter", trunk.port_id)] == [0]
        adding = "subports", "add", trunk.name, "--count", 12, "--network", yard.net.id
        with frozen("ovn-controller"), started(*adding, "--batch-size", 2) as job:
            lines = iter(job.stdout)
            # It gets 8 ahead of OVN and no further, although the API calls them all ACTIVE.
            for _ in range(5):
                next(line for line in lines if "batch of 2" in line)
            waiting = "wait", "trunk", trunk.port_id, "--timeout", "0", "--no-api"
            wait_for(lambda: "0 of 10 subports wired" in neutop(*waiting, expect=1).stderr)
        said = neutop("jobs", "resume", "1", "--yes")
        assert "12 subports wired and ACTIVE" in said.stdout + said.stderr
        assert tags(trunk) == list(range(1, 13))
        neutop("wait", "trunk", trunk.name)
        async with console() as screen:
            await screen.press("4")
            await screen.sees(f"Subports of {trunk.name}", f"{trunk.name}-12")
        neutop("subports", "remove", trunk.name, "--vlans", "9-12", "--yes")
        assert tags(trunk) == list(range(1, 9))
