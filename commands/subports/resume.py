"""What resuming and undoing share: what a job did, and a plan for what remains."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from neutop.commands.input.faults import refuse
from neutop.commands.jobs.journal import History
from neutop.commands.jobs.plan import Plan
from neutop.commands.subports import cloud, obstacles
from neutop.commands.subports.api import JobApi
from neutop.commands.subports.attach import Scope, attach_all
from neutop.commands.subports.resources import JobResources
from neutop.commands.subports.target import Target
from neutop.commands.subports.work import Entry, Work
from neutop.node.common.options import Options
from neutop.node.model.cloud import NeutronPort, Trunk

_GRACE = 15.0
_DELETED = "its port has been deleted"


def reopen(history: History, options: Options) -> tuple[Target, Work]:
    work, api = Work.load(history.work), JobApi(options)
    wait_for_writes_in_doubt(api, work, history)
    target = Target.of(options, api, cloud.trunk(api, work.trunk_id), work.pace)
    target.require_enabled()
    return target, work


def wait_for_writes_in_doubt(api: JobApi, work: Work, history: History) -> None:
    """The server continues a request after its sender has died. The plan must show the result."""
    for step in history.steps:
        action, names = step.intent["action"], step.intent.get("names", ())
        last_change = action in ("attach", "detach") and step is history.steps[-1]
        doubtful = step.result is None or "in_doubt" in step.result
        if doubtful and (action.startswith("make") or last_change):
            until = min(step.intent["at"], time.time()) + _GRACE + len(names)
            while time.time() < until and _is_pending(api, work, action, names[0]):
                time.sleep(1)


def _is_pending(api: JobApi, work: Work, action: str, name: str) -> bool:
    if action.startswith("make"):
        created = JobResources(api, work)
        created.reread()
        return created.is_missing(action, name)
    trunks = cloud.trunks(api, id=work.trunk_id)
    return any((name in trunk.vlans) == (action == "detach") for trunk in trunks)


def touched(history: History, action: str) -> set[str]:
    """The ports on which the job did, or may have done, that action."""
    steps = [s for s in history.steps if not s.undoing and s.intent["action"] == action]
    return {id for s in steps if "refused" not in (s.result or ()) for id in s.intent["names"]}


def stays(entry: Entry, obstacle: str) -> str:
    name = f"VLAN {entry.vlan} {entry.label}"
    return f"{name} stays broken, because it could not be added again: {obstacle}"


def plan_attaching(operation: str, target: Target, work: Work, notes: Iterable[str] = ()) -> Plan:
    """A plan for the entries that are not attached and up yet."""
    api, vlans, parent = target.api, target.trunk.vlans, target.parent
    created = JobResources(api, work)
    created.reread(vlans)
    ports = cloud.ports(api, filter(None, map(created.port_id, work.entries)))
    on = [port for port in ports.values() if port.id in vlans]
    off = [port for port in ports.values() if port.id not in vlans]
    stuck, large = obstacles.to_returning(api, parent, on), obstacles.large_mtus(api, parent, off)
    held = obstacles.holders(cloud.trunks(api) if off else ())
    users = {vlan: id for id, vlan in vlans.items()}
    changes: dict[Entry, str] = {}
    faults: list[str] = []
    left_out: dict[Entry, str] = {}
    for entry in work.entries:
        id, name = created.port_id(entry), f"VLAN {entry.vlan} {entry.label}"
        port = ports.get(id)
        if id not in vlans and (why := _changed_by_others(entry, port, held.get(id))):
            left_out[entry] = f"{name} is left out: {why}"
        elif users.get(entry.vlan, id) != id or vlans.get(id, entry.vlan) != entry.vlan:
            faults.append(f"{name}: its VLAN or its port now has another use; remove that first")
        elif id in large:
            faults.append(f"{name}: {large[id]}")
        elif id not in vlans:
            changes[entry] = _attaching(entry, port, created.to_make(entry))
        elif port is None:
            left_out[entry] = f"{name} is left out: its port cannot be read with this account"
        elif problem := target.problem(port):
            if id in stuck:
                left_out[entry] = stays(entry, stuck[id])
            else:
                changes[entry] = f"wait for or add again {name}: {problem}"
    # An empty plan would close the job, but the user may still remove the obstacle.
    if not changes:
        faults += [why for why in left_out.values() if not why.endswith(_DELETED)]
    refuse(faults)
    work = replace(work, entries=tuple(each for each in work.entries if each not in left_out))
    duplicates = created.duplicates() if any(not entry.port_id for entry in work.entries) else []
    making = {entry.name for entry in changes if not created.port_id(entry)}
    return target.plan(
        operation,
        "",
        work,
        summary=[f"{len(work.entries) - len(changes):,} done, {len(changes):,} remaining"],
        changes=[*changes.values(), *(f"delete {duplicate}" for duplicate in duplicates)],
        perform=partial(attach_all, target, work, Scope(changes, making, duplicates)),
        notes=[*notes, *left_out.values()],
    )


def _changed_by_others(entry: Entry, port: NeutronPort | None, holder: Trunk | None) -> str | None:
    """Why a detached port no longer belongs to the job, if it does not."""
    if port is None:
        return _DELETED if entry.port_id else None
    if entry.old_mac and port.mac not in (entry.old_mac, entry.mac):
        return f"its MAC has been changed to {port.mac}"
    rebound = (port.owner, port.host or "") != (entry.old_owner, entry.old_host)
    return obstacles.other_use(port, holder, bound=rebound)


def _attaching(entry: Entry, port: NeutronPort | None, to_make: Sequence[str]) -> str:
    line = f"attach VLAN {entry.vlan} {entry.label}"
    if to_make:
        return f"{line}, after making its {', '.join(to_make)}"
    if port and port.mac == entry.old_mac:
        return f"{line}, MAC {entry.old_mac} -> {entry.mac}"
    return line
