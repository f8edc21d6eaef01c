"""What else happened during a period of time: calls, outages, and agents that do not run."""

from typing import NamedTuple

from neutop.node.common import units
from neutop.node.engine.state import Node
from neutop.node.evidence import rpc
from neutop.node.model.agents import L2_AGENT, Agents, Loop, ServedCall, WireCall
from neutop.node.model.facts import Index
from neutop.node.model.remedy import NO_REMEDY, Remedy
from neutop.node.model.timeline import SAME_RUN, Incident

INCIDENTS_BY_KIND = Index(Incident, lambda incident: [incident.kind])
OPEN_LOOPS = Index(Loop, lambda loop: [True] if loop.seconds is None else [])
CHECK_RPC_WORKERS = Remedy("Check the load on the Neutron server's RPC workers, and the broker.")
RESTORE_BROKER = Remedy(
    "Restore the broker, or the route to it. The agents reconnect by themselves."
)
READ_LOOP_LOG = Remedy("Read the agent's log to see what that iteration is doing.")


class Cause(NamedTuple):
    code: str
    """The code of the finding for the same fault, if there is one."""
    text: str
    remedy: Remedy = NO_REMEDY
    normal_at_first: bool = False
    """Every boot passes through this state, so it is a fault only if it lasts."""


def is_ongoing(node: Node, incident: Incident) -> bool:
    longest_silence = 86400 if incident.lasting else SAME_RUN
    return not incident.over and node.now - incident.last < longest_silence


def agent_fault(node: Node, name: str) -> Cause | None:
    agents, program = node.get(Agents, None), f"neutron-{name}"
    if agents is None or not node.live("config"):
        return None
    if name in agents.stopped:
        remedy = Remedy("Send it SIGCONT, or restart it.")
        return Cause("agent-down", f"{program} is stopped by a signal", remedy)
    if name not in agents.running:
        return Cause("agent-down", f"{program} is not running", Remedy(f"Start {program}."))
    return None


def describe_call(node: Node, call: rpc.CallRow) -> str:
    wire, served = node.get(WireCall, call.message_id), node.get(ServedCall, call.message_id)
    text = f"one {call.method or 'RPC'} call"
    if wire and wire.subports:
        text += f" for {units.plural(wire.subports, 'subport')}"
    if call.outcome == "pending":
        waited, allowed = call.seconds or 0, call.timeout or 0
        return f"{text}, pending for {waited:.0f} s of the {allowed:g} s allowed"
    if call.outcome == "timeout":
        limit = rpc.gave_up_after(node, call.message_id)
        text += f", which timed out at {units.duration(limit)}" if limit else ", which timed out"
    if served:
        text += f"; the server worked on it for {units.duration(served.seconds)}"
    return text


def during(node: Node, began: float, ended: float) -> Cause | None:
    """What explains at least half of that time."""

    def covers(start: float, end: float) -> bool:
        return min(end, ended) - max(start, began) >= (ended - began) / 2

    def incidents(kind: str) -> list[Incident]:
        return sorted(node.find(INCIDENTS_BY_KIND, kind), key=lambda each: each.time)

    if any(covers(each.time, each.last) for each in incidents("broker")):
        return Cause("broker-lost", "an outage of the broker")
    if any(each.origin == L2_AGENT and began < each.time < ended for each in incidents("start")):
        return Cause("agent-down", "a restart of the L2 agent")
    calls = [c for c in rpc.calls_around(node, began, ended) if c.caller in (L2_AGENT, None)]
    for call in sorted(calls, key=lambda c: (c.method == "report_state", -(c.seconds or 0))):
        code = "rpc-timeout" if call.outcome == "timeout" else "rpc-slow"
        if call.seconds is None:  # Only its end was logged.
            overlaps = call.outcome == "timeout" and began < call.time < ended
        else:
            overlaps = call.seconds > 0 and covers(call.time, call.time + call.seconds)
        if overlaps:
            return Cause(code, describe_call(node, call), CHECK_RPC_WORKERS)
    for kind, code, what in (
        ("stall", "vswitchd-stall", "a stall of Open vSwitch"),
        ("ovn", "ovn-slow", "one long run of an OVN daemon"),
        ("loop", "agent-loop-slow", "one long iteration of the agent's loop"),
    ):
        for each in incidents(kind):
            if covers(each.time - each.worst, each.last):
                return Cause(code, f"{what} ({each.text})")
    return None
