"""One key opens the plan of the remedy for the row under the cursor."""

from functools import partial

from neutop.commands import remedies
from neutop.console.tui.actions.action import Action, ActionScreen
from neutop.node.backends.ml2_ovs.arp import ArpRow
from neutop.node.diagnosis.boots.table import BootRow, boot_of
from neutop.node.engine.state import Node
from neutop.node.model.kernel import router_id
from neutop.node.model.remedy import NO_REMEDY, Remedy, repopulate_arp
from neutop.node.model.routing import Routing
from neutop.node.queries import why
from neutop.node.views.namespaces import NamespaceRow
from neutop.node.views.overview import FindingRow, finding_of
from neutop.node.views.routers import RouterRow

_HELP = "Plan the remedy for this finding or boot, or repair this router's ARP table"


def _remedy_for(node: Node, row: object) -> Remedy:
    match row:
        case BootRow() if boot := boot_of(node, row):
            return why.explain(node, boot).verdict.remedy
        case FindingRow() if finding := finding_of(node, row):
            return finding.remedy
        case RouterRow(name=name) if (routing := node.get(Routing, name)) and routing.off:
            return Remedy("", "restore-forwarding", name)
        case NamespaceRow(name=name) | ArpRow(namespace=name) if router := router_id(name):
            return repopulate_arp(router)
    return NO_REMEDY


def _why_not(node: Node, row: object) -> str | None:
    can_run = _remedy_for(node, row).operation in remedies.PLANNERS
    return None if can_run else "neutop has no remedy that it can run for this row"


@Action(
    "repair", "r", "repair", _HELP, ("findings", "boots", "namespaces", "arp", "routers"), _why_not
)
def repair(screen: ActionScreen, row: object) -> None:
    remedy = _remedy_for(screen.feed.node, row)
    screen.operate(partial(remedies.PLANNERS[remedy.operation], remedy, screen.context.options))
