"""A real packet judges ``neutop trace`` on this lab."""

import os
import signal
from pathlib import Path

from tests.lab.cloud import frozen
from tests.packets import judge, paths
from tests.packets.external import *  # noqa: F403
from tests.packets.external import breaking, change, inward
from tests.packets.quick import *  # noqa: F403
from tests.packets.quick import why
from tests.packets.site import trace, until
from tests.packets.tenants import *  # noqa: F403
from tests.packets.tenants import own_guest, says
from tests.system import sh


def test_a_network_that_is_disabled_is_named(site):
    network = site.network("disabled")
    with own_guest(site, "disabled", network) as guest:
        path, cure = paths.dhcp(guest), f"openstack network set --enable {network.id}"
        judge.assert_works(path)
        site.api.update_network(network, is_admin_state_up=False)
        try:
            until(lambda: not path.works())
            until(lambda: path.trace(api=True)["cure"] == cure)
        finally:
            site.api.update_network(network, is_admin_state_up=True)
        judge.assert_works(path)


def test_a_port_that_has_lost_its_firewall_is_open_and_that_is_said(site):
    with own_guest(site, "open") as guest:
        path = paths.connect(site.web, guest, guest.ip, 5432)
        assert judge.settled(path, "dropped")["cause"] == "security-group"
        ofport = site.node.sh(f"ovs-vsctl get Interface {guest.tap} ofport").strip()
        with frozen("ovs-agent"):
            for match in f"table=60,in_port={ofport}", f"dl_dst={guest.port.mac_address}":
                site.node.sh(f"ovs-ofctl del-flows br-int {match}")
            until(path.works)
            until(lambda: "the switch applies none" in str(path.trace(api=True)["warnings"]))


def test_a_port_that_is_bound_to_another_name_of_this_host_is_named(site):
    with own_guest(site, "misnamed") as guest:
        site.api.update_port(guest.id, binding_host_id="lab.example.org")
        said = "its host in the API is lab.example.org, not lab"
        until(lambda: said in why(guest.id, (0, 1))[0]["verdict"])


def test_a_packet_for_a_local_vm_that_goes_out_by_the_gateway_is_dropped(site):
    network = site.network("outward")
    site.router("outward", network, gateway=True, is_distributed=False)
    with own_guest(site, "outward", network) as guest:
        path = paths.ping(guest, site.db.ip)
        path.arguments = guest.id, site.db.id
        says(path, "dropped", "has no interface on its subnet and no route to it")
        assert not path.works()


def test_an_old_interface_with_a_ports_iface_id_is_named(site):
    with own_guest(site, "twice") as guest:
        add = (
            "ovs-vsctl add-port br-int old -- set Interface old type=internal"
            f" external_ids:iface-id={guest.id}"
        )
        with change(site, add, "ovs-vsctl del-port old"):
            found = judge.settled(paths.ping(site.web, guest.ip), "unknown")
    assert "have the same iface-id" in found["verdict"] and found["result"] == "unknown"


def test_protected_ports_are_not_blamed_on_flows(site):
    path = paths.ping(site.web, site.peer.ip)
    both = "; ".join(f"ovs-vsctl set Port {it.tap} protected=$to" for it in (site.web, site.peer))
    with change(site, f"to=true; {both}", f"to=false; {both}"):
        until(lambda: not path.works())
        says(path, "unknown", "between its protected ports")


def test_a_name_in_the_same_case_is_preferred(site):
    with own_guest(site, "Case") as upper, own_guest(site, "case"):
        assert upper.ip in trace(site.node, "trace-Case", "gateway", api=True)["source"]


def device_in(namespace, prefix):
    names = sh(f"ip netns exec {namespace} ls /sys/class/net").split()
    return next(name for name in names if name.startswith(prefix))


def test_a_wrong_entry_on_the_link_to_the_floating_ips_is_named(site, public):
    router = f"qrouter-{public.router.id}"
    judge.assert_works(inward(public))
    device = device_in(router, "rfp-")
    mac = sh(f"ip netns exec {router} cat /sys/class/net/{device}/address").strip()
    command = f"ip -n {router} link set {device} address"
    neighbour = sh(f"ip -n {router} neigh show dev {device}").partition("PERMANENT")[0]
    restore = f"{command} {mac}; ip -n {router} neigh replace dev {device} {neighbour}"
    with breaking(public, change(site, f"{command} 02:00:00:00:00:08", restore)) as ways:
        says(ways[0], "dropped", "but that address is at 02:00:00:00:00:08")


def test_a_floating_ip_that_two_devices_have_is_named(site, public):
    snat, path = f"snat-{public.router.id}", inward(public)
    judge.assert_works(path)
    sh(f"ip -n {snat} addr add {public.floating}/32 dev {device_in(snat, 'qg-')}")
    until(lambda: not path.works())
    says(path, "dropped", "two devices answer ARP")
    sh(path.trace()["cure"])
    judge.assert_works(path)


def test_a_floating_ip_that_the_agent_has_not_set_up_is_named(site, public):
    with own_guest(site, "late", site.api.get_network(public.port.network_id)) as guest:
        with frozen("l3-agent"):
            guest.floating = site.floating_ip(guest)
            path = inward(guest)
            assert not path.works() and path.trace(api=True)["cause"] == "floating-ip-broken"
        judge.assert_works(path)


def test_a_next_hop_that_did_not_answer_is_a_warning(site, public):
    path, arp = paths.ping(public, "203.0.113.254"), "asked for the MAC of 203.0.113.254"
    assert not path.works()
    until(lambda: arp in str(path.trace()["warnings"]))


def test_an_address_that_is_still_leased_to_another_mac_is_named(site):
    network = site.network("leased")
    with own_guest(site, "leased", network) as guest:
        path, old = paths.dhcp(guest), "fa:16:3e:de:ad:01"
        judge.assert_works(path)
        directory = Path(os.environ["LAB_DIR"], "data/neutron/dhcp", network.id)
        with frozen("dhcp-agent"):
            pid = int((directory / "pid").read_text())
            command = Path(f"/proc/{pid}/cmdline").read_text().split("\0")[:-1]
            os.kill(pid, signal.SIGKILL)
            until(lambda: ":67 " not in sh(f"ip netns exec qdhcp-{network.id} ss -Hlun"))
            (directory / "leases").write_text(f"0 {old} {guest.ip} * *\n")
            sh(f"ip netns exec qdhcp-{network.id}", *command)
            assert not path.works()
            says(path, "dropped", f"it is still leased to {old}")
            sh(path.trace()["cure"])
            judge.assert_works(path)


def test_a_port_that_a_mirror_writes_to_is_named(site):
    """The result is unknown, because a guest that already knows the MAC gets through. This comes
    last, because the mirror copies the other guests' packets too."""
    with own_guest(site, "mirrored") as guest:
        path = paths.ping(guest, site.web.ip)
        judge.assert_works(path)
        mirror = (
            f"ovs-vsctl -- --id=@p get Port {guest.tap} -- --id=@m create Mirror name=m"
            " select-all=true output-port=@p -- add Bridge br-int mirrors @m"
        )
        with change(site, mirror, "ovs-vsctl clear Bridge br-int mirrors"):
            found = judge.settled(path, "unknown")
    assert found["result"] == "unknown" and "output port of a mirror" in found["verdict"]
