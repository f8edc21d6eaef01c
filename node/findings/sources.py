"""Blind spots. A node that cannot be seen is not a healthy node."""

from collections.abc import Iterator

from neutop.node.engine import Engine
from neutop.node.findings.rule import Symptom, rule
from neutop.node.model.status import Health


def _in_state(engine: Engine, *states: str) -> Iterator[Symptom]:
    for health in engine.node.all(Health).values():
        if health.state in states:
            yield Symptom(
                health.source, health.reason, health.remedy, health.tried, since=health.since
            )


@rule("source-stale", "critical")
def source_stale(engine: Engine) -> Iterator[Symptom]:
    return _in_state(engine, "stale")


@rule("source-missing", "info")
def source_missing(engine: Engine) -> Iterator[Symptom]:
    return _in_state(engine, "absent", "denied")
