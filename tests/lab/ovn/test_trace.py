"""A real packet judges ``neutop trace`` on this lab."""

from tests.packets.quick import *  # noqa: F403
from tests.packets.quick import why
from tests.packets.site import trace, until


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
