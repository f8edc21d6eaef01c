"""What no log shows, and is known only by looking while a boot is in progress."""

from collections.abc import Iterable, Iterator
from operator import attrgetter

from neutop.node.backends.choice import backend_of
from neutop.node.diagnosis.boots.boot import backend_for, boots_of
from neutop.node.diagnosis.boots.table import BOOT_ROWS, BootRow, boot_of
from neutop.node.diagnosis.boots.waiting import waits_on
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.evidence import stacks
from neutop.node.evidence.boot import SLOW
from neutop.node.evidence.servers import MARKS_BY_SUBJECT, VM_PORTS_BY_STEM
from neutop.node.model.facts import Index
from neutop.node.model.timeline import Blocked, Mark

_ADDED = Index(Mark, lambda mark: [int(mark.time // 60)] if mark.event == "added" else [])
_WATCHED = 300.0
_NO_CAUSE = "in-progress", "migrating", "agent-loop-slow"


def observed_marks(node: Node) -> Iterator[Mark]:
    backend = backend_of(node)
    minutes = range(int((node.now - _WATCHED) // 60), int(node.now // 60) + 1)
    for stem in {mark.subject for minute in minutes for mark in node.find(_ADDED, minute)}:
        # Computing a boot costs far more than these two tests.
        if not any(backend.can_observe(node, port) for port in node.find(VM_PORTS_BY_STEM, stem)):
            continue
        marks = sorted(node.find(MARKS_BY_SUBJECT, stem), key=attrgetter("time"))
        latest = {mark.event: mark.time for mark in marks}
        if all(latest.get(event, 0) >= latest["added"] for event in backend.router_events):
            continue
        for boot in boots_of(node, stem)[-1:]:
            seen = boot.timeline.first
            if "added" in seen and node.now - seen["added"].time < _WATCHED:
                for event, evidence in backend_for(node, boot).observe(node, boot):
                    if event not in seen:
                        yield Mark(stem, event, node.now, evidence)


def has_late_boot(engine: Engine) -> bool:
    """The daemons' stacks are then worth their cost."""
    return any(is_late(row, engine.node.now) for row in waiting_boots(engine))


def waiting_boots(engine: Engine) -> list[BootRow]:
    return engine.table(BOOT_ROWS).derived(_waiting)


def _waiting(rows: Iterable[BootRow]) -> list[BootRow]:
    return [row for row in rows if row.outcome == "waiting"]


def is_late(row: BootRow, now: float) -> bool:
    return row.outcome == "waiting" and now - (row.started or 0) > SLOW * 0.7


def blocked_boots(engine: Engine) -> Iterator[Blocked]:
    """The state that shows a cause is gone after Nova gives up and deletes the port."""
    node = engine.node
    for row in waiting_boots(engine):
        if row.cause != "in-progress" and row.started and (boot := boot_of(node, row)):
            cause, before = waits_on(node, boot), node.get(Blocked, (boot.stem, row.started))
            is_new = before is None or _replaces(node, cause.code, before)
            if is_new and cause.code not in _NO_CAUSE and not cause.normal_at_first:
                yield Blocked(
                    boot.stem,
                    row.started,
                    node.now,
                    cause.code,
                    cause.text,
                    cause.remedy,
                    cause.evidence,
                )


def _replaces(node: Node, code: str, before: Blocked) -> bool:
    """A pressure is only the likeliest cause. A slow call is all that can be seen between two
    readings of the stacks, which showed why it is slow."""
    had_stacks = any(line.startswith("stack of") for line in before.evidence)
    is_effect = code == "rpc-slow" and had_stacks and not node.find(stacks.OPEN, True)
    return code != before.code and "pressure" not in code and not is_effect
