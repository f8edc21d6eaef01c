"""What the cures share: each changes a few values, and can resume or undo that."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import partial
from typing import Any, ClassVar, NamedTuple

from neutop.commands.jobs.journal import History
from neutop.commands.jobs.plan import Plan
from neutop.commands.jobs.runner import Failed, Run
from neutop.node.clients.ovsdb.operations import Unconfirmed
from neutop.node.common import units
from neutop.node.common.options import Options

TIMEOUT = 10.0


class Gone(Exception):
    """What holds the value no longer exists, or was made again."""


class Edit(NamedTuple):
    """All of it is JSON, for the journal."""

    label: str
    place: Any
    old: Any
    new: Any

    def reverse(self) -> "Edit":
        return self._replace(old=self.new, new=self.old)

    def __str__(self) -> str:
        old, new = ("none" if each is None else each for each in (self.old, self.new))
        return f"{self.label}: {old} -> {new}"


class Store(ABC):
    """Where one kind of value is kept. Its methods raise Unavailable."""

    operation: ClassVar[str]

    def __init__(self, options: Options) -> None:
        self.options = options

    def close(self) -> None:  # noqa: B027
        """Ends its connections."""

    @abstractmethod
    def read(self, place: Any) -> Any:
        """Raises Gone."""

    @abstractmethod
    def write(self, edit: Edit) -> None:
        """Only if the value is still the old one, where that can be guarded."""

    def is_done(self, edit: Edit, value: Any) -> bool:
        return bool(value == edit.new)

    def wait_until_used(self, edit: Edit, run: Run) -> None:  # noqa: B027
        """Raises Failed."""


def make_plan(
    store: Store,
    title: str,
    edits: Sequence[Edit],
    summary: Iterable[str] = (),
    notes: Iterable[str] = (),
) -> Plan:
    return Plan(
        operation=store.operation,
        title=title,
        summary=tuple(summary),
        changes=lambda: map(str, edits),
        total=len(edits),
        perform=partial(_perform, type(store), store.options, edits),
        notes=tuple(notes),
        holds=tuple(edit.label for edit in edits),
        work={"edits": list(edits)},
    )


def _state(store: Store, edit: Edit) -> tuple[bool, str]:
    """Whether it is done, and otherwise why it must not be written."""
    try:
        value = store.read(edit.place)
    except Gone as gone:
        return False, str(gone)
    if store.is_done(edit, value):
        return True, ""
    return False, "" if value == edit.old else f"somebody has changed it to {value or 'none'}"


def _perform(kind: type[Store], options: Options, edits: Sequence[Edit], run: Run) -> str:
    with closing(kind(options)) as store:
        for edit in edits:
            run.status(edit.label)
            is_done, obstacle = _state(store, edit)
            if obstacle:
                raise Failed(f"{edit.label} was not changed: {obstacle}")
            if not is_done:
                _write(store, edit, run)
            run.done += is_done
    return f"{units.plural(len(edits), 'change')} made and read back"


def _write(store: Store, edit: Edit, run: Run) -> None:
    with run.step(edit=edit):
        doubt = "it was written, but reads back as before"
        try:
            store.write(edit)
        except Unconfirmed as problem:
            doubt = problem.reason
        is_done, obstacle = _state(store, edit)
        if not is_done:
            raise Failed(f"{edit.label} is not as planned: {obstacle or doubt}")
        run.done += 1
    store.wait_until_used(edit, run)


def _remaining(store: Store, edits: Iterable[Edit]) -> Plan:
    with closing(store):
        states = [(edit, *_state(store, edit)) for edit in edits]
    notes = [f"{edit.label} is skipped: {obstacle}" for edit, _, obstacle in states if obstacle]
    pending = [edit for edit, is_done, obstacle in states if not (is_done or obstacle)]
    return make_plan(store, "", pending, notes=notes)


def plan_resume(kind: type[Store], history: History, options: Options) -> Plan:
    return _remaining(kind(options), [Edit(*each) for each in history.work["edits"]])


def plan_undo(kind: type[Store], history: History, options: Options) -> Plan:
    """Only what the job began to write."""
    begun = [Edit(*step.intent["edit"]) for step in history.steps if not step.undoing]
    unique = {edit.label: edit.reverse() for edit in reversed(begun)}
    return _remaining(kind(options), unique.values())
