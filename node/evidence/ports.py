"""A Neutron port as tables show it."""

from neutop.node.common import units
from neutop.node.engine.state import Node
from neutop.node.model.cloud import NeutronPort, Router, Unlisted

NOT_FOUND = "NOT FOUND"


def describe(node: Node, port_id: str) -> tuple[str, str | None, str | None]:
    """Its name, status and addresses, as far as the API has given them."""
    port = node.get(NeutronPort, port_id)
    if port is None:
        unlisted = node.all(Unlisted)
        gone = unlisted and ("port", port_id) in unlisted and node.live("api")
        return units.short(port_id), NOT_FOUND if gone else None, None
    ips = " ".join(fixed.ip for fixed in port.fixed_ips) or None
    return port.name or units.short(port_id), port.status if node.live("api") else None, ips


def router_label(node: Node, router_id: str) -> str:
    router = node.get(Router, router_id)
    return f"router {(router and router.name) or units.short(router_id)}"
