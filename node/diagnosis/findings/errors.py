"""Errors in the logs: those that the catalogue knows, and all others."""

from collections.abc import Iterator

from neutop.node.common import units
from neutop.node.diagnosis.findings.rule import Symptom, rule
from neutop.node.diagnosis.findings.symptoms import horizon
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.evidence import errors
from neutop.node.evidence.errors import Group
from neutop.node.model.errors import Errors, KnownFailure
from neutop.node.model.host import DaemonLoad
from neutop.node.model.remedy import Remedy
from neutop.node.model.status import Sample
from neutop.node.model.timeline import NamedLogs

_QUIET = 600.0
"""Errors have ended after this long without one."""
_SURVIVED = 60.0


def _recent(node: Node) -> list[Group]:
    until = float("inf") if node.get(NamedLogs, None) else node.now + 60
    return errors.between(node, horizon(node), min(until, 2.0**33))


def _groups(node: Node) -> list[Group]:
    return node.derived(_recent, Errors, Sample, NamedLogs)  # A sample comes every few seconds.


def _is_past(node: Node, group: Group) -> bool:
    if node.get(NamedLogs, None):
        return False
    restart, last = errors.restarted_after(node, group), group.last
    if restart and node.now - restart > _SURVIVED:
        return True
    if last.fatal and node.live("host") and node.get(DaemonLoad, group.program) is None:
        return False
    if last.known and last.known.lasting:
        return errors.port_came_up(node, group, node.now)
    quiet, usual_gap = node.now - last.time, (last.time - group.first) / max(group.total - 1, 1)
    if quiet > max(_SURVIVED, 3 * usual_gap) and errors.port_came_up(node, group, node.now):
        return True
    return quiet > _QUIET


def _symptom(node: Node, group: Group, what: str, remedy: str) -> Symptom:
    show, last = node.clock.show, group.last
    when = f"at {show(last.time)}"
    if group.total > 1:
        when = f"{units.count(group.total)} times from {show(group.first)} to {show(last.time)}"
    about = f", for {subjects}" if (subjects := group.subjects()) else ""
    return Symptom(
        last.origin,
        f"{what} ({when}{about})",
        Remedy(remedy),
        (group.citation, *(f"it names {each}" for each in group.ids[:20])),
        "logs",
        f"origin={last.origin}",
        group.first,
        past=_is_past(node, group),
        part=last.group,
    )


def _runbook(known: KnownFailure) -> str:
    parts = [f"A known failure: {known.cause}.", known.remedy]
    parts += [f"Releases: {known.releases}."] if known.releases else []
    return " ".join(filter(None, [*parts, known.bug]))


@rule("known-failure", "warning", needs="logs")
def known_failure(engine: Engine) -> Iterator[Symptom]:
    """A daemon logged a message that the catalogue knows. The finding has the code and the
    severity of that entry, and not this code. docs/failures.md lists them."""
    for group in _groups(engine.node):
        if (known := group.last.known) and group.is_frequent:
            symptom = _symptom(engine.node, group, f"{known.cause}: {group.quote}", known.remedy)
            yield symptom.of_kind(known.code, known.severity == "critical", _runbook(known))


@rule("daemon-exited", "critical", needs="logs", most_separate=8)
def daemon_exited(engine: Engine) -> Iterator[Symptom]:
    """A daemon logged an error and ended. If that happens many times, systemd or the container
    runtime restarts it, and it fails again each time. The finding has the daemon's own words."""
    for group in _groups(engine.node):
        if group.last.fatal and not group.last.known:
            remedy = f"Fix what this error names, and start {group.program}."
            yield _symptom(engine.node, group, f"ended with: {group.quote}", remedy)


@rule("errors-repeat", "warning", needs="logs", most_separate=12)
def errors_repeat(engine: Engine) -> Iterator[Symptom]:
    """A daemon logged the same error three times or more in an hour, and neutop has no rule for
    it. The evidence has the file and the line of the last one. If it is harmless in your cloud,
    add an entry with `severity: ignore` in /etc/neutop/failures.d/."""
    for group in _groups(engine.node):
        if group.is_frequent and not (group.last.known or group.last.fatal):
            where = group.last.place or f"the log of {group.program}"
            yield _symptom(engine.node, group, group.quote, f"Read the whole error in {where}.")
