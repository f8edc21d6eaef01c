"""Agents that do not run, or are too slow."""

from collections.abc import Iterator

from neutop.node.backends.choice import backend_of
from neutop.node.common import units
from neutop.node.diagnosis.findings.rule import Symptom, rule
from neutop.node.diagnosis.findings.symptoms import from_incidents
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.evidence import causes, phases
from neutop.node.model.agents import L2_AGENT, Agents
from neutop.node.model.kernel import Namespace
from neutop.node.model.switch import Bridge
from neutop.node.model.timeline import NamedLogs

_AGENT_OF_NAMESPACE = {"router": "l3-agent", "dhcp": "dhcp-agent"}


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
    """The node has this agent's bridges or namespaces, but its process has ended or is stopped.
    Running VMs keep their network; new ports, routers and leases get none. Start it, and read the
    end of its log to see why it ended. In a container, neutop needs the host's pid namespace to see
    it."""
    node = engine.node
    kinds, l2_agent = node.derived(_kinds, Namespace), backend_of(node).l2_agent
    needed = [agent for kind, agent in _AGENT_OF_NAMESPACE.items() if kind in kinds]
    if l2_agent and node.get(Bridge, "br-int"):
        needed.insert(0, l2_agent)
    agents = node.get(Agents, None)
    stopped = [
        it for it in (L2_AGENT, *_AGENT_OF_NAMESPACE.values()) if agents and it in agents.stopped
    ]
    for name in dict.fromkeys([*needed, *stopped]):
        if fault := causes.agent_fault(node, name):
            yield Symptom(name, fault.text, fault.remedy, view="logs", filter=f"origin={name}")


@rule("agent-loop-slow", "warning", needs="logs", explains="boot-slow")
def agent_loop_slow(engine: Engine) -> Iterator[Symptom]:
    """One iteration of the L2 agent's loop took over 30 s, and new ports wait for the next one. The
    process_network_ports lines in its log say whether RPC or the firewall took the time. A stall of
    300 s is of_request_timeout. The first iteration after a start is always long."""
    node, remedy = engine.node, causes.READ_LOOP_LOG
    for loop in () if node.get(NamedLogs, None) else node.find(phases.OPEN_LOOPS, True):
        if (30 if loop.iteration else 600) < (age := node.now - loop.started) < 86400:
            summary = f"one iteration of its loop has run for {units.duration(age)}"
            yield Symptom(
                loop.agent, summary, remedy, (), "logs", f"origin={loop.agent}", loop.started
            )
            return
    yield from from_incidents(engine, "loop", "one iteration of its loop took {worst}", remedy)
