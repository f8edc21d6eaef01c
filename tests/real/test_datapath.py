"""The datapath view and its findings, each caused on a real switch."""

import re
from pathlib import Path

import pytest

from neutop.node.diagnosis.findings import datapath as rules
from neutop.node.views.vms import VMS
from tests.driver import live
from tests.guests import NOBODY_THERE, libvirt, plugged
from tests.ovn import OLD
from tests.switch import DATAPATH
from tests.system import sh, show

SOURCES = "ovsdb", "datapath", "libvirt"
IN_KERNEL = DATAPATH == "system"
SLOWER = 25 if IN_KERNEL else 1
"""The kernel's datapath is run under emulation, which cannot reach the real thresholds."""
userspace = pytest.mark.skipif(IN_KERNEL, reason="only the userspace datapath has it")


@pytest.fixture
def vms(ovs, netns, monkeypatch, tmp_path):
    """Three on one network, so that they share a conntrack zone."""
    monkeypatch.setattr(rules, "FLOOD_PACKETS", rules.FLOOD_PACKETS // SLOWER)
    monkeypatch.setattr(rules, "STORM_UPCALLS", rules.STORM_UPCALLS // SLOWER)
    with plugged(ovs, 3) as made, libvirt(tmp_path, made):
        yield [vm.start(netns) for vm in made]


def flows(*lines):
    sh("ovs-ofctl replace-flows br-int -", stdin="\n".join(lines))


def until(node, condition, topics=()):
    """Without topics, it reads what a recording or the Overview does, but sooner."""

    def look():
        node.feed.want(topics)
        node.feed.refresh()
        return condition()

    return node.until(look, 90)


def finding(node, code):
    (found,) = until(node, lambda: node.rows("findings", f"code={code} severity=warning"))
    return found


def test_a_packet_flood_names_its_sender_and_ends_with_it(vms):
    flows("actions=drop")
    with live(*SOURCES) as node:
        with vms[1].sending(80_000 // SLOWER):
            found = finding(node, "packet-flood")
            assert (found.subject, node.rows("vms")[0].finding) == ("VM web-1", "packet-flood")
            assert "packets/s of 60 bytes, with 0/s back" in found.summary
        until(node, lambda: not node.rows("findings", "code=packet-flood"))


def test_a_bulk_transfer_at_that_rate_is_no_finding(vms):
    flows("actions=drop")
    with live(*SOURCES) as node, vms[1].sending(80_000 // SLOWER, size=1400):
        until(node, lambda: (node.rows("vms")[0].rx_pps or 0) > rules.FLOOD_PACKETS)
        assert not list(rules.packet_flood.look(node.feed.engine))
        assert not list(rules.upcall_storm.look(node.feed.engine))


@pytest.fixture
def small_table(ovs):
    if not IN_KERNEL:
        yield ovs.appctl("dpctl/ct-set-maxconns", "2000")
        return
    limit = Path("/proc/sys/net/netfilter/nf_conntrack_max")
    before = limit.read_text()
    limit.write_text("2000")
    yield
    limit.write_text(before)
    sh("conntrack -F")


def test_a_connection_flood_names_its_vm_in_a_shared_zone(vms, small_table):
    flows("ip,actions=ct(commit,zone=5)")
    with live(*SOURCES) as node, vms[0].sending(50, ports=7), vms[2].sending(1000, ports=1700):
        assert finding(node, "connection-flood").subject == "VM web-2"

        def counts():
            return {row.name: row.connections for row in node.rows("vms")}

        until(node, lambda: counts() == {"web-0": 7, "web-1": 0, "web-2": 1700}, ["connections"])
        (zone,) = node.rows("datapath", "measure=zone subject=5")
        assert (zone.value, zone.vm_id) == (1707, vms[2].id)
    peer = show("connections", "--filter", "web-0")[0]
    assert [peer[key] for key in ("direction", "peer", "protocol")] == ["to", NOBODY_THERE, "udp"]


def test_a_large_table_is_estimated_and_a_scan_is_found_before_it_is_full(vms):
    flows("ip,actions=ct(commit,zone=5)")
    with live(*SOURCES) as node, vms[2].sending(6000, ports=24_000):
        found = finding(node, "connection-flood")
        assert found.subject == "VM web-2" and "has about 2" in found.summary
        assert "connections are estimated from a sample" in VMS.incomplete(node.node)
    if IN_KERNEL:
        sh("conntrack -F")


def test_an_upcall_storm_names_its_vm(ovs, vms):
    """OVS makes a megaflow for each value of a field that a learn action reads."""
    flows("udp,actions=learn(table=9,limit=1,eth_type=0x800,nw_proto=17,udp_dst)")
    ovs.vsctl("set Open_vSwitch . other_config:flow-limit=2000")
    with live(*SOURCES) as node, vms[0].sending(20), vms[1].sending(4000, ports=60_000):

        def named():
            return node.rows("findings", "code=upcall-storm severity=warning web-1")

        assert "of the megaflows" in until(node, named)[0].summary
        (row,) = node.rows("datapath", "measure=megaflows")
        assert row.vm_id == vms[1].id and row.limit <= 2000


def test_the_view_agrees_with_the_switchs_own_tools(ovs, vms):
    flows("actions=drop")
    ovs.vsctl("set Open_vSwitch . other_config:flow-limit=1500")
    with vms[0].sending(100):
        rows = show("datapath", "--listen", "1")
    by_measure = {row["measure"]: row for row in rows}
    assert by_measure["packets"]["subject"] == f"{DATAPATH}@ovs-{DATAPATH}"
    assert by_measure["packets"]["value"] == pytest.approx(100, rel=0.5)
    missed = int(re.search(r"missed:(\d+)", ovs.appctl("dpctl/show"))[1])
    assert 0 < by_measure["upcalls"]["total"] <= missed < 100
    assert by_measure["megaflows"]["limit"] == 1500
    assert by_measure["lost_upcalls"]["value"] == 0 and by_measure["conntrack"]["limit"] > 0
    assert by_measure["revalidation"]["value"] > 0
    if not IN_KERNEL:
        (dropped,) = [row for row in rows if row["subject"] == "drop_action_of_pipeline"]
        assert dropped["total"] > 0


@userspace
def test_a_pmd_thread_has_a_load(ovsdb):
    ovsdb.start_vswitchd("--enable-dummy").add_bridge("br-int")
    ovsdb.vsctl("add-port br-int p0 -- set Interface p0 type=dummy-pmd")
    (row,) = show("datapath", "--filter", "measure=pmd")
    assert row["subject"].startswith("core ") and row["value"] < 50


@pytest.mark.parametrize("ovn", [OLD], indirect=True)
def test_on_ovn_a_ports_zone_names_its_vm_without_any_address(ovs, ovn, netns):
    ovn.start_controller(ovs)
    ovn.nbctl("ls-add net -- acl-add net from-lport 1 ip allow-related")
    with plugged(ovs, 2) as (quiet, busy):
        for vm in quiet, busy:
            ovn.nbctl(f"lsp-add net {vm.port_id}")
            ovn.nbctl(f"wait-until Logical_Switch_Port {vm.port_id} up=true")
        with live(*SOURCES) as node, busy.start(netns).sending(100, ports=30):

            def counts():
                return {row.vm_id: row.connections for row in node.rows("vms")}

            until(node, lambda: counts() == {quiet.id: 0, busy.id: 30}, ["connections"])
            assert node.rows("connections")[0][1:3] in (("to", NOBODY_THERE), ("from", busy.ip))
