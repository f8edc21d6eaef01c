"""Faults in OVN's daemons and databases, and in what they make of this node's ports."""

from collections.abc import Iterator
from dataclasses import replace

from neutop.node.backends.ml2_ovn import bindings
from neutop.node.common import units
from neutop.node.diagnosis.boots import ovn
from neutop.node.diagnosis.boots.boot import MARKS_BY_SUBJECT
from neutop.node.diagnosis.boots.timeline import LONGEST
from neutop.node.diagnosis.findings.rule import Symptom, rule
from neutop.node.diagnosis.findings.symptoms import about_ports, horizon
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.model import indexes
from neutop.node.model.cloud import NeutronPort, Reading
from neutop.node.model.facts import Index
from neutop.node.model.ovn import SIDES, Binding, Daemon, Move, Progress, Role, Server
from neutop.node.model.switch import Port
from neutop.node.model.timeline import STEM, NamedLogs
from neutop.node.views.propagation import OVN_PROPAGATION, north, south

_CLAIMED = Index(Binding, lambda binding: [True] if binding.here and not binding.type else [])
_LAG = 10.0


@rule(
    "ovn-daemon-down",
    "critical",
    grace=2,
    explains="boot-slow ovn-not-installed trunk-half-wired",
)
def ovn_daemon_down(engine: Engine) -> Iterator[Symptom]:
    """ovn-controller or ovn-northd is dead, paused, cut off from a database, or has not answered
    its control socket for 3 s. Its main loop gives the answer, so a daemon that is silent is either
    stopped or in one long run. Flows that are in place keep working, and no change gets through."""
    for daemon in engine.node.all(Daemon).values():
        if fault := ovn.daemon_fault(engine.node, daemon.name):
            summary = fault.text.removeprefix(f"{daemon.name} ")
            yield Symptom(daemon.name, summary, fault.cure, view="ovn-daemons", since=daemon.since)


@rule("ovn-cluster-unsound", "critical", grace=4)
def ovn_cluster_unsound(engine: Engine) -> Iterator[Symptom]:
    """This node's member of a database's cluster has no leader, has lost the cluster, or does not
    answer. Without a leader nothing can be written. Elections that begin with a timeout mean an
    overloaded leader or a bad link, and a longer election timer helps with the first."""
    for server in engine.node.all(Server).values():
        if server.problem and server.remote is None:
            cure = "Check the other members, and the links to them."
            yield Symptom(f"{SIDES[server.side]} server", server.problem, cure, view="ovn-servers")


def _overdue(node: Node, stamp: float | None) -> float | None:
    """A recent stamp says nothing: the number may rise all the time while a hop stands still."""
    return stamp if stamp and node.now - stamp >= _LAG else None


@rule("ovn-northd-lag", "critical", needs="ovn-nb", grace=_LAG)
def ovn_northd_lag(engine: Engine) -> Iterator[Symptom]:
    """Northbound's sequence number has not reached southbound for 10 s, so northd is busy, stopped
    or cut off, and no new port is bound anywhere. The number rises only when a client asks, so
    equal numbers do not prove that northd works."""
    first, second = north(engine.node, "nb"), south(engine.node)
    if first and second and first.number > second.number:
        yield Symptom(
            "southbound",
            f"is at {second.number:,}, and northbound at {first.number:,}",
            "Run neutop where the active ovn-northd runs.",
            view="ovn-propagation",
            members=[second.number],
        )


@rule("ovn-chassis-lag", "critical", needs="ovn-sb", grace=_LAG)
def ovn_chassis_lag(engine: Engine) -> Iterator[Symptom]:
    """A chassis has not installed southbound's sequence number for 10 s, or has not registered at
    all. Its ovn-controller is busy, stopped or cut off, or its host is gone for good and its rows
    should be deleted. A chassis sees only itself; a central node sees them all."""
    node, latest = engine.node, south(engine.node)
    for row in engine.table(OVN_PROPAGATION).rows.values():
        if row.hop == "chassis" and row.behind and latest:
            yield Symptom(
                f"chassis {row.name}",
                f"is at {row.sequence:,}, and southbound at {latest.number:,}",
                f"Check ovn-controller on {row.name}.",
                view="ovn-propagation",
                filter="!behind=0",
                since=_overdue(node, latest.time) if row.sequence else None,  # 0 is a new one.
                members=[row.sequence],
            )
    role = node.get(Role, None)
    if role and role.chassis and node.get(Progress, role.chassis) is None:
        name, cure = role.host or role.chassis, "Start ovn-controller, or read its log."
        yield Symptom(f"chassis {name}", "is not registered in southbound", cure)


def _claimed(node: Node) -> Iterator[tuple[Binding, Port]]:
    for binding in node.find(_CLAIMED, True):
        for port in node.find(indexes.PORTS_BY_IFACE_ID, binding.name):
            if port.has_ofport:
                yield binding, port


def _since(node: Node, ports: list[Port], event: str) -> float | None:
    """From the logs, so that a fault that is already old need not be watched for 10 s more."""
    times = []
    for port in ports:
        marks = node.find(MARKS_BY_SUBJECT, (port.iface_id or "")[:STEM])
        steps = [(m.time, m.event) for m in marks if m.event in ("claimed", "installed")]
        time, last = max(steps, default=(0, ""))
        times += [time] * (last == event and node.now - time < LONGEST)
    return _overdue(node, min(times, default=None))


def _names(ports: list[Port]) -> str:
    return "|".join(port.name for port in ports[:20])


@rule("ovn-not-installed", "critical", needs="ovsdb ovn-sb", grace=10, explains="boot-slow")
def ovn_not_installed(engine: Engine) -> Iterator[Symptom]:
    """ovn-controller claimed the port 10 s ago and has not marked it ovn-installed, so it passes no
    traffic and never turns ACTIVE. The controller waits for ovs-vswitchd to confirm the flows: the
    switch is stuck, their OpenFlow connection is down, or a recompute is still ahead of them."""
    if ports := [port for _, port in _claimed(engine.node) if not port.installed]:
        evidence = [f"{port.name}: {port.iface_id} is claimed by this chassis" for port in ports]
        summary = "claimed, but its flows are not installed"
        symptom = about_ports(ports, summary, ovn.INSTALL_CURE, evidence, _names(ports))
        yield replace(symptom, since=_since(engine.node, ports, "claimed"))


@rule("ovn-up-api-down", "critical", needs="ovsdb ovn-sb api", grace=10, explains="port-disagrees")
def ovn_up_api_down(engine: Engine) -> Iterator[Symptom]:
    """The port has been up in OVN for 10 s, and Neutron still does not call it ACTIVE, so Nova is
    not told and fails the boot. Either northd has not passed it on to northbound, or the Neutron
    server dropped the event, as it does when its hash ring is empty."""
    node, ports, readings = engine.node, [], []
    for binding, port in _claimed(node):
        known, read = node.get(NeutronPort, binding.name), node.get(Reading, ("port", binding.name))
        if known and known.is_held_down and read and binding.up and port.installed:
            ports.append(port)
            readings.append(read)
    if ports:
        evidence = [f"{port.name}: {port.iface_id} is ovn-installed and up" for port in ports]
        oldest, summary = (
            min(readings, key=lambda each: each.time),
            "up in OVN, but DOWN in Neutron",
        )
        symptom = about_ports(ports, summary, ovn.STATUS_CURE, evidence, _names(ports), oldest.time)
        yield replace(symptom, reading=oldest.key, since=_since(node, ports, "installed"))


def _runs(node: Node) -> list[list[Move]]:
    return [bindings.last_moves(node, port) for port in {m.port for m in node.all(Move).values()}]


@rule("ovn-port-fight", "critical", explains="ovn-not-installed ovn-up-api-down boot-slow")
def ovn_port_fight(engine: Engine) -> Iterator[Symptom]:
    """Two chassis have an interface for the same logical port, and take it from each other again
    and again. Its traffic comes and goes, and every move loads the databases. It follows a failed
    migration or evacuation. A port with a requested-chassis cannot be fought over."""
    node = engine.node
    for moves in node.derived(_runs, Move):
        last, is_fight = moves[-1], len(moves) >= bindings.FIGHT
        # A single move is a migration, unless more follow while it is held back.
        if last.time >= horizon(node) if is_fight else node.now - last.time < 2:
            known = node.get(NeutronPort, last.port)
            over = is_fight and not bindings.is_fought_over(node, last.port)
            when = f", last at {node.clock.show(last.time)}" * over
            yield Symptom(
                f"port {(known and known.name) or units.short(last.port)}",
                f"{bindings.rivals(node, moves)} take it from each other{when}",
                ovn.FIGHT_CURE,
                (f"{last.port} moved {units.plural(len(moves), 'time')} in 30 s",),
                "ports",
                last.port,
                grace=0 if is_fight else 4,
                past=over and not node.get(NamedLogs, None),
            )
