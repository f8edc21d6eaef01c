"""Sends the same few commands to a control socket regularly, without waiting for replies."""

import re
import time
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.ovsdb.connection import Connection
from neutop.node.clients.ovsdb.servers import DATABASES
from neutop.node.clients.unixctl import has_socket, open_control
from neutop.node.common.errors import Unavailable
from neutop.node.model import Fact
from neutop.node.model.ovn import CONTROLLER, NORTHD, Side
from neutop.node.model.ovn_health import Daemon, EngineNode, Server
from neutop.node.sources.ovn import control
from neutop.node.sources.ovn.control import Runs

_EVERY, _FIRST_GAP, _SILENT_AFTER, _WINDOW = 2.0, 1.0, 3.0, 10.0
# The daemons do not say which nodes have no inputs.
_LEAF = re.compile(
    r"(NB|SB|OVS)_.*|.*_(waker|notify)|ofctrl_is_connected|if_status_mgr|mff_ovn_geneve"
    r"|(postponed|activated)_ports|sb_ro"
)
_CONNECTIONS = {
    NORTHD: {"nb-connection-status": "northbound", "sb-connection-status": "southbound"},
    CONTROLLER: {"connection-status": "southbound"},
}
_STATUS = {NORTHD: "status", CONTROLLER: "debug/status"}


class Sampler:
    """The commands are sent together, so that they wake the daemon's main loop once. No more are
    sent until it has answered, however long that takes."""

    def __init__(self, discovery: Discovery, name: str, commands: Sequence[str]) -> None:
        self.discovery, self.name, self._commands = discovery, name, commands
        self.connection: Connection | None = None
        self.facts: list[Fact] = []
        self.problem: Unavailable | None = None
        """Why there is no connection."""
        self.silent = False
        self.samples = 0
        self._answers: dict[str, str] = {}
        self._asked: float | None = None
        self._due = 0.0

    @property
    def decided(self) -> bool:
        """A rate takes two samples."""
        return self.connection is None or self.silent or self.samples > 1

    def run(self) -> None:
        now = time.monotonic()
        try:
            if self.connection:
                self._collect(self.connection, now)
            if self._asked is None and now >= self._due:
                self._due = now + _EVERY
                self.connection = self.connection or open_control(self.discovery, self.name)
                self._answers, self._asked, self.problem = {}, now, None
                for command in self._commands:
                    self.connection.send(*command.split())
        except Unavailable as problem:
            restarted = self.connection is not None
            self.close()
            self.problem, self.silent, self.samples, self._asked = problem, False, 0, None
            if restarted:  # A new process may already be running.
                self._due = 0
                self.run()
            else:
                self.facts = self.gone()

    def _collect(self, connection: Connection, now: float) -> None:
        for message in connection.receive():
            # An error is an answer too: an old release, or a database that is not clustered.
            self._answers[str(message.get("request"))] = str(message.get("result") or "")
        if self._asked is None:
            return
        if len(self._answers) >= len(self._commands):
            self.facts = self.answered(self._answers, now)
            self.samples, self.silent, self._asked = self.samples + 1, False, None
            self._due = now + (_FIRST_GAP if self.samples == 1 else _EVERY)
        elif now - self._asked >= _SILENT_AFTER and not self.silent:
            self.facts, self.silent = self.unanswered(time.time() - (now - self._asked)), True

    @property
    def idle_seconds(self) -> float:
        """How long until ``run`` has something to do, if nothing arrives."""
        if self.silent:
            return _EVERY
        return (self._asked + _SILENT_AFTER if self._asked else self._due) - time.monotonic()

    def close(self) -> None:
        if self.connection:
            self.connection.close()
        self.connection = None

    def answered(self, answers: Mapping[str, str], now: float) -> list[Fact]:
        raise NotImplementedError

    def unanswered(self, since: float) -> list[Fact]:
        raise NotImplementedError

    def gone(self) -> list[Fact]:
        return []


class DaemonSampler(Sampler):
    def __init__(self, discovery: Discovery, name: str) -> None:
        asked = "inc-engine/show-stats", "stopwatch/show", "version", _STATUS[name]
        super().__init__(discovery, name, (*asked, *_CONNECTIONS[name]))
        self._daemon = Daemon(name)
        self._history: deque[tuple[float, dict[str, Runs]]] = deque()

    def answered(self, answers: Mapping[str, str], now: float) -> list[Fact]:
        connections = _CONNECTIONS[self.name].items()
        cut_off = tuple(to for ask, to in connections if answers.get(ask, "").startswith("not "))
        drops = self._daemon.drops
        if self.samples:
            drops += len({*cut_off} - {*self._daemon.cut_off})
        version = next(iter(answers.get("version", "").split()[1:2]), None)
        state = answers.get(_STATUS[self.name], "").removeprefix("Status:").strip() or None
        self._daemon = Daemon(self.name, version, state, cut_off=cut_off, drops=drops)
        return [
            self._daemon,
            *self._engine(control.parse_engine(answers.get("inc-engine/show-stats", "")), now),
            *control.parse_stopwatches(self.name, answers.get("stopwatch/show", "")),
        ]

    def _engine(self, runs: dict[str, Runs], now: float) -> list[EngineNode]:
        history = self._history
        if history and (not self.samples or _were_cleared(history[-1][1], runs)):
            history.clear()
        while len(history) > 1 and now - history[0][0] > _WINDOW + 0.5:
            history.popleft()
        nodes, every_run = [], runs.get("SB_port_binding", Runs(0, 0, 0)).recomputes
        for name, counts in runs.items():
            # An unknown leaf is recognised by its count: it recomputes in every run.
            leaf = bool(_LEAF.fullmatch(name)) or counts.recomputes >= every_run > 100
            node = EngineNode(self.name, name, *counts, leaf)
            if history:
                began, first = history[0]
                rates = [(a - b) / (now - began) for a, b in zip(counts, first[name], strict=True)]
                node = node._replace(
                    recompute_rate=round(rates[0], 2),
                    compute_rate=round(rates[1], 2),
                    cancel_rate=round(rates[2], 2),
                    recomputing=counts.recomputes > history[-1][1][name].recomputes,
                )
            nodes.append(node)
        history.append((now, runs))
        return nodes

    def unanswered(self, since: float) -> list[Fact]:
        return [replace(self._daemon, state="silent", since=since), *self.facts[1:]]

    def gone(self) -> list[Fact]:
        """A killed daemon leaves its socket. A northd that stopped cleanly may run elsewhere."""
        if self.problem and self.problem.denied:
            return []
        was_running = self.name == CONTROLLER and bool(self.facts)
        is_dead = was_running or has_socket(self.discovery, self.name)
        return [Daemon(self.name, state="dead")] if is_dead else []


def _were_cleared(before: Mapping[str, Runs], runs: Mapping[str, Runs]) -> bool:
    return before.keys() != runs.keys() or any(
        new < old for name in runs for new, old in zip(runs[name], before[name], strict=True)
    )


class ServerSampler(Sampler):
    def __init__(self, discovery: Discovery, side: Side) -> None:
        super().__init__(discovery, f"ovn{side}_db", [f"cluster/status {DATABASES[side]}"])
        self._server = Server(side, None, None)
        self._leader: str | None = None

    @property
    def decided(self) -> bool:
        return super().decided or self.samples > 0

    def answered(self, answers: Mapping[str, str], now: float) -> list[Fact]:
        side, changes = self._server.side, self._server.leader_changes
        text = answers.get("cluster/status")
        server = control.parse_cluster(side, text) if text else Server(side, None, "standalone")
        if server.leader:
            changes += self._leader not in (None, server.leader)
            self._leader = server.leader
        self._server = replace(server, leader_changes=changes)
        return [self._server]

    def unanswered(self, since: float) -> list[Fact]:
        return [replace(self._server, role=None, problem="does not answer")]
