"""``subports recover``. The agent never retries a binding call, but it makes a new one for a
subport that is removed and added again."""

from dataclasses import replace
from functools import partial

from neutop.commands.input.faults import refuse
from neutop.commands.jobs.journal import History
from neutop.commands.jobs.plan import Plan
from neutop.commands.subports import cloud, forecast, obstacles, resume
from neutop.commands.subports.attach import Scope, attach_all
from neutop.commands.subports.request import Pace
from neutop.commands.subports.target import Target
from neutop.commands.subports.work import Entry
from neutop.node.common.errors import BadInput
from neutop.node.common.options import Options


def plan(options: Options, name: str, pace: Pace) -> Plan:
    target = Target.find(options, name, pace)
    trunk, pacing = target.trunk, target.pacing
    target.require_enabled()
    _require_parent(target)
    ports = cloud.ports(target.api, trunk.vlans)
    broken = {
        Entry.of(ports[id], vlan): problem
        for id, vlan in sorted(trunk.vlans.items(), key=lambda item: item[1])
        if id in ports and (problem := target.problem(ports[id]))
    }
    notes = []
    if hidden := len(trunk.vlans) - len(ports):
        notes.append(f"{hidden:,} subports cannot be read with this account, and were not checked")
    if target.wiring is None:
        notes.append("checked only in the API; on the trunk's host, the wiring is checked too")
    if not broken and trunk.status != "ACTIVE" and pacing.binds_all_at_start:
        notes.append(
            f"no subport is broken, so the status {trunk.status} is out of date. Removing a subport"
            f" clears it, and so does restarting {pacing.agent}; {_before_restart(target)}"
        )
    stuck = obstacles.to_returning(target.api, target.parent, [ports[e.port_id] for e in broken])
    left = [resume.stays(entry, stuck[entry.port_id]) for entry in broken if entry.port_id in stuck]
    due = {entry: why for entry, why in broken.items() if entry.port_id not in stuck}
    if not due:
        refuse(left)
    work = target.work(due)
    summary = [
        f"The trunk is {trunk.status}; {len(broken):,} of {len(trunk.vlans):,} subports broken"
    ]
    if broken:
        summary.append("Each keeps its port, addresses and VLAN")
    return target.plan(
        "recover",
        f"Recover trunk {trunk.label}",
        work,
        summary=summary,
        changes=[f"add again VLAN {e.vlan} {e.label}: {why}" for e, why in due.items()],
        perform=partial(attach_all, target, work, Scope(work.entries)),
        notes=[*left, *notes],
    )


def _before_restart(target: Target) -> str:
    cost = forecast.measured(target.api.endpoint)
    return forecast.restart(len(target.trunk.vlans), cost, target.placement)


def _require_parent(target: Target) -> None:
    parent, placement = target.parent, target.placement
    if not (placement.running or parent.host):
        raise BadInput(f"trunk {target.trunk.label} is not bound to a host; boot its server first")
    target.require_agent(partial(_before_restart, target))
    if not (placement.running and placement.parent_wired):
        raise target.pacing.parent_down(parent, partial(_before_restart, target))


def plan_resume(history: History, options: Options) -> Plan:
    return resume.plan_attaching("recover", *resume.reopen(history, options))


def plan_undo(history: History, options: Options) -> Plan:
    """It breaks no subport again. It only attaches those that the job left detached."""
    target, work = resume.reopen(history, options)
    off = resume.touched(history, "detach") - target.trunk.vlans.keys()
    work = replace(work, entries=tuple(entry for entry in work.entries if entry.port_id in off))
    return resume.plan_attaching("recover", target, work, notes=["recovered subports are kept"])
