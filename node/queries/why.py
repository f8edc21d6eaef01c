"""Why the boot of a port, a server or a trunk is or was slow."""

from typing import NamedTuple

from neutop.node.backends.ml2_ovn import northbound
from neutop.node.common import debug_log
from neutop.node.common.errors import BadInput, Unavailable, nearest
from neutop.node.common.options import Options
from neutop.node.diagnosis.boots import lookup
from neutop.node.diagnosis.boots.boot import backend_for
from neutop.node.diagnosis.boots.statement import FINE, Verdict
from neutop.node.diagnosis.boots.verdict import (
    in_northbound,
    never_started,
    not_here,
    of_departure,
    verdict,
)
from neutop.node.engine.state import Node
from neutop.node.evidence import gaps, servers, stacks
from neutop.node.evidence.boot import Boot
from neutop.node.evidence.timeline import LONGEST
from neutop.node.feed.feed import Feed
from neutop.node.model.ovn import OVN_SOURCES, LogicalPort
from neutop.node.model.remedy import Remedy
from neutop.node.model.stacks import STACKS
from neutop.node.model.status import Gap
from neutop.node.model.timeline import Mark, is_server
from neutop.node.model.trace import Reach
from neutop.node.views.boots import BOOTS

SOURCES = (
    *("ovsdb", "netlink", "amqp", "logs", "history", "api", "config", "libvirt", *OVN_SOURCES),
    *("host", STACKS, "recorder", "network"),
)
_LISTEN = 3.0


class Answer(NamedTuple):
    """About one port."""

    port_id: str
    name: str
    verdict: Verdict
    boot: Boot | None = None
    """None if this node has no boot of it."""
    now: tuple[Reach, ...] = ()
    """What it can reach now, if that was asked."""

    @property
    def is_fine(self) -> bool:
        return self.verdict.cause in FINE


def explain(node: Node, boot: Boot) -> Answer:
    return Answer(boot.port_id if boot.has_port else "", boot.name, verdict(node, boot), boot)


def from_facts(node: Node, word: str) -> list[Answer]:
    """Does not wait, and asks nothing. Raises BadInput if the word is ambiguous."""
    boots = lookup.latest_boots(node, word)
    answers = [explain(node, boot) for boot in lookup.later_failures(node, boots) + boots]
    logical = northbound.ports_called(node, word)
    answers = answers or [Answer(it.name, it.title, in_northbound(node, it)) for it in logical]
    return answers or _departures(node, word)


def _departures(node: Node, word: str) -> list[Answer]:
    """For what has no boot in the logs: a server that has left, or that never arrived."""
    found = {}
    for subject in lookup.subjects(node, word):
        ids = {subject} if is_server(subject) else servers.servers_of(node, subject)
        server = max(ids, default="")
        if left := servers.departure(node, server, subject):
            name = servers.name_of(node, server) or (server or subject)[:8]
            found[server or subject] = Answer(left.port_id or "", name, of_departure(node, left))
        elif failure := never_started(node, subject):
            found[subject] = Answer(subject, subject[:8], failure)
    return list(found.values())


def incomplete(node: Node) -> list[str]:
    is_searched = not node.limits_history
    sources = [each for each in SOURCES if not (is_searched and each == "history")]
    return gaps.reasons(node, [*sources, "search"], () if is_searched else [Mark])


def ask(feed: Feed, word: str, api: Options | None, timeout: float) -> list[Answer]:
    """For a feed that has settled. ``api`` is None if the feed is not of this host.
    Raises BadInput if there is no such port, and Unavailable if that cannot be known."""
    node = feed.node
    words, elsewhere = [word], list[Answer]()
    if not from_facts(node, word) and api and node.live("api"):
        elsewhere = _from_api(node, word, api)
        words = [each.port_id or each.name for each in elsewhere] or words

    def answered() -> list[Answer]:
        return [answer for each in words for answer in from_facts(node, each)]

    if _needs_older_logs(node, answered()):
        known = [subject for each in words for subject in lookup.subjects(node, each)]
        feed.search_logs(known or words, timeout)
    boots = [answer.boot for answer in answered() if answer.boot]
    if names := {n for b in boots for n in backend_for(node, b).namespaces_of(node, b)}:
        feed.read_namespaces(names)
        feed.settle(timeout, skip=lambda source: source in ("logs", "history"))
    if any(boot.outcome == "waiting" for boot in boots):
        feed.want([STACKS])
        feed.settle(timeout, skip=lambda source: source != STACKS)
    is_blind = node.live("amqp") and not stacks.show_every_call(node)
    if is_blind and any(_may_wait_for_a_call(node, each) for each in answered()):
        feed.pump_for(_LISTEN)
    unseen = [each for each in elsewhere if not from_facts(node, each.port_id or each.name)]
    if answers := [_if_searched(node, each) for each in answered()] + unseen:
        return [_with_new_host(it, api) for it in answers] if api and node.live("api") else answers
    if reasons := _unsearched(node):
        raise Unavailable(f"{word} was not found, but {reasons[0]}")
    if (outage := BOOTS.outage(node)) and not node.all(LogicalPort):
        raise Unavailable(outage.reason, outage.remedy)
    hint = nearest(word.lower(), lookup.names(node).keys() - {word.lower()})
    if not node.live("api"):
        hint += "; without the API, only some names are known"
    raise BadInput(
        f"no port or server {word} is here or in the logs{hint}; see `neutop show boots`"
    )


def _needs_older_logs(node: Node, answers: list[Answer]) -> bool:
    is_late = any(node.get(Gap, (source, "late")) for source in ("logs", "history"))
    starts = [each.boot.timeline.started if each.boot else None for each in answers]
    oldest = min((start or 0 for start in starts), default=0)
    return is_late or oldest <= (gaps.dropped_until(node, Mark) or -LONGEST) + LONGEST


def _if_searched(node: Node, answer: Answer) -> Answer:
    """A step that was not read must not count as one that did not happen, or was not logged."""
    late, boot, said = node.get(Gap, ("search", "late")), answer.boot, answer.verdict
    if late is None or boot is None:
        return answer
    if said.cause == "unseen" or (boot.outcome == "waiting" and boot.port is None):
        text = "Only a part of its boot was read, so it cannot be judged."
        said = Verdict("undecided", text, missing="The rest of the logs; --timeout waits longer.")
    return answer._replace(verdict=said)


def _unsearched(node: Node) -> list[str]:
    """Why a port that was not found may exist."""
    is_searched = not node.limits_history
    if not is_searched:
        return gaps.reasons(node, SOURCES, [Mark])
    late = node.get(Gap, ("ovsdb", "late"))
    return gaps.reasons(node, ["search"]) + ([late.reason] if late else [])


def _may_wait_for_a_call(node: Node, answer: Answer) -> bool:
    boot = answer.boot
    if boot is None or boot.outcome != "waiting" or not answer.verdict.missing:
        return False
    return backend_for(node, boot).l2_agent is not None


def _with_new_host(answer: Answer, options: Options) -> Answer:
    from neutop.node.clients.neutron import reads
    from neutop.node.clients.neutron.client import Neutron

    said = answer.verdict
    if said.cause == "moved" and said.missing:
        with debug_log.ignored(Unavailable):
            for host in {p.host for p in reads.ports(Neutron(options), "id", [answer.port_id])} - {
                None
            }:
                text = f"{said.text} The API says that it is on {host} now."
                said = said._replace(text=text, remedy=Remedy(f"Run neutop on {host}."), missing="")
    return answer._replace(verdict=said)


def _from_api(node: Node, word: str, options: Options) -> list[Answer]:
    """What to say about each port that the word means, if this node has no trace of it."""
    from neutop.node.clients.neutron import reads
    from neutop.node.clients.neutron.client import Neutron

    api, answers = Neutron(options), []
    ports = reads.ports_called(api, word)
    for server, port_ids in () if ports else api.servers(word).items():
        ports += reads.ports(api, "id", port_ids)
        if not port_ids:  # Nova deletes the ports that it made for a boot that failed.
            text = f"Server {word} has no port, and this node has no trace of its boot."
            remedy = Remedy(f"Read its fault and its host with: openstack server show {server}")
            answers.append(Answer("", server, Verdict("elsewhere", text, remedy)))
    return answers + [Answer(port.id, port.name, not_here(node, port)) for port in ports]
