"""Attaches or detaches a whole job."""

import time
from collections.abc import Sequence
from itertools import islice

from neutop.commands.journal import Step
from neutop.commands.runner import Failed, Run
from neutop.commands.subports import cloud, sizing, stock
from neutop.commands.subports.attach import Attachment
from neutop.commands.subports.line import Batch, Line
from neutop.commands.subports.request import Pace
from neutop.commands.subports.stock import Stock
from neutop.commands.subports.target import Target
from neutop.commands.subports.work import Work
from neutop.node import units


def attach_all(target: Target, work: Work, steps: Sequence[Step], run: Run) -> str:
    api = target.api
    api.serve(run)
    if work.after_boot:
        _await_boot(target, run)
    with target.line(run) as line:
        made = Stock(api, work)
        made.await_doubtful(steps, run, line.attached)
        outcome = Attachment(line, work, made).complete()
        if made.made and (steps or api.troubled):
            made.look(line.attached)
            ports, networks = made.spares()
            for kind, spares in ("port", ports), ("network", networks):
                for spare in spares:
                    run.log(f"deleting {kind} {spare.id}, which a repeated request made twice")
                    stock.delete(api, kind, spare.id)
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
