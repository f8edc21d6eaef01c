"""Repairing ARP tables."""

import shlex
from typing import Any

from neutop.commands.jobs.plan import Plan
from neutop.console.tui.actions.action import Action, ActionScreen, file_field, file_path
from neutop.node.common.errors import BadInput
from neutop.widgets.form import Field

_HELP = "Repair several routers or all, prune, or use a file"


@Action("repair_many", "R", "repair many", _HELP, ("namespaces", "arp"))
def repair_many(screen: ActionScreen, row: object) -> None:
    def plan(answers: dict[str, Any]) -> Plan:
        from neutop.commands.arp import from_api, from_file

        try:
            routers = shlex.split(answers["routers"].replace(",", " "))
        except ValueError:
            raise BadInput("a quote in the list of routers is not closed") from None
        if path := file_path(answers["file"]):
            if routers:
                raise BadInput("name routers or a file, not both: the file names its namespaces")
            return from_file.plan(path, prune=answers["prune"])
        return from_api.plan(screen.context.options, routers, prune=answers["prune"])

    fields = [
        Field("routers", "Routers", "", "Names or ids, separated by spaces. Empty means all."),
        file_field("A CSV of namespace,device,ip,mac. The API is not asked."),
        Field("prune", "Prune", False, "Also remove permanent entries that are not expected."),
    ]
    screen.ask("Repopulate ARP", fields, plan)
