"""Agents that do not run, or do not keep up."""

from collections.abc import Iterator

from neutop.node.common import units
from neutop.node.diagnosis.boots import causes
from neutop.node.diagnosis.findings.rule import Symptom, rule
from neutop.node.diagnosis.findings.symptoms import from_incidents
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.model.agents import L2_AGENT
from neutop.node.model.kernel import Namespace
from neutop.node.model.switch import Bridge, Switch
from neutop.node.model.timeline import NamedLogs
from neutop.node.views.loops import OPEN_LOOPS


def _kinds(node: Node) -> set[str]:
    return {each.kind for each in node.all(Namespace).values()}


@rule(
    "agent-down",
    "critical",
    needs="config",
    grace=2,
    explains="boot-slow agent-loop-slow port-disagrees",
)
def agent_down(engine: Engine) -> Iterator[Symptom]:
    """The node has this agent's bridges or namespaces, but its process is gone or stopped. Running
    VMs keep their network; new ports, routers and leases get none. Start it, and read the end of
    its log for why it ended. In a container, neutop needs the host's pid namespace to see it."""
    node = engine.node
    switch, kinds = node.get(Switch, None), node.derived(_kinds, Namespace)
    due = {
        L2_AGENT: node.get(Bridge, "br-int") is not None and not (switch and switch.ovn),
        "l3-agent": "router" in kinds,
        "dhcp-agent": "dhcp" in kinds,
    }
    for name, is_due in due.items():
        if is_due and (fault := causes.agent_fault(node, name)):
            yield Symptom(name, fault.text, fault.cure, view="logs", filter=f"origin={name}")


@rule("agent-loop-slow", "warning", needs="logs", explains="boot-slow")
def agent_loop_slow(engine: Engine) -> Iterator[Symptom]:
    """One iteration of the L2 agent's loop took over 30 s, and new ports wait for the next. Its
    log's process_network_ports lines say whether RPC or the firewall took the time. A stall of
    300 s is of_request_timeout. The first iteration after a start is long by nature."""
    node, cure = engine.node, "Read the agent's log for what that iteration is doing."
    for loop in () if node.get(NamedLogs, None) else node.find(OPEN_LOOPS, True):
        if (30 if loop.iteration else 600) < (age := node.now - loop.started) < 86400:
            summary = f"one iteration of its loop has run for {units.duration(age)}"
            yield Symptom(
                loop.agent, summary, cure, (), "logs", f"origin={loop.agent}", loop.started
            )
            return
    yield from from_incidents(engine, "loop", "one iteration of its loop took {worst}", cure)
