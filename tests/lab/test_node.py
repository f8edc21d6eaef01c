"""Discovery, trunks and RPC on a real node, with nothing configured."""

import re

from neutop.node.views.rpc_totals import RPC_METHODS
from tests.driver import console, live
from tests.lab.cloud import frozen, lab_file, tap_of
from tests.system import neutop, sh, show


def test_doctor_finds_every_source_and_prints_no_password():
    password = re.search(r"password = (\S+)", lab_file("etc/neutron.conf").read_text())[1]
    said = neutop("doctor").stdout + neutop("show", "logs", "--json").stdout
    assert "ovs-agent.log" in said
    assert "ovs-agent.conf" in said
    assert password not in said


async def test_a_call_is_pending_while_the_server_is_stopped_and_then_has_a_latency(cloud):
    assert "DEBUG" not in lab_file("log/l3-agent.log").read_text()
    network = cloud.network("rpc")
    port = cloud.port("rpc-vm", network)
    async with console() as screen:
        await screen.press("6")
        await screen.sees("Calls from the wire", "Agent loop: last")
        with frozen("rpc"):
            cloud.plug(port, wait=False)
            # A call that was answered just before the stop can be on screen for one more frame.
            await screen.until(
                lambda: screen.row and screen.row.timeout and screen.row.seconds > 2, 60
            )
            first = screen.row
            await screen.until(lambda: screen.row.seconds > first.seconds + 3)
            assert screen.row.message_id == first.message_id
            await screen.until(
                lambda: re.search(rf"{first.method[:18]}.* pending +[\d.]+ s +\d+ s", screen.text)
            )
        await screen.press("slash", *first.message_id[:10], "enter")
        await screen.until(lambda: screen.row.outcome == "replied", 60)
        assert screen.row.seconds > 3
        assert screen.row.caller.endswith("-agent")
        methods = screen.app.main.feed.engine.table(RPC_METHODS).rows
        assert methods[first.method].max >= screen.row.seconds
    cloud.wait_active(port)


def test_a_trunk_shows_what_the_api_says_beside_what_is_wired(cloud):
    outer, inner = cloud.network("trunk-outer"), cloud.network("trunk-inner")
    parent, subports = cloud.port("trunk-vm", outer), cloud.ports("trunk-sub", inner, 3)
    trunk = cloud.trunk("trunk[/x]", parent, subports, first_vlan=200)
    with live() as node:
        parent = cloud.plug(parent, wait=False)
        (row,) = node.until_rows("trunks", f"{trunk.id} active=3 problem=", timeout=120)
        assert row[:7] == ("trunk[/x]", "ACTIVE", "trunk-vm", 3, 3, 3, "200-202")
        (tap,) = node.until_rows("ports", f"name={tap_of(parent)} status=active")
        assert (tap.neutron_port, tap.vm_id) == ("trunk-vm", parent.device_id)
        sh("ovs-vsctl del-port", "spt-" + subports[1].id[:11])
        (finding,) = node.until_rows("findings", "trunk[/x]")
        assert (finding.code, finding.summary) == ("trunk-half-wired", "2 of 3 subports wired")
        rows = show("subports", "--filter", trunk.id)
        assert [(each["vlan"], each["wired"]) for each in rows] == [
            (200, True),
            (201, False),
            (202, True),
        ]
        cloud.unplug(parent)
        sh("ovs-vsctl --if-exists del-port", "spi-" + subports[1].id[:11])
        node.until(lambda: not node.rows("findings", "trunk[/x]"))
