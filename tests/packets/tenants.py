"""What tenants set up through the API, on both one-node labs. Some of it is healthy."""

from contextlib import ExitStack, contextmanager

import pytest

from tests.packets import judge, paths
from tests.packets.guests import unplug
from tests.packets.site import trace, until


@pytest.fixture
def stack():
    with ExitStack() as made:
        yield made


@pytest.fixture
def undo(stack):
    return stack.callback


@pytest.fixture
def enter(stack):
    return stack.enter_context


def unused(site, undo, name):
    """A port that reserves an address on the front network."""
    port = site.api.create_port(name=name, network_id=site.front.id)
    undo(site.api.delete_port, port)
    return port, next(it["ip_address"] for it in port.fixed_ips if ":" not in it["ip_address"])


def free_address(site):
    ports = site.api.ports(network_id=site.front.id)
    used = {fixed["ip_address"] for port in ports for fixed in port.fixed_ips}
    return min({f"10.{site.number}.0.{last}" for last in range(20, 40)} - used)


def in_guest(guest, undo, words):
    guest.ip_command(words.format("add"))
    undo(guest.ip_command, words.format("del"))


def give_pair(site, undo, prefix):
    site.api.update_port(site.peer.id, allowed_address_pairs=[{"ip_address": prefix}])
    undo(site.api.update_port, site.peer.id, allowed_address_pairs=[])


@contextmanager
def own_guest(site, name, network=None, **attributes):
    guest = site.guest(name, network or site.front, **attributes)
    try:
        site.wait()
        yield guest
    finally:
        site.guests.remove(guest)
        unplug(guest)


def says(path, result, text):
    """With credentials and without."""
    for api in False, True:
        found = {}
        try:
            until(lambda a=api, f=found: f.update(path.trace(api=a)) or text in f["verdict"], 30)
        finally:
            assert (found["result"], text in found["verdict"]) == (result, True), found["verdict"]


def test_a_virtual_ip_is_delivered_by_its_address_and_by_its_port(site, undo):
    port, ip = unused(site, undo, "vip")
    give_pair(site, undo, ip)
    in_guest(site.peer, undo, f"addr {{}} {ip}/32 dev eth0")
    assert judge.assert_works(paths.ping(site.web, ip))["result"] == "delivered"
    assert trace(site.node, site.web.id, port.id, api=True)["result"] == "delivered"


@pytest.mark.parametrize("prefix", ["10.41.0.0/26", "0.0.0.0/0"])
def test_an_address_that_a_guest_may_have_is_not_called_dropped(site, undo, prefix):
    ip = free_address(site)
    path = paths.ping(site.web, ip)
    says(path, "dropped", f"nothing answers ARP for {ip}")
    give_pair(site, undo, prefix)
    in_guest(site.peer, undo, f"addr {{}} {ip}/32 dev eth0")
    until(path.works)
    says(path, "unknown", "port security lets")


def test_a_host_route_of_the_subnet_is_followed(site, undo):
    subnet = next(it for it in site.api.subnets(network_id=site.front.id) if it.ip_version == 4)
    hop, cidr, path = free_address(site), "10.41.1.0/24", paths.ping(site.web, site.db.ip)
    undo(judge.assert_works, path)
    site.api.update_subnet(subnet, host_routes=[{"destination": cidr, "nexthop": hop}])
    undo(site.api.update_subnet, subnet, host_routes=[])
    in_guest(site.web, undo, f"route {{}} {cidr} via {hop}")
    assert not path.works()
    says(path, "dropped", f"{hop}, the next hop of the subnet's host route to {cidr}")


def test_a_router_that_is_not_at_the_subnets_gateway_is_named(site):
    network = site.network("misrouted")
    cidr = next(it.cidr for it in site.api.subnets(network_id=network.id) if it.ip_version == 4)
    port = site.api.create_port(
        network_id=network.id,
        fixed_ips=[{"subnet_id": next(site.api.subnets(network_id=network.id, cidr=cidr)).id}],
    )
    site.api.add_interface_to_router(site.edge, port=port.id)
    own = port.fixed_ips[0]["ip_address"]
    with own_guest(site, "misrouted", network) as guest:
        until(paths.ping(guest, own).works)
        path = paths.ping(guest, site.db.ip)
        assert not path.works()
        says(path, "dropped", f"it has {own}, but the subnet's gateway is")


def test_a_pair_with_a_mac_of_its_own_is_delivered(site):
    mac, ip = "00:00:5e:00:01:33", free_address(site)
    pairs = [{"ip_address": ip, "mac_address": mac}]
    with own_guest(site, "vrrp", allowed_address_pairs=pairs) as guest:
        assert judge.assert_works(paths.ping(site.web, guest.ip))["result"] == "delivered"
        for words in (
            f"link add vrrp link eth0 address {mac} up type macvlan",
            f"addr add {ip}/24 dev vrrp metric 900",
            f"rule add from {ip} table 9",
            f"route add {site.web.ip} dev vrrp table 9",
        ):
            guest.ip_command(words)
        for path in paths.ping(site.web, ip), paths.ping(guest, site.web.ip, source=ip):
            found = judge.assert_works(path)
            assert found["result"] == "delivered" and "address pair" in str(found["incomplete"])


def test_what_a_port_is_told_by_its_own_dhcp_options_is_not_checked(site):
    options = [{"opt_name": "router", "opt_value": free_address(site), "ip_version": 4}]
    with own_guest(site, "options", extra_dhcp_opts=options) as guest:
        found = paths.ping(guest, site.db.ip).trace(api=True)
    assert "the routes in the DHCP options" in str(found["incomplete"])


def test_a_broadcast_is_not_called_dropped(site):
    says(paths.ping(site.web, f"10.{site.number}.0.255"), "unknown", "broadcast address")
