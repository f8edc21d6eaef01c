"""Resuming and undoing jobs."""

import logging
from dataclasses import replace
from importlib import import_module

from neutop.commands.jobs import journal
from neutop.commands.jobs.plan import Mode, Plan
from neutop.node.common.errors import BadInput
from neutop.node.common.options import Options
from neutop.node.model.jobs import Job

log = logging.getLogger(__name__)
OPERATIONS = {
    "arp-repopulate": "neutop.commands.arp.resume",
    "lb-apply": "neutop.commands.lb.apply",
    "probe": "neutop.commands.probe.operation",
    "restore-binding": "neutop.commands.restore.binding",
    "restore-forwarding": "neutop.commands.restore.forwarding",
    "restore-tag": "neutop.commands.restore.tag",
    "subports-add": "neutop.commands.subports.add",
    "subports-remove": "neutop.commands.subports.remove",
    "subports-recover": "neutop.commands.subports.recover",
    "threads": "neutop.commands.threads.operation",
}
"""Each has ``plan_resume`` and ``plan_undo``, which read the current state and change nothing."""
UNFINISHED = "failed", "cancelled", "interrupted"


def why_not(job: Job, mode: Mode) -> str | None:
    """Why a job cannot be resumed or undone now, if it cannot."""
    if job.state == "unreadable":
        return f"job {job.id} cannot be read: {job.outcome}"
    if job.operation not in OPERATIONS and job.state != "running":
        return f"job {job.id} ({job.operation}) needs a newer neutop"
    if job.state in ("running", "undone") or (job.state == "done" and mode == "resume"):
        return f"job {job.id} is {job.state}, so there is nothing to {mode}"
    return None


def plan(mode: Mode, job_id: str | None, options: Options) -> Plan:
    """Resuming a job whose undo was interrupted finishes the undo."""
    history = journal.read(choose(job_id, unfinished=mode == "resume"))
    if reason := why_not(history.job, mode):
        raise BadInput(reason)
    operation = import_module(OPERATIONS[history.job.operation])
    mode = "undo" if history.job.undoing else mode
    try:
        planner = operation.plan_undo if mode == "undo" else operation.plan_resume
        made: Plan = planner(history, options)
    except (LookupError, TypeError, ValueError):
        log.debug("cannot plan the %s of job %s", mode, history.job.id, exc_info=True)
        raise BadInput(f"{journal.path_of(history.job.id)} is damaged; start a new job") from None
    title = f"{mode.capitalize()} job {history.job.id}: {history.job.title}"
    return replace(made, title=title, mode=mode, continues=(history.job.id, history.length))


def choose(job_id: str | None, *, unfinished: bool = False) -> str:
    """With no id, the newest job, or the newest unfinished one."""
    ids = journal.job_ids()
    if job_id in ids:
        return job_id
    for each in reversed(ids) if job_id is None else ():
        if not unfinished or journal.read(each, whole=False).job.state in UNFINISHED:
            return each
    what = f"job {job_id}" if job_id else "unfinished job" if unfinished else "job"
    raise BadInput(f"there is no {what}; `neutop jobs` lists them")
