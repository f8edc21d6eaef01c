"""A real packet judges ``neutop trace`` on this lab."""

from contextlib import contextmanager

from tests.lab.cloud import frozen
from tests.packets import judge, paths
from tests.packets.faults import changed
from tests.packets.quick import *  # noqa: F403
from tests.packets.quick import why
from tests.packets.site import until
from tests.packets.tenants import *  # noqa: F403
from tests.packets.tenants import own_guest, says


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
        with contextmanager(changed)(site, add, "ovs-vsctl del-port old"):
            found = judge.settled(paths.ping(site.web, guest.ip), "unknown")
    assert "have the same iface-id" in found["verdict"] and found["result"] == "unknown"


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
        with contextmanager(changed)(site, mirror, "ovs-vsctl clear Bridge br-int mirrors"):
            found = judge.settled(path, "unknown")
    assert found["result"] == "unknown" and "output port of a mirror" in found["verdict"]
