"""Judges each subport by itself, since a trunk can be ACTIVE with all of them dead. Pure."""

from collections.abc import Mapping

from neutop.commands.subports.cloud import Port
from neutop.node.views.subports import SubportRow

BINDING_FAILED = "its binding failed"

Wiring = Mapping[str, SubportRow] | None
"""None where the trunk's switch cannot be seen."""


def is_wired(port_id: str, vlan: int, wiring: Mapping[str, SubportRow]) -> bool:
    row = wiring.get(port_id)
    return row is not None and row.wired and row.vlan == vlan


def problem(port: Port, vlan: int, parent: Port, wiring: Wiring) -> str | None:
    row = wiring.get(port.id) if wiring else None
    if port.vif_type == "binding_failed":
        return BINDING_FAILED
    if wiring is not None and not is_wired(port.id, vlan, wiring):
        return f"wired to VLAN {row.vlan}" if row and row.wired else "not wired"
    if port.host and parent.host and port.host != parent.host:  # OVN leaves the host empty.
        return f"bound to {port.host}, not {parent.host}"
    if not port.admin_up:  # It is meant to be DOWN, and on the dead VLAN.
        return None
    if row and row.problem:
        return row.problem
    return None if port.active else "not ACTIVE"
