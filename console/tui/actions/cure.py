"""One key opens the plan of whatever cures the row under the cursor."""

import shlex
from functools import partial

from neutop.console.tui.actions.action import Action, Host
from neutop.node.diagnosis.boots.verdict import verdict
from neutop.node.engine.state import Node
from neutop.node.model.kernel import router_id
from neutop.node.views.arp import ArpRow
from neutop.node.views.boots import BootRow, boot_of
from neutop.node.views.namespaces import NamespaceRow
from neutop.node.views.overview import FindingRow

_ARP, _RECOVER = "neutop arp repopulate", "neutop subports recover"


def _command(node: Node, row: object) -> str:
    if isinstance(row, BootRow):
        return verdict(node, boot).cure if (boot := boot_of(node, row)) else ""
    if isinstance(row, FindingRow):
        return row.cure or ""
    router = router_id(row.name) if isinstance(row, NamespaceRow) else None
    router = router_id(row.namespace) if isinstance(row, ArpRow) else router
    return f"{_ARP} {shlex.quote(router)}" if router else ""


def _why_not(node: Node, row: object) -> str | None:
    curable = _command(node, row).startswith((_ARP, _RECOVER))
    return None if curable else "neutop has no cure that it could run for this row"


def _start(host: Host, row: object) -> None:
    from neutop.commands.arp import from_api
    from neutop.commands.subports import recover, request

    options, cure = host.context.options, _command(host.feed.node, row)
    if cure.startswith(_RECOVER):
        host.operate(partial(recover.plan, options, shlex.split(cure)[3], request.Pace()))
    else:
        words = shlex.split(cure)[3:]
        routers = [word for word in words if word != "--prune"]
        host.operate(partial(from_api.plan, options, routers, prune="--prune" in words))


ACTIONS = (
    Action(
        name="repair",
        key="r",
        label="repair",
        help="Plan the cure for this finding or boot, or repair this router's ARP table",
        views=("findings", "boots", "namespaces", "arp"),
        start=_start,
        why_not=_why_not,
    ),
)
