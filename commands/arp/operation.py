"""Writes edits in batches, and reads them back."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from neutop.commands.arp.edits import NO_ENTRY, Edit
from neutop.commands.jobs.plan import Plan
from neutop.commands.jobs.runner import Failed, Run
from neutop.node.clients.netlink.neighbours import EntryKey, EntryValue, NeighbourSocket
from neutop.node.common import units

BATCH = 1000
_API_PLAN_SECONDS = 120.0
"""Nothing would remove the entry of a port that was deleted after the plan was made."""
_REREAD_AFTER = 0.5
"""A table read this recently, as it is under --yes, is not read again before writing."""


@dataclass(frozen=True)
class Target:
    namespace: str
    label: str
    edits: Mapping[int, Edit]
    """By their position in the job's first plan, which is how the journal names them."""
    right: int = 0
    read_at: float = field(default_factory=time.monotonic)


def boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def make_plan(
    title: str, targets: list[Target], notes: Iterable[str], *, from_api: bool = False
) -> Plan:
    changed = [target for target in targets if target.edits]
    stored = {target.namespace: list(target.edits.values()) for target in changed}
    return Plan(
        operation="arp-repopulate",
        title=title,
        summary=tuple(map(_summary, targets)),
        changes=partial(_lines, changed),
        total=sum(len(target.edits) for target in changed),
        perform=partial(_perform, changed),
        notes=tuple(notes),
        holds=tuple(target.namespace for target in changed),
        work={"boot_id": boot_id(), "from_api": from_api, "edits": stored},
        good_until=time.monotonic() + _API_PLAN_SECONDS if from_api else None,
    )


def _summary(target: Target) -> str:
    verbs = Counter(edit.verb for edit in target.edits.values())
    parts = [f"{verb} {verbs[verb]:,}" for verb in ("add", "replace", "remove") if verbs[verb]]
    return f"{target.label}: {', '.join(parts) or 'no change'}; {target.right:,} already right"


def _lines(targets: list[Target]) -> Iterator[str]:
    for target in targets:
        if len(targets) > 1:
            yield f"in {target.namespace}:"
        yield from map(str, target.edits.values())


def _perform(targets: list[Target], run: Run) -> str:
    problems = 0
    for target in targets:
        run.status(target.label)
        try:
            table = NeighbourSocket(target.namespace)
        except FileNotFoundError:
            run.log(f"{target.namespace} no longer exists")
            problems += len(target.edits)
            continue
        with table:
            for edit, why in _write(table, target, run):
                run.log(f"{target.namespace} {edit}: {why}")
                problems += 1
    if problems:
        raise Failed(f"{problems:,} of {run.total:,} entries are not as planned; see the job's log")
    return f"{units.plural(run.total, 'entry', 'entries')} changed and read back"


def _write(table: NeighbourSocket, target: Target, run: Run) -> Iterator[tuple[Edit, str]]:
    """Yields each edit that failed, and why."""
    pending = list(target.edits.items())
    if time.monotonic() - target.read_at > _REREAD_AFTER:
        unchanged, conflicts = remaining(target.edits, table.read())
        yield from ((edit, "somebody changed it after the plan was made") for edit in conflicts)
        pending = list(unchanged.items())
    yield from ((e, "its device was deleted") for _, e in pending if e.device not in table.devices)
    pending = [(position, edit) for position, edit in pending if edit.device in table.devices]
    run.done += len(target.edits) - len(pending)
    refused: dict[Edit, str] = {}
    for start in range(0, len(pending), BATCH):
        positions, batch = zip(*pending[start : start + BATCH], strict=True)
        with run.step(namespace=target.namespace, edits=positions) as result:
            reasons = table.write([edit[:4] for edit in batch])
            result["refused"] = {positions[each]: why for each, why in reasons.items()}
            run.done += len(batch) - len(reasons)
        refused.update((batch[each], f"the kernel refused: {why}") for each, why in reasons.items())
    current = table.read()
    for _, edit in pending:
        if not edit.is_done(current.get(edit[:2], NO_ENTRY)):
            yield edit, refused.get(edit, "it was written, but the table does not have it")


def remaining(
    edits: Mapping[int, Edit], current: Mapping[EntryKey, EntryValue]
) -> tuple[dict[int, Edit], list[Edit]]:
    """The edits still to write, and those whose entry somebody else has changed."""
    pending, conflicts = {}, []
    for position, edit in edits.items():
        now = current.get(edit[:2], NO_ENTRY)
        if edit.is_done(now):
            continue
        if edit.is_unchanged(now):
            pending[position] = edit
        else:
            conflicts.append(edit)
    return pending, conflicts
