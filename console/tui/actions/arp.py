"""Repairing ARP tables."""

import os
import shlex
from typing import Any

from neutop.commands.jobs.plan import Plan
from neutop.console.tui.actions.action import Action, Host
from neutop.node.common.errors import BadInput
from neutop.widgets.form import Field


def _choose(host: Host, row: object) -> None:
    def plan(answers: dict[str, Any]) -> Plan:
        from neutop.commands.arp import from_api, from_file

        try:
            routers = shlex.split(answers["routers"].replace(",", " "))
        except ValueError:
            raise BadInput("a quote in the list of routers is never closed") from None
        if path := answers["file"].strip():
            if routers:
                raise BadInput("name routers or a file, not both: the file names its namespaces")
            if path == "-":
                raise BadInput("the console cannot read standard input; name a file")
            return from_file.plan(os.path.expanduser(path), prune=answers["prune"])
        return from_api.plan(host.context.options, routers, prune=answers["prune"])

    fields = [
        Field(
            "routers", "Routers", "", "Names or ids, with spaces between. Leave it empty for all."
        ),
        Field(
            "file", "Or a file", "", "A CSV of namespace,device,ip,mac, to use in place of the API."
        ),
        Field("prune", "Prune", False, "Also remove permanent entries that do not belong."),
    ]
    host.ask("Repopulate ARP", fields, plan)


ACTIONS = (
    Action(
        name="repair_many",
        key="R",
        label="repair many",
        help="Repair several routers or all, prune, or use a file",
        views=("namespaces", "arp"),
        start=_choose,
    ),
)
