"""``neutop jobs [log|follow|cancel|resume|undo] [JOB]``."""

import argparse
import sys
import time

from neutop.commands.jobs import journal
from neutop.commands.jobs import resume as jobs
from neutop.console.cli import output, show
from neutop.console.cli.operate import carry_out
from neutop.console.context import Context

EXAMPLES = """examples:
  neutop jobs          list them
  neutop jobs log 7    what job 7 did
  neutop jobs follow   watch the newest job until it ends
  neutop jobs resume   finish the newest unfinished job
  neutop jobs undo 7   undo what job 7 did
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = """neutop jobs [--json | --csv]
       neutop jobs log|follow|cancel|resume|undo [JOB] [OPTION...]"""
    add = parser.add_argument
    actions = "log", "follow", "cancel", "resume", "undo"
    add("action", nargs="?", choices=actions, help="leave it out to list jobs")
    add("job", nargs="?", metavar="JOB", help="its number; the newest if left out")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="as `show jobs --json`")
    form.add_argument("--csv", action="store_true", help="as `show jobs --csv`")


def run(arguments: argparse.Namespace, context: Context) -> int:
    if arguments.action is None:
        parser = argparse.ArgumentParser()
        show.configure(parser)
        return show.run(parser.parse_args(["jobs"], arguments), context)
    if arguments.action == "log":
        job = journal.read(jobs.choose(arguments.job)).job
        output.say(f"Job {job.id} ({job.state}): {job.title}", *job.log)
        return 0
    if arguments.action == "follow":
        return _follow(jobs.choose(arguments.job))
    if arguments.action == "cancel":
        job_id = jobs.choose(arguments.job)
        context.runner().cancel(job_id)
        output.say(f"Job {job_id} will stop after the current step.")
        return 0
    return carry_out(jobs.plan(arguments.action, arguments.job, context.options), context)


def _follow(job_id: str) -> int:
    job, printed, done = journal.read(job_id).job, 0, None
    output.say(f"Job {job.id} ({job.state}): {job.title}")
    while True:
        output.say(*job.log[printed:])
        if job.state != "running":
            return 0 if job.state in ("done", "undone") else 1
        if job.done != done:
            output.say(f"{job.done:,} of {job.total:,}")
        sys.stdout.flush()
        time.sleep(1)
        printed, done, job = len(job.log), job.done, journal.read(job_id).job
