"""The network's findings on a real OVN chassis that has a VM and its router's gateway."""

import pytest

from tests.network import watched
from tests.ovn import NEW, OLD, plug
from tests.system import neutop, sh

PORT = "5a1c0de0-1111-4222-8333-444455556666"
SOURCES = "ovsdb", "netlink", "network", "ovn-sb"
OLD_MAC, NEW_MAC = "fa:16:3e:00:00:99", "fa:16:3e:00:02:02"


def router(ovn, name, n):
    ovn.nbctl(
        f"lr-add {name} -- lrp-add {name} gw-{n} fa:16:3e:00:02:0{n} 203.0.113.{n}/24"
        f" -- lsp-add public to-{n} -- lsp-set-type to-{n} router"
        f" -- lsp-set-addresses to-{n} router"
        f" -- lsp-set-options to-{n} router-port=gw-{n} nat-addresses=router"
        f" -- lrp-set-gateway-chassis gw-{n} node-1"
        f" -- lr-nat-add {name} dnat_and_snat 203.0.113.{n}0 10.0.{n}.7"
    )


@pytest.fixture
def node(ovs, ovn):
    ovs.add_bridge("br-ex")
    sh("ip link add nic0 up type veth peer name far0")
    sh("ip link set far0 up")
    sh("ip addr add 198.51.100.1/24 dev far0")
    ovs.vsctl("add-port br-ex nic0 -- set open . external_ids:ovn-bridge-mappings=public:br-ex")
    ovn.start_controller(ovs)
    ovn.nbctl(
        "ls-add public -- lsp-add public provnet -- lsp-set-type provnet localnet"
        " -- lsp-set-addresses provnet unknown -- lsp-set-options provnet network_name=public"
    )
    router(ovn, "edge", 1)
    router(ovn, "other", 2)
    ovn.nbctl(
        "--wait=hv ls-add web -- lrp-add edge in-1 fa:16:3e:00:01:01 10.0.1.1/24"
        " -- lsp-add web up-1 -- lsp-set-type up-1 router -- lsp-set-options up-1 router-port=in-1"
        f" -- lsp-add web {PORT} -- lsp-set-addresses {PORT}",
        "fa:16:3e:00:00:07 10.0.1.7",
    )
    tap = plug(ovs, PORT)
    ovs.vsctl(f"set Interface {tap} mtu_request=1442")
    ovs.vsctl(f"wait-until Interface {tap} external_ids:ovn-installed=true")
    with watched(*SOURCES) as node:
        node.until(lambda: len(node.rows("routers", "state=here")) == 2 or node.feed.retry())
        node.healthy()
        yield node
    sh("ip link del nic0")


def learned(ovn):
    return ovn.sbctl("--bare --columns=mac find MAC_Binding ip=203.0.113.20").split()


@pytest.mark.parametrize("ovn", [NEW], indirect=True)
def test_a_stale_mac_binding_is_deleted_and_put_back(ovn, node):
    assert [row.address for row in node.rows("floating-ips")] == ["203.0.113.10", "203.0.113.20"]
    datapath = ovn.sbctl("get Port_Binding gw-1 datapath").strip()
    row = f"create MAC_Binding logical_port=gw-1 datapath={datapath}"
    ovn.stop("ovn-controller")  # Or it would correct the row, as it announces the floating IP.
    ovn.sbctl("--all destroy MAC_Binding")
    ovn.sbctl(row, "ip=203.0.113.254", f'mac="{OLD_MAC}"')  # A router outside OVN.
    ovn.sbctl(row, "ip=203.0.113.20", f'mac="{OLD_MAC}"')
    stale = node.only("mac-binding-stale", f"has {OLD_MAC}, but that address is now at {NEW_MAC}")
    assert str(stale.remedy) == "neutop restore binding 203.0.113.20"
    neutop("restore", "binding", "203.0.113.20", "--yes")
    assert learned(ovn) == []
    node.healthy()
    neutop("jobs", "undo", "--yes")
    assert learned(ovn) == [OLD_MAC]
    assert "not an IP address" in neutop("restore", "binding", "web", expect=2).stderr


@pytest.mark.parametrize("ovn", [OLD], indirect=True)
def test_flows_uplinks_gateways_and_tunnels(ovs, ovn, node):
    sh("ovs-ofctl -O OpenFlow13 del-flows br-int table=0")
    remedy = node.only("flows-missing", "br-int has no flows").remedy
    sh(f"ovs-appctl -t ovs-vswitchd {str(remedy).partition('ovs-appctl ')[2]}")
    node.healthy()
    ovs.vsctl("del-port nic0")
    node.only("no-uplink", "br-ex has no NIC")
    ovs.vsctl("add-port br-ex nic0")
    ovn.sbctl("chassis-add node-2 geneve 198.51.100.2 -- set Chassis node-2 hostname=far")
    node.until(lambda: node.rows("tunnels", "peer=far") or node.feed.retry())
    node.healthy()
    ovn.nbctl(
        "--wait=hv lrp-del-gateway-chassis gw-1 node-1 -- lrp-set-gateway-chassis gw-1 node-2"
    )
    node.only("ha-router-fault", "has its gateway on no chassis")
    ovn.nbctl(
        "--wait=hv lrp-del-gateway-chassis gw-1 node-2 -- lrp-set-gateway-chassis gw-1 node-1"
    )
    node.healthy()
    with ovn.frozen("ovn-controller"):
        ovs.vsctl(f"del-port {node.rows('tunnels')[0].name}")
        (lost,) = node.until(lambda: node.symptoms().get("tunnel-missing"))
        assert lost.subject == "chassis far"
