"""Cancelling, resuming and undoing jobs."""

from functools import partial

from neutop.commands.jobs import resume as jobs
from neutop.commands.jobs.plan import Mode
from neutop.console.tui.actions.action import Action, Host
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.engine.state import Node
from neutop.node.model.jobs import Job
from neutop.node.views.jobs import JobRow


def _continuing(mode: Mode, key: str, help: str) -> Action:
    def start(host: Host, row: JobRow) -> None:
        host.operate(partial(jobs.plan, mode, row.id, host.context.options))

    def why_not(node: Node, row: JobRow | None) -> str | None:
        return jobs.why_not(Job(**row._asdict()), mode) if row else "there is no job"

    return Action(
        name=mode, key=key, label=mode, help=help, views=("jobs",), start=start, why_not=why_not
    )


def _cancel(host: Host, row: JobRow) -> None:
    try:
        host.context.runner().cancel(row.id)
        host.say(f"Job {row.id} will stop after the step in hand.")
    except (BadInput, Unavailable, OSError) as error:
        host.say(str(error))


ACTIONS = (
    _continuing("resume", "e", "Finish this job"),
    _continuing("undo", "u", "Take back what this job did"),
    Action(
        name="cancel",
        key="c",
        label="cancel",
        help="Stop this job after the step in hand",
        views=("jobs",),
        start=_cancel,
        why_not=lambda node, row: None if row and row.state == "running" else "it is not running",
    ),
)
