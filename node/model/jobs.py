"""Operations that neutop has run, as their journals record them."""

from typing import Literal

from neutop.node.model import fact, keyed_by

JobState = Literal["running", "done", "failed", "cancelled", "interrupted", "undone", "unreadable"]


@fact("jobs.Job")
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

    @property
    def trunk(self) -> str | None:
        """The name, or short id, of the trunk that it changes. Such a job's title ends with it."""
        return self.title.partition(" trunk ")[2] if self.operation.startswith("subports") else None
