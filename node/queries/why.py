"""Why the boot of a port, a server or a trunk is or was slow."""

from typing import NamedTuple

from neutop.node.backends.ml2_ovn import northbound
from neutop.node.common.errors import BadInput, Unavailable, nearest
from neutop.node.common.options import Options
from neutop.node.diagnosis.boots import lookup
from neutop.node.diagnosis.boots.boot import backend_for
from neutop.node.diagnosis.boots.statement import FINE, Verdict
from neutop.node.diagnosis.boots.verdict import in_northbound, not_here, of_departure, verdict
from neutop.node.engine.state import Node
from neutop.node.evidence import servers
from neutop.node.evidence.boot import Boot
from neutop.node.feed.feed import Feed
from neutop.node.model.ovn import OVN_SOURCES, LogicalPort
from neutop.node.model.remedy import Remedy
from neutop.node.model.timeline import is_server
from neutop.node.views.boots import BOOTS

SOURCES = "ovsdb", "netlink", "amqp", "logs", "history", "api", "config", "libvirt", *OVN_SOURCES
_LISTEN = 3.0


class Answer(NamedTuple):
    """About one port."""

    port_id: str
    name: str
    verdict: Verdict
    boot: Boot | None = None
    """None if this node has no boot of it."""

    @property
    def is_fine(self) -> bool:
        return self.verdict.cause in FINE


def explain(node: Node, boot: Boot) -> Answer:
    return Answer(boot.port_id if boot.has_port else "", boot.name, verdict(node, boot), boot)


def from_facts(node: Node, word: str) -> list[Answer]:
    """Does not wait, and asks nothing. Raises BadInput if the word is ambiguous."""
    answers = [explain(node, boot) for boot in lookup.latest_boots(node, word)]
    logical = northbound.ports_called(node, word)
    answers = answers or [Answer(it.name, it.title, in_northbound(node, it)) for it in logical]
    return answers or _departures(node, word)


def _departures(node: Node, word: str) -> list[Answer]:
    """For a server that has left, and whose boot is older than the logs."""
    found = {}
    for subject in lookup.subjects(node, word):
        ids = {subject} if is_server(subject) else servers.servers_of(node, subject)
        server = max(ids, default="")
        if left := servers.departure(node, server, subject):
            name = servers.name_of(node, server) or (server or subject)[:8]
            found[server or subject] = Answer(left.port_id or "", name, of_departure(node, left))
    return list(found.values())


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
    if (outage := BOOTS.outage(node)) and not node.all(LogicalPort):
        raise Unavailable(outage.reason, outage.remedy)
    hint = nearest(word.lower(), lookup.names(node))
    if not node.live("api"):
        hint += "; without the API, only some names are known"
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

    api, answers = Neutron(options), []
    ports = reads.ports_called(api, word)
    for server, port_ids in () if ports else api.servers(word).items():
        ports += reads.ports(api, "id", port_ids)
        if not port_ids:  # Nova deletes the ports that it made for a boot that failed.
            text = f"Server {word} has no port, and this node has no trace of its boot."
            remedy = Remedy(f"Read its fault and its host with: openstack server show {server}")
            unseen = Answer("", word, Verdict("elsewhere", text, remedy))
            answers += from_facts(node, server) or [unseen]
    for port in ports:
        answers += from_facts(node, port.id) or [Answer(port.id, port.name, not_here(node, port))]
    return sorted(answers, key=lambda each: each.boot is None)
