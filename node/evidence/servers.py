"""Which server a port belongs to, what it is called, and whether it has left this host."""

from neutop.node.engine.state import Node
from neutop.node.model.facts import Index
from neutop.node.model.ovn import Binding
from neutop.node.model.switch import STEM, Port
from neutop.node.model.timeline import Guest, Mark

MARKS_BY_SUBJECT = Index(Mark, lambda mark: [mark.subject])
VM_PORTS_BY_STEM = Index(
    Port, lambda port: [port.iface_id[:STEM]] if port.is_vm and port.iface_id else []
)
_MARKS_BY_SERVER = Index(Mark, lambda mark: [mark.server] if mark.server else [])
_PORTS_BY_SERVER = Index(Port, lambda port: [port.vm_id] if port.is_vm and port.vm_id else [])
_GUESTS_BY_STEM = Index(Guest, lambda guest: {port[:STEM] for port in guest.ports})
_BINDINGS_BY_STEM = Index(Binding, lambda each: [each.name[:STEM]] if server_in(each) else [])
_BINDINGS_BY_SERVER = Index(Binding, lambda each: [each.device] if server_in(each) else [])
_ARRIVALS = "request", "started", "spawned", "migrated-in"


def server_in(binding: Binding) -> str:
    return binding.device if binding.owner.startswith("compute:") else ""


def servers_of(node: Node, stem: str) -> set[str]:
    """More than one if the port was moved from one server to another."""
    found = {mark.server for mark in node.find(MARKS_BY_SUBJECT, stem)}
    found.update(port.vm_id or "" for port in node.find(VM_PORTS_BY_STEM, stem))
    found.update(guest.id for guest in node.find(_GUESTS_BY_STEM, stem))
    found.update(binding.device for binding in node.find(_BINDINGS_BY_STEM, stem))
    return found - {""}


def stems_of(node: Node, server: str) -> set[str]:
    guest = node.get(Guest, server)
    found = {mark.subject for mark in node.find(_MARKS_BY_SERVER, server)}
    found.update((port.iface_id or "")[:STEM] for port in node.find(_PORTS_BY_SERVER, server))
    found.update(port[:STEM] for port in (guest.ports if guest else ()))
    found.update(binding.name[:STEM] for binding in node.find(_BINDINGS_BY_SERVER, server))
    return found


def name_of(node: Node, server: str) -> str:
    guest = node.get(Guest, server)
    return guest.name if guest else ""


def is_off(node: Node, server: str | None) -> bool:
    """ovs-vswitchd can take until its next change to notice that a stopped VM's tap is gone."""
    guest = node.get(Guest, server) if node.live("libvirt") else None
    if guest and guest.state != "unknown":
        return guest.state == "stopped"
    marks = node.find(MARKS_BY_SUBJECT, server)
    steps = [(mark.time, mark.event) for mark in marks if mark.event in (*_ARRIVALS, "stopped")]
    return max(steps, default=(0, ""))[1] == "stopped"


def departure(node: Node, server: str, stem: str) -> Mark | None:
    """The last time that the server left this host, or failed to, unless it came back since.
    The event is moved (to the host in its detail), shelved, terminated or migration-timeout."""
    marks = {*node.find(MARKS_BY_SUBJECT, server), *node.find(MARKS_BY_SUBJECT, stem)}
    found, is_gone, leaving = None, False, None
    for mark in sorted(marks, key=lambda each: (each.time, each.event != "stopped", each.event)):
        if mark.event in _ARRIVALS or (mark.event == "ofport" and is_gone):
            found, is_gone, leaving = None, False, None
        elif mark.event in ("moved", "shelved", "terminated", "migration-timeout"):
            found = mark
        elif mark.event in ("leaving", "elsewhere"):
            # Each is also logged while the VM is here, and a migration can be aborted.
            leaving = mark if mark.event == "leaving" or is_gone else None
        elif mark.event in ("stopped", "removed"):
            is_gone = True
        if leaving and is_gone:
            is_recent = mark.time - leaving.time < 3600
            if is_recent and (found is None or found.event == "migration-timeout"):
                found = leaving._replace(event="moved")
            leaving = None
    return found
