"""What neutop cannot see. A node that cannot be seen is not a healthy node."""

from collections.abc import Iterator

from neutop.node.backends.choice import optional_sources
from neutop.node.common import units
from neutop.node.diagnosis.findings.rule import Symptom, rule
from neutop.node.diagnosis.findings.symptoms import horizon
from neutop.node.engine.tables import Engine
from neutop.node.evidence import gaps, zones
from neutop.node.model.ovn_health import Daemon
from neutop.node.model.remedy import Remedy
from neutop.node.model.status import ClockStep, Copied, Health
from neutop.node.model.timeline import Incident, Mark


def _in_state(engine: Engine, *states: str) -> Iterator[Symptom]:
    node = engine.node
    ignored = optional_sources(node)
    if not all(daemon.answers for daemon in node.all(Daemon).values()):
        ignored.append("ovn-ctl")  # That daemon has its own finding.
    if node.get(Copied, None):
        ignored.append("jobs")
    for health in node.all(Health).values():
        if health.state in states and health.source not in ignored:
            remedy = Remedy(health.remedy)
            yield Symptom(health.source, health.reason, remedy, health.tried, since=health.since)


@rule("source-stale", "critical")
def source_stale(engine: Engine) -> Iterator[Symptom]:
    """A source that worked has stopped. Its rows are dimmed and show the last known state, and the
    rules that need it do not run. neutop keeps trying to reconnect."""
    return _in_state(engine, "stale")


@rule("source-missing", "info")
def source_missing(engine: Engine) -> Iterator[Symptom]:
    """A source was not found, or access to it is denied, so neutop cannot see what it would show.
    `neutop doctor` says what was tried and how to give access."""
    return _in_state(engine, "absent", "denied")


@rule("clock-stepped", "warning")
def clock_stepped(engine: Engine) -> Iterator[Symptom]:
    """The node's clock was set in the last ten minutes. Log lines use that clock, so a boot or an
    agent's loop that ran during the change seems longer or shorter than it was."""
    for step in engine.node.all(ClockStep).values():
        if 0 <= engine.node.now - step.time < 600:
            way = "forward" if step.seconds > 0 else "back"
            summary = f"was set {way} by {units.age(abs(step.seconds))}; times across it are wrong"
            yield Symptom("the clock", summary, Remedy("Check the time service."), since=step.time)


@rule("incomplete", "info")
def incomplete(engine: Engine) -> Iterator[Symptom]:
    """neutop has read only a part of the evidence, so a fault may be missing from the findings,
    and their counts may be too low. docs/limits.md has the limits."""
    node = engine.node
    for gap in gaps.of_sources(node):
        yield Symptom(gap.source, f"incomplete: {gap.reason}", identity=f"{gap.source} {gap.topic}")
    for reason in gaps.of_history(node, (Mark, Incident), horizon(node)):
        yield Symptom("history", f"incomplete: {reason}", identity=reason[:40])


@rule("log-zones", "warning", needs="logs", explains="boot-slow boot-timeout nova-not-told")
def log_zones(engine: Engine) -> Iterator[Symptom]:
    """The logs of OpenStack's services state no time zone, and those of OVS and OVN are in UTC.
    The same ports appear in both with a constant difference, so the first kind is being read in
    the wrong zone. Boots cannot be timed until that is corrected."""
    if offset := engine.node.derived(zones.common_offset, Mark):
        yield Symptom("logs", zones.describe(offset), zones.remedy(engine.node, offset))
