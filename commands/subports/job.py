"""What the three operations share: a plan's outline, and attaching or detaching a whole job."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from neutop.commands.journal import History, Step
from neutop.commands.plan import Plan
from neutop.commands.runner import Failed, Run
from neutop.commands.subports import cloud, health, host, sizing, stock
from neutop.commands.subports.api import Api
from neutop.commands.subports.attach import Attachment
from neutop.commands.subports.choice import disabled
from neutop.commands.subports.cloud import Port, Trunk
from neutop.commands.subports.line import Batch, Line
from neutop.commands.subports.request import Pace
from neutop.commands.subports.stock import Stock
from neutop.commands.subports.work import Entry, Work
from neutop.node import units
from neutop.node.errors import BadInput, Unavailable
from neutop.node.options import Options


@dataclass(frozen=True)
class Target:
    """A trunk, as it was when the plan was made."""

    options: Options
    api: Api
    trunk: Trunk
    parent: Port
    site: host.Site
    pace: Pace

    @classmethod
    def find(cls, options: Options, name: str, pace: Pace) -> "Target":
        api = Api(options)
        return cls.of(options, api, cloud.find_trunk(api, name), pace)

    @classmethod
    def of(cls, options: Options, api: Api, trunk: Trunk, pace: Pace) -> "Target":
        parent = cloud.parent(api, trunk)
        return cls(options, api, trunk, parent, host.survey(options, trunk, parent, pace), pace)

    def work(self, entries: Iterable[Entry]) -> Work:
        return Work(
            endpoint=self.api.endpoint,
            trunk_id=self.trunk.id,
            entries=tuple(entries),
            pace=self.pace,
        )

    def require_enabled(self) -> None:
        if not self.trunk.admin_up:
            raise BadInput(disabled(self.trunk))

    def require_agent(self) -> None:
        if self.site.running and cloud.agent_is_down(self.api, self.parent):
            reason = f"{host.AGENT} on {self.parent.host} is down, so nothing can be wired"
            raise Unavailable(reason, "Start it, and run this again.")

    def pacing(self) -> list[str]:
        if not (self.site.running or self.site.ovn):
            return ["The trunk is not running, so nothing is bound until it boots"]
        size = self.pace.batch_size
        seen = "on this node" if self.site.local else "through the API alone"
        return [
            f"Batches of {size or 'a measured size'}, each awaited {seen}",
            f"{'Time for a request' if self.site.ovn else 'RPC timeout'}: {self.site.limit}",
        ]

    def plan(
        self,
        operation: str,
        title: str,
        work: Work,
        *,
        summary: Iterable[str],
        changes: Sequence[str],
        perform: Callable[[Run], str],
        notes: Iterable[str] = (),
    ) -> Plan:
        return Plan(
            operation=f"subports-{operation}",
            title=title,
            summary=(*summary, *(self.pacing() if changes else ())),
            changes=lambda: changes,
            total=len(changes),
            perform=perform,
            notes=tuple(notes),
            holds=(self.trunk.hold,),
            work=work.stored(),
        )

    @contextmanager
    def line(self, run: Run) -> Iterator[Line]:
        """Looks again, since the plan may have waited long for its answer."""
        self.api.serve(run)
        now = Target.of(self.options, self.api, cloud.trunk(self.api, self.trunk.id), self.pace)
        with host.watching(self.options, now.trunk, now.site) as watcher:
            yield Line(self.api, run, now.trunk, now.parent, now.site, watcher)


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
