"""What an operation says before it changes anything."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from neutop.commands.jobs.run import Run

Mode = Literal["apply", "resume", "undo"]


@dataclass(frozen=True, kw_only=True)
class Plan:
    operation: str
    """Its name in ``jobs.OPERATIONS``."""
    title: str = ""
    """A plan that resumes or undoes a job gets that job's title."""
    summary: tuple[str, ...] = ()
    changes: Callable[[], Iterable[str]]
    """One line for each change. There may be very many, so they are made on demand."""
    total: int
    """How many things it will change. With none, there is nothing to run."""
    perform: Callable[[Run], str]
    """Does the work in steps, reads it back, and returns one line on the outcome."""
    notes: tuple[str, ...] = ()
    """What it does not change, and why."""
    holds: tuple[str, ...] = ()
    """What no other job may change while it runs, such as a router or a trunk."""
    work: dict[str, Any] = field(default_factory=dict)
    """JSON for the journal: all that resuming and undoing will need."""
    good_until: float | None = None
    """By the monotonic clock. After that, the plan is too old to run."""
    lasting: bool = True
    """After it is done, there is something to undo."""
    mode: Mode = "apply"
    continues: tuple[str, int] | None = None
    """The job that this resumes or undoes, and its journal's length when it was planned."""
