"""Attaches or detaches a whole job."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from neutop.commands.jobs.runner import Failed, Run
from neutop.commands.subports import cloud, resources, sizing
from neutop.commands.subports.attach import Attachment
from neutop.commands.subports.batches import Batch, Line
from neutop.commands.subports.request import Pace
from neutop.commands.subports.resources import Spare, Stock
from neutop.commands.subports.target import Target
from neutop.commands.subports.work import Entry, Work
from neutop.node.common import units


@dataclass(frozen=True)
class Scope:
    """What the plan listed. The cloud may have changed since, and nothing else is touched."""

    due: Collection[Entry]
    making: Collection[str] = ()
    """The names of the ports to make."""
    spares: Collection[Spare] = ()


def attach_all(target: Target, work: Work, scope: Scope, run: Run) -> str:
    api = target.api
    api.serve(run)
    if work.after_boot and scope.due:
        _await_boot(target, run)
    with target.line(run) as line:
        made = Stock(api, work)
        made.look(line.attached)
        for entry in scope.due:
            if not made.port_id(entry) and entry.name not in scope.making:
                raise Failed(f"port {entry.name} was deleted after the plan was made")
        outcome = Attachment(line, work, made, scope.due).complete()
        if scope.spares or (scope.making and api.troubled):
            made.look(line.attached)
            for spare in made.spares():
                if spare in scope.spares or spare.name in scope.making:
                    run.log(f"deleting {spare}")
                    resources.delete(api, spare.kind, spare.id)
                    run.done += spare in scope.spares
    return outcome


def _await_boot(target: Target, run: Run) -> None:
    waited = False
    while not cloud.parent(target.api, target.trunk).active:
        if not waited:
            run.log(f"waiting for the parent port {target.parent.label} to go ACTIVE")
        waited = True
        run.status("waiting for the boot")
        run.sleep(2)
    # The boot makes a binding call of its own, which the first batch must not overlap.
    until = time.monotonic() + target.site.timeout * waited
    while time.monotonic() < until and cloud.trunk(target.api, target.trunk.id).status == "BUILD":
        run.sleep(1)


def detach_all(line: Line, batch: Batch, pace: Pace) -> None:
    """Removal makes no binding call, so it is paced on the agent's unwiring."""
    run, past = line.run, list[sizing.Measure]()
    left = {id: vlan for id, vlan in batch.items() if line.attached.get(id) == vlan}
    run.done += len(batch) - len(left)
    while left:
        size = sizing.next_size(past, len(left), line.site.timeout, pace.batch_size)
        if not line.site.running:
            size = sizing.Size(min(pace.batch_size or sizing.LARGEST, len(left)), "none is wired")
        run.status(f"detached {len(batch) - len(left):,}; batch {size.count}")
        past.append(line.detach({id: left.pop(id) for id in list(islice(left, size.count))}))
        run.done += size.count
        took = units.duration(past[-1].seconds)
        run.log(f"batch of {size.count} ({size.why}): detached in {took}")
    vlans = line.reread().vlans
    if back := [id for id, vlan in batch.items() if vlans.get(id) == vlan]:
        raise Failed(f"{units.plural(len(back), 'subport')} came back, such as {back[0]}")
    run.status(f"detached {len(batch):,}")
