"""Commits edits in batches, reads them back, and waits for southbound."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass

from neutop.commands.jobs.plan import Plan
from neutop.commands.jobs.runner import Failed, Run
from neutop.commands.lb import northbound, recomputes, transactions
from neutop.commands.lb.difference import first_and_count
from neutop.commands.lb.edits import Edits, remaining
from neutop.commands.lb.northbound import Snapshot
from neutop.commands.lb.request import BALANCER
from neutop.node.clients.discovery import Discovery
from neutop.node.clients.ovsdb.leader import LeaderClient
from neutop.node.clients.ovsdb.operations import NORTHBOUND, Rejected, Unconfirmed
from neutop.node.clients.ovsdb.servers import Servers
from neutop.node.common import units
from neutop.node.common.errors import Unavailable

_TRIES = 5
_COUNTERS_SECONDS = 2


@dataclass(frozen=True, slots=True)
class ApplyOptions:
    wait: bool = True
    timeout: float = 60
    neutron: bool = False
    """Load balancers may be attached to Neutron's switches and routers."""


def read_affected(client: LeaderClient, edits: Edits) -> Snapshot:
    """All that these edits depend on."""
    wide = any(edit.deletes or edit.aspect in ("switch", "router") for edit in edits.values())
    return northbound.read(client, (), ids={edit.uuid for edit in edits.values()}, datapaths=wide)


def make_plan(
    discovery: Discovery,
    title: str,
    client: LeaderClient,
    snapshot: Snapshot,
    edits: Edits,
    settings: ApplyOptions,
    notes: Iterable[str],
    right: int = 0,
) -> Plan:
    job = _Job(discovery, client.servers, snapshot, edits, settings)
    summary = list(_summary(edits, right))
    if edits:
        then = ", then a wait for southbound" if settings.wait else ""
        summary.append(f"{units.plural(len(job.batches), 'transaction')} on {client.remote}{then}")
    return Plan(
        operation="lb-apply",
        title=title,
        summary=tuple(summary),
        changes=lambda: map(str, edits.values()),
        total=len(edits),
        perform=job.perform,
        notes=tuple(notes),
        holds=(f"the load balancers of database {units.short(snapshot.identity)}",),
        work={
            "database": snapshot.identity,
            "servers": asdict(client.servers),
            "manner": asdict(settings),
            "edits": list(edits.values()),
        },
    )


def _summary(edits: Edits, right: int) -> Iterator[str]:
    for kind, already in (BALANCER, right), ("group", 0):
        own = [edit for edit in edits.values() if edit.kind == kind]
        made, gone = sum(edit.creates for edit in own), sum(edit.deletes for edit in own)
        changed = len({edit.uuid for edit in own}) - made - gone
        counts = {"create": made, "change": changed, "delete": gone}
        parts = ", ".join(f"{verb} {count:,}" for verb, count in counts.items() if count)
        if already:
            yield f"{kind}s: {parts or 'no change'}; {already:,} already right"
        elif parts:
            yield f"{kind}s: {parts}"


class _Job:
    def __init__(
        self,
        discovery: Discovery,
        servers: Servers,
        snapshot: Snapshot,
        edits: Edits,
        settings: ApplyOptions,
    ) -> None:
        self.servers, self.planned, self.edits, self.settings = servers, snapshot, edits, settings
        self.discovery = discovery
        self.batches = transactions.batches(edits)

    def perform(self, run: Run) -> str:
        wait = self.settings.wait
        if not (self.edits or wait):
            return "nothing was left to change"
        with closing(LeaderClient(NORTHBOUND, self.servers, self.settings.timeout)) as client:
            # One transaction's guards see every change but a new reference to a row to delete.
            if len(self.batches) > 1 or any(edit.deletes for edit in self.edits.values()):
                self._require_unchanged(self.edits, read_affected(client, self.edits), run)
            before = recomputes.counters(self.discovery, _COUNTERS_SECONDS) if wait else ""
            run.status("writing")
            # Raising nb_cfg wakes every chassis, so it is done once, and only in order to wait.
            for number, batch in enumerate(self.batches or [{}], 1):
                snapshot = self.planned
                if number > 1:
                    self._require_unchanged(batch, snapshot := read_affected(client, batch), run)
                is_last = number >= len(self.batches)
                self._commit(client, batch, snapshot, run, count=wait and is_last)
            committed = time.monotonic()
            what = units.plural(len(self.edits), "change") if self.edits else "everything already"
            written = f"{what} in northbound"
            sequence = self._read_back(client, run)
            if not wait:
                return f"{written}; southbound was not waited for, so recomputes are unknown"
            run.status("waiting for southbound")
            if not client.applied(sequence, run.sleep):
                raise Failed(
                    f"{written}, but not in southbound after {self.settings.timeout:g} s:"
                    " ovn-northd is stopped, paused or far behind, and will apply them when it runs"
                )
        took = units.duration(time.monotonic() - committed)
        cost = recomputes.between(
            before, recomputes.counters(self.discovery, _COUNTERS_SECONDS * 5)
        )
        return f"{written}, and in southbound {took} later; {cost}"

    def _commit(
        self, client: LeaderClient, batch: Edits, snapshot: Snapshot, run: Run, *, count: bool
    ) -> None:
        doubted = False
        for _ in range(_TRIES):
            operations = transactions.operations(batch.values(), snapshot)
            operations.append({"op": "comment", "comment": f"neutop lb apply, job {run.job_id}"})
            client.writer()
            with run.step(edits=list(batch)) as result:
                try:
                    client.commit(operations, count=count)
                except Unconfirmed as error:
                    failure = error
                    result["outcome"] = "rejected" if isinstance(error, Rejected) else "unknown"
                else:
                    result["outcome"] = "committed"
                    run.done += len(batch)
                    return
            if result["outcome"] == "unknown":
                doubted = True
                run.log(f"{failure.reason}; reading back")
            try:
                snapshot = read_affected(client, batch)
            except Unavailable as error:
                doubt = f"; {units.plural(len(batch), 'change')} may or may not be there"
                raise Failed(error.reason + doubt if doubted else error.reason) from None
            if doubted and batch and all(e.current(snapshot) == e.new for e in batch.values()):
                run.log("the transaction had been committed")
                run.done += len(batch)
                return
            self._require_unchanged(batch, snapshot, run, doubted=doubted)
        raise Failed(failure.reason)

    def _require_unchanged(
        self, edits: Edits, now: Snapshot, run: Run, *, doubted: bool = False
    ) -> None:
        if now.identity != self.planned.identity:
            raise Failed("the server has another database than when the plan was made")
        due, changed = remaining(edits, now, neutron=self.settings.neutron)
        for position, edit in edits.items():
            was = self.planned.balancers.get(edit.uuid)
            renamed = edit.uuid in now.names and now.names[edit.uuid].text != edit.name
            if position not in due or renamed or (was and was != now.balancers.get(edit.uuid)):
                changed.setdefault(f"{edit.kind} {edit.name}", "somebody has changed it")
        for name, why in changed.items():
            run.log(f"{name}: {why}")
        if changed:
            state = "nothing was written"
            if doubted:
                state = "the job has stopped"
            elif run.done:
                state = f"only {units.plural(run.done, 'change')} had been written"
            what = first_and_count(list(changed))
            raise Failed(f"{what} changed after it was planned, so {state}; apply the file again")

    def _read_back(self, client: LeaderClient, run: Run) -> int:
        now = read_affected(client, self.edits)
        wrong = [edit for edit in self.edits.values() if edit.current(now) != edit.new]
        for edit in wrong:
            run.log(f"{edit}: it was committed, and somebody has changed it since")
        if wrong:
            count = units.plural(len(wrong), "change")
            raise Failed(f"{count} did not read back; the log names each")
        return now.nb_cfg
