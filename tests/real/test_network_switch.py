"""Tags, flows, tunnels, uplinks and MTUs, on a real switch that is wired as the OVS agent does."""

import json

import pytest

from neutop.node.common.options import Options
from neutop.node.sources import discover
from neutop.node.sources.network import wiring
from tests.driver import console
from tests.network import watched
from tests.switch import vm_port
from tests.system import neutop, sh, show

NETWORK, PUBLIC = "0b0b0b0b-1111-4222-8333-444455556666", "0e0e0e0e-1111-4222-8333-444455556666"
(PORT, TAP, MAC), (_, OTHER, _), (_, OUTER, _) = map(vm_port, (1, 2, 3))
SOURCES = "ovsdb", "netlink", "network"
FLOWS = {
    "br-int": [
        "priority=0,actions=goto_table:60",
        "table=23,priority=0,actions=drop",
        "table=60,priority=1,actions=NORMAL",
        "table=71,priority=0,actions=drop",
        f"table=71,priority=65,ip,reg5=1,in_port=1,dl_src={MAC},nw_src=10.0.0.0/24,"
        "actions=ct(table=72,zone=NXM_NX_REG6[0..15])",
        "table=82,priority=70,tcp,reg5=1,ct_state=+new-est,tp_dst=22,actions=output:1",
        *(
            f"table=60,priority=100,in_port={n},"
            f"actions=set_field:{n}->reg5,set_field:{tag}->reg6,resubmit(,71)"
            for n, tag in ((1, 1), (2, 1), (3, 2))
        ),
    ],
    "br-tun": [
        "priority=0,actions=drop",
        "table=4,priority=1,tun_id=100,actions=mod_vlan_vid:1,resubmit(,10)",
        "table=22,priority=1,dl_vlan=1,actions=strip_vlan,set_tunnel:100,output:9",
    ],
}
VXLAN = (
    "add-port br-tun vxlan-1 -- set interface vxlan-1 type=vxlan ofport_request=9"
    " options:remote_ip=198.51.100.2 options:local_ip=198.51.100.1 options:key=flow"
)


def ofctl(command, *arguments):
    return sh(f"ovs-ofctl -O OpenFlow13 {command}", *arguments)


def install(bridge):
    sh(f"ovs-ofctl -O OpenFlow13 replace-flows {bridge} -", stdin="\n".join(FLOWS[bridge]))


def patch(switch, bridge, near, far, number):
    switch.vsctl(
        f"add-port br-int {near} -- set interface {near} type=patch options:peer={far}"
        f" ofport_request={number}"
        f" -- add-port {bridge} {far} -- set interface {far} type=patch options:peer={near}"
    )


@pytest.fixture
def config(ovs, tmp_path):
    """A healthy node: two VMs on a VXLAN network, and one on a flat network with a bond."""
    devices = {TAP: 1450, OTHER: 1450, OUTER: 1500, "nic0": 1500, "nic1": 1500, "under": 1500}
    for n, (name, mtu) in enumerate(devices.items()):
        sh(f"ip link add {name} up mtu {mtu} type veth peer name far{n}")
        sh(f"ip link set far{n} up")
    sh("ip addr add 198.51.100.1/24 dev under")
    tunnelled = f"net_uuid={NETWORK},network_type=vxlan,physical_network=None,segmentation_id=100"
    flat = f"net_uuid={PUBLIC},network_type=flat,physical_network=public"
    for n, tag, record in (1, 1, tunnelled), (2, 1, tunnelled), (3, 2, flat):
        port_id, name, mac = vm_port(n)
        ovs.vsctl(
            f"add-port br-int {name} tag={tag} other_config={{{record},tag={tag}}} -- set interface"
            f" {name} ofport_request={n} external_ids:iface-id={port_id}",
            f'external_ids:attached-mac="{mac}"',
        )
    for bridge in "br-tun", "br-ex":
        ovs.add_bridge(bridge)
    patch(ovs, "br-tun", "patch-tun", "patch-int", 20)
    patch(ovs, "br-ex", "int-br-ex", "phy-br-ex", 21)
    ovs.vsctl(f"{VXLAN} -- add-bond br-ex bond0 nic0 nic1")
    for bridge in FLOWS:
        install(bridge)
    path = tmp_path / "agent.ini"
    path.write_text("[ovs]\nlocal_ip=198.51.100.1\nbridge_mappings=public:br-ex,unused:br-none\n")
    yield str(path)
    for name in devices:
        sh("ip link del", name)


@pytest.fixture
def node(config):
    with watched(*SOURCES, config_files=(config,)) as node:
        assert node.symptoms() == {}
        yield node


def why(config, expect=1):
    said = neutop("why", TAP, "--json", "--config-file", config, expect=expect).stdout
    return json.loads(said)["rows"][0]


def tag_of(switch, name=TAP):
    return switch.vsctl(f"get Port {name} tag").strip()


def test_a_wrong_tag_is_named_restored_and_undone(ovs, config, node):
    ovs.vsctl(f"set Port {TAP} tag=7")
    (finding,) = node.until_rows("findings", "code=tag-wrong")
    assert "tag 7" in finding.summary and "VLAN 1" in finding.summary
    assert why(config)["cause"] == "tag-wrong"
    assert "7 -> 1" in neutop("restore", "tag", PORT, "--dry-run").stdout
    assert tag_of(ovs) == "7"
    neutop("restore", "tag", TAP, "--yes")
    assert tag_of(ovs) == "1"
    node.healthy()
    neutop("jobs", "undo", "--yes")
    assert tag_of(ovs) == "7"


def test_a_tag_is_not_written_over_the_agents_own_decision(ovs, config):
    ovs.vsctl(f"clear Port {TAP} tag")
    neutop("restore", "tag", TAP, "--yes")
    ovs.vsctl(f"set Port {TAP} tag=4095")
    assert "somebody has changed it" in neutop("jobs", "undo", "--yes").stdout
    assert "dead VLAN" in neutop("restore", "tag", TAP, "--yes", expect=2).stderr
    ovs.vsctl(f"set Port {TAP} tag=5 other_config:tag=5")
    assert "do not agree" in neutop("restore", "tag", TAP, "--yes", expect=2).stderr
    assert "no port" in neutop("restore", "tag", "tap-none", "--yes", expect=2).stderr
    assert tag_of(ovs) == "5"


def test_a_disabled_port_and_a_stopped_vm_with_an_old_tag_are_no_faults(ovs, node):
    ovs.vsctl(f"set Port {OTHER} tag=4095")
    ofctl("del-flows br-int in_port=2")
    ofctl("add-flow br-int priority=2,in_port=2,actions=drop")
    record = f"net_uuid={NETWORK},network_type=vxlan,segmentation_id=100,tag=9"
    ovs.vsctl(f"add-port br-int tap-stopped tag=9 other_config={{{record}}}")
    assert node.symptoms() == {}


def test_missing_and_stale_flows(config, node):
    ofctl("del-flows br-int in_port=1")
    node.only("flows-missing", f"port {TAP} has no flows")
    assert "flows" in neutop("wait", "port", TAP, "--timeout", "0", expect=1).stderr
    ofctl("del-flows br-int")
    node.only("flows-missing", "bridge br-int has no flows in table 0")
    install("br-int")
    neutop("wait", "port", TAP, "--timeout", "20")
    ofctl("del-flows br-tun table=4")
    node.only("flows-missing", "network 0b0b0b0b")
    install("br-tun")
    ofctl("mod-flows br-int table=60,in_port=1,actions=set_field:1->reg5,set_field:8->reg6")
    node.only("flows-stale", "VLAN 8")
    install("br-int")
    ofctl("add-flow br-int table=60,in_port=77,actions=resubmit(,71)")
    assert node.only("flows-stale", "port 77").past
    install("br-int")
    ofctl("add-flow br-int priority=2,in_port=1,actions=drop")
    sh(str(node.only("flows-stale", "drops all").remedy).removeprefix("Run: "))
    node.healthy()


def test_the_iptables_firewall_needs_no_flow_for_a_port(node):
    ofctl("del-flows br-int table=71")
    for number in 1, 2, 3:
        ofctl(f"del-flows br-int in_port={number}")
    assert node.symptoms() == {}


def test_tunnels(ovs, node):
    ovs.vsctl("del-port vxlan-1")
    node.only("tunnel-missing", "has lost 1 tunnel")
    ovs.vsctl(f"{VXLAN} -- set interface vxlan-1 options:local_ip=198.51.100.9")
    wrong = node.only("tunnel-address-wrong", "198.51.100.9 is on no interface")
    sh(str(wrong.remedy).partition("tunnel: ")[2])
    sh("ip link set under mtu 1499")
    node.only("mtu-too-small", "under has MTU 1499, but a vxlan network needs 1500")
    sh("ip link set under mtu 1500")
    ovs.vsctl("del-port patch-tun")
    node.only("tunnel-missing", "not joined to br-int")


def test_uplinks(ovs, node):
    sh("ip link set nic0 down")
    node.until_rows("uplinks", "nic=nic0 state=down bond0")
    assert node.symptoms() == {}
    sh("ip link set nic1 mtu 1400")
    node.only("mtu-too-small", "nic1 has MTU 1400")
    sh("ip link set nic1 down")
    node.only("no-uplink", "each NIC of br-ex is down")
    ovs.vsctl("del-port bond0")
    node.only("no-uplink", "br-ex has no NIC")
    sh("ip link set br-ex up")
    sh("ip addr add 203.0.113.1/24 dev br-ex")  # The host routes, as in DevStack.
    node.healthy()


def test_the_flows_of_a_port_are_those_that_ovs_ofctl_lists(config):
    ofctl(
        "packet-out br-int",
        f"in_port=1 packet=ffffffffffff{MAC.replace(':', '')}88b5 actions=table",
    )
    rows = show("port-flows", "--filter", PORT[:8])
    assert [(row["table"], row["match"], row["actions"]) for row in rows] == [
        (60, "in_port=1", "set:reg5=1 set:reg6=1 resubmit:71"),
        (
            71,
            f"eth_type=ip ip_src=10.0.0.0/24 in_port=1 eth_src={MAC} reg5=1",
            "ct(table=72,zone=reg6)",
        ),
        (82, "eth_type=ip ip_proto=tcp tcp_dst=22 ct_state=+new-est reg5=1", "output:1"),
    ]
    assert rows[0]["packets"] >= 1 and rows[2]["packets"] == 0
    counts = {r["table"]: r["flows"] for r in show("flows", "--filter", "bridge=br-int !flows=0")}
    assert counts == {0: 1, 23: 1, 60: 4, 71: 2, 82: 1}


async def test_the_console_shows_the_pages_and_restores_a_tag(ovs, config):
    ovs.vsctl(f"set Port {TAP} tag=7")
    async with console(config_files=(config,)) as screen:
        await screen.press("3", "tab", "tab")
        await screen.sees("[Flow tables]", "find the port")
        await screen.press("tab", "slash", *TAP, "enter")
        await screen.sees("[Port flows]", "in_port=1")
        await screen.press("escape", "tab", "tab")
        await screen.sees("nic1", "198.51.100.2")
        await screen.press("1", "slash", *"code=tag-wrong", "enter")
        await screen.sees(f"neutop restore tag {TAP}")
        await screen.press("r")
        await screen.sees("7 -> 1")
        await screen.press("y")
        await screen.until(lambda: tag_of(ovs) == "1")


def test_reading_the_switch_in_slices_gives_the_same(ovsdb):
    ovsdb.vsctl("add-br br-int")
    ovsdb.add_vm_ports("br-int", range(6))
    for _, name, _ in map(vm_port, range(6)):
        ovsdb.vsctl(f"set Port {name} other_config:net_uuid={NETWORK} other_config:tag=1")
        ovsdb.vsctl(f"set Interface {name} external_ids:ovn-installed=true")
    ovsdb.vsctl(f"clear Port {TAP} tag -- set Port {OTHER} tag=0")
    for cuts in wiring.Cuts(), wiring.Cuts(6, ofports=(2, 5), tags=(1, 4, 900)):
        found = wiring.read(discover(Options()), cuts)
        names = sorted(vm_port(n)[1] for n in range(6))
        assert sorted(each.port for each in found.vlans) == names
        assert sorted(found.ofports) == sorted(found.installed) == names
