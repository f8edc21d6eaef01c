"""Writes edits in batches, and reads them back."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from neutop.commands.arp.edits import NOTHING, Edit
from neutop.commands.arp.table import Held, NeighbourTable, Slot
from neutop.commands.jobs.plan import Plan
from neutop.commands.jobs.runner import Failed, Run

BATCH = 1000
_API_PLAN_LASTS = 120.0
"""Nothing would remove the entry of a port that was deleted after the plan was made."""
_STILL_FRESH = 0.5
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
    busy = [target for target in targets if target.edits]
    stored = {target.namespace: list(target.edits.values()) for target in busy}
    return Plan(
        operation="arp-repopulate",
        title=title,
        summary=tuple(map(_summary, targets)),
        changes=partial(_lines, busy),
        total=sum(len(target.edits) for target in busy),
        perform=partial(_perform, busy),
        notes=tuple(notes),
        holds=tuple(target.namespace for target in busy),
        work={"boot_id": boot_id(), "from_api": from_api, "edits": stored},
        good_until=time.monotonic() + _API_PLAN_LASTS if from_api else None,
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
            table = NeighbourTable(target.namespace)
        except FileNotFoundError:
            run.log(f"{target.namespace} is gone")
            problems += len(target.edits)
            continue
        with table:
            for edit, why in _converge(table, target, run):
                run.log(f"{target.namespace} {edit}: {why}")
                problems += 1
    if problems:
        raise Failed(
            f"{problems:,} of {run.total:,} entries are not as planned; the log names each"
        )
    return f"{run.total:,} {'entry' if run.total == 1 else 'entries'} changed and read back"


def _converge(table: NeighbourTable, target: Target, run: Run) -> Iterator[tuple[Edit, str]]:
    """Yields each edit that did not take, and why."""
    due = list(target.edits.items())
    if time.monotonic() - target.read_at > _STILL_FRESH:
        still, overtaken = remaining(target.edits, table.read())
        yield from ((edit, "somebody changed it after the plan was made") for edit in overtaken)
        due = list(still.items())
    yield from ((e, "the device is gone") for _, e in due if e.device not in table.devices)
    due = [(position, edit) for position, edit in due if edit.device in table.devices]
    run.done += len(target.edits) - len(due)
    refused: dict[Edit, str] = {}
    for start in range(0, len(due), BATCH):
        positions, batch = zip(*due[start : start + BATCH], strict=True)
        with run.step(namespace=target.namespace, edits=positions) as result:
            reasons = table.write([edit[:4] for edit in batch])
            result["refused"] = {positions[each]: why for each, why in reasons.items()}
            run.done += len(batch) - len(reasons)
        refused.update((batch[each], f"the kernel refused: {why}") for each, why in reasons.items())
    held = table.read()
    for _, edit in due:
        if not edit.is_done(held.get(edit[:2], NOTHING)):
            yield edit, refused.get(edit, "it was written, but did not read back")


def remaining(
    edits: Mapping[int, Edit], held: Mapping[Slot, Held]
) -> tuple[dict[int, Edit], list[Edit]]:
    """Those still to write, and those that somebody else's change has overtaken."""
    due, overtaken = {}, []
    for position, edit in edits.items():
        now = held.get(edit[:2], NOTHING)
        if edit.is_done(now):
            continue
        if edit.is_still_due(now):
            due[position] = edit
        else:
            overtaken.append(edit)
    return due, overtaken
