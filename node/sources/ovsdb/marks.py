"""The steps of a boot that show in OVSDB as it happens."""

from neutop.node.model.switch import STEM, Port
from neutop.node.model.timeline import Mark


def marks_between(old: Port | None, new: Port | None, now: float) -> list[Mark]:
    port = new or old
    if port is None or port.iface_id is None:
        return []
    if port.name.startswith("spt-"):
        if old:
            return []
        evidence = f"ovsdb: {port.name} added"
        return [Mark(port.bridge, "subport", now, evidence, detail=port.iface_id[:STEM])]
    if not port.is_vm:
        return []
    before = old if old and old.iface_id == port.iface_id else None
    steps = []
    if new is None:
        steps.append(("removed", "removed"))
    elif not before:
        steps.append(("added", f"added to {port.bridge}"))
    before = before or Port(port.name, port.bridge)
    if port.ofport == -1 and before.ofport != -1:
        gone = "removed" if before.has_ofport else "no-device"
        steps.append((gone, "has no device"))
    if port.has_ofport and not before.has_ofport:
        steps.append(("ofport", f"has ofport {port.ofport}"))
    if port.is_tagged and not before.is_tagged:
        steps.append(("tagged", f"has VLAN {port.tag}"))
    if port.trunk_id and not before.trunk_id:
        steps.append(("wired", f"lists {len(port.subport_ids)} wired subports"))
    if port.installed and not before.installed:
        steps.append(("installed", "is ovn-installed"))
    aliases = " ".join(filter(None, (port.name, port.vm_id, port.mac)))
    stem, prefix = port.iface_id[:STEM], f"ovsdb: {port.name} "
    server = port.vm_id or ""
    return [
        Mark(stem, event, now, prefix + text, port.iface_id, port.bridge, aliases, "", server)
        for event, text in steps
    ]
