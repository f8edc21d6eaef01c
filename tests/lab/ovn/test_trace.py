"""A real packet judges ``neutop trace`` on this lab."""

from tests.packets import judge, paths
from tests.packets.external import *  # noqa: F403
from tests.packets.external import BEYOND, change, inward
from tests.packets.quick import *  # noqa: F403
from tests.packets.quick import why
from tests.packets.site import OUTSIDE, trace, until
from tests.packets.tenants import *  # noqa: F403
from tests.packets.tenants import give_pair, own_guest, says, unused
from tests.system import sh


def test_why_names_a_wrong_or_shared_iface_id_and_another_chassis(site):
    db, peer = site.db, site.peer

    def says(guest, text):
        until(lambda: text in why(guest.id, (0, 1), "--no-api")[0]["verdict"])
        why(guest.id, 1, "--no-api")

    change = f"ovs-vsctl set Interface {db.tap} external_ids:iface-id"
    try:
        site.node.sh(f"{change}={peer.id}")
        says(peer, "both have its iface-id")
        assert trace(site.node, site.web.id, peer.ip)["result"] == "unknown"
    finally:
        site.node.sh(f"{change}={db.id}")
    try:
        site.api.update_port(db.id, binding_host_id="elsewhere")
        says(db, "its requested chassis is elsewhere")
    finally:
        site.api.update_port(db.id, binding_host_id=site.node.name)


def test_a_disabled_port_of_a_router_is_named_from_both_sides(site, undo):
    ports = site.api.ports(device_id=site.edge.id, network_id=site.back.id)
    port = next(it for it in ports if ":" not in it.fixed_ips[0]["ip_address"])
    there, back = paths.ping(site.web, site.db.ip), paths.ping(site.db, site.web.ip)
    undo(judge.assert_works, there)
    site.api.update_port(port, is_admin_state_up=False)
    undo(site.api.update_port, port, is_admin_state_up=True)
    for path in there, back:
        until(lambda path=path: not path.works())
        says(path, "dropped", f"its port on network {site.back.name} is disabled")
        assert path.trace()["cure"] == f"openstack port set --enable {port.id}"


def test_a_disabled_gateway_port_is_named_for_a_floating_ip(site, enter):
    network = site.network("floating")
    router = site.router("floating", network, gateway=True)
    ip = site.floating_ip(enter(own_guest(site, "floating", network)))
    (port,) = site.api.ports(device_id=router.id, device_owner="network:router_gateway")

    def cure():
        return trace(site.node, "outside", ip, api=True)["cure"]

    until(lambda: trace(site.node, "outside", ip)["rows"][-1]["direction"] == "reply")
    site.api.update_port(port, is_admin_state_up=False)
    until(lambda: cure() == f"openstack port set --enable {port.id}")


def test_a_virtual_ip_that_no_guest_has_claimed_is_not_delivered(site, undo):
    _, ip = unused(site, undo, "unclaimed")
    give_pair(site, undo, ip)
    path = paths.ping(site.web, ip)
    says(path, "unknown", f"no VM is known to have {ip}")
    assert not path.works()


def test_a_default_route_that_is_lost_is_named(site, public):
    path, route = paths.ping(public, BEYOND), f"neutron-{public.router.id} 0.0.0.0/0"
    judge.assert_works(path)
    fault = f"ovn-nbctl lr-route-del {route}", f"ovn-nbctl lr-route-add {route} {OUTSIDE}"
    with change(site, *fault):
        until(lambda: not path.works())
        says(path, "dropped", "default route")
        until(lambda: why(public.id, (0, 1))[0]["cause"] == "router-broken")
    judge.assert_works(path)


def test_a_floating_ip_that_is_translated_to_another_vm_is_named(site, public):
    path = inward(public)
    judge.assert_works(path)
    row = sh(f"ovn-nbctl --bare --columns _uuid find NAT external_ip={public.floating}").strip()
    with own_guest(site, "former", site.api.get_network(public.port.network_id)) as former:
        moves = (f"ovn-nbctl set NAT {row} logical_ip={it.ip}" for it in (former, public))
        with change(site, *moves):
            until(lambda: not path.works())
            says(path, "dropped", "but is translated to this port")
    judge.assert_works(path)


def test_a_reply_that_goes_out_by_the_gateway_is_dropped(site, public):
    """A second router is behind the first, which has no route back to it."""
    network = site.network("inner")
    inner = site.router("inner", network)
    subnet = next(site.api.subnets(network_id=public.port.network_id, ip_version=4))
    port = site.api.create_port(network_id=subnet.network_id, fixed_ips=[{"subnet_id": subnet.id}])
    site.api.add_interface_to_router(inner, port=port.id)
    with own_guest(site, "inner", network) as guest:
        path = paths.ping(guest, public.ip)
        until(lambda: not path.works() and "no route back" in path.trace()["verdict"])
        says(path, "dropped", f"it has no route back to {guest.ip}")


def test_a_metadata_namespace_that_has_lost_its_address_is_a_fault(site):
    namespace = f"ip -n ovnmeta-{site.back.id}"
    until(lambda: trace(site.node, site.db.id, "metadata")["result"] == "delivered")
    _, device, _, cidr = sh(f"{namespace} -o addr show to 10.41.1.0/24").split()[:4]
    with change(site, *(f"{namespace} addr {verb} {cidr} dev {device}" for verb in ("del", "add"))):
        assert why(site.db.id, 1)[0]["cause"] == "metadata-missing"


def test_dhcp_that_is_turned_off_for_one_port_is_no_fault(site):
    options = [{"opt_name": "dhcp_disabled", "opt_value": "true", "ip_version": 4}]
    with own_guest(site, "static", extra_dhcp_opts=options) as guest:
        path = paths.dhcp(guest)
        assert not path.works() and "dhcp_disabled" in path.trace(api=True)["verdict"]
        until(lambda: why(guest.id, (0, 1))[1]["DHCP"] == "not applicable")
