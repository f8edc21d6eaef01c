"""What else was going on in a stretch of time: calls, outages, and agents that do not run."""

from typing import NamedTuple

from neutop.node.common import units
from neutop.node.engine.state import Node
from neutop.node.evidence import rpc
from neutop.node.model.agents import L2_AGENT, Agents, ServedCall, WireCall
from neutop.node.model.facts import Index
from neutop.node.model.timeline import SAME_RUN, Incident
from neutop.node.views.loops import OPEN_LOOPS

INCIDENTS_BY_KIND = Index(Incident, lambda incident: [incident.kind])

RPC_CURE = "Look at the load on the Neutron server's RPC workers, and at the broker."
BROKER_CURE = "Bring the broker back, or the route to it. The agents reconnect by themselves."


class Cause(NamedTuple):
    code: str
    """That of the finding for the same fault, where there is one."""
    text: str
    cure: str = ""


def is_ongoing(node: Node, incident: Incident) -> bool:
    return not incident.over and node.now - incident.last < (
        86400 if incident.lasting else SAME_RUN
    )


def agent_fault(node: Node, name: str) -> Cause | None:
    agents = node.get(Agents, None)
    if (
        agents is None
        or not node.live("config")
        or (name in agents.running and name not in agents.stopped)
    ):
        return None
    if name in agents.stopped:
        return Cause(
            "agent-down",
            f"neutron-{name} is stopped by a signal",
            "Send it SIGCONT, or restart it.",
        )
    return Cause("agent-down", f"neutron-{name} is not running", f"Start neutron-{name}.")


def describe_call(node: Node, call: rpc.CallRow) -> str:
    wire, served = node.get(WireCall, call.message_id), node.get(ServedCall, call.message_id)
    text = f"one {call.method or 'RPC'} call"
    if wire and wire.subports:
        text += f" for {units.plural(wire.subports, 'subport')}"
    if call.outcome == "pending":
        return (
            f"{text}, pending for {call.seconds or 0:.0f} s of the {call.timeout or 0:g} s allowed"
        )
    if call.outcome == "timeout":
        limit = rpc.gave_up_after(node, call.message_id)
        text += ", which timed out" + (f" at {units.duration(limit)}" if limit else "")
    return text + (
        f"; the server worked on it for {units.duration(served.seconds)}" if served else ""
    )


def now(node: Node) -> Cause | None:
    """What keeps the L2 agent from finishing any port at this moment."""
    if fault := agent_fault(node, L2_AGENT):
        return fault
    for outage in node.find(INCIDENTS_BY_KIND, "broker") if node.live("logs") else ():
        if is_ongoing(node, outage):
            since = node.clock.show(outage.time)
            return Cause(
                "broker-lost",
                f"the broker has been unreachable or blocking since {since}",
                BROKER_CURE,
            )
    pending = [
        c for c in rpc.pending_calls(node) if c.caller in (L2_AGENT, None) and (c.seconds or 0) > 2
    ]
    if pending:
        call = min(pending, key=lambda each: each.method == "report_state")
        return Cause(
            "rpc-slow", f"the server has not answered {describe_call(node, call)}", RPC_CURE
        )
    agents = node.get(Agents, None)
    if stopped := agents and agents.stopped & {"server", "rpc-server"}:  # On an all-in-one node.
        return Cause(
            "rpc-slow", f"neutron-{min(stopped)} is stopped by a signal", "Send it SIGCONT."
        )
    loops = node.find(OPEN_LOOPS, True) if node.live("logs") else ()
    began = max((loop.started for loop in loops), default=node.now)
    if (busy := node.now - began) > 5:
        text = f"the agent has been in one iteration of its loop for {units.duration(busy)}"
        return Cause(
            "agent-loop-slow", text, "Read the agent's log for what that iteration is doing."
        )
    return None


def during(node: Node, began: float, ended: float) -> Cause | None:
    """What accounts for at least half of that time."""

    def covers(start: float, end: float) -> bool:
        return min(end, ended) - max(start, began) >= (ended - began) / 2

    def incidents(kind: str) -> list[Incident]:
        return sorted(node.find(INCIDENTS_BY_KIND, kind), key=lambda each: each.time)

    if any(covers(each.time, each.last) for each in incidents("broker")):
        return Cause("broker-lost", "the broker being unreachable")
    if any(each.origin == L2_AGENT and began < each.time < ended for each in incidents("start")):
        return Cause("agent-down", "the L2 agent being down, and starting again")
    calls = [
        call for call in rpc.calls_around(node, began, ended) if call.caller in (L2_AGENT, None)
    ]
    for call in sorted(
        calls, key=lambda each: (each.method == "report_state", -(each.seconds or 0))
    ):
        if call.seconds and covers(call.time, call.time + call.seconds):
            return Cause(
                "rpc-timeout" if call.outcome == "timeout" else "rpc-slow",
                describe_call(node, call),
                RPC_CURE,
            )
        if call.outcome == "timeout" and call.seconds is None and began < call.time < ended:
            return Cause("rpc-timeout", describe_call(node, call), RPC_CURE)
    for kind, code, what in (
        ("stall", "vswitchd-stall", "a stall of Open vSwitch"),
        ("ovn", "ovn-slow", "one long run of an OVN daemon"),
        ("loop", "agent-loop-slow", "one long iteration of the agent's loop"),
    ):
        for each in incidents(kind):
            if covers(each.time - each.worst, each.last):
                return Cause(code, f"{what} ({each.text})")
    return None
