"""Makes the plan of a remedy that is an operation. Each operation is imported when it is used."""

from collections.abc import Callable
from importlib import import_module

from neutop.commands.jobs.plan import Plan
from neutop.commands.jobs.resume import OPERATIONS
from neutop.node.common.options import Options
from neutop.node.model.remedy import Remedy


def _repopulate_arp(remedy: Remedy, options: Options) -> Plan:
    from neutop.commands.arp import from_api

    routers = [remedy.target] if remedy.target else []
    return from_api.plan(options, routers, prune="prune" in remedy.options)


def _recover_subports(remedy: Remedy, options: Options) -> Plan:
    from neutop.commands.subports import recover, request

    return recover.plan(options, remedy.target, request.Pace())


def _restore(remedy: Remedy, options: Options) -> Plan:
    plan: Plan = import_module(OPERATIONS[remedy.operation]).plan(options, remedy.target)
    return plan


PLANNERS: dict[str, Callable[[Remedy, Options], Plan]] = {
    "arp-repopulate": _repopulate_arp,
    "subports-recover": _recover_subports,
    **dict.fromkeys(("restore-tag", "restore-forwarding", "restore-binding"), _restore),
}
