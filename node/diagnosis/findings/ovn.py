"""Faults in OVN's daemons and databases, and in how they bind this node's ports."""

from collections.abc import Iterator
from dataclasses import replace

from neutop.node.backends.ml2_ovn import bindings, faults
from neutop.node.backends.ml2_ovn.sequences import host_of, is_echoed, north, south
from neutop.node.common import units
from neutop.node.diagnosis.findings.rule import Symptom, rule
from neutop.node.diagnosis.findings.symptoms import about_ports, horizon
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.evidence.servers import MARKS_BY_SUBJECT
from neutop.node.evidence.timeline import LONGEST
from neutop.node.model import indexes
from neutop.node.model.cloud import NeutronPort, Reading
from neutop.node.model.facts import Index
from neutop.node.model.ovn import CONTROLLER, SIDES, Absent, Binding, Move, Role
from neutop.node.model.ovn_health import Daemon, Progress, Server
from neutop.node.model.remedy import Remedy
from neutop.node.model.status import Health
from neutop.node.model.switch import STEM, Port
from neutop.node.model.timeline import NamedLogs

_CLAIMED = Index(Binding, lambda binding: [True] if binding.here and not binding.type else [])
_LAG = 10.0


@rule(
    "ovn-daemon-down",
    "critical",
    grace=2,
    explains="boot-slow ovn-not-installed ovn-no-port trunk-half-wired",
)
def ovn_daemon_down(engine: Engine) -> Iterator[Symptom]:
    """ovn-controller or ovn-northd is dead, paused, disconnected from a database, or has not
    answered on its control socket for 3 s. Its main loop sends that answer, so a daemon that does
    not answer is either stopped or in one long run. Installed flows keep working, but no change
    takes effect."""
    for daemon in engine.node.all(Daemon).values():
        if fault := faults.daemon_fault(engine.node, daemon.name):
            summary = fault.text.removeprefix(f"{daemon.name} ")
            yield Symptom(
                daemon.name, summary, fault.remedy, view="ovn-daemons", since=daemon.since
            )


@rule("ovn-cluster-unsound", "critical", grace=4)
def ovn_cluster_unsound(engine: Engine) -> Iterator[Symptom]:
    """This node's member of a database's cluster has no leader, is disconnected from the cluster,
    or does not answer. Without a leader nothing can be written. Elections that begin with a timeout
    mean an overloaded leader or a bad link. A longer election timer helps an overloaded leader."""
    for server in engine.node.all(Server).values():
        if server.problem and server.remote is None:
            remedy = Remedy("Check the other members, and the links to them.")
            yield Symptom(
                f"{SIDES[server.side]} server", server.problem, remedy, view="ovn-servers"
            )


@rule(
    "ovn-chassis-stale",
    "critical",
    grace=4,
    explains="ovn-chassis-address-taken ovn-chassis-lag boot-slow",
)
def ovn_chassis_stale(engine: Engine) -> Iterator[Symptom]:
    """Southbound has a Chassis row with this host's name and another system-id, and none with the
    present one. That happens when a host is installed again. ovn-controller claims no port until
    the old row is deleted, or the host gets its old system-id back."""
    if fault := faults.stale_chassis(engine.node):
        yield Symptom(CONTROLLER, fault.text, fault.remedy, fault.evidence)


def _overdue(node: Node, stamp: float | None) -> float | None:
    """A recent time proves nothing: the number can keep rising while one hop is stuck."""
    return stamp if stamp and node.now - stamp >= _LAG else None


@rule("ovn-northd-lag", "critical", needs="ovn-nb", grace=_LAG, explains="ovn-no-port")
def ovn_northd_lag(engine: Engine) -> Iterator[Symptom]:
    """Northbound's sequence number has not reached southbound for 10 s, so northd is busy, stopped
    or disconnected, and no new port is bound on any host. The number rises only when a client asks
    for that, so equal numbers do not prove that northd works."""
    first, second = north(engine.node, "nb"), south(engine.node)
    if first and second and first.number > second.number:
        yield Symptom(
            "southbound",
            f"is at {second.number:,}, and northbound at {first.number:,}",
            Remedy("Run neutop where the active ovn-northd runs."),
            view="ovn-propagation",
            members=[second.number],
        )


@rule("ovn-chassis-lag", "critical", needs="ovn-sb", grace=_LAG)
def ovn_chassis_lag(engine: Engine) -> Iterator[Symptom]:
    """A chassis has not installed southbound's sequence number for 10 s, or has not registered at
    all. Its ovn-controller is busy, stopped or disconnected, or its host was removed and its rows
    should be deleted. A chassis sees only itself; a central node sees all of them."""
    node, latest = engine.node, south(engine.node)
    for chassis in node.all(Progress).values():
        if latest and is_echoed(node) and chassis.number < latest.number:
            host = host_of(node, chassis.chassis)
            yield Symptom(
                f"chassis {host}",
                f"is at {chassis.number:,}, and southbound at {latest.number:,}",
                Remedy(f"Check ovn-controller on {host}."),
                view="ovn-propagation",
                filter="!behind=0",
                since=_overdue(node, latest.time) if chassis.number else None,  # 0 is a new one.
                members=[chassis.number],
            )
    role = node.get(Role, None)
    if role and role.chassis and node.get(Progress, role.chassis) is None:
        name, remedy = role.host or role.chassis, Remedy("Start ovn-controller, or read its log.")
        yield Symptom(f"chassis {name}", "is not registered in southbound", remedy)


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
        if last == event and node.now - time < LONGEST:
            times.append(time)
    return _overdue(node, min(times, default=None))


def _names(ports: list[Port]) -> str:
    return "|".join(port.name for port in ports[:20])


@rule("ovn-not-installed", "critical", needs="ovsdb ovn-sb", grace=10, explains="boot-slow")
def ovn_not_installed(engine: Engine) -> Iterator[Symptom]:
    """ovn-controller claimed the port 10 s ago and has not marked it ovn-installed, so it passes no
    traffic and does not become ACTIVE. The controller waits for ovs-vswitchd to confirm the flows:
    the switch is stuck, their OpenFlow connection is down, or a recompute must finish first."""
    unmarked = [(binding, port) for binding, port in _claimed(engine.node) if not port.installed]
    if ports := [port for _, port in unmarked]:
        evidence = [f"{port.name}: {port.iface_id} is claimed by this chassis" for port in ports]
        summary, remedy = "claimed, but its flows are not installed", faults.CHECK_VSWITCHD
        # OVN 23.03 takes the mark off a working port when a virtual IP that it held is deleted.
        if all(binding.up for binding, _ in unmarked):
            summary, remedy = "up, but not marked ovn-installed", faults.RECOMPUTE
        symptom = about_ports(ports, summary, remedy, evidence, _names(ports))
        yield replace(symptom, since=_since(engine.node, ports, "claimed"))


@rule("ovn-up-api-down", "critical", needs="ovsdb ovn-sb api", grace=10, explains="port-disagrees")
def ovn_up_api_down(engine: Engine) -> Iterator[Symptom]:
    """The port has been up in OVN for 10 s, and is still not ACTIVE in Neutron, so Nova is not told
    and fails the boot. Either northd has not copied the status to northbound, or the Neutron server
    dropped the event, as it does when its hash ring is empty."""
    node, ports, readings = engine.node, [], []
    for binding, port in _claimed(node):
        known, read = node.get(NeutronPort, binding.name), node.get(Reading, ("port", binding.name))
        if known and known.is_held_down and read and binding.up and port.installed:
            ports.append(port)
            readings.append(read)
    if ports:
        evidence = [f"{port.name}: {port.iface_id} is ovn-installed and up" for port in ports]
        oldest = min(readings, key=lambda each: each.time)
        summary = "up in OVN, but DOWN in Neutron"
        symptom = about_ports(
            ports, summary, faults.CHECK_SERVER, evidence, _names(ports), oldest.time
        )
        yield replace(symptom, reading=oldest.key, since=_since(node, ports, "installed"))


@rule("ovn-no-port", "critical", needs="ovsdb ovn-sb", grace=20, explains="boot-slow")
def ovn_no_port(engine: Engine) -> Iterator[Symptom]:
    """A VM's interface has named a logical port for 20 s that southbound does not have, so it
    passes no traffic. The port was deleted while the VM runs, or northbound has lost it, or northd
    has not copied it."""
    node = engine.node
    absent = (each.port for each in node.all(Absent).values() if each.side == "sb")
    named = (port for id in absent for port in node.find(indexes.PORTS_BY_IFACE_ID, id))
    if ports := [port for port in named if port.is_vm and port.has_ofport]:
        evidence = [f"{port.name}: southbound has no port {port.iface_id}" for port in ports]
        summary = "plugged, but not in southbound"
        yield about_ports(ports, summary, faults.RESTORE_PORT, evidence, _names(ports))


def _with_other_macs(node: Node) -> list[tuple[Port, str]]:
    found = ((port, faults.other_mac(node, port)) for _, port in _claimed(node) if port.is_vm)
    return [(port, fault.text) for port, fault in found if fault]


@rule("ovn-mac-differs", "critical", needs="ovsdb ovn-sb", grace=4)
def ovn_mac_differs(engine: Engine) -> Iterator[Symptom]:
    """A VM was plugged with one MAC, and its logical port has another. Port security drops what the
    VM sends, and DHCP does not answer it. The port's MAC was changed while it was not bound, and
    Nova used the old one; or northbound differs from Neutron."""
    if found := engine.node.derived(_with_other_macs, Port, Binding, Health):
        ports = [port for port, _ in found]
        evidence = [f"{port.name}: {text}" for port, text in found]
        summary = "plugged with another MAC than OVN has"
        yield about_ports(ports, summary, faults.MATCH_MACS, evidence, _names(ports))


def _runs(node: Node) -> list[list[Move]]:
    return [bindings.last_moves(node, port) for port in {m.port for m in node.all(Move).values()}]


@rule("ovn-port-fight", "critical", explains="ovn-not-installed ovn-up-api-down boot-slow")
def ovn_port_fight(engine: Engine) -> Iterator[Symptom]:
    """Two chassis have an interface for the same logical port, and repeatedly claim it from each
    other. Its traffic is interrupted, and every move loads the databases. This happens after a
    failed migration or evacuation. It cannot happen to a port with a requested-chassis."""
    node = engine.node
    for moves in node.derived(_runs, Move):
        last, is_contest = moves[-1], len(moves) >= bindings.CONTESTED_AFTER
        # A single move is a migration, unless more follow in the grace period.
        if last.time >= horizon(node) if is_contest else node.now - last.time < 2:
            known = node.get(NeutronPort, last.port)
            over = is_contest and not bindings.is_contested(node, last.port)
            when = f", last at {node.clock.show(last.time)}" if over else ""
            yield Symptom(
                f"port {(known and known.name) or units.short(last.port)}",
                f"{bindings.claimants(node, moves)} take it from each other{when}",
                faults.REMOVE_INTERFACE,
                (f"{last.port} moved {units.plural(len(moves), 'time')} in 30 s",),
                "ports",
                last.port,
                grace=0 if is_contest else 4,
                past=over and not node.get(NamedLogs, None),
            )
