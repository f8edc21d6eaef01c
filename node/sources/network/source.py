"""Reads each part about every 30 s, after an event, and when a finding or a view asks."""

import time
from collections.abc import Collection, Hashable, Iterable
from dataclasses import replace

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.netlink.namespaces import entered, mounted
from neutop.node.clients.openflow.connection import OtherVersion
from neutop.node.common import debug_log
from neutop.node.common.errors import Unavailable
from neutop.node.model import Change, Delete, Fact
from neutop.node.model.facts import Facts, Touched
from neutop.node.model.kernel import Link, Namespace
from neutop.node.model.network import (
    DHCP_FLOWS,
    FLOWS,
    INTEGRATION_BRIDGE,
    NAMESPACES,
    NETWORK,
    PORT_FLOWS,
    SWITCH,
    Checked,
)
from neutop.node.model.routing import ROUTING_PREFIXES
from neutop.node.model.status import Health
from neutop.node.model.switch import Port
from neutop.node.sources.network import flows, namespaces, nat, port_flows, wiring
from neutop.node.sources.network.schedule import Turn
from neutop.node.sources.source import Source

_PREFIXES = *ROUTING_PREFIXES, "qdhcp-"
_NAT_COST = 0.005
_WANTED_FOR, _MOST_WANTED = 3.0, 8


class NetworkSource(Source):
    name, urgent = NETWORK, False

    def __init__(self, discovery: Discovery) -> None:
        super().__init__(discovery)
        self._switch, self._all, self._some, self._shown = Turn(), Turn(), Turn(), Turn()
        self._emitted: dict[str, dict[tuple[type, Hashable], Fact]] = {}
        self._reads_namespaces: bool | None = None
        self._changed: set[str] = set()
        """The namespaces to read before their turn."""
        self._with_nat: frozenset[str] = frozenset()
        self._nat_problem, self._nat_runs = "", 0
        self._words: tuple[str, ...] = ()
        self._ports: tuple[Port, ...] = ()
        self._ports_read: tuple[Port, ...] = ()
        self._wanted_until, self._is_busy = 0.0, False
        self._wants_dhcp, self._cuts = False, wiring.Cuts()

    @property
    def settled(self) -> bool:
        is_waiting = self._changed or self._ports != self._ports_read or self._is_busy
        return self._settled and not (self.once and is_waiting)

    @settled.setter
    def settled(self, settled: bool) -> None:
        self._settled = settled

    def observe(self, node: Facts, touched: Touched) -> None:
        if self._reads_namespaces is None:
            has_kernel = node.get(Health, "netlink") is not None
            self._reads_namespaces = has_kernel and not self.discovery.options.root
            self.wake()
        if self._words:
            self._find_ports(node)
        if Port in touched and abs(len(node.all(Port)) - self._cuts.ports) > wiring.SLICE / 2:
            self._cuts = wiring.cuts_for(node.all(Port).values())
        if not self._settled or self.once:
            return
        if Port in touched and self._switch.on_event():
            self.wake()
        names = [each.namespace for each in touched.get(Link, ())]
        names += [each.name for each in touched.get(Namespace, ())]
        if names := [name for name in names if name.startswith(_PREFIXES)]:
            self._changed.update(names)
            if self._some.on_event():
                self.wake()

    def _find_ports(self, node: Facts) -> None:
        if not self.once and time.monotonic() > self._wanted_until:
            self._words = ()
        named = [port for word in self._words if (port := node.get(Port, word))]
        named = named or [
            port
            for port in (node.all(Port).values() if self._words else ())
            if (port.iface_id or "").startswith(self._words)
        ]
        ports = tuple(p for p in named if p.has_ofport and p.bridge == INTEGRATION_BRIDGE)
        if ports[:_MOST_WANTED] != self._ports:
            self._ports = ports[:_MOST_WANTED]
            self._shown.ask()
            self.wake()

    def want(self, topics: Collection[str]) -> None:
        self._wants_dhcp |= DHCP_FLOWS in topics
        if (FLOWS in topics or DHCP_FLOWS in topics) and self._switch.on_event():
            self.wake()
        if NAMESPACES in topics and self._all.on_event():
            self.wake()
        if words := tuple(t.removeprefix(PORT_FLOWS) for t in topics if t.startswith(PORT_FLOWS)):
            self._words, self._wanted_until = words, time.monotonic() + _WANTED_FOR
            if self._ports and self._shown.ask():
                self.wake()

    def ask(self, readings: Collection[tuple[str, str]]) -> None:
        for part in (part for source, part in readings if source == NETWORK):
            if part != SWITCH:
                self._changed.add(part)
            if (self._switch if part == SWITCH else self._some).ask():
                self.wake()

    def read_namespaces(self, names: Collection[str]) -> None:
        self._with_nat = frozenset(name for name in names if name.startswith(ROUTING_PREFIXES))
        self.ask([(NETWORK, name) for name in self._with_nat])

    def refresh(self) -> None:
        self._switch.ask()
        if not self.once:
            self._all.ask()
        self.wake()

    def read(self) -> None:
        while self._reads_namespaces is None:
            self.wait(1)
        while True:
            turns = {self._switch: self._read_switch}
            if self._ports or self._ports_read:
                turns[self._shown] = self._read_port_flows
            if self._reads_namespaces:
                turns[self._all] = self._read_all
            if self._changed:
                turns[self._some] = self._read_changed
            for turn, read in turns.items():
                if time.monotonic() >= turn.due:
                    self._is_busy, self._nat_runs = True, 0
                    turn.begin()
                    try:
                        read()
                    finally:
                        turn.end(self._nat_runs * _NAT_COST)
                        self._is_busy = False
            self.live("the switch's VLANs and flows, and the agents' namespaces")
            self.settled = True
            self.wait(min(turn.due for turn in turns) - time.monotonic())

    def _replace(self, part: str, facts: Iterable[Fact]) -> list[Change]:
        """The changes from the last reading of this part."""
        old, new = self._emitted.pop(part, {}), {(type(f), f.key): f for f in facts}
        if new:
            self._emitted[part] = new
        changed = [fact for key, fact in new.items() if old.get(key) != fact]
        return [*(Delete(*key) for key in old.keys() - new.keys()), *changed]

    def _read_switch(self) -> None:
        now, options = self.discovery.clock.now(), self.discovery.options
        try:
            found = wiring.read(self.discovery, self._cuts)
        except Unavailable as problem:  # The ovsdb source reports it.
            unread = [Checked(part, now, problem.reason) for part in (SWITCH, FLOWS)]
            self.emit(self._replace(SWITCH, unread))
            self.incomplete(FLOWS, "")
            if options.root:
                self.down(Unavailable("the copy has no database of the switch"))
                self._is_busy = False
                self.finish()
            return
        facts: list[Fact] = [Checked(FLOWS, now, "a copy has no flows")]
        gap = ""
        if not (options.root or options.names_a_database_file):
            facts, gap = self._flows(found, now)
        self.emit(self._replace(SWITCH, [*found.facts, Checked(SWITCH, now), *facts]))
        self.incomplete(FLOWS, gap if found.has_vswitchd else "")

    def _flows(self, found: wiring.Wiring, now: float) -> tuple[list[Fact], str]:
        try:
            facts, gap = flows.read(self.discovery, found)
            if self._wants_dhcp and not found.tunnel_bridge:
                self._wants_dhcp = self.once
                facts.append(port_flows.dhcp_clients(self.discovery))
        except Unavailable as problem:
            is_allowed = not (problem.denied or isinstance(problem, OtherVersion))
            is_fault = is_allowed and found.has_vswitchd and found.is_local
            gap = f"the flows cannot be read: {problem.reason}"
            return [Checked(FLOWS, now, problem.reason, is_fault)], gap
        return [*facts, Checked(FLOWS, now)], gap

    def _read_port_flows(self) -> None:
        ports, facts, gap = self._ports, list[Fact](), ""
        try:
            facts += [flow for port in ports for flow in port_flows.read(self.discovery, port)]
        except Unavailable as problem:
            gap = f"the port's flows cannot be read: {problem.reason}"
        self.emit(self._replace(PORT_FLOWS, facts))
        self.incomplete(PORT_FLOWS, gap)
        self._ports_read = ports

    def _read_all(self) -> None:
        names = {name for name in mounted() if name.startswith(_PREFIXES)}
        now, self._nat_problem = self.discovery.clock.now(), ""
        problem = self._read_namespaces(
            names | {p for p in self._emitted if p.startswith(_PREFIXES)}
        )
        self.emit([Checked(NAMESPACES, now, problem)])

    def _read_changed(self) -> None:
        names, self._changed = self._changed, set()
        # A DVR router's floating IPs have their routes there, and a route sends no event to us.
        names |= {name for name in self._emitted if name.startswith("fip-")}
        self._read_namespaces(list(names) if self._reads_namespaces else ())

    def _read_namespaces(self, names: Collection[str]) -> str:
        """Returns why none can be read, if that is so. The kernel source reports a single one."""
        if not names:
            return ""
        routers = namespaces.state_directory(
            self.discovery, "l3-agent", "ha_confs_path", "ha_confs"
        )
        servers = namespaces.state_directory(self.discovery, "dhcp-agent", "dhcp_confs", "dhcp")
        changes, problem = list[Change](), ""
        for name in sorted(names):
            facts: list[Fact] = []
            with debug_log.ignored(OSError):
                try:
                    now = self.discovery.clock.now()
                    facts = [self._namespace(name, routers, servers), Checked(name, now)]
                except PermissionError:
                    problem = "only root can read namespaces"
            changes += self._replace(name, facts)
        self.emit(changes)
        reason = self._nat_problem
        self.incomplete("nat", reason and f"NAT rules cannot be read: {reason}")
        return problem

    def _namespace(self, name: str, routers: str, servers: str) -> Fact:
        if not name.startswith(ROUTING_PREFIXES):
            return namespaces.dhcp_server(name, servers)
        found = namespaces.routing(name, routers)
        if found.named("qg-", "rfp-") and (name in self._with_nat or not self.on_demand):
            self._nat_runs += 1
            try:
                with entered(name):
                    return replace(found, nat=nat.read())
            except Unavailable as problem:
                self._nat_problem = problem.reason
        return found
