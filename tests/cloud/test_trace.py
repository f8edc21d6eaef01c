"""A real packet judges ``neutop trace``, on nodes with containers, TLS and no credentials."""

import json
import sys
from contextlib import contextmanager

import pytest

from tests.cloud.nodes import NODES
from tests.packets import faults_ovn, faults_ovs, judge, paths
from tests.packets.faults import FAULTS
from tests.packets.site import OUTSIDE, OVN, Site, trace, until

REACH = """
import json, sys
from neutop.node.clients.discovery import Discovery
from neutop.node.common.options import Options
from neutop.node.feed.live import LiveFeed
from neutop.node.queries import reach
discovery = Discovery(Options())
check = reach.check if sys.argv[1] == "port" else reach.check_other
found = check(LiveFeed([], discovery.clock), discovery, sys.argv[2])
print(json.dumps([[each.what, each.result, each.cause, each.text] for each in found]))
"""


@pytest.fixture(scope="module")
def site(cloud):
    made = Site(cloud, list(NODES.values()), "trace", 41)
    try:
        yield made.build()
    finally:
        made.remove()


def reach(node, word, kind="port"):
    return json.loads(node.sh(f"{sys.executable} -c", REACH, kind, word))


HEALTHY = {
    "one network": lambda s: (paths.ping(s.web, s.peer.ip), "delivered"),
    "one network, IPv6": lambda s: (paths.ping(s.web, s.peer.ip6), "delivered"),
    "routed": lambda s: (paths.connect(s.web, s.db, s.db.ip, 80), "delivered"),
    "routed, IPv6": lambda s: (paths.ping(s.db, s.web.ip6), "delivered"),
    "gateway": lambda s: (paths.ping(s.web, "10.41.0.1"), "delivered"),
    "gateway, IPv6": lambda s: (paths.ping(s.web, "fd00:41:1::"), "delivered"),
    "largest packet": lambda s: (paths.ping(s.web, s.far.ip, s.front.mtu), "leaves"),
    "routed to another node": lambda s: (paths.ping(s.db, s.far.ip), "leaves"),
    "SNAT": lambda s: (paths.ping(s.db, OUTSIDE), "leaves"),
    "from a floating IP": lambda s: (paths.ping(s.web, OUTSIDE), "leaves"),
    "to a floating IP": lambda s: (paths.from_outside(s.web, s.floating), "delivered"),
    "to a floating IP of a central router": lambda s: (
        paths.from_outside(s.other, s.other.floating),
        "delivered",
    ),
    "between floating IPs": lambda s: (paths.ping(s.other, s.floating), "delivered"),
    "DHCP": lambda s: (paths.dhcp(s.web), "delivered"),
    "DHCP of a subport": lambda s: (paths.dhcp(*s.trunked, 100), "delivered"),
    "from a trunk's parent": lambda s: (paths.ping(s.trunked[0], s.db.ip), "delivered"),
}


@pytest.mark.parametrize("name", HEALTHY)
def test_a_path_that_works_is_not_dropped(site, name):
    path, result = HEALTHY[name](site)
    assert judge.assert_works(path)["result"] == result
    assert path.trace(api=True)["result"] == result


def test_the_trace_goes_on_at_the_node_that_it_leaves_for(site):
    first = trace(site.node, site.web.ip, site.far.ip, "--tcp", 81)
    assert first["result"] == "leaves" and "198.51.100.12" in first["verdict"]
    assert not paths.connect(site.web, site.far, site.far.ip, 81).works()
    assert trace(site.far.node, site.web.ip, site.far.ip, "--tcp", 81)["cause"] == "security-group"
    assert trace(site.far.node, site.web.ip, site.far.ip, "--tcp", 80)["result"] == "delivered"
    assert trace(site.far.node, site.db.ip, site.far.ip, "--tcp", 80)["result"] == "delivered"


def test_credentials_give_names(site):
    found = trace(site.node, "trace-web", "trace-db", "--tcp", 5432, api=True)
    assert [row["place"] for row in found["rows"]] == ["trace-web", "router trace-edge", "trace-db"]
    assert found["cure"] == (
        "openstack security group rule create trace-db-group --protocol tcp --dst-port 5432"
        f" --remote-ip {site.web.ip}/32"
    )


def test_a_healthy_vm_is_never_cut_off(site):
    until(paths.from_outside(site.web, site.floating).works)
    assert [each[1] for each in reach(site.node, site.web.id)] == ["delivered"] * 4 + ["leaves"]
    assert reach(site.node, site.floating, "other")[0][1] == "delivered"
    for word in site.edge.id, site.front.id:
        assert reach(site.node, word, "other")[0][:2] == ["gateway", "delivered"]
    no_dhcp = site.network("static")
    for subnet in no_dhcp.subnet_ids:
        site.api.update_subnet(subnet, is_dhcp_enabled=False)
    unfiltered = site.cloud.port("open", site.front, is_port_security_enabled=False)
    closed = site.guest("closed", site.front)
    site.floating_ip(closed)
    for rule in site.api.security_group_rules(
        security_group_id=site.groups[closed.id].id, direction="ingress"
    ):
        site.api.delete_security_group_rule(rule)
    odd = [site.alone, site.guest("static", no_dhcp), site.plug(unfiltered), closed, site.far]
    site.wait()
    for guest in odd:
        until(lambda guest=guest: "dropped" not in (e[1] for e in reach(guest.node, guest.id)), 30)
        print(guest.port.name, *reach(guest.node, guest.id), sep="\n   ")


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_named_until_it_is_cured(site, name):
    judge.assert_fault_is_named(site, name)


def test_missing_snat_is_a_drop_if_the_api_wants_snat_and_else_a_warning(site):
    path = paths.ping(site.beside_other, OUTSIDE)
    assert not judge.assert_works(path)["warnings"]
    with contextmanager((faults_ovn if OVN else faults_ovs).without_snat)(site):
        until(lambda: not path.works())
        found = path.trace(api=True)
        assert (found["result"], found["cause"]) == ("dropped", "router-broken"), found["verdict"]
        assert "does not translate" in path.trace()["warnings"][0]
        if not OVN:
            shown = "show", "findings", "--filter", "code=router-broken"
            until(lambda: "no SNAT rule" in site.node.neutop_with_api(*shown).stdout)
    judge.assert_works(path)


@pytest.mark.skipif(OVN, reason="only DVR has such rules")
def test_a_distributed_router_without_its_rule_for_snat_is_broken(site):
    path = paths.ping(site.db, OUTSIDE)
    judge.assert_works(path)
    with contextmanager(faults_ovs.without_dvr_rule)(site):
        until(lambda: not path.works())
        found = path.trace(api=True)
        assert (found["result"], found["cause"]) == ("dropped", "router-broken"), found["verdict"]
    judge.assert_works(path)


@pytest.fixture(scope="module")
def three_guests(site):
    site.api.update_port(site.peer.id, allowed_address_pairs=[])  # A new port can get that address.
    networks = site.front, site.front, site.back
    guests = [site.guest(f"random-{n}", network) for n, network in enumerate(networks)]
    site.wait()
    return guests


@pytest.mark.parametrize("seed", range(3))
def test_random_security_groups_agree_with_real_packets(site, three_guests, seed):
    delivered = judge.assert_random_groups_agree(site, three_guests, seed, 25)
    assert 0 < delivered < 25, "the probes must have both results"
