"""Resuming and undoing a repopulation: the same edits, forwards or backwards."""

from collections.abc import Mapping
from dataclasses import replace

from neutop.commands.arp import from_api
from neutop.commands.arp.edits import Edit
from neutop.commands.arp.operation import Target, boot_id, make_plan, remaining
from neutop.commands.jobs.journal import History
from neutop.commands.jobs.plan import Plan
from neutop.node.clients.netlink.neighbours import NeighbourSocket
from neutop.node.common.errors import BadInput
from neutop.node.common.options import Options

Edits = Mapping[str, Mapping[int, Edit]]


def _planned(history: History) -> Edits:
    if history.work["boot_id"] != boot_id():
        raise BadInput("the node has rebooted since that job, and its neighbour tables are new")
    stored = history.work["edits"].items()
    return {name: {i: Edit(*each) for i, each in enumerate(edits)} for name, edits in stored}


def _remaining_targets(wanted: Edits, notes: list[str]) -> list[Target]:
    targets = []
    for namespace, edits in wanted.items():
        try:
            with NeighbourSocket(namespace) as table:
                current, devices = table.read(), table.devices
        except FileNotFoundError:
            notes.append(f"{namespace} no longer exists")
            continue
        deleted = {edit.device for edit in edits.values()} - devices.keys()
        notes += [f"{device} no longer exists" for device in sorted(deleted)]
        present = {position: edit for position, edit in edits.items() if edit.device in devices}
        pending, conflicts = remaining(present, current)
        notes += [f"{e.device} {e.ip} skipped: somebody has changed it since" for e in conflicts]
        right = len(present) - len(pending) - len(conflicts)
        targets.append(Target(namespace, namespace, pending, right))
    return targets


def plan_resume(history: History, options: Options) -> Plan:
    notes: list[str] = []
    targets = _remaining_targets(_planned(history), notes)
    if not (history.work.get("from_api") and any(target.edits for target in targets)):
        return make_plan("", targets, notes)
    # A port may have been deleted since, and nothing would ever remove its entry again.
    routers = [target.namespace for target in targets]
    fresh = from_api.plan(options, routers, prune=True).work["edits"]
    confirmed = []
    for target in targets:
        wanted = {edit[:3] for edit in fresh.get(target.namespace, ())}
        edits = {position: edit for position, edit in target.edits.items() if edit[:3] in wanted}
        dropped = [edit for position, edit in target.edits.items() if position not in edits]
        notes += [f"{e.device} {e.ip} skipped: it has changed in Neutron" for e in dropped]
        confirmed.append(replace(target, edits=edits))
    return make_plan("", confirmed, notes, from_api=True)


def plan_undo(history: History, options: Options) -> Plan:
    planned, notes = _planned(history), list[str]()
    wanted: dict[str, dict[int, Edit]] = {}
    for step in history.steps:
        namespace, refused = step.intent["namespace"], (step.result or {}).get("refused", ())
        for position in () if step.undoing else step.intent["edits"]:
            if str(position) not in refused:
                wanted.setdefault(namespace, {})[position] = planned[namespace][position].reverse()
    return make_plan("", _remaining_targets(wanted, notes), notes)
