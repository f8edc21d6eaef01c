"""The way in and out by the uplink, on both one-node labs. A namespace is the outside."""

import json
from contextlib import contextmanager

import pytest

from tests.packets import judge, paths, probes
from tests.packets.faults import changed
from tests.packets.site import OUTSIDE, OVN, until
from tests.packets.tenants import own_guest, says
from tests.system import neutop, sh

PATH, BEYOND = "/run/netns/external", "192.0.2.8"
change = contextmanager(changed)


@pytest.fixture(scope="module")
def public(site):
    """A guest with a floating IP, behind a router of its own."""
    network = site.network("public")
    router = site.router("public", network, gateway=True)
    sh("ip netns add external")
    try:
        sh("ip link set outside netns external")
        for words in "link set outside up", "link set lo up":
            sh(f"ip -n external {words}")
        for address in f"{OUTSIDE}/24", BEYOND:
            sh(f"ip -n external addr add {address} dev outside")
        probes.complete_checksums(PATH, "outside")
        with own_guest(site, "public", network) as guest:
            guest.router, guest.floating = router, site.floating_ip(guest)
            yield guest
    finally:
        sh("ip -n external link set outside up netns 1")
        sh("ip netns del external")


def inward(guest, destination=None):
    def probe():
        sh("ip -n external neigh flush dev outside")
        return probes.tcp(PATH, guest.path, guest.floating, 80)

    return paths.Path(guest.node, ("outside", destination or guest.floating, "--tcp", 80), probe)


@contextmanager
def breaking(guest, fault):
    """Gives the ways in and out, which work before the fault and after it."""
    ways = inward(guest), paths.ping(guest, BEYOND)
    for path in ways:
        judge.assert_works(path)
    with fault:
        for path in ways:
            until(lambda path=path: not path.works())
        yield ways
    for path in ways:
        judge.assert_works(path)


def until_found(code, text):
    def is_found():
        rows = json.loads(neutop("show", "findings", "--json", "--no-api").stdout)["rows"]
        return any(row["code"] == code and text in str(row) for row in rows)

    until(is_found)


def test_the_outside_reaches_a_vm_by_its_floating_ip_and_not_by_its_private_address(site, public):
    found = judge.assert_works(inward(public, public.id))
    assert found["result"] == "delivered" and public.floating in found["destination"]
    network = site.api.get_network(public.port.network_id)
    with own_guest(site, "private", network) as guest:
        path = paths.Path(site.node, ("outside", guest.id), lambda: probes.ping(PATH, guest.ip))
        judge.assert_works(paths.ping(guest, BEYOND))
        assert not path.works() and path.trace()["result"] not in ("delivered", "leaves")
        assert "tunnel" not in path.trace()["verdict"]


def test_an_uplink_that_does_not_carry_the_network_is_named(site, public):
    fault = "ovs-vsctl set Port uplink trunks=100,200", "ovs-vsctl clear Port uplink trunks"
    with breaking(public, change(site, *fault)) as ways:
        for path in ways:
            says(path, "dropped", "it has only the trunks 100, 200")
        sh(ways[0].trace()["cure"])
        until(ways[0].works)


def test_a_bond_whose_lacp_has_no_partner_is_named(site, public):
    add = (
        "ip link add member up type veth peer name partner; ip link set partner up;"
        " ovs-vsctl del-port uplink -- add-bond br-ex bond0 uplink member lacp=active"
    )
    remove = "ovs-vsctl del-port bond0 -- add-port br-ex uplink; ip link del member"
    with breaking(public, change(site, add, remove)) as ways:
        for path in ways:
            says(path, "dropped", "the bond bond0 has no enabled member")
        until_found("no-uplink", "bond0 has no enabled member")


def test_a_provider_bridge_that_has_lost_its_flows_is_named(site, public, tmp_path):
    """Under ML2/OVS, a bridge that is made again has only a NORMAL flow."""
    saved, normal = tmp_path / "flows", "ovs-ofctl add-flow br-ex priority=0,actions=NORMAL"
    saved.write_text(sh("ovs-ofctl -O OpenFlow13 --no-stats --no-names dump-flows br-ex"))
    restore = f"ovs-ofctl -O OpenFlow13 replace-flows br-ex {saved}"
    fault = "ovs-ofctl del-flows br-ex" + ("" if OVN else f"; {normal}")
    with breaking(public, change(site, fault, restore)) as ways:
        for path in ways:
            assert judge.settled(path, "dropped")["cause"] == "flows-missing"
        if OVN:
            assert ways[0].trace()["cure"] == normal
            until_found("flows-missing", "bridge br-ex")
