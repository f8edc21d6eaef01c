"""``neutop trace`` from the VM or the port under the cursor."""

from typing import Any

from neutop.console.tui.actions.action import Action, ActionScreen
from neutop.node.engine.state import Node
from neutop.node.model.switch import Port

_VIEWS = "ports", "boots", "subports", "vms"
_HELP = "Follow a packet from this VM or port, without sending it, and name what drops it"


def _ports_of(node: Node, row: Any) -> list[str]:
    if port_id := getattr(row, "port_id", None):
        return [port_id]
    if (port := node.get(Port, getattr(row, "name", None))) and port.iface_id:
        return [port.iface_id]
    server = getattr(row, "vm_id", None)
    own = (each for each in node.all(Port).values() if server and each.vm_id == server)
    return sorted(each.iface_id for each in own if each.iface_id)


def _why_not(node: Node, row: Any) -> str | None:
    if row is None:
        return "no row is under the cursor"
    return None if _ports_of(node, row) else "this is not a Neutron port"


@Action("trace", "t", "trace", _HELP, _VIEWS, _why_not, only_reads=True)
def trace(screen: ActionScreen, row: Any) -> None:
    from neutop.console.tui.tracing import TraceDialog

    screen.app.push_screen(TraceDialog(screen, _ports_of(screen.feed.node, row)))
