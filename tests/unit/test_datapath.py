"""Whose a connection is, and the loads that are not floods."""

import pytest

from neutop.node.clients import datapath as answers
from neutop.node.clients.netlink.conntrack import Tracked
from neutop.node.diagnosis.findings import datapath as rules
from neutop.node.engine.tables import Engine
from neutop.node.model.datapath import Connections, Gauge
from neutop.node.model.switch import Port, Rate
from neutop.node.model.timeline import Guest
from neutop.node.sources.datapath import connections
from neutop.node.sources.datapath.owners import Known, Owners

DP = "system@ovs-system"
RULES = rules.packet_flood, rules.connection_flood, rules.upcall_storm


def port(vm, tag=1, prefix="tap"):
    return Port(f"{prefix}{vm}", "br-int", tag=tag, ofport=1, iface_id=f"p{vm}", vm_id=vm)


def guest(vm, ip):
    return Guest(vm, vm, "running", 0, ips=(ip,))


def counted(known, *entries):
    sample = [(Tracked(zone, "tcp", a, b, 80, b, False), 1) for zone, a, b in entries]
    counts, zones = connections.count(sample, Owners(known, None))
    return {each.vm: each.entries for each in counts}, zones


def test_the_same_address_on_two_networks_is_two_vms():
    ports = [port("a", 1), port("b", 1), port("c", 2), port("d", 2)]
    guests = [guest(vm, f"10.0.0.{n % 2 + 1}") for n, vm in enumerate("abcd")]
    entries = (1, "10.0.0.1", "10.0.0.2"), (2, "192.0.2.1", "10.0.0.1"), (0, "10.0.0.1", "10.0.0.2")
    assert counted(Known(ports, guests), *entries)[0] == {"a": 1, "b": 1, "c": 1, "d": 0}


def test_without_addresses_only_a_vm_that_is_alone_on_its_network_is_counted():
    known = Known([port("a", 1), port("b", 1), port("c", 2)])
    counts, zones = counted(known, (1, "10.0.0.1", "192.0.2.1"), (2, "10.0.0.1", "192.0.2.1"))
    assert counts == {"c": 1}
    assert [(z.owner, z.note) for z in zones] == [(None, "100% from 10.0.0.1"), ("c", "")]


def test_behind_iptables_an_address_that_two_vms_have_is_nobodys():
    ports = [port(vm, n + 1, "qvo") for n, vm in enumerate("abc")]
    guests = [guest("a", "10.0.0.1"), guest("b", "10.0.0.1"), guest("c", "10.0.0.3")]
    entries = (4099, "10.0.0.1", "192.0.2.1"), (4100, "10.0.0.3", "192.0.2.1")
    assert counted(Known(ports, guests), *entries)[0] == {"c": 1}


def test_a_userspace_table_that_is_too_large_is_not_asked_for():
    table = Gauge("conntrack", "netdev@ovs-netdev", connections.MOST_LISTED + 1)
    with pytest.raises(connections.Unavailable, match="would delay"):
        connections.sample(lambda *command: pytest.fail("it was asked"), table)


def test_ipv6_and_an_unanswered_syn_are_read():
    line = (
        "tcp,orig=(src=fd00::1,dst=fd00::2,sport=5,dport=22),"
        "reply=(src=fd00::2,dst=fd00::1,sport=22,dport=5),zone=7,protoinfo=(state=SYN_SENT)"
    )
    expected = Tracked(7, "tcp", "fd00::1", "fd00::2", 22, "fd00::2", True)
    assert list(answers.tracked([line, "", "junk"])) == [expected]


def symptoms(*facts):
    engine = Engine()
    engine.apply([port("a"), port("b"), *facts])
    return [f"{it.subject} {it.summary}" for rule in RULES for it in rule.look(engine)]


def upcalls(rate, lost, flows):
    return (
        Gauge("upcalls", DP, rate),
        Gauge("lost_upcalls", DP, lost),
        Gauge("packets", DP, 900_000),
        Gauge("megaflows", DP, flows, 200_000, owner="vxlan-1", share=0.9),
        Port("vxlan-1", "br-tun"),
    )


@pytest.mark.parametrize(
    "facts",
    [
        pytest.param([Rate("tapa", 3e9, 1e7, 2e6, 1e5)], id="a backup"),
        pytest.param([Rate("tapa", 4e7, 3e7, 4e5, 4e5)], id="a name server"),
        pytest.param([Rate("tapa", 6e6, 3e9, 1e5, 2e6)], id="a download"),
        pytest.param(
            [Gauge("conntrack", DP, 150_000, 262_144), Connections("a", 140_000, 900)],
            id="a load balancer",
        ),
        pytest.param(upcalls(8000, 0, 60_000), id="many new connections"),
    ],
)
def test_a_busy_node_that_is_healthy_has_no_finding(facts):
    assert symptoms(*facts) == []


def test_a_flood_from_outside_names_its_target_and_one_from_here_only_its_sender():
    target, sender = Rate("tapa", 0, 6e6, 0, 1e5), Rate("tapb", 6e6, 0, 1e5, 0)
    assert symptoms(target) == ["VM a receives 100,000 packets/s of 60 bytes, with 0/s back"]
    assert symptoms(target, sender) == ["VM b sends 100,000 packets/s of 60 bytes, with 0/s back"]


def test_large_packets_are_a_flood_when_the_kernel_drops_packets():
    (said,) = symptoms(Rate("tapa", 3e9, 1e7, 2e6, 1e5), Gauge("softnet_drops", "all CPUs", 900))
    assert said.startswith("VM a sends") and said.endswith("the kernel drops 900 a second")


def test_a_storm_from_a_tunnel_names_the_tunnel():
    (said,) = symptoms(*upcalls(8000, 500, 60_000))
    assert said == "port vxlan-1 has 90% of the megaflows; 8,000 upcalls/s, 500/s lost"
