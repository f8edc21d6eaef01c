"""A host or a daemon that is short of something, and what the kernel logged."""

from collections.abc import Iterator

from neutop.node.clients.names import caller_name
from neutop.node.common import units
from neutop.node.diagnosis.findings.rule import Symptom, rule
from neutop.node.diagnosis.findings.symptoms import horizon
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.evidence import causes, host, stacks
from neutop.node.model.facts import Index
from neutop.node.model.host import RESOURCES, Condition, Pressure
from neutop.node.model.ovn import CONTROLLER, NORTHD
from neutop.node.model.remedy import Remedy
from neutop.node.model.stacks import Wait

_BY_KIND = Index(Condition, lambda it: [it.kind])
_SUSTAINED = {"cpu": 0.9, "io": 0.6, "memory": 0.25}
_RECENT = 600.0
_MATTERS = "qemu", "ovs", "ovn", "neutron", "nova", "dnsmasq", "haproxy", "keepalived", "privsep"


def _open(engine: Engine, *kinds: str) -> Iterator[Symptom]:
    node = engine.node
    for it in node.find(host.OPEN, True):
        if it.kind in kinds:
            yield Symptom(
                it.subject, f"is {host.state(it)}", host.remedy_for(node, it), (it.evidence,),
                "daemons", f"name={it.subject}", it.time, checked=it.last,
            )  # fmt: skip


@rule("daemon-stopped", "critical", needs="host", explains="boot-slow vswitchd-behind")
def daemon_stopped(engine: Engine) -> Iterator[Symptom]:
    """A process of this daemon is stopped by a signal or a debugger, or its container is paused.
    It keeps its sockets open and answers nothing, so others wait for it until they time out."""
    for symptom in _open(engine, "stopped", "frozen"):
        fault = causes.agent_fault(engine.node, caller_name(symptom.subject))
        is_agent = symptom.subject.endswith(("openvswitch-agent", "l3-agent", "dhcp-agent"))
        # These have a finding of their own.
        if not (is_agent and fault) and symptom.subject not in (CONTROLLER, NORTHD):
            yield symptom


@rule("daemon-blocked", "critical", needs="host", grace=8, explains="boot-slow")
def daemon_blocked(engine: Engine) -> Iterator[Symptom]:
    """The daemon has slept in the kernel, in state D, without running at all. It waits for a disk,
    a network file system, or a lock in the kernel such as that of netlink. No signal wakes it."""
    return _open(engine, "blocked")


@rule("daemon-throttled", "warning", needs="host", grace=10, explains="boot-slow agent-loop-slow")
def daemon_throttled(engine: Engine) -> Iterator[Symptom]:
    """The daemon's cgroup uses all of its CPU limit in half of the periods or more, so the kernel
    pauses it, even if the host has idle CPUs."""
    return _open(engine, "throttled")


@rule("daemon-starved", "warning", needs="host", grace=30, explains="boot-slow agent-loop-slow")
def daemon_starved(engine: Engine) -> Iterator[Symptom]:
    """For 30 s, a thread of the daemon has been ready to run and without a CPU for half of the
    time or more. Other work, usually VMs, uses the CPUs that it may run on."""
    return _open(engine, "starved")


def _pressure(engine: Engine, resource: str) -> Iterator[Symptom]:
    it, least = engine.node.get(Pressure, resource), _SUSTAINED[resource]
    if it and min(it.minute, it.ten_seconds) >= least:
        summary = f"is at {it.minute:.0%} {RESOURCES[resource]} pressure, over the last minute"
        averages = f"{it.ten_seconds:.0%}, {it.minute:.0%} and {it.five_minutes:.0%}"
        evidence = (f"/proc/pressure/{resource}: {averages} over 10 s, 1 and 5 minutes",)
        yield Symptom("the node", summary, host.REMEDIES[resource], evidence, "daemons")


@rule("cpu-pressure", "warning", needs="host")
def cpu_pressure(engine: Engine) -> Iterator[Symptom]:
    """In 90% of the last minute, some task waited for a CPU. The agents and Open vSwitch then
    run slowly, and so do boots."""
    return _pressure(engine, "cpu")


@rule("io-pressure", "warning", needs="host")
def io_pressure(engine: Engine) -> Iterator[Symptom]:
    """In 60% of the last minute, some task waited for a disk. Each daemon then waits when it
    writes its log, and ovsdb-server when it commits."""
    return _pressure(engine, "io")


@rule("memory-pressure", "warning", needs="host")
def memory_pressure(engine: Engine) -> Iterator[Symptom]:
    """In a quarter of the last minute, some task waited for memory to be freed or swapped in.
    The kernel may soon kill a VM or a daemon."""
    return _pressure(engine, "memory")


def _logged(node: Node, kind: str, subject: str, what: str, advice: str) -> Iterator[Symptom]:
    """``subject`` can have a place for what the kernel names."""
    runs: dict[str, list[Condition]] = {}
    for each in sorted(node.find(_BY_KIND, kind), key=lambda it: it.last):
        if each.last >= horizon(node):
            runs.setdefault(each.subject, []).append(each)
    for name, found in runs.items():
        last, count = found[-1], sum(each.count for each in found)
        is_other = kind in ("oom", "hung-task") and not name.startswith(_MATTERS)
        is_other &= "Out of memory" not in last.evidence  # The whole host had none.
        yield Symptom(
            subject.format(name),
            f"{what}, {units.plural(count, 'time')}, last at {node.clock.show(last.last)}",
            Remedy(advice),
            tuple(each.evidence for each in found[-8:]),
            since=found[0].time,
            past=is_other or node.now - last.last > _RECENT,
        )


@rule("oom-kill", "critical", needs="host")
def oom_kill(engine: Engine) -> Iterator[Symptom]:
    """The kernel killed a process, because the host or the process's cgroup had no memory left.
    For a program that is not a VM or a network daemon, in its own cgroup, it is information."""
    advice = "Raise its memory limit, or free memory on the host. Then check that it runs again."
    return _logged(engine.node, "oom", "process {}", "killed for lack of memory", advice)


@rule("kernel-table-overflow", "critical", needs="host")
def kernel_table_overflow(engine: Engine) -> Iterator[Symptom]:
    """The kernel logged that its neighbour table or its connection tracking table was full, and
    dropped packets. This also shows an overflow from before neutop started."""
    node, raise_it = (
        engine.node,
        "Raise gc_thresh1 to gc_thresh3 in net.ipv4 and ipv6.neigh.default.",
    )
    yield from _logged(node, "neighbour-overflow", "{} table", "overflowed", raise_it)
    raise_it = "Raise nf_conntrack_max and its buckets; find the busy guest."
    yield from _logged(node, "conntrack-overflow", "conntrack table", "overflowed", raise_it)


@rule("kernel-stall", "warning", needs="host")
def kernel_stall(engine: Engine) -> Iterator[Symptom]:
    """The kernel logged a task that was blocked for minutes, or a CPU that was locked up."""
    node, advice = engine.node, "Read the call trace after that line in dmesg."
    yield from _logged(node, "hung-task", "process {}", "was blocked in the kernel", advice)
    yield from _logged(node, "lockup", "the kernel", "locked up a CPU", advice)


def _lasting_waits(engine: Engine, *kinds: str) -> Iterator[Symptom]:
    by_daemon: dict[tuple[str, str], list[Wait]] = {}
    for wait in sorted(engine.node.find(stacks.OPEN, True), key=lambda it: (it.time, it.key)):
        if wait.on in kinds and wait.seconds:
            by_daemon.setdefault((wait.daemon, wait.on), []).append(wait)
    for (daemon, on), (first, *others) in by_daemon.items():
        more = f", with {units.plural(len(others), 'other thread')}" if others else ""
        yield Symptom(
            daemon, f"waits for {stacks.waits_for(on, first.detail)}{more}", stacks.REMEDIES[on],
            tuple(map(stacks.citation, (first, *others[:4]))), "stacks", f"daemon={daemon}",
            first.time, checked=first.last, part=on,
        )  # fmt: skip


@rule("database-slow", "critical", needs="stacks", grace=10, explains="boot-slow rpc-slow")
def database_slow(engine: Engine) -> Iterator[Symptom]:
    """A thread of a server on this node has waited 10 s in one query, so a table is locked or the
    database is overloaded. The agents on every node then wait for their RPC calls."""
    return _lasting_waits(engine, "database")


@rule("daemon-waits", "warning", needs="stacks", grace=20)
def daemon_waits(engine: Engine) -> Iterator[Symptom]:
    """A thread has had the same stack for 20 s, in a request to the switch, the broker or privsep.
    These normally answer in well under a second."""
    return _lasting_waits(engine, "ovsdb", "openflow", "broker", "privsep")
