"""Attaches subports batch by batch, for add, recover and resume. While one batch is being bound,
the ports of the next are created, and the agent finishes the previous one."""

import time
from collections import Counter, deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from neutop.commands.jobs.runner import Failed, Run
from neutop.commands.subports import cloud, health, obstacles, sizing
from neutop.commands.subports.batches import STALL_SECONDS, BatchSender, Poll
from neutop.commands.subports.resources import BULK, Duplicate, JobResources
from neutop.commands.subports.sizing import Measure
from neutop.commands.subports.target import Target
from neutop.commands.subports.work import Entry, Work
from neutop.node.common import units

_QUIET_LOCAL, _QUIET_REMOTE = 6.0, 20.0
"""After this many seconds with no change, the agent is assumed to have stopped working."""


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
                    api.delete(duplicate.kind, duplicate.id)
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


class Attachment:
    def __init__(
        self, sender: BatchSender, work: Work, resources: JobResources, due: Collection[Entry]
    ) -> None:
        """It changes only those that are ``due``, which the plan listed, and verifies all."""
        self._sender, self._work, self._resources, self._due = sender, work, resources, set(due)
        self._run, self._api, self._pacing = sender.run, sender.api, sender.pacing
        self._queue: deque[Entry] = deque()
        self._pending: dict[str, Entry] = {}
        """Bound, and not yet ACTIVE."""
        self._up: set[str] = set()
        self._disabled: set[str] = set()
        self._batch_of: dict[str, int] = {}
        self._tries: Counter[int] = Counter()
        self._past: list[Measure] = []
        self._size, self._poll = 0, Poll(0.5)

    def complete(self) -> str:
        sender, entries = self._sender, self._work.entries
        self._run.describe = self._describe
        there = {id: e for e in entries if (id := self._resources.port_id(e)) in sender.attached}
        broken = self._broken(there) if sender.placement.running and there else set()
        self._up = there.keys() - broken
        missing = [there[id] for id in there if id in broken]
        missing += (entry for entry in entries if self._resources.port_id(entry) not in there)
        self._queue.extend(entry for entry in missing if entry in self._due)
        while self._queue:
            self._next_batch()
            reports = self._past if self._pacing.status_reports_compete else ()
            backlog = sizing.backlog(reports, self._size, sender.placement.timeout)
            self._drain(backlog if self._queue else 0)
        return self._verify()

    def _problems(self, entries: dict[str, Entry]) -> tuple[dict[str, str], object]:
        ports, wiring = cloud.ports(self._api, entries), self._sender.watcher.wiring()
        self._disabled.update(id for id, port in ports.items() if not port.admin_up)
        found = {
            id: health.problem(ports[id], entry.vlan, self._sender.parent, wiring)
            if id in ports
            else "its port is gone"
            for id, entry in entries.items()
        }
        problems = {id: text for id, text in found.items() if text}
        return problems, (problems, [ports.get(id) for id in problems])

    def _broken(self, entries: dict[str, Entry]) -> set[str]:
        """Those that stay broken after the server and the agent have stopped working on them."""
        problems, state = self._problems(entries)
        changed = time.monotonic()
        while problems and time.monotonic() - changed < self._quiet(len(problems)):
            self._run.status(f"waiting to see if {len(problems):,} come up without help")
            self._run.sleep(2 + len(problems) / 50)
            problems, now = self._problems({id: entries[id] for id in problems})
            if now != state:
                state, changed = now, time.monotonic()
        return set(problems)

    def _quiet(self, count: int) -> float:
        """In the API, an agent that works on many ports shows no change for a long time."""
        return _QUIET_REMOTE + count / 2 if self._sender.watcher.wiring() is None else _QUIET_LOCAL

    def _next_batch(self) -> None:
        sender, fixed = self._sender, self._work.pace.batch_size
        if not sender.placement.running and cloud.parent(self._api, sender.trunk).active:
            self._run.log("the trunk has booted, so the next batches are paced")
            sender.placement = replace(sender.placement, running=True)
        size = sizing.next_size(self._past, len(self._queue), sender.placement.timeout, fixed)
        if sender.timed_step is None:
            size = sizing.unpaced(len(self._queue), fixed)
        self._size = size.count
        entries = [self._queue.popleft() for _ in range(size.count)]
        self._report_progress()
        self._resources.prepare(entries, sender.trunk)
        by_id = {self._resources.port_id(entry): entry for entry in entries}
        if again := {id: sender.attached[id] for id in by_id if id in sender.attached}:
            ports = cloud.ports(self._api, again).values()
            for id, why in obstacles.to_returning(self._api, sender.parent, ports).items():
                raise Failed(f"{id} stays on the trunk, because it could not be added again: {why}")
            sender.detach(again)
        self._tries.update(entry.vlan for entry in entries)
        up = len(self._up)
        measure = sender.attach({id: entry.vlan for id, entry in by_id.items()}, self._meanwhile)
        if sender.placement.running:
            self._pending.update(by_id)
        else:
            self._up.update(by_id)
        took = ""
        if measure:
            self._batch_of.update(dict.fromkeys(by_id, len(self._past)))
            alone = self._pacing.status_reports_compete and len(self._up) == up
            self._past.append(replace(measure, alone=alone))
            word, seconds = "in" if measure.exact else "within", units.duration(measure.seconds)
            took = f": bound {word} {seconds} of {sender.placement.timeout:g} s"
            with self._run.step(action="measure", rebound=bool(again)) as result:
                result.update(size=measure.size, seconds=round(measure.seconds, 3))
        self._run.log(f"batch of {size.count} ({size.why}){took}")
        if measure and measure.lost:
            self._lose(list(by_id), "the binding call timed out on the agent")
        elif measure and (
            measure.seconds > sender.placement.timeout or sender.trunk.status == "ERROR"
        ):
            self._drain(0)

    def _meanwhile(self, waited: float = 0) -> None:
        self._report_progress(waited)
        ahead = islice(self._queue, self._work.pace.batch_size or 2 * self._size)
        # A few at a time, or the end of the call would be noticed late.
        count = min(max(self._size // 2, 4), BULK)
        if due := [entry for entry in ahead if not self._resources.is_ready(entry)][:count]:
            self._resources.prepare(due, self._sender.trunk)
        elif not self._poll.ask(self._collect):
            self._run.sleep(0.05)

    def _collect(self) -> bool:
        wiring = self._sender.watcher.wiring()
        ready = [
            id
            for id, entry in self._pending.items()
            if wiring is None
            or (health.is_wired(id, entry.vlan, wiring) and not wiring[id].problem)
        ]
        self._mark_up(cloud.active(self._api, ready))
        return False

    def _mark_up(self, ids: set[str]) -> None:
        self._up |= ids
        for id in ids:
            del self._pending[id]

    def _unwired(self) -> list[str] | None:
        if (wiring := self._sender.watcher.wiring()) is None:
            return None
        return [id for id, e in self._pending.items() if not health.is_wired(id, e.vlan, wiring)]

    def _drain(self, backlog: int) -> None:
        """Keeps the agent's backlog short, because every other VM's port waits behind it."""
        state, changed, checked = None, 0.0, 0.0
        while len(self._pending) > backlog:
            unwired, now = self._unwired(), time.monotonic()
            if (seen := (len(self._pending), unwired)) != state:
                state, changed, checked = seen, now, now
            # Adding a port to a busy switch can itself take seconds.
            if now - checked > self._quiet(len(self._pending)) * (2 if unwired else 1):
                self._stalled(unwired, now - changed)
                checked = time.monotonic()
            self._meanwhile()

    def _stalled(self, unwired: list[str] | None, seconds: float) -> None:
        problems, _ = self._problems(self._pending)
        self._mark_up(self._pending.keys() - problems.keys())  # Such as disabled ports.
        if failed := {id: text for id, text in problems.items() if text == health.BINDING_FAILED}:
            remedy = "check that the host has a bridge mapping or a tunnel for that network"
            self._fail(failed, f"{remedy}, or remove the subport and run `neutop subports recover`")
        lost = [id for id in problems if unwired is None or id in unwired]
        limit = STALL_SECONDS + self._pacing.stall_seconds_per_subport * len(problems)
        if lost and self._pacing.resends:
            self._lose(lost, f"no progress for {units.age(seconds)}")
        elif problems and seconds > limit:
            self._fail(problems, self._pacing.stall_remedy)

    def _lose(self, ids: Sequence[str], why: str) -> None:
        entries = [self._pending.pop(id) for id in ids]
        for position in {self._batch_of[id] for id in ids if id in self._batch_of}:
            self._past[position] = replace(self._past[position], lost=True)
        count = units.plural(len(entries), "subport")
        if (tries := max(self._tries[entry.vlan] for entry in entries)) > self._pacing.resends:
            raise Failed(f"{count} stayed unwired after {tries} tries; {self._restart_remedy()}")
        self._run.log(f"{why}; {count} will be added again")
        self._queue.extendleft(reversed(entries))

    def _restart_remedy(self) -> str:
        cost = min((each.cost for each in self._past), default=0)
        # On a restart, the agent binds all of the trunk's subports in one call.
        slowest = max([cost * len(self._sender.attached), *(each.seconds for each in self._past)])
        wanted = sizing.timeout_for(slowest)
        remedy = f"restart {self._pacing.agent} on {self._sender.parent.host or 'the host'}"
        if wanted > self._sender.placement.timeout:
            return f"set rpc_response_timeout = {wanted} and {remedy}"
        return remedy

    def _fail(self, problems: dict[str, str], remedy: str) -> None:
        for id, text in islice(problems.items(), 100):
            self._run.log(f"{id}: {text}")
        id, text = next(iter(problems.items()))
        count = units.plural(len(problems), "subport")
        raise Failed(f"{count} did not come up, such as {id} ({text}); {remedy}")

    def _lasting_problems(self, wanted: dict[str, Entry], rechecks: int) -> dict[str, str]:
        for _ in range(rechecks):
            if not (down := self._problems(wanted)[0]):
                return {}
            self._up -= down.keys()
            self._pending.update((id, wanted[id]) for id in down)
            self._drain(0)
        return self._problems(wanted)[0]

    def _verify(self) -> str:
        vlans = self._sender.reread().vlans
        wanted = {self._resources.port_id(entry): entry for entry in self._work.entries}
        problems = {id: "not on the trunk" for id, e in wanted.items() if vlans.get(id) != e.vlan}
        if self._sender.placement.running:
            rechecks = 0 if problems else self._pacing.rechecks
            problems = self._lasting_problems(wanted, rechecks) | problems
        if problems:
            self._fail(problems, "something else may be changing this trunk")
        self._report_progress()
        count = units.plural(len(wanted), "subport")
        if not self._sender.placement.running:
            return f"{count} attached, to be bound when the trunk boots"
        state = "ACTIVE" if self._sender.watcher.wiring() is None else "wired and ACTIVE"
        if self._disabled:
            state += f", except {len(self._disabled):,} administratively down"
        if longest := max((each.seconds for each in self._past), default=0):
            state += f"; the longest {self._sender.timed_step} took {units.duration(longest)}"
        return f"{count} {state}"

    def _count_attached(self) -> int:
        ids = map(self._resources.port_id, self._work.entries)
        return sum(id in self._sender.attached for id in ids)

    def _describe(self) -> str:
        """As last read or written. A request that failed may have done more."""
        resources = self._resources
        counts = {"network": resources.networks_made, "port": resources.made}
        made = " and ".join(units.plural(count, noun) for noun, count in counts.items() if count)
        wanted = units.plural(len(self._work.entries), "subport")
        parts = [f"{made} created"] if made else []
        parts.append(f"{self._count_attached():,} of {wanted} attached")
        if self._sender.placement.running:
            parts.append(f"{len(self._up):,} seen ACTIVE")
        return ", ".join(parts)

    def _report_progress(self, waited: float = 0) -> None:
        self._run.done = max(len(self._up) - (len(self._work.entries) - len(self._due)), 0)
        active = len(self._up) if self._sender.placement.running else 0
        text = f"attached {self._count_attached():,}, active {active:,}; batch {self._size}"
        if self._resources.made:
            text = f"created {self._resources.made:,}, {text}"
        if call := max(waited, self._past[-1].seconds if self._past else 0):
            text += f"; headroom {self._sender.placement.timeout - call:.0f} s"
        self._run.status(text)
