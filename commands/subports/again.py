"""What resuming and undoing share: what a job did, and a plan for what it lacks."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from neutop.commands.journal import History, Step
from neutop.commands.plan import Plan
from neutop.commands.subports import cloud, health
from neutop.commands.subports.api import Api
from neutop.commands.subports.job import attach_all
from neutop.commands.subports.stock import Stock
from neutop.commands.subports.target import Target
from neutop.commands.subports.work import Work
from neutop.node.errors import BadInput
from neutop.node.options import Options


def reopen(history: History, options: Options) -> tuple[Target, Work]:
    work, api = Work.load(history.work), Api(options)
    target = Target.of(options, api, cloud.trunk(api, work.trunk_id), work.pace)
    target.require_enabled()
    return target, work


def touched(history: History, action: str) -> set[str]:
    """The ports that the job did that to, or may have."""
    steps = [s for s in history.steps if not s.undoing and s.intent["action"] == action]
    return {id for s in steps if "refused" not in (s.result or ()) for id in s.intent["names"]}


def plan_attaching(
    operation: str,
    target: Target,
    work: Work,
    steps: Sequence[Step] = (),
    notes: Iterable[str] = (),
) -> Plan:
    """Whatever of the work is not yet attached and up."""
    made, notes = Stock(target.api, work), list(notes)
    made.look(target.trunk.vlans)
    ports = cloud.ports(target.api, filter(None, map(made.port_id, work.entries)))
    holders = {vlan: id for id, vlan in target.trunk.vlans.items()}
    changes, faults = [], []
    for entry in work.entries:
        id, name = made.port_id(entry), f"VLAN {entry.vlan} {entry.label}"
        if entry.port_id and id not in ports:
            notes.append(f"{name} is left out: its port has been deleted")
            work = replace(work, entries=tuple(each for each in work.entries if each != entry))
        elif (
            holders.get(entry.vlan, id) != id
            or target.trunk.vlans.get(id, entry.vlan) != entry.vlan
        ):
            faults.append(f"{name}: somebody has since used its VLAN or its port; free that first")
        elif id not in target.trunk.vlans:
            changes.append(f"attach {name}")
        elif target.site.running and (
            problem := health.problem(ports[id], entry.vlan, target.parent, target.site.wiring)
        ):
            changes.append(f"await or add again {name}: {problem}")
    if faults:
        raise BadInput(*faults[:50])
    summary = [f"{len(work.entries) - len(changes):,} in place, {len(changes):,} to go"]
    perform = partial(attach_all, target, work, steps)
    return target.plan(
        operation, "", work, summary=summary, changes=changes, perform=perform, notes=notes
    )
