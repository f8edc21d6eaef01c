"""Faults that need a second host, and which ports each fault is blamed for."""

import pytest

from neutop.node import views
from neutop.node.diagnosis import network
from neutop.node.diagnosis.boots import lookup
from neutop.node.diagnosis.boots.statement import Verdict
from neutop.node.diagnosis.findings import network as rules
from neutop.node.diagnosis.network import floating
from neutop.node.engine.tables import Engine
from neutop.node.model.kernel import HOST, Link
from neutop.node.model.network import LocalVlan, Physnet, Tunnel, Underlay
from neutop.node.model.ovn import LogicalRouter, RouterPort
from neutop.node.model.packet import is_from_mac
from neutop.node.model.routing import Device, DhcpServer, FloatingIp, NatRule, RouterStatus, Routing
from neutop.node.model.status import Clock, Health
from neutop.node.model.switch import Bridge, Port
from neutop.node.model.trace import Reach
from neutop.node.queries import now
from neutop.node.queries.why import Answer
from neutop.node.redact import Redactor
from neutop.node.views.listing import Listing
from tests.switch import vm_port

RED, BLUE = vm_port(1), vm_port(2)
ROUTER = "qrouter-r1"
INNER, HA = Device("qr-1", True, ("10.0.0.1/24",)), Device("ha-1", True, ("169.254.192.1/18",))
MASTER = Device("ha-1", True, ("169.254.192.1/18", "169.254.0.1/24"))


def node_with(*facts):
    """Two VMs on two networks. The router and the DHCP server are on the red one."""
    engine = Engine()
    engine.apply([Clock(1000), *(Health(s, "live", 0) for s in ("ovsdb", "network", "api"))])
    engine.apply([Underlay((), "local_ip", "mappings", "br-tun", True), Link(HOST, "lo")])
    for tag, (name, (port_id, tap, mac)) in enumerate({"red": RED, "blue": BLUE}.items(), 1):
        port = Port(tap, "br-int", tag=tag, ofport=tag, iface_id=port_id, mac=mac)
        engine.apply([port, LocalVlan(tap, name, "vxlan", "", tag, tag, tag)])
    own = Port("qr-1", "br-int", "internal", 1, 9, iface_id="gateway")
    engine.apply([own, LocalVlan("qr-1", "red", "vxlan", "", 1, 1, 1), *facts])
    return engine


def codes(engine, port):
    (boot,) = lookup.latest_boots(engine.node, port[0])
    return [cause.code for cause in network.faults_of(engine.node, boot)]


HOSTS = ((RED[2], "10.0.0.7"),)
GATEWAY = Device("qg-1", True, ("203.0.113.2/24",))
DNAT = NatRule("DNAT", "203.0.113.7", "10.0.0.7", False, "-d 203.0.113.7/32 -j DNAT")
OF_RED = {
    "forwarding-off": [Routing(ROUTER, (INNER,), ("net.ipv4.ip_forward",))],
    "tag-wrong": [
        Routing(ROUTER, (INNER,), ()),
        Port("qr-1", "br-int", "internal", 7, 9, iface_id="gateway"),
        LocalVlan("qr-1", "red", "vxlan", "", 1, 1, 7),
    ],
    "dhcp-not-running": [DhcpServer("qdhcp-red", (INNER,), frozenset(), False, False, 0, ())],
    "floating-ip-broken": [
        Routing(ROUTER, (INNER, GATEWAY), (), (DNAT,)),
        DhcpServer("qdhcp-red", (INNER,), frozenset([67]), False, False, 0, HOSTS),
    ],
    "ha-router-fault": [
        Routing(ROUTER, (INNER, MASTER), (), vrrp=True),
        RouterStatus("r1", active=("net-1", "net-2")),
    ],
    "mtu-too-small": [Link(ROUTER, "qr-1", mtu=1450), Link(HOST, RED[1], mtu=1400)],
    "no-uplink": [
        LocalVlan(RED[1], "red", "flat", "secret-net", None, 1, 1),
        Physnet("secret-net", "br-ex"),
        Bridge("br-ex", "system"),
    ],
}


@pytest.mark.parametrize("code", OF_RED)
def test_a_fault_is_blamed_only_for_the_ports_that_it_cuts_off(code):
    engine = node_with(*OF_RED[code])
    assert (codes(engine, RED), codes(engine, BLUE)) == ([code], [])


@pytest.mark.parametrize(
    ("status", "said"),
    [
        (RouterStatus("r1", active=("a",), standby=("b",)), []),
        (RouterStatus("r1", standby=("b",), unknown=1), []),
        (RouterStatus("r1", standby=("a", "b")), ["is active on no host"]),
        (RouterStatus("r1", active=("a", "c"), standby=("b",)), ["is active on a and c"]),
    ],
)
def test_no_master_is_claimed_only_if_every_host_has_reported(status, said):
    engine = node_with(Routing(ROUTER, (HA,), (), vrrp=True), status)
    assert [it.summary for it in rules.ha_router_fault.look(engine)] == said


def test_a_tap_that_kept_a_larger_mtu_is_judged_by_its_networks():
    underlay = Underlay(("198.51.100.1",), "local_ip", "", "br-tun", True)
    facts = [underlay, Link(HOST, "eth0", addresses=("198.51.100.1/24",)), Link(HOST, RED[1])]
    facts.append(Tunnel("vxlan-1", "vxlan", "", "198.51.100.2"))
    assert len(list(rules.mtu_too_small.look(node_with(*facts)))) == 1
    assert not list(rules.mtu_too_small.look(node_with(*facts, Link(ROUTER, "qr-1", mtu=1450))))


def test_a_gateway_shows_the_bfd_state_of_the_tunnel_to_its_chassis():
    gateway = RouterPort("lrp-1", ("203.0.113.2/24",), True, "net-1", "198.51.100.2")
    tunnel = Tunnel("ovn-1", "geneve", "", "198.51.100.2", "down")
    engine = node_with(LogicalRouter("neutron-r1", "edge", 0, (gateway,)), tunnel)
    assert [row.state for row in Listing(engine, views.named("routers"))] == ["on net-1, BFD down"]
    assert [it.subject for it in rules.tunnel_down.look(engine)] == ["the tunnel to 198.51.100.2"]


def test_redaction_leaves_no_address_and_no_physical_network():
    engine = node_with(*OF_RED["floating-ip-broken"], *OF_RED["no-uplink"])
    text = repr(Redactor().node(engine.node))
    assert [
        word for word in ("203.0.113.7", "10.0.0.7", RED[2], "secret-net") if word in text
    ] == []


@pytest.mark.parametrize(("wanted", "found"), [("10.0.0.4", 0), ("10.0.0.5", 1)])
def test_a_floating_ip_is_translated_to_the_address_that_the_api_has(wanted, found):
    rules = tuple(NatRule(it, "192.0.2.9", "10.0.0.4", False, it) for it in ("DNAT", "SNAT"))
    gateway = Device("qg-1", True, ("192.0.2.2/24", "192.0.2.9/32"))
    status = RouterStatus("r1", floating=(FloatingIp("192.0.2.9", wanted, RED[0]),))
    engine = Engine()
    engine.apply([Health("api", "live", 0), Routing(ROUTER, (INNER, gateway), (), rules), status])
    faults = list(floating.broken(engine.node))
    assert len(faults) == found
    for fault in faults:
        assert fault.summary.startswith("is translated to 10.0.0.4, but the API has 10.0.0.5")
        assert fault.reading == ("router-status", "r1")


@pytest.mark.parametrize(("cause", "wins"), [("dhcp-no-lease", False), ("tag-wrong", True)])
def test_a_dropped_packet_comes_before_a_symptom_that_it_can_cause(cause, wins):
    answer = Answer("p", "web", Verdict(cause, "It came up.", is_present=True))
    judged = now.with_checks(answer, [Reach("DHCP", "dropped", "link-down", "eth0 is down")])
    assert judged.verdict.cause == (cause if wins else "link-down")


def test_an_address_of_slaac_is_known_by_its_mac():
    mac = "fa:16:3e:59:2f:82"
    addresses = "fd00::f816:3eff:fe59:2f82", "fd00::f816:3eff:fe59:2f83", "fd00::/64", "10.0.0.4"
    assert [is_from_mac(ip, mac) for ip in addresses] == [True, False, False, False]
