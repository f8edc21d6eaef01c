"""``neutop trace`` on a provider network with a bond, which the labs do not have."""

import pytest

from tests.packets import probes
from tests.packets.guests import OnlyNode
from tests.packets.site import trace, until
from tests.switch import vm_port
from tests.system import NOBODY, neutop, sh

PORT, _, MAC = vm_port(1)
QVO, GUEST, OUTSIDE = f"qvo{PORT[:11]}", "192.0.2.11", "192.0.2.1"
NODE = OnlyNode()


@pytest.fixture
def bonded(ovs):
    """A guest with the hybrid firewall's interface, and a second bridge as the physical switch."""
    for bridge in "br-ex", "physical":
        ovs.add_bridge(bridge)
    for name, ip, device in ("guest", GUEST, QVO), ("outside", OUTSIDE, "outside0"):
        sh("ip netns add", name)
        sh(f"ip link add {device} up type veth peer name eth0 netns {name}")
        sh(f"ip -n {name} addr add {ip}/24 dev eth0")
        sh(f"ip -n {name} link set eth0 up", *(("address", MAC) if name == "guest" else ()))
    for number in 0, 1:
        sh(f"ip link add nic{number} up type veth peer name far{number}")
        sh(f"ip link set far{number} up")
    ovs.vsctl("add-port physical outside0")
    for bridge, name, peer in (
        ("br-int", "int-br-ex", "phy-br-ex"),
        ("br-ex", "phy-br-ex", "int-br-ex"),
    ):
        ovs.vsctl(
            f"add-port {bridge} {name} tag=1 -- set Interface {name} type=patch options:peer={peer}"
        )
    ovs.vsctl("clear Port phy-br-ex tag")
    record = "net_uuid=net", "network_type=flat", "physical_network=physnet1", "tag=1"
    ovs.vsctl(f"add-port br-int {QVO} tag=1", *(f"other_config:{each}" for each in record))
    ovs.vsctl(f"set Interface {QVO} external_ids:iface-id={PORT} external_ids:attached-mac={MAC}")
    sh("ovs-ofctl add-flow br-int", f"table=24,in_port={QVO},arp,arp_spa={GUEST},actions=normal")
    yield ovs
    for name in "guest", "outside":
        sh("ip netns del", name)
    for name in "nic0", "nic1":
        sh("ip link del", name)


@pytest.mark.parametrize("mode", ["bond_mode=balance-tcp lacp=active", "bond_mode=active-backup"])
def test_a_bond_carries_the_packet_until_all_its_members_are_down(bonded, mode):
    bonded.vsctl(f"add-bond br-ex bond0 nic0 nic1 {mode}")
    if "lacp" in mode:
        bonded.vsctl(f"add-bond physical bond1 far0 far1 {mode}")
    else:
        bonded.vsctl("add-port physical far0 -- add-port physical far1")
    for member in "nic0", "nic1":
        until(lambda: probes.ping("/run/netns/guest", OUTSIDE))
        sh("ovs-appctl bond/set-active-member bond0", member)
        out, back = trace(NODE, PORT, OUTSIDE), trace(NODE, OUTSIDE, GUEST)
        assert (out["result"], back["result"]) == ("leaves", "delivered"), (out, back)
        assert "they are in iptables" in str(back["incomplete"])
    for member in "far0", "far1":
        sh(f"ip link set {member} down")
    until(lambda: not probes.ping("/run/netns/guest", OUTSIDE))
    until(lambda: trace(NODE, PORT, OUTSIDE)["cause"] == "link-down", 20)


def test_a_switch_that_cannot_be_asked_is_not_a_result(ovsdb):
    assert "ovs-vswitchd does not run" in neutop("trace", "a", "b", expect=3).stderr
    assert "sudo" in neutop("trace", "a", "b", expect=3, prefix=NOBODY).stderr
