"""Sentences that the console and the command line share."""

from neutop.commands.jobs.runner import Outcome, Progress
from neutop.node.common import units


def pace(progress: Progress) -> str:
    parts = [f"{progress.done:,} of {progress.total:,}"]
    if rate := progress.rate:
        parts.append(f"{rate:,.0f}/s" if rate >= 10 else f"{rate:.2g}/s")
    if progress.done >= progress.total:
        parts.append(f"took {units.duration(progress.elapsed)}")
    elif progress.seconds_left is not None and progress.done >= min(5, progress.total / 4):
        parts.append(f"{units.age(progress.seconds_left)} left")
    return ", ".join(parts)


def ending(outcome: Outcome) -> str:
    return f"Job {outcome.job_id} {outcome.state}: {outcome.text}."
