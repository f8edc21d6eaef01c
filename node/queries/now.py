"""The first part of ``why``: what a VM can reach now."""

from collections.abc import Callable, Sequence

from neutop.node.clients.discovery import Discovery
from neutop.node.common.debug_log import ignored
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.diagnosis import network
from neutop.node.diagnosis.boots.statement import FINE, Verdict, because
from neutop.node.engine.state import Node
from neutop.node.evidence import host, servers
from neutop.node.evidence.behind import SWITCH
from neutop.node.feed.feed import Feed
from neutop.node.model.host import HALTED, STOPPED, Condition
from neutop.node.model.status import Gap
from neutop.node.model.trace import DROPPED, NOT_ALLOWED, UNKNOWN, Reach
from neutop.node.queries.why import Answer

_MOST_PORTS = 8
_SYMPTOMS = "dhcp-no-lease", "metadata-failing"
"""A packet that is dropped can be their cause."""


def why_not(node: Node, answer: Answer) -> str | None:
    """Why a port is not traced. It is empty for one that is not expected to pass packets."""
    boot = answer.boot
    if boot is None:
        return ""
    is_unread = boot.port is None and boot.outcome == "up" and node.get(Gap, ("ovsdb", "late"))
    if not (is_unread or (boot.port and boot.port.has_ofport)):
        return ""
    if boot.outcome in ("waiting", "disabled") or answer.verdict.cause in ("stopped", "disabled"):
        return ""
    if servers.is_off(node, boot.server_id):
        return ""
    if halted := _halted(node, HALTED):
        return f"{halted.subject} is {host.state(halted)}"
    return "ovsdb-server has not answered" if is_unread else None


def _halted(node: Node, kinds: Sequence[str]) -> Condition | None:
    found = (it for it in node.find(host.OPEN, True) if it.kind in kinds and it.subject in SWITCH)
    return next(found, None)


def _with_stopped_switch(node: Node, said: Verdict) -> Verdict:
    """It comes before anything about the boot."""
    stopped = _halted(node, STOPPED)
    if stopped is None or said.is_present:
        return said
    text = f"Now {stopped.subject} is {host.state(stopped)}. Its last boot here: {said.text}"
    remedy = host.remedy_for(node, stopped)
    return Verdict(host.CODES[stopped.kind], text, remedy, "", (stopped.evidence,), True)


def checks_of(feed: Feed, discovery: Discovery, answer: Answer) -> list[Reach]:
    """Any thread may call it."""
    from neutop.node.queries import reach  # It is slow to import.

    return reach.check(feed, discovery, answer.port_id, api=feed.node.live("api"))


def add(feed: Feed, discovery: Discovery | None, answers: Sequence[Answer]) -> list[Answer]:
    """``discovery`` is None if the feed is not of this host."""
    found = []
    for number, answer in enumerate(answers):
        reason = why_not(feed.node, answer)
        if reason is None and discovery and number < _MOST_PORTS:
            unread = network.unchecked(feed.node)
            unknown = [Reach("not read", UNKNOWN, "not-followed", each) for each in unread]
            answer = with_checks(answer, [*checks_of(feed, discovery, answer), *unknown])
        elif reason != "":
            other = (
                f"only {_MOST_PORTS} ports are traced" if discovery else "this is not the live node"
            )
            unknown = [Reach("connectivity", UNKNOWN, "not-followed", reason or other)]
            said = _with_stopped_switch(feed.node, answer.verdict) if reason else answer.verdict
            answer = answer._replace(verdict=said, now=tuple(unknown))
        found.append(answer)
    return found


def with_checks(answer: Answer, checks: Sequence[Reach]) -> Answer:
    """A drop of today comes before anything about the boot."""
    said, drops = answer.verdict, [each for each in checks if each.result == DROPPED]
    if drops and (not said.is_present or said.cause in _SYMPTOMS):
        text = f"{_about(drops)} Its last boot here: {said.text}"
        said = Verdict(drops[0].cause, text, drops[0].remedy, "", drops[0].evidence[-2:], True)
    return answer._replace(verdict=_with_policy(said, checks), now=tuple(checks))


def _with_policy(said: Verdict, checks: Sequence[Reach]) -> Verdict:
    """A rule that is missing is no fault, but it can be what the operator is looking for."""
    refused = next((each for each in checks if each.result == NOT_ALLOWED), None)
    if refused is None or said.cause not in FINE:
        return said
    text = f"{said.text} Not allowed, which may be intended: {refused.text}"
    return said._replace(text=text, remedy=said.remedy or refused.remedy)


def _about(drops: Sequence[Reach]) -> str:
    first = drops[0]
    what = " or ".join(dict.fromkeys(each.what for each in drops if each.cause == first.cause))
    return f"No {what.replace('outside', 'way out')} now. {first.text.rstrip('.')}."


def of_other_or(
    feed: Feed, discovery: Discovery, word: str, of_ports: Callable[[], list[Answer]]
) -> list[Answer]:
    """The answer about a router, a network or a floating IP, or else that of ``of_ports``. Raises
    BadInput only if the word is known to name none of these."""
    failure = None
    if feed.node.live("ovsdb"):
        try:
            with ignored(BadInput):
                if answers := _of_other(feed, discovery, word):
                    return answers
        except Unavailable as problem:
            failure = problem
    try:
        return of_ports()
    except BadInput:
        if failure is None:
            raise
        text = f"{word} is no port or server here, and routers and networks were not searched"
        raise Unavailable(f"{text}: {failure.reason}", failure.remedy or "Try again.") from None


def _of_other(feed: Feed, discovery: Discovery, word: str) -> list[Answer]:
    """For a router, a network or a floating IP. Empty if the word names none of them. Raises
    Unavailable if that cannot be known."""
    from neutop.node.queries import reach

    fault = next(network.faults_about(feed.node, word), None)
    try:
        checks = reach.check_other(feed, discovery, word, api=feed.node.live("api"))
    except Unavailable as problem:
        if fault is None:
            raise
        checks = [Reach("connectivity", UNKNOWN, "not-followed", problem.reason)]
    if drops := [each for each in checks if each.result == DROPPED]:
        said = Verdict(drops[0].cause, _about(drops), drops[0].remedy, "", drops[0].evidence[-2:])
    elif fault:
        said = because(fault, f"Now {fault.text}.")
    elif all(each.result == UNKNOWN for each in checks):
        said = Verdict(
            "undecided", "No fault of it was found here, but no packet could be followed."
        )
    else:
        said = _with_policy(Verdict(FINE[0], "No fault was found on this node."), checks)
    return [Answer("", word, said, now=tuple(checks))] if checks or fault else []
