"""Whether a trunk can boot, when the agent binds all of its subports in one call."""

from dataclasses import dataclass

from neutop.commands.jobs import journal
from neutop.commands.subports import sizing
from neutop.node.backends.pacing import Placement
from neutop.node.common import units

_JOBS_READ = 50
_AFTER_BOOT = "--after-boot waits for the boot, and then adds in batches"


@dataclass(frozen=True, slots=True)
class Cost:
    seconds: float
    """For each subport."""
    job_id: str


def measured(endpoint: str) -> Cost | None:
    """From the newest job that bound ports in this cloud. Ports that were bound again are left out,
    because that costs less."""
    for job_id in reversed(journal.job_ids()[-_JOBS_READ:]):
        if journal.read(job_id, whole=False).job.operation != "subports-add":
            continue
        history = journal.read(job_id)
        results = [
            step.result
            for step in history.steps
            if step.intent.get("action") == "measure" and not step.intent.get("rebound")
            if step.result
        ]
        if results and history.work.get("endpoint") == endpoint:
            seconds, size = (sum(each[key] for each in results) for key in ("seconds", "size"))
            return Cost(seconds / size, job_id)
    return None


def boot(count: int, cost: Cost | None, placement: Placement) -> str:
    subports = units.plural(count, "subport")
    if cost is None:
        return (
            f"the boot binds {subports} in one call, which must end in {placement.limit}. No cost"
            f" has been measured on this cloud, so there is no prediction. {_AFTER_BOOT}"
        )
    seconds = count * cost.seconds
    text = (
        f"binding {subports} takes about {units.duration(seconds)} of {placement.limit},"
        f" at the {units.duration(cost.seconds)} each that job {cost.job_id} measured"
    )
    if seconds <= placement.timeout * sizing.SHARE:
        return f"the boot should not time out: {text}"
    verdict = "would" if seconds > placement.timeout else "may"
    longer = f"or set rpc_response_timeout = {sizing.timeout_for(seconds)}"
    return f"the boot {verdict} time out: {text}. {_AFTER_BOOT}; {longer}"


def restart(count: int, cost: Cost | None, placement: Placement) -> str:
    """What to set before restarting the agent, which then binds the whole trunk in one call."""
    # Without a measurement, assume the worst published cost per subport.
    wanted = sizing.timeout_for(count * (cost.seconds if cost else 0.6))
    basis = f"as job {cost.job_id} measured" if cost else "an estimate: no cost has been measured"
    if wanted <= placement.timeout:
        return f"rpc_response_timeout = {placement.timeout:g} is enough ({basis})"
    return f"first set rpc_response_timeout = {wanted} ({basis})"
