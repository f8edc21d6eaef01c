"""Faults that only the logs show."""

from collections.abc import Iterator

from neutop.node.diagnosis.findings.rule import Symptom, rule
from neutop.node.diagnosis.findings.symptoms import from_incidents
from neutop.node.diagnosis.network import flows
from neutop.node.engine.tables import Engine
from neutop.node.model.remedy import Remedy


@rule("agent-resync", "warning", needs="logs")
def agent_resync(engine: Engine) -> Iterator[Symptom]:
    """The L2 agent repeatedly processes every port again: after errors, after a restart of OVS, or
    because the server considered it dead. New ports wait for each resync. The cause is the error
    before each one."""
    return from_incidents(
        engine, "resync", "it resyncs repeatedly", Remedy("Read the errors in its log."), 3
    )


@rule("router-slow", "warning", needs="logs")
def router_slow(engine: Engine) -> Iterator[Symptom]:
    """A router update waited or ran for over a minute, or the L3 agent gave up on one. VMs on that
    router have no routing and no metadata until it is done. After a restart, `neutop wait metadata`
    can delay the start of nova-compute."""
    remedy = Remedy("Read the L3 agent's log for that router.")
    return from_incidents(engine, "router", "router updates are slow or failing", remedy)


@rule("ovsdb-dropped", "warning", needs="logs")
def ovsdb_dropped(engine: Engine) -> Iterator[Symptom]:
    """An OVSDB connection missed its inactivity probe more than once. Each reconnection loads the
    whole database again, which makes the next miss more likely. One drop at a restart is
    harmless."""
    remedy = Remedy(
        "Raise inactivity_probe, and on OVN ovn-remote-probe-interval, at both ends (in ms)."
    )
    return from_incidents(engine, "ovsdb-probe", "OVSDB connections miss their probes", remedy, 2)


@rule("openflow-dropped", "warning", needs="logs")
def openflow_dropped(engine: Engine) -> Iterator[Symptom]:
    """ovs-vswitchd disconnected its OpenFlow controller, which is the L2 agent or ovn-controller,
    because it did not answer. The usual cause is a busy controller, and not the network."""
    remedy = Remedy("Raise of_inactivity_probe (in seconds), and find what stalls the agent.")
    return from_incidents(
        engine, "openflow-probe", "the OpenFlow controller misses its probes", remedy, 2
    )


@rule("vswitchd-dead", "critical", explains="vswitchd-behind agent-resync boot-slow")
def vswitchd_dead(engine: Engine) -> Iterator[Symptom]:
    """ovs-vswitchd does not run, or the L2 agent cannot reach it. No new flow can be set up, so the
    node's VMs lose their network. The link states on screen are old."""
    if it := next(flows.switch_dead(engine.node), None):
        yield Symptom(it.subject, it.summary, it.remedy, it.evidence, it.view, grace=it.grace)
    elif engine.node.live("logs"):
        remedy = Remedy("Start ovs-vswitchd.")
        yield from from_incidents(engine, "switch-dead", "ovs-vswitchd is dead", remedy, 2)


@rule("vswitchd-stall", "warning", needs="logs")
def vswitchd_stall(engine: Engine) -> Iterator[Symptom]:
    """The main loop of an Open vSwitch daemon was stuck for 3 s or more, and no port got an ofport
    during that time. If the log line shows little CPU time, the daemon was not busy: it was
    blocked, or got no CPU."""
    return from_incidents(
        engine, "stall", "it stalled for {worst}", Remedy("Check CPU and memory pressure.")
    )


@rule("ovn-slow", "warning", needs="logs", explains="boot-slow")
def ovn_slow(engine: Engine) -> Iterator[Symptom]:
    """ovn-controller or ovn-northd spent 3 s or more in one run, and ports wait for it. The log
    line names the engine node and why it recomputed. Newer releases handle more incrementally."""
    return from_incidents(
        engine, "ovn", "one run took {worst}", Remedy("Find the engine node in the evidence.")
    )


@rule("hash-ring-empty", "critical", needs="logs", explains="nova-not-told port-disagrees")
def hash_ring_empty(engine: Engine) -> Iterator[Symptom]:
    """The Neutron server drops OVN's events, so ports are up in OVN and DOWN in the API, and Nova
    is never told. This shows in the server's log."""
    return from_incidents(
        engine, "hash-ring", "OVN's events are dropped", Remedy("Restart the API workers.")
    )


@rule("provisioning-retried", "warning", needs="logs")
def provisioning_retried(engine: Engine) -> Iterator[Symptom]:
    """A port came up before its binding was committed, and the server keeps trying to set it
    ACTIVE. It is seen after live migrations, and shows in the server's log."""
    remedy = Remedy("Check the port's status, and bind it again if it stays DOWN.")
    return from_incidents(engine, "provisioning", "the server retries setting ports ACTIVE", remedy)
