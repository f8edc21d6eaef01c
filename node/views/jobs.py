"""Running and past operations."""

from typing import Annotated, NamedTuple

from neutop.node.engine.rows import Column, count, one_per_fact, same_fields
from neutop.node.engine.state import Node
from neutop.node.model.jobs import Job
from neutop.node.views.view import Tone, View

_TONES: dict[str, Tone] = {"failed": "bad", "unreadable": "bad"}
_TONES |= {"interrupted": "warn", "cancelled": "warn"}


class JobRow(NamedTuple):
    id: Annotated[str, Column("Job", "Its id, for `jobs resume` and `jobs undo`")]
    started: Annotated[float, Column("Started", "When its first run began", moment=True, drop=1)]
    title: Annotated[str, Column("What", "What it was asked to do")]
    state: Annotated[
        str, Column("State", "running, done, failed, cancelled, interrupted, undone or unreadable")
    ]
    done: Annotated[int, count("Done", "Progress of its latest run")]
    total: Annotated[int, count("Of", "The total of its latest run")]
    outcome: Annotated[str, Column("Outcome", "How it ended", drop=2)]
    operation: Annotated[str, Column("", "The kind of operation")]
    undoing: Annotated[bool, Column("", "Its latest run was an undo")]
    ended: Annotated[float | None, Column("", "When its latest run ended", moment=True)]


def _job_log(node: Node, row: JobRow) -> list[tuple[str, str]]:
    job = node.get(Job, row.id)
    return [("log", line) for line in job.log] if job else []


JOBS = View(
    name="jobs",
    help="Running and past operations, newest first",
    row_type=JobRow,
    **one_per_fact(Job, same_fields(JobRow)),
    needs=("jobs",),
    order=lambda row: -row.started,
    empty="This user has run no operation on this node.",
    tone=lambda row: _TONES.get(row.state),
    detail=_job_log,
)
