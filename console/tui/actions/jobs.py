"""Cancelling, resuming and undoing jobs."""

from functools import partial

from neutop.commands.jobs import resume as jobs
from neutop.commands.jobs.plan import Mode
from neutop.console.tui.actions.action import Action, ActionScreen
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.engine.state import Node
from neutop.node.model.jobs import Job
from neutop.node.views.jobs import JobRow


def _resume_or_undo(mode: Mode, key: str, help: str) -> Action:
    def start(screen: ActionScreen, row: JobRow) -> None:
        screen.operate(partial(jobs.plan, mode, row.id, screen.context.options))

    def why_not(node: Node, row: JobRow | None) -> str | None:
        return jobs.why_not(Job(**row._asdict()), mode) if row else "there is no job"

    return Action(mode, key, mode, help, ("jobs",), why_not)(start)


resume = _resume_or_undo("resume", "e", "Finish this job")
undo = _resume_or_undo("undo", "u", "Undo the changes that this job made")


def _not_running(node: Node, row: JobRow | None) -> str | None:
    return None if row and row.state == "running" else "it is not running"


@Action("cancel", "c", "cancel", "Stop this job after the current step", ("jobs",), _not_running)
def cancel(screen: ActionScreen, row: JobRow) -> None:
    try:
        screen.context.runner().cancel(row.id)
        screen.say(f"Job {row.id} will stop after the current step.")
    except (BadInput, Unavailable, OSError) as error:
        screen.say(str(error))
