"""Blind spots. A node that cannot be seen is not a healthy node."""

from collections.abc import Iterator

from neutop.node.backends.ml2_ovn import bindings
from neutop.node.common import units
from neutop.node.diagnosis.findings.rule import Symptom, rule
from neutop.node.engine.tables import Engine
from neutop.node.model.copy import Copied
from neutop.node.model.ovn import Daemon
from neutop.node.model.status import ClockStep, Health


def _in_state(engine: Engine, *states: str) -> Iterator[Symptom]:
    node = engine.node
    # A daemon that does not answer has a finding of its own.
    explained = ["ovn-ctl"] * any(not daemon.answers for daemon in node.all(Daemon).values())
    explained += ["jobs"] * bool(node.get(Copied, None))
    for health in node.all(Health).values():
        if health.state in states and not (
            health.source in explained or bindings.is_spare(node, health)
        ):
            yield Symptom(
                health.source, health.reason, health.remedy, health.tried, since=health.since
            )


@rule("source-stale", "critical")
def source_stale(engine: Engine) -> Iterator[Symptom]:
    """A source that worked has stopped. Its rows are dimmed and show how things last stood, and the
    rules that need it are silent. neutop keeps trying to reconnect."""
    return _in_state(engine, "stale")


@rule("source-missing", "info")
def source_missing(engine: Engine) -> Iterator[Symptom]:
    """A source was never found, or is forbidden, so neutop is blind to what it would show.
    `neutop doctor` says what was tried and how to grant it."""
    return _in_state(engine, "absent", "denied")


@rule("clock-stepped", "warning")
def clock_stepped(engine: Engine) -> Iterator[Symptom]:
    """The node's clock was set in the last ten minutes. Logs are stamped by it, so a boot or an
    agent's loop that spans the step seems that much longer or shorter than it was."""
    for step in engine.node.all(ClockStep).values():
        if 0 <= engine.node.now - step.time < 600:
            way = "forward" if step.seconds > 0 else "back"
            summary = (
                f"was set {way} by {units.age(abs(step.seconds))}; times across that are wrong"
            )
            yield Symptom("the clock", summary, "Check the node's time service.", since=step.time)
