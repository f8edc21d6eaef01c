"""Attaches or detaches all the subports of a job."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from neutop.commands.jobs.runner import Failed, Run
from neutop.commands.subports import cloud, resources, sizing
from neutop.commands.subports.attach import Attachment
from neutop.commands.subports.batches import Batch, BatchSender
from neutop.commands.subports.request import Pace
from neutop.commands.subports.resources import Duplicate, JobResources
from neutop.commands.subports.target import Target
from neutop.commands.subports.work import Entry, Work
from neutop.node.common import units


@dataclass(frozen=True)
class Scope:
    """What the plan listed. Nothing else is changed, even if the cloud has changed since then."""

    due: Collection[Entry]
    making: Collection[str] = ()
    """The names of the ports to make."""
    duplicates: Collection[Duplicate] = ()


def attach_all(target: Target, work: Work, scope: Scope, run: Run) -> str:
    api = target.api
    api.start_job(run)
    if work.after_boot and scope.due:
        _await_boot(target, run)
    with target.sender(run) as sender:
        created = JobResources(api, work)
        created.reread(sender.attached)
        for entry in scope.due:
            if not created.port_id(entry) and entry.name not in scope.making:
                raise Failed(f"port {entry.name} was deleted after the plan was made")
        outcome = Attachment(sender, work, created, scope.due).complete()
        if scope.duplicates or (scope.making and api.had_failed_write):
            created.reread(sender.attached)
            for duplicate in created.duplicates():
                if duplicate in scope.duplicates or duplicate.name in scope.making:
                    run.log(f"deleting {duplicate}")
                    resources.delete(api, duplicate.kind, duplicate.id)
                    if duplicate in scope.duplicates:
                        run.done += 1
    return outcome


def _await_boot(target: Target, run: Run) -> None:
    if cloud.parent(target.api, target.trunk).active:
        return
    run.log(f"waiting for the parent port {target.parent.label} to go ACTIVE")
    run.status("waiting for the boot")
    while not cloud.parent(target.api, target.trunk).active:
        run.sleep(2)
    # The boot makes its own binding call, which the first batch must not overlap.
    until = time.monotonic() + target.placement.timeout
    while time.monotonic() < until and cloud.trunk(target.api, target.trunk.id).status == "BUILD":
        run.sleep(1)


def detach_all(sender: BatchSender, batch: Batch, pace: Pace) -> None:
    """Removal makes no binding call, so it is paced on the agent's unwiring."""
    run, past = sender.run, list[sizing.Measure]()
    left = {id: vlan for id, vlan in batch.items() if sender.attached.get(id) == vlan}
    run.done += len(batch) - len(left)
    while left:
        size = sizing.next_size(past, len(left), sender.placement.timeout, pace.batch_size)
        if not sender.placement.running:
            size = sizing.unpaced(len(left), pace.batch_size)
        run.status(f"detached {len(batch) - len(left):,}; batch {size.count}")
        past.append(sender.detach({id: left.pop(id) for id in list(islice(left, size.count))}))
        run.done += size.count
        took = units.duration(past[-1].seconds)
        run.log(f"batch of {size.count} ({size.why}): detached in {took}")
    vlans = sender.reread().vlans
    if back := [id for id, vlan in batch.items() if vlans.get(id) == vlan]:
        raise Failed(
            f"{units.plural(len(back), 'subport')} returned to the trunk, such as {back[0]}"
        )
    run.status(f"detached {len(batch):,}")
