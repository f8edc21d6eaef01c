"""The node's part of `why` with several hosts: what it knows of a boot, and of its daemons."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.names import program_of
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.evidence import behind, gaps
from neutop.node.evidence.servers import MARKS_BY_SUBJECT
from neutop.node.feed.feed import Feed
from neutop.node.model.errors import Errors
from neutop.node.model.host import Condition, DaemonLoad
from neutop.node.model.remedy import Remedy
from neutop.node.model.stacks import STACKS, Wait
from neutop.node.model.status import Gap, Health
from neutop.node.model.switch import STEM
from neutop.node.model.timeline import Mark
from neutop.node.model.trace import Reach
from neutop.node.queries import now, why
from neutop.node.recording import zone
from neutop.node.remote import facts
from neutop.node.sources.logs.search import search

SHARED = {*behind.RPC_SERVER, *behind.API_SERVER, "nova-api", "nova-conductor"}
SHARED |= {"neutron-dhcp-agent", "ovn-northd", "ovsdb-server-nb", "ovsdb-server-sb"}
"""The daemons that work for the VMs of other nodes."""
_LEAST_SEARCH = 2.0


class Sighting(NamedTuple):
    """What one node says about one port, from its own evidence only."""

    port_id: str
    name: str
    server_id: str
    has_boot: bool
    is_plugged: bool
    is_waiting: bool
    began: float
    cause: str
    text: str
    cure: str
    missing: str
    checks: list[Any]
    """For ``checks_from``."""

    @property
    def subject(self) -> str:
        return self.port_id or self.server_id or self.name


def _sighting(answer: why.Answer) -> Sighting:
    boot, said = answer.boot, answer.verdict
    return Sighting(
        answer.port_id,
        answer.name,
        boot.server_id if boot else "",
        boot is not None,
        bool(boot and boot.port),
        bool(boot and boot.outcome == "waiting"),
        (boot and boot.timeline.began) or 0,
        said.cause,
        said.text,
        str(said.remedy),
        said.missing,
        _plain_checks(answer),
    )


def _plain_checks(answer: why.Answer) -> list[Any]:
    return [
        (it.what, it.result, it.cause, it.text, str(it.remedy), it.evidence, it.port_id)
        for it in answer.now
    ]


def checks_from(plain: list[Any]) -> tuple[Reach, ...]:
    return tuple(
        Reach(what, result, cause, text, Remedy(cure), tuple(hops), port_id)
        for what, result, cause, text, cure, hops, port_id in plain
    )


class Evidence:
    """The operator's machine calls the public methods by name."""

    def __init__(self, feed: Feed, discovery: Discovery | None, timeout: float) -> None:
        """``discovery`` is None if the feed is not of this host."""
        self._feed, self._node, self._discovery = feed, feed.node, discovery
        self._timeout = max(timeout, _LEAST_SEARCH)
        self._answers: list[why.Answer] | None = None
        given = discovery.options if discovery else None
        self._live = None if not given or given.logs or given.names_a_database_file else discovery
        """For tracing, which needs the node as it is now."""
        feed.settle(timeout)

    def locate(self, words: list[str]) -> list[Sighting]:
        """It is cheap, so every node is asked."""
        return [_sighting(it) for word in words for it in why.from_facts(self._node, word)]

    def search(self, word: str) -> tuple[list[Sighting], str | None]:
        """Also says why it may be here although it was not found."""
        try:
            return list(map(_sighting, self._ask_about_anything(word))), None
        except BadInput:  # It is not here. `locate` has reported a word that is ambiguous.
            return [], None
        except Unavailable as problem:
            switch = self._node.get(Health, "ovsdb")
            has_no_switch = switch and (switch.state, switch.reason) == ("absent", problem.reason)
            return [], None if has_no_switch else problem.reason

    def _ask_about_anything(self, word: str) -> list[why.Answer]:
        if self._live is None:
            return self._ask(word)
        return now.of_other_or(self._feed, self._live, word, lambda: self._ask(word))

    def _ask(self, word: str) -> list[why.Answer]:
        if self._answers is None:
            api = self._discovery.options if self._discovery else None
            self._answers = why.ask(self._feed, word, api, self._timeout)
        return self._answers

    def everything(self, word: str) -> bytes:
        """For the VM's own node."""
        node, answers = self._node, now.add(self._feed, self._live, self._ask(word))
        checks = {it.port_id: _plain_checks(it) for it in answers}
        about = {"zone": zone.rule_of(node.clock), "incomplete": why.incomplete(node)}
        return facts.pack(facts.all_of(node), checks=checks, **about)

    def shared(self, ports: list[str], servers: list[str], is_waiting: bool) -> bytes:
        """The state of the daemons that other nodes depend on, and the marks of these ports."""
        node, stems = self._node, [port[:STEM] for port in ports]
        marks = [mark for it in (*stems, *servers) for mark in node.find(MARKS_BY_SUBJECT, it)]
        if SHARED.isdisjoint(node.all(DaemonLoad)):
            return facts.pack([*marks, *self._errors()], incomplete=self._unread("host"))
        logged = []
        if self._discovery and ports:
            logged = search(self._discovery, ports, self._timeout, of_servers=True)
        if is_waiting:
            self._feed.want([STACKS])
            self._feed.settle(self._timeout, skip=lambda source: source != STACKS)
        marks += (each for each in logged if isinstance(each, Mark))
        incomplete = [each.reason for each in logged if isinstance(each, Gap)]
        incomplete += self._unread("host", STACKS)
        return facts.pack([*marks, *self._errors(), *self._states()], incomplete=incomplete)

    def _unread(self, *sources: str) -> list[str]:
        found = filter(None, (self._node.get(Health, name) for name in sources))
        down = [f"{it.source} is {it.state}: {it.reason}" for it in found if it.state != "live"]
        return down + gaps.reasons(self._node, sources)

    def _errors(self) -> Iterator[Errors]:
        """A server that has exited has left only these."""
        return (it for it in self._node.all(Errors).values() if program_of(it.origin) in SHARED)

    def _states(self) -> Iterator[Any]:
        node = self._node
        yield from (it for it in node.all(DaemonLoad).values() if it.name in SHARED)
        yield from (it for it in node.all(Wait).values() if it.daemon in SHARED)
        yield from (it for it in node.all(Condition).values() if it.subject in ("", *SHARED))
