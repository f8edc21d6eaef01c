"""Whether routers still exist, which hosts say that they are active, and their floating IPs."""

from collections.abc import Mapping

from neutop.node.clients.neutron.client import Json, Neutron, ignoring
from neutop.node.model.routing import FloatingIp, RouterStatus

_ROUTER = "admin_state_up", "external_gateway_info"
_FLOATING = "router_id", "floating_ip_address", "fixed_ip_address", "port_id", "status"


def read(api: Neutron, is_ha: Mapping[str, bool]) -> list[RouterStatus]:
    """``is_ha`` has the id of each router. One that this user cannot see is left out."""
    found = []
    with ignoring(403, 404):  # The cloud has no routers, or this user may not list them.
        routers = {r["id"]: r for r in api.list_by("routers", _ROUTER, "id", is_ha)}
        floating = [
            each
            for each in api.list_by("floatingips", _FLOATING, "router_id", routers)
            if each.get("status") == "ACTIVE" and each.get("port_id")
        ]
        for id, router in routers.items():
            own = tuple(
                FloatingIp(each["floating_ip_address"], each["fixed_ip_address"], each["port_id"])
                for each in floating
                if each["router_id"] == id and router.get("admin_state_up")
            )
            agents = _agents(api, id) if is_ha[id] and router.get("admin_state_up") else []
            active, standby = _hosts(agents, "active"), _hosts(agents, "standby")
            unknown = len(agents) - len(active) - len(standby)
            gateway = router.get("external_gateway_info") or {}
            snat = bool(router.get("admin_state_up") and gateway.get("enable_snat"))
            found.append(RouterStatus(id, False, active, standby, unknown, own, snat))
        if (unlisted := is_ha.keys() - routers.keys()) and api.is_admin():
            found += [RouterStatus(id, gone=True) for id in unlisted]
    return found


def _agents(api: Neutron, router: str) -> list[Json]:
    with ignoring(403, 404):
        return list(api.request("GET", f"/routers/{router}/l3-agents").get("agents", ()))
    return []


def _hosts(agents: list[Json], state: str) -> tuple[str, ...]:
    return tuple(sorted(a["host"] for a in agents if a.get("alive") and a.get("ha_state") == state))
