"""Trouble that shows in the logs alone."""

from collections.abc import Iterator

from neutop.node.diagnosis.boots.causes import BROKER_CURE
from neutop.node.diagnosis.findings.rule import Symptom, rule
from neutop.node.diagnosis.findings.symptoms import from_incidents
from neutop.node.engine.tables import Engine


@rule(
    "broker-lost",
    "critical",
    needs="logs",
    explains="rpc-slow rpc-timeout boot-slow agent-loop-slow agent-resync",
)
def broker_lost(engine: Engine) -> Iterator[Symptom]:
    """The agents cannot reach RabbitMQ, or it has blocked them for want of memory or disk. No
    port comes up meanwhile. Casts are lost for good, so check the ARP tab afterwards."""
    return from_incidents(engine, "broker", "the broker is unreachable or blocking", BROKER_CURE)


@rule("reply-queue-lost", "critical", needs="logs", explains="rpc-timeout")
def reply_queue_lost(engine: Engine) -> Iterator[Symptom]:
    """The server has replies and no queue to put them in, so every call from one agent times out
    with no late reply. It follows trouble in the broker. One dropped reply just after an agent's
    restart is harmless. This shows in the server's log."""
    cure = "Heal the broker, and restart the agent whose calls time out."
    return from_incidents(engine, "reply-queue", "replies are dropped for want of a queue", cure, 2)


@rule("agent-resync", "warning", needs="logs")
def agent_resync(engine: Engine) -> Iterator[Symptom]:
    """The L2 agent keeps processing every port again, after errors, a restart of OVS, or being
    taken for dead. New ports queue behind each resync. The error before each one is the cause."""
    return from_incidents(
        engine, "resync", "it resyncs again and again", "Read the errors in its log.", 3
    )


@rule("router-slow", "warning", needs="logs")
def router_slow(engine: Engine) -> Iterator[Symptom]:
    """A router update queued or ran for over a minute, or the L3 agent gave up on one. VMs on that
    router lack routing and metadata until it is done. After a restart, `neutop wait metadata` can
    hold nova-compute back."""
    cure = "Read the L3 agent's log for that router."
    return from_incidents(engine, "router", "router updates are slow or failing", cure)


@rule("ovsdb-dropped", "warning", needs="logs")
def ovsdb_dropped(engine: Engine) -> Iterator[Symptom]:
    """An OVSDB connection missed its inactivity probe more than once. Each reconnection loads the
    whole database again, which makes the next miss likelier. One drop at a restart is harmless."""
    cure = "Raise inactivity_probe, and on OVN ovn-remote-probe-interval, at both ends (in ms)."
    return from_incidents(engine, "ovsdb-probe", "OVSDB connections miss their probes", cure, 2)


@rule("openflow-dropped", "warning", needs="logs")
def openflow_dropped(engine: Engine) -> Iterator[Symptom]:
    """ovs-vswitchd dropped its OpenFlow controller, which is the L2 agent or ovn-controller, for
    not answering. That points at a busy peer, and not at the network."""
    cure = "Raise of_inactivity_probe (in seconds), and find what stalls the agent."
    return from_incidents(
        engine, "openflow-probe", "the OpenFlow controller misses its probes", cure, 2
    )


@rule("vswitchd-dead", "critical", needs="logs", explains="vswitchd-behind agent-resync boot-slow")
def vswitchd_dead(engine: Engine) -> Iterator[Symptom]:
    """The L2 agent cannot reach ovs-vswitchd. No new flow can be set up, so the node's VMs lose
    their network. The link states on screen are old."""
    return from_incidents(engine, "switch-dead", "ovs-vswitchd is dead", "Start ovs-vswitchd.", 2)


@rule("vswitchd-stall", "warning", needs="logs")
def vswitchd_stall(engine: Engine) -> Iterator[Symptom]:
    """An Open vSwitch daemon's main loop stood still for 3 s or more, and no port got an ofport
    meanwhile. If the log line shows little CPU time, it was starved or blocked rather than busy."""
    return from_incidents(
        engine, "stall", "it stalled for {worst}", "Look at the node's CPU and memory pressure."
    )


@rule("ovn-slow", "warning", needs="logs", explains="boot-slow")
def ovn_slow(engine: Engine) -> Iterator[Symptom]:
    """ovn-controller or ovn-northd spent 3 s or more in one run, and ports wait for it. The log
    line names the engine node and why it recomputed. Newer releases handle more incrementally."""
    return from_incidents(
        engine, "ovn", "one run took {worst}", "Find the engine node in the evidence."
    )


@rule("hash-ring-empty", "critical", needs="logs", explains="nova-not-told port-disagrees")
def hash_ring_empty(engine: Engine) -> Iterator[Symptom]:
    """The Neutron server drops OVN's events, so ports are up in OVN and DOWN in the API, and Nova
    is never told. This shows in the server's log."""
    return from_incidents(
        engine, "hash-ring", "OVN's events are dropped", "Restart the API workers."
    )


@rule("provisioning-retried", "warning", needs="logs")
def provisioning_retried(engine: Engine) -> Iterator[Symptom]:
    """A port came up before its binding was committed, and the server keeps trying to set it
    ACTIVE. It is seen after live migrations, and shows in the server's log."""
    cure = "Check the port's status, and bind it again if it stays DOWN."
    return from_incidents(engine, "provisioning", "the server retries setting ports ACTIVE", cure)
