"""Why the boot of a port, a server or a trunk is or was slow."""

from typing import NamedTuple

from neutop.node.common.errors import BadInput, Unavailable, nearest
from neutop.node.common.options import Options
from neutop.node.diagnosis.boots import lookup
from neutop.node.diagnosis.boots.boot import backend_for
from neutop.node.diagnosis.boots.verdict import FINE, Verdict, not_here, verdict
from neutop.node.engine.state import Node
from neutop.node.evidence.boot import Boot
from neutop.node.feed.feed import Feed
from neutop.node.model.ovn import OVN_SOURCES
from neutop.node.views.boots import BOOTS

SOURCES = "ovsdb", "netlink", "amqp", "logs", "history", "api", "config", *OVN_SOURCES
_LISTEN = 3.0


class Answer(NamedTuple):
    """About one port."""

    port_id: str
    name: str
    verdict: Verdict
    boot: Boot | None = None
    """None for a port that the API knows, and of which this node has no trace."""

    @property
    def is_fine(self) -> bool:
        return self.verdict.cause in FINE


def explain(node: Node, boot: Boot) -> Answer:
    return Answer(boot.port_id, boot.name, verdict(node, boot), boot)


def from_facts(node: Node, word: str) -> list[Answer]:
    """Does not wait, and asks nothing. Raises BadInput if the word is ambiguous."""
    return [explain(node, boot) for boot in lookup.latest_boots(node, word)]


def ask(feed: Feed, word: str, api: Options | None) -> list[Answer]:
    """For a feed that has settled. ``api`` is None if the feed is not of this host.
    Raises BadInput if there is no such port, and Unavailable if that cannot be known."""
    node = feed.node
    answers = from_facts(node, word)
    if node.live("amqp") and any(_may_wait_for_a_call(node, each) for each in answers):
        feed.pump_for(_LISTEN)
        answers = from_facts(node, word)
    if not answers and api and node.live("api"):
        answers = _from_api(node, word, api)
    if answers:
        return answers
    if outage := BOOTS.outage(node):
        raise Unavailable(outage.reason, outage.remedy)
    hint = nearest(word.lower(), lookup.names(node))
    if not node.live("api"):
        hint += "; names need the API"
    raise BadInput(
        f"no port or server {word} is here or in the logs{hint}; see `neutop show boots`"
    )


def _may_wait_for_a_call(node: Node, answer: Answer) -> bool:
    boot = answer.boot
    if boot is None or boot.outcome != "waiting" or not answer.verdict.missing:
        return False
    return backend_for(node, boot).l2_agent is not None


def _from_api(node: Node, word: str, options: Options) -> list[Answer]:
    """For a server's name, a port that has left this node, and one that never reached it."""
    from neutop.node.clients.neutron import reads
    from neutop.node.clients.neutron.client import Neutron

    answers = [
        answer
        for port in reads.ports_called(Neutron(options), word)
        for answer in from_facts(node, port.id)
        or [Answer(port.id, port.name, not_here(node, port))]
    ]
    return sorted(answers, key=lambda each: each.boot is None)
