"""Operations that neutop has run, as their journals record them."""

from dataclasses import dataclass
from typing import Literal

from neutop.node.model import keyed_by, stored_as

JobState = Literal["running", "done", "failed", "cancelled", "interrupted", "undone", "unreadable"]


@stored_as("jobs.Job")
@dataclass(frozen=True, slots=True)
class Job:
    id: str
    operation: str
    title: str
    state: JobState
    started: float
    done: int = 0
    total: int = 0
    ended: float | None = None
    undoing: bool = False
    """The latest run was an undo."""
    outcome: str = ""
    log: tuple[str, ...] = ()
    key = keyed_by("id")
