"""Each VM's traffic, on a real switch."""

import json
import signal

import pytest

from neutop.node.model.switch import Rate
from neutop.node.sources.datapath import rates
from tests.driver import console, live
from tests.guests import libvirt, plugged
from tests.recordings import replayed
from tests.system import neutop, sh, show


async def test_the_one_sender_among_200_is_first(ovs, netns, tmp_path):
    sh("ovs-ofctl del-flows br-int")  # Or each packet would be copied to all the others.
    with plugged(ovs, 200) as vms, libvirt(tmp_path, [vms[137]]):
        sender = vms[137].start(netns)
        with sender.sending(1000, size=158) as sent:
            rows = show("vms", "--listen", "5")
            async with console() as screen:
                await screen.press("0")
                await screen.until(lambda: screen.row and screen.row.rx_pps)
                assert screen.row.vm_id == sender.id
                await screen.sees("web-137", "Datapath", "upcalls")
                await screen.press("enter")
                await screen.sees("Details", "shop", sender.ip, "Without the API")
                await screen.press("escape", "W")
                await screen.sees("Why: web-137", "Ready")
            busiest = show("ports", "--listen", "0.1", "--sort", "rx_rate", "--reverse")[0]
            neutop("record", path := tmp_path / "night.neutop", "--duration", "3")
    first = rows[0]
    assert [first[key] for key in ("vm_id", "name", "project")] == [sender.id, "web-137", "shop"]
    assert first["rx_pps"] == pytest.approx(sent.rate, rel=0.2)
    assert first["rx_rate"] == pytest.approx(first["rx_pps"] * 200, rel=0.01)
    assert (len(rows), first["tx_pps"], first["finding"]) == (200, 0, None)
    assert {row["rx_pps"] for row in rows[1:]} == {0}
    assert busiest["name"] == sender.tap

    past = json.loads(neutop("show", "vms", "--json", "--replay", path, "--at", "end").stdout)
    assert past["rows"][0]["vm_id"] == sender.id and past["rows"][0]["rx_pps"] > 100
    assert past["rows"][-1]["rx_pps"] is None
    assert "only the busiest VMs have rates; the others were idle" in past["incomplete"]
    with replayed(path) as replay:
        assert len(replay.node.all(Rate)) == rates.BUSIEST


def test_a_trunks_subports_count_once(ovs, netns):
    ovs.add_bridge("tbr-1")
    with plugged(ovs, 1, "tbr-1") as (vm,):
        for name, bridge, peer in ("spt-1", "tbr-1", "spi-1"), ("spi-1", "br-int", "spt-1"):
            ids = f"external_ids:iface-id=subport external_ids:vm-uuid={vm.id}"
            patch = f"type=patch options:peer={peer} {ids}"
            ovs.vsctl(f"add-port {bridge} {name} -- set Interface {name} {patch}")
        with vm.start(netns).sending(200), live("ovsdb", "datapath") as node:

            def has_crossed():
                node.feed.want(["rates"])
                return (node.rows("ports", "name=spi-1")[0].rx_pps or 0) > 50

            node.until(has_crossed)
            (row,), (tap,) = node.rows("vms"), node.rows("ports", f"name={vm.tap}")
    assert (row.ports, row.rx_pps) == (vm.tap, tap.rx_pps)


def test_a_frozen_switch_gives_no_rates_and_not_old_ones(ovs, monkeypatch):
    monkeypatch.setattr(rates, "TIMEOUT", 1)
    with plugged(ovs, 1), live("ovsdb", "datapath") as node:

        def rate():
            node.feed.refresh()
            return node.rows("vms")[0].rx_pps

        node.until(lambda: rate() is not None)
        ovs.vswitchd.send_signal(signal.SIGSTOP)
        try:
            node.until(lambda: rate() is None and node.health("datapath").state == "stale")
            assert "does not answer" in node.health("datapath").reason
            assert not node.rows("datapath")
        finally:
            ovs.vswitchd.send_signal(signal.SIGCONT)
        node.until(lambda: rate() is not None)


def test_a_bridge_that_cannot_be_read_is_named(ovs):
    ovs.add_bridge("br-old")
    ovs.vsctl("set Bridge br-old protocols=OpenFlow10")
    with plugged(ovs, 1, "br-old"):
        answer = json.loads(neutop("show", "vms", "--json").stdout)
    assert answer["rows"][0]["rx_pps"] is None
    assert "no rates for br-old" in answer["incomplete"][0]


def test_without_ovs_vswitchd_the_vms_are_listed_and_their_traffic_is_unknown(ovsdb):
    ovsdb.vsctl("add-br br-int")
    ovsdb.add_vm_ports("br-int", [1])
    answer = json.loads(neutop("show", "vms", "--json").stdout)
    assert [(row["state"], row["rx_pps"]) for row in answer["rows"]] == [("up", None)]
    assert "no traffic was read" in answer["incomplete"][0]
