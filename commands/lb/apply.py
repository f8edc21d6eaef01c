"""Plans ``lb apply``. Its resume and undo are the same edits, forwards or backwards."""

from contextlib import closing
from dataclasses import replace

from neutop.commands.jobs.journal import History
from neutop.commands.jobs.plan import Plan
from neutop.commands.lb import files, northbound
from neutop.commands.lb.difference import Difference
from neutop.commands.lb.edits import Edit, Edits, remaining
from neutop.commands.lb.operation import ApplyOptions, make_plan, read_affected
from neutop.commands.lb.request import BALANCER
from neutop.node.clients.discovery import Discovery
from neutop.node.clients.ovsdb.leader import LeaderClient, journal_servers
from neutop.node.clients.ovsdb.operations import NORTHBOUND
from neutop.node.clients.ovsdb.servers import locate
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.common.options import Options


def plan(discovery: Discovery, path: str, settings: ApplyOptions, *, prune: bool = False) -> Plan:
    request = files.read(path)
    datapaths = any(kinds & {"switch", "router"} for kinds in request.listed.values())
    try:
        with closing(LeaderClient(NORTHBOUND, locate(discovery, "nb"), settings.timeout)) as client:
            snapshot = northbound.read(client, request.balancers, datapaths=datapaths)
            pruned = [
                held
                for name, kinds in request.listed.items()
                if prune and BALANCER in kinds
                for holder in snapshot.find(name)
                if holder in snapshot.holders
                for held in snapshot.holders[holder].members
            ]
            if ids := set(pruned):  # Only a load balancer's own row shows its owner.
                snapshot = northbound.read(client, request.balancers, datapaths=datapaths, ids=ids)
    except Unavailable:
        request.faults.check()
        raise
    found = Difference(request, snapshot, prune=prune, neutron=settings.neutron)
    changed = {edit.name for edit in found.edits if edit.kind == BALANCER}
    return make_plan(
        discovery,
        f"Apply the load balancers in {request.faults.name}",
        client,
        snapshot,
        dict(enumerate(found.edits)),
        settings,
        [*request.faults.notes, *found.notes()],
        right=len(request.balancers.keys() - changed),
    )


def _written(history: History, *outcomes: str, undoing: bool = False) -> set[int]:
    """The positions in the steps that had one of these outcomes."""
    return {
        position
        for step in history.steps
        if step.undoing == undoing and (step.result or {}).get("outcome", "unknown") in outcomes
        for position in step.intent["edits"]
    }


def _plan(history: History, options: Options, edits: Edits, *, undoing: bool = False) -> Plan:
    settings = ApplyOptions(**history.work["manner"])
    servers = journal_servers(history.work["servers"], options)
    with closing(LeaderClient(NORTHBOUND, servers, settings.timeout)) as client:
        snapshot = read_affected(client, edits)
    if snapshot.identity != history.work["database"]:
        raise BadInput(f"{client.remote} is not the database that this job wrote to; see --ovn-nb")
    due, left = remaining(edits, snapshot, neutron=settings.neutron)
    notes = [f"{name} is not changed: {why}" for name, why in left.items()]
    if not (due or _written(history, "committed", "unknown", undoing=undoing)):
        # Waiting wakes every chassis, and this job wrote nothing to wait for.
        settings = replace(settings, wait=False)
    if settings.wait and not due:
        notes.append("no row is left to change; nb_cfg is raised, to wait for southbound again")
    return make_plan(Discovery(options), "", client, snapshot, due, settings, notes)


def plan_resume(history: History, options: Options) -> Plan:
    done, edits = _written(history, "committed"), enumerate(history.work["edits"])
    return _plan(history, options, {at: Edit(*each) for at, each in edits if at not in done})


def plan_undo(history: History, options: Options) -> Plan:
    due = _written(history, "committed", "unknown") - _written(history, "committed", undoing=True)
    edits = {at: Edit(*history.work["edits"][at]).reverse() for at in sorted(due, reverse=True)}
    return _plan(history, options, edits, undoing=True)
