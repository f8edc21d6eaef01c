"""`why` with several hosts: finds the VM's node, and judges its boot with all nodes' evidence."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from neutop.node.common.clock import zone_of_rule
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.diagnosis.boots.statement import FINE, Verdict
from neutop.node.engine.state import Node
from neutop.node.evidence.boot import Boot
from neutop.node.evidence.timeline import LONGEST
from neutop.node.model.host import DaemonLoad
from neutop.node.model.remedy import Remedy
from neutop.node.model.stacks import Wait
from neutop.node.model.status import Clock
from neutop.node.model.timeline import Mark
from neutop.node.queries import now, why
from neutop.node.recording import zone
from neutop.node.remote import facts, join
from neutop.node.remote.evidence import Sighting, checks_from
from neutop.node.remote.fleet import Fleet
from neutop.node.remote.session import Offset

_STEPS = 5
"""A call can wait for this many things, each for up to the timeout."""
_MOVES = "moved", "migration-timeout"
_ARRIVES = "plugged", "no-device", "up"
_BEFORE = 30.0
Facts = tuple[list[Any], dict[str, Any]]


class OtherEnd(NamedTuple):
    """The other node of a migration."""

    host: str
    marks: list[Mark]
    """On the clock of the VM's node."""
    verdict: str


class Joined(NamedTuple):
    host: str
    node: Node
    answer: why.Answer
    other_ends: tuple[OtherEnd, ...] = ()


class Inquiry:
    def __init__(self, fleet: Fleet, options: list[str], timeout: float) -> None:
        """``options`` are for neutop on each node."""
        self._fleet, self._options, self._timeout = fleet, options, timeout
        self._patience = _STEPS * fleet.access.timeout
        self.offsets: dict[str, Offset] = {}
        self.daemons: dict[str, list[str]] = {}
        """By node, the shared daemons whose evidence was used."""
        self.incomplete: list[str] = []

    def ask(self, word: str) -> list[Joined]:
        """Raises BadInput if no node has it, and Unavailable if that cannot be known."""
        seen = self._fleet.each(lambda name: self._open(name, word))
        self._fleet.raise_faults()
        if not any(it.has_boot for found in seen.values() for it in found):
            seen = self._fleet.each(lambda name: self._search(name, word))
        chosen = self._choose(seen)
        if not chosen and self._fleet.failures:
            raise Unavailable(f"{word} was not found on the nodes that answered")
        if not chosen and self.incomplete:
            raise Unavailable(f"{word} was not found, but {self.incomplete[0]}")
        if not chosen:
            raise BadInput(f"no port or server {word} is on these nodes, or in their logs")
        boots = [(name, it) for name, it in chosen if it.has_boot]
        joined = list(self._join(word, boots)) if boots else []
        done = {(it.host, it.answer.port_id) for it in joined}
        return joined + [_alone(n, it) for n, it in chosen if (n, it.port_id) not in done]

    def _open(self, name: str, word: str) -> list[Sighting]:
        session = self._fleet.connect(name)
        self.offsets[name] = session.offset()
        session.start(self._options, query="why", timeout=self._timeout)
        return self._locate(name, [word])

    def _locate(self, name: str, words: list[str]) -> list[Sighting]:
        found = self._fleet.sessions[name].value("locate", self._patience, words=words)
        return [Sighting(*each) for each in found]

    def _search(self, name: str, word: str) -> list[Sighting]:
        found, doubt = self._fleet.sessions[name].value("search", self._patience, word=word)
        if doubt:
            self.incomplete.append(f"on {name}, {doubt}")
        return [Sighting(*each) for each in found]

    def _facts(self, name: str, call: str, **arguments: object) -> Facts:
        return facts.unpack(self._fleet.sessions[name].call(call, self._patience, **arguments).data)

    def _choose(self, seen: dict[str, list[Sighting]]) -> list[tuple[str, Sighting]]:
        """For each port, the node that has it now, or that had it last."""

        def began(pair: tuple[str, Sighting]) -> float:
            return pair[1].began and pair[1].began - self.offsets[pair[0]].seconds

        pairs = [(name, it) for name, found in seen.items() for it in found]
        pairs.sort(key=lambda pair: (pair[1].has_boot, pair[1].is_plugged, began(pair)))
        best = list({it.subject: (name, it) for name, it in pairs}.values())
        if not (boots := [pair for pair in best if pair[1].has_boot]):
            # A router or a network has an answer on each node. Those with a fault come first.
            traced = sorted(
                (it for it in pairs if it[1].checks), key=lambda it: it[1].cause in FINE
            )
            return [it for it in traced if it[1].cause != "undecided"] or best
        # A name can also have belonged to a server that is long gone.
        newest = max(boots, key=began)
        return [
            (name, it)
            for name, it in boots
            if it.is_plugged or (name, it.server_id) == (newest[0], newest[1].server_id)
        ]

    def _join(self, word: str, boots: list[tuple[str, Sighting]]) -> Iterator[Joined]:
        fleet, homes = self._fleet, {name for name, _ in boots}
        ports = sorted({it.port_id for _, it in boots} - {""})
        servers = sorted({it.server_id for _, it in boots} - {""})
        is_waiting = any(it.is_waiting for _, it in boots)

        def gather(name: str) -> tuple[Facts | None, Facts, list[Sighting]]:
            own = self._facts(name, "everything", word=word) if name in homes else None
            wants = is_waiting and homes != {name}
            shared = self._facts(name, "shared", ports=ports, servers=servers, is_waiting=wants)
            return own, shared, self._locate(name, ports)

        gathered = fleet.each(gather)
        for name, (own, (found, about), _) in gathered.items():
            reasons = [*(own[1]["incomplete"] if own else ()), *about["incomplete"]]
            self.incomplete += (f"on {name}, {each}" for each in dict.fromkeys(reasons))
            if daemons := sorted(it.name for it in found if isinstance(it, DaemonLoad)):
                self.daemons[name] = daemons
        shared = {name: each[1][0] for name, each in gathered.items()}
        for home in sorted(homes & gathered.keys()):
            own = gathered[home][0] or ([], {})
            node, checks = self._node(home, own, shared), own[1]["checks"]
            wanted = {it.port_id: it.subject for name, it in boots if name == home}
            answers = (it for each in wanted.values() for it in why.from_facts(node, each))
            for answer in {it.port_id: it for it in answers if it.port_id in wanted}.values():
                ends = (
                    self._other_end(home, name, answer, shared[name], it)
                    for name, each in gathered.items()
                    for it in each[2]
                    if name != home and it.port_id == answer.port_id
                )
                judged = now.with_checks(answer, checks_from(checks.get(answer.port_id, [])))
                yield Joined(home, node, judged, tuple(filter(None, ends)))

    def shift(self, name: str, home: str) -> float:
        """What to add to a time on one node to get that on another. A difference that is within
        the error of the measurement is not corrected."""
        ours, theirs = self.offsets[home], self.offsets[name]
        shift = ours.seconds - theirs.seconds
        return shift if abs(shift) > ours.error + theirs.error else 0

    def _node(self, home: str, own: Facts, shared: dict[str, list[Any]]) -> Node:
        rule = str(own[1].get("zone"))
        node = Node(zone_of_rule(rule) if zone.is_rule(rule) else None)
        node.limits_history = False
        node.apply([*own[0], *(it for it in shared[home] if isinstance(it, Mark))])
        for name in shared.keys() - {home}:
            moved = list(join.moved(shared[name], name, self.shift(name, home)))
            # The other node can have been read a moment later.
            latest = max((it.last for it in moved if isinstance(it, Wait)), default=0)
            node.apply([*moved, Clock(latest if 0 < latest - node.now < LONGEST else node.now)])
        return node

    def _other_end(
        self, home: str, name: str, answer: why.Answer, found: list[Any], said: Sighting
    ) -> OtherEnd | None:
        boot = answer.boot
        if boot is None or not (said.cause in _MOVES or _is_a_move(boot, answer.verdict)):
            return None
        own = (it for it in found if isinstance(it, Mark) and not join.is_of_a_server(it))
        marks = [join.moved_mark(it, name, self.shift(name, home)) for it in own]
        if answer.verdict.cause not in _MOVES:  # This is the destination.
            began = boot.timeline.beginning or 0
            marks = [it for it in marks if began - _BEFORE <= it.time <= began + LONGEST]
            marks = [it for it in marks if it.event not in _ARRIVES]
        marks = [it for it in marks if it.subject in (boot.stem, boot.server_id)]
        return OtherEnd(name, sorted(marks, key=lambda it: it.time), said.text) if marks else None


def _is_a_move(boot: Boot, verdict: Verdict) -> bool:
    start = boot.timeline.start
    is_cold = start is not None and start.action in ("resize", "evacuation")
    return boot.timeline.is_migration or is_cold or verdict.cause in _MOVES


def _alone(host: str, it: Sighting) -> Joined:
    verdict = Verdict(it.cause, it.text, Remedy(it.cure), it.missing)
    return Joined(
        host, Node(), why.Answer(it.port_id, it.name, verdict, now=checks_from(it.checks))
    )
