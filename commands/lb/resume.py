"""Resuming and undoing ``lb apply``: the same edits, forwards or backwards."""

from contextlib import closing
from dataclasses import replace

from neutop.commands.jobs.journal import History
from neutop.commands.jobs.plan import Plan
from neutop.commands.lb.edits import Edit, Edits, remaining
from neutop.commands.lb.operation import Manner, look, make_plan
from neutop.node.clients.ovsdb.leader import LeaderClient, journal_servers
from neutop.node.clients.ovsdb.operations import NORTHBOUND
from neutop.node.common.errors import BadInput
from neutop.node.common.options import Options


def _written(history: History, *outcomes: str, undoing: bool = False) -> set[int]:
    """The positions in the steps that ended so."""
    return {
        position
        for step in history.steps
        if step.undoing == undoing and (step.result or {}).get("outcome", "unknown") in outcomes
        for position in step.intent["edits"]
    }


def _plan(history: History, options: Options, edits: Edits, *, undoing: bool = False) -> Plan:
    manner = Manner(**history.work["manner"])
    with closing(
        LeaderClient(NORTHBOUND, journal_servers(history.work["servers"], options), manner.timeout)
    ) as client:
        snapshot = look(client, edits)
    if snapshot.identity != history.work["database"]:
        raise BadInput(f"{client.remote} is not the database that this job wrote to; see --ovn-nb")
    due, left = remaining(edits, snapshot, neutron=manner.neutron)
    notes = [f"{name} is left alone: {why}" for name, why in left.items()]
    if not (due or _written(history, "committed", "unknown", undoing=undoing)):
        # Waiting wakes every chassis, and southbound has nothing of ours to catch up with.
        manner = replace(manner, wait=False)
    if manner.wait and not due:
        notes.append("no row is left to change; nb_cfg is raised, to wait for southbound again")
    return make_plan("", client, snapshot, due, manner, notes)


def plan_resume(history: History, options: Options) -> Plan:
    done, edits = _written(history, "committed"), enumerate(history.work["edits"])
    return _plan(history, options, {at: Edit(*each) for at, each in edits if at not in done})


def plan_undo(history: History, options: Options) -> Plan:
    due = _written(history, "committed", "unknown") - _written(history, "committed", undoing=True)
    edits = {at: Edit(*history.work["edits"][at]).reverse() for at in sorted(due, reverse=True)}
    return _plan(history, options, edits, undoing=True)
