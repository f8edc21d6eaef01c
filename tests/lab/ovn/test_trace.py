"""A real packet judges ``neutop trace`` on this lab."""

from tests.packets import judge, paths
from tests.packets.quick import *  # noqa: F403
from tests.packets.quick import why
from tests.packets.site import trace, until
from tests.packets.tenants import *  # noqa: F403
from tests.packets.tenants import own_guest, says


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
