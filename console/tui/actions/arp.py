"""Repairing ARP tables."""

import os
import shlex
from functools import partial
from typing import Any

from neutop.commands.arp import from_api, from_file
from neutop.commands.plan import Plan
from neutop.console.tui.actions.action import Action, Host
from neutop.node.errors import BadInput
from neutop.node.model.kernel import router_id
from neutop.node.views.arp import ArpRow, NamespaceRow
from neutop.node.views.overview import FindingRow
from neutop.widgets.form import Field


def _router(row: object) -> str | None:
    if isinstance(row, FindingRow):
        cure = row.cure or ""
        return cure.split()[-1] if cure.startswith("neutop arp repopulate ") else None
    if isinstance(row, NamespaceRow):
        return router_id(row.name)
    return router_id(row.namespace) if isinstance(row, ArpRow) else None


def _repair(host: Host, row: object) -> None:
    prune = isinstance(row, FindingRow) and "--prune" in (row.cure or "")
    host.operate(partial(from_api.plan, host.context.options, [_router(row) or ""], prune=prune))


def _choose(host: Host, row: object) -> None:
    def plan(answers: dict[str, Any]) -> Plan:
        try:
            routers = shlex.split(answers["routers"].replace(",", " "))
        except ValueError:
            raise BadInput("a quote in the list of routers is never closed") from None
        if path := answers["file"].strip():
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
        name="repair",
        key="r",
        label="repair",
        help="Repair this router's ARP table",
        views=("namespaces", "arp", "findings"),
        start=_repair,
        why_not=lambda row: None if _router(row) else "this row is not about a router's ARP table",
    ),
    Action(
        name="repair_many",
        key="R",
        label="repair many",
        help="Repair several routers or all, prune, or use a file",
        views=("namespaces", "arp"),
        start=_choose,
    ),
)
