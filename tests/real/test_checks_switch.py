"""The checks of Open vSwitch, against a real one."""

import subprocess

import pytest

from neutop.commands.checks.builtin import channels, switch
from tests import checking
from tests.checking import footprint
from tests.ovn import frozen
from tests.system import sh, wait_for

checker = checking.checker
PORTS = "ovs_patch", "ovs_vxlan", "ovs_geneve"
FLOWS = "arp_responder", "arp_header_match", "icmpv6_header_match", "ovs_conntrack"
METER = "ovs_qos_direct_port_supported"
TUNNELS = "[agent]\ntunnel_types = vxlan\n[ovs]\nlocal_ip = 192.0.2.9\n"


def results(found):
    return {each.result for each in found}


@pytest.fixture
def underlay():
    sh("ip link add under0 mtu 1500 up type veth peer name under1")
    sh("ip link set under1 up")
    sh("ip addr add 192.0.2.9/24 dev under0")
    wait_for(lambda: "state UP" in sh("ip link show under0"))
    yield
    sh("ip link del under0")


def test_probes_pass_and_leave_the_switch_and_its_flows_as_they_were(ovs, checker):
    before = footprint(), sh("ovs-ofctl --no-stats dump-flows br-int")
    assert results(checker.run(*PORTS, *FLOWS, METER)) == {"pass"}
    assert (footprint(), sh("ovs-ofctl --no-stats dump-flows br-int")) == before


def test_the_first_bridge_of_a_switch_is_removed_with_its_datapath(ovsdb, checker):
    ovsdb.start_vswitchd()
    before = footprint()
    checker.expect("ovs_vxlan", "pass", config="[ovs]\ndatapath_type = netdev")
    assert footprint() == before


def test_probes_fail_on_a_datapath_that_the_switch_does_not_have(ovs, checker):
    before = footprint()
    found = checker.run(*PORTS, *FLOWS, METER, config="[ovs]\ndatapath_type = absent")
    assert results(found) == {"fail"}
    assert all("datapath type absent" in each.reason for each in found)
    assert footprint() == before


def test_a_port_that_the_switch_refuses_fails_with_the_switchs_reason(ovs, checker, monkeypatch):
    monkeypatch.setattr(switch, "TUNNEL_ENDS", {"remote_ip": "nowhere"})
    monkeypatch.setattr(switch, "PATCH", "unheard-of")
    found = checker.run(*PORTS, "arp_responder")
    assert [each.result for each in found] == ["fail", "fail", "fail", "pass"]
    assert "remote_ip" in found[1].reason


def test_a_flow_or_meter_that_the_switch_refuses_fails(ovs, checker):
    tables = " ".join(f"flow_tables:{n}=@full" for n in range(1, 5))
    checker.wrap(
        "ovs-ofctl",
        f"""ovs-vsctl -- --id=@full create Flow_Table flow_limit=0 overflow_policy=refuse \\
            -- set Bridge $(basename $4 .mgmt) {tables} >/dev/null
        [ $3 = add-meter ] && $REAL "$@"
        exec $REAL "$@" """,
    )
    found = checker.run(*FLOWS, METER)
    assert results(found) == {"fail"}
    assert all("TABLE_FULL" in each.reason for each in found[:-1])
    assert "METER_EXISTS" in found[-1].reason


def test_without_ovs_ofctl_a_flow_check_is_an_error_and_ports_need_no_program(ovs, checker):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", "/nonexistent")
        found = checker.run("arp_responder", "ovs_patch")
    assert [each.result for each in found] == ["error", "pass"]


def test_without_ovsdb_nothing_that_needs_it_passes(checker):
    others = "ovsdb_manager", "openflow_controller", "ovs_vswitchd_answers", "certificate_expiry"
    assert results(checker.run(*PORTS, *FLOWS, *others, "trunk_rpc_timeout")) == {"error"}
    checker.expect("ovsdb_native", "fail", "cannot reach")


def test_ovsdb_is_tried_where_the_agents_would_connect(ovs, checker):
    config = "[ovs]\novsdb_connection = tcp:127.0.0.1:16640"
    checker.expect("ovsdb_native", "fail", "refused", config)
    checker.expect("ovsdb_manager", "fail", "refused", config)
    control = ovs.directory / f"ovsdb-server.{ovs.server.pid}.ctl"
    managers = "db:Open_vSwitch,Open_vSwitch,manager_options"
    sh(f"ovs-appctl -t {control} ovsdb-server/add-remote {managers}")
    ovs.vsctl("set-manager ptcp:16640:127.0.0.1")
    wait_for(lambda: ":16640" in sh("ss -ltn"))
    checker.expect("ovsdb_native", "pass", "1 bridge", config)
    checker.expect("ovsdb_manager", "pass", "every 5 s", config)
    checker.expect("ovs_patch", "pass", ovsdb="tcp:127.0.0.1:16640")
    ovs.vsctl("set Manager ptcp:16640:127.0.0.1 inactivity_probe=1000")
    checker.expect("ovsdb_manager", "fail", "1000 ms", config)
    ovs.vsctl("set-manager tcp:127.0.0.1:16641")
    checker.expect("ovsdb_manager", "fail", "not connected")


def test_a_controller_must_be_set_connected_and_probed_not_too_often(ovs, checker):
    checker.expect("openflow_controller", "fail", "br-int has no controller")
    ovs.vsctl("set-controller br-int tcp:127.0.0.1:16633")
    checker.expect("openflow_controller", "fail", "not connected")
    ovs.vsctl("set Controller br-int inactivity_probe=1000")
    checker.expect("openflow_controller", "fail", "1000 ms")


def test_a_frozen_or_dead_vswitchd_fails(ovs, checker, monkeypatch):
    checker.expect("ovs_vswitchd_answers", "pass", "ovs-vswitchd")
    monkeypatch.setattr(channels, "_ANSWER_SECONDS", 0.3)
    with frozen(ovs.vswitchd):
        checker.expect("ovs_vswitchd_answers", "fail", "no answer")
    subprocess.run(["ovs-appctl", "exit", "--cleanup"], check=True)
    ovs.vswitchd.wait(60)
    checker.expect("ovs_vswitchd_answers", "fail", "not running")


def test_bridge_mappings_come_from_the_config_or_from_ovn(ovs, checker):
    checker.expect("bridge_mappings", "skip")
    checker.expect("bridge_mappings", "pass", "a is on br-int", "[ovs]\nbridge_mappings=a:br-int")
    checker.expect("bridge_mappings", "fail", "mean br-int", "[ovs]\nbridge_mappings=a:br-itn")
    checker.expect("bridge_mappings", "fail", "'br-int'", "[ovs]\nbridge_mappings=br-int")
    checker.expect("bridge_mappings", "fail", "twice", "[ovs]\nbridge_mappings=a:br-int,a:b")
    ovs.vsctl("set open . external_ids:ovn-remote=unix:/x external_ids:ovn-bridge-mappings=a:br-ex")
    checker.expect("bridge_mappings", "fail", "no bridge br-ex")
    ovs.vsctl("set open . external_ids:ovn-remote-probe-interval=100")
    checker.expect("ovsdb_manager", "fail", "ovn-remote is probed every 100 ms")


def test_local_ip_must_be_on_a_link_that_is_up(ovsdb, underlay, checker):
    checker.expect("local_ip", "skip")
    checker.expect("local_ip", "pass", "under0", TUNNELS)
    checker.expect("local_ip", "fail", "no interface", TUNNELS + "local_ip = 192.0.2.10")
    checker.expect("local_ip", "fail", "not an IP", TUNNELS + "local_ip = eth0")
    checker.expect("local_ip", "fail", "no local_ip", "[agent]\ntunnel_types = vxlan")
    checker.expect("underlay_mtu", "error", "unknown", TUNNELS + "local_ip = 192.0.2.10")
    sh("ip link set under0 down")
    checker.expect("local_ip", "fail", "DOWN", TUNNELS)


def test_the_underlay_must_carry_the_mtu_of_the_config_and_of_ports(ovsdb, underlay, checker):
    checker.expect("underlay_mtu", "pass", "room for 1450", TUNNELS)
    jumbo = TUNNELS + "[DEFAULT]\nglobal_physnet_mtu = 9000\n"
    checker.expect("underlay_mtu", "fail", "8950 + 50", jumbo)
    checker.expect("underlay_mtu", "pass", "room for 1450", jumbo + "[ml2]\npath_mtu = 1500")
    ovsdb.vsctl("add-br br-int -- add-port br-int tap1 -- set Interface tap1 mtu=1451")
    checker.expect("underlay_mtu", "pass", "room for 1450", TUNNELS)
    ovsdb.vsctl("set Port tap1 other_config:network_type=vxlan")
    checker.expect("underlay_mtu", "fail", "tap1 needs 1451 + 50", TUNNELS)


def test_geneve_headers_are_longer_when_ovn_controller_makes_the_tunnels(ovsdb, underlay, checker):
    settings = "ovn-remote=unix:/x", "ovn-encap-type=geneve", "ovn-encap-ip=192.0.2.9"
    ovsdb.vsctl("set open .", *(f"external_ids:{each}" for each in settings))
    checker.expect("underlay_mtu", "pass", "room for 1442 inside geneve")
    agent = TUNNELS.replace("vxlan", "geneve")
    checker.expect("underlay_mtu", "pass", "room for 1450 inside geneve", agent)


def test_an_address_on_the_loopback_is_judged_by_the_routed_link(ovsdb, underlay, checker):
    routed = TUNNELS + "local_ip = 127.0.0.1"
    checker.expect("underlay_mtu", "skip", "on lo", routed)
    sh("ip route add 198.51.100.0/24 via 192.0.2.1")
    checker.expect("underlay_mtu", "pass", "under0", routed)
    sh("ip link set under0 mtu 1400")
    checker.expect("underlay_mtu", "fail", "under0 has MTU 1400", routed)


def test_the_rpc_timeout_is_compared_with_the_largest_trunk(ovsdb, checker):
    checker.expect("trunk_rpc_timeout", "skip", "no trunk")
    ovsdb.vsctl("add-br tbr-1")
    checker.expect("trunk_rpc_timeout", "skip", "only the API knows")
    ovsdb.vsctl(" ".join(f"-- add-port tbr-1 spt-{n}" for n in range(30)))
    checker.expect("trunk_rpc_timeout", "pass", "30 subports")
    checker.expect("trunk_rpc_timeout", "fail", "of 9 s", "[DEFAULT]\nrpc_response_timeout = 9")
