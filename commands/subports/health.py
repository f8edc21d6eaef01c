"""Checks each subport, because a trunk can be ACTIVE while all of them are broken. Pure."""

from neutop.commands.subports.watcher import Wiring
from neutop.node.model.cloud import NeutronPort

BINDING_FAILED = "its binding failed"


def is_wired(port_id: str, vlan: int, wiring: Wiring) -> bool:
    row = wiring.get(port_id) if wiring else None
    return row is not None and row.wired and row.vlan == vlan


def problem(port: NeutronPort, vlan: int, parent: NeutronPort, wiring: Wiring) -> str | None:
    row = wiring.get(port.id) if wiring else None
    if port.vif_type == "binding_failed":
        return BINDING_FAILED
    if wiring is not None and not is_wired(port.id, vlan, wiring):
        return f"wired to VLAN {row.vlan}" if row and row.wired else "not wired"
    if port.host and parent.host and port.host != parent.host:  # OVN leaves the host empty.
        return f"bound to {port.host}, not {parent.host}"
    if not port.admin_up:  # It should be DOWN, and on the dead VLAN.
        return None
    if row and row.problem:
        return row.problem
    return None if port.active else "not ACTIVE"
