"""What else happened during a period of time: calls, outages, and agents that do not run."""

from typing import NamedTuple

from neutop.node.common import units
from neutop.node.engine.state import Node
from neutop.node.evidence import phases, rpc
from neutop.node.model.agents import L2_AGENT, Agents, ServedCall, WireCall
from neutop.node.model.facts import Index
from neutop.node.model.remedy import NO_REMEDY, Remedy
from neutop.node.model.timeline import SAME_RUN, Incident

INCIDENTS_BY_KIND = Index(Incident, lambda incident: [incident.kind])
CHECK_RPC_WORKERS = Remedy("Check the load on the Neutron server's RPC workers, and the broker.")
RESTORE_BROKER = Remedy(
    "Restore the broker, or the route to it. The agents reconnect by themselves."
)
CLEAR_ALARM = Remedy("See which with `rabbitmq-diagnostics alarms`, and free memory or disk there.")
READ_LOOP_LOG = Remedy("Read the agent's log to see what that iteration is doing.")
SLOW_FIREWALL = Remedy(
    "Look for security groups with many rules, or with a remote group that has many members."
    " If there are none, the switch or a program that the agent ran was slow."
)
_AGENTS_STAGES = "picked", "details", "wired", "up"


class Period(NamedTuple):
    began: float
    ended: float

    def is_mostly(self, start: float, end: float) -> bool:
        return min(end, self.ended) - max(start, self.began) >= (self.ended - self.began) / 2


class Cause(NamedTuple):
    code: str
    """The code of the finding for the same fault, if there is one."""
    text: str
    remedy: Remedy = NO_REMEDY
    normal_at_first: bool = False
    """Every boot passes through this state, so it is a fault only if it lasts."""
    evidence: tuple[str, ...] = ()
    is_clause: bool = False
    """The text has a subject and a verb, also where a noun is usual."""

    @property
    def because(self) -> str:
        return f"because {self.text}" if self.is_clause else f"because of {self.text}"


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


def during(node: Node, began: float, ended: float, stage: str) -> Cause | None:
    """What explains at least half of the time that a port spent in one stage."""
    period = Period(began, ended)
    looks = (_agent_cut_off, _slow_call, _silent_outage) if stage in _AGENTS_STAGES else ()
    found = next(filter(None, (look(node, period) for look in (*looks, _stall))), None)
    if found is None and stage in ("picked", "details", "up"):
        return _slow_loop(node, period, stage)
    return found


def incidents(node: Node, kind: str) -> list[Incident]:
    return sorted(node.find(INCIDENTS_BY_KIND, kind), key=lambda each: each.time)


def _agent_cut_off(node: Node, period: Period) -> Cause | None:
    for each in incidents(node, "broker"):
        if period.is_mostly(each.time, each.last):
            what = "a memory or disk alarm" if each.lasting else "an outage"
            return Cause("broker-lost", f"{what} of the broker", evidence=(each.citation,))
    for each in incidents(node, "start"):
        if each.origin == L2_AGENT and period.began < each.time < period.ended:
            return Cause("agent-down", "a restart of the L2 agent", evidence=(each.citation,))
    return None


def _silent_outage(node: Node, period: Period) -> Cause | None:
    """If packets are dropped, the agent logs nothing until its connection times out."""
    for each in incidents(node, "broker"):
        is_in_second_half = sum(period) / 2 <= each.time <= period.ended
        if each.origin == L2_AGENT and "timed out" in each.text and is_in_second_half:
            text = "probably the agent could not reach the broker: its connection timed out"
            remedy = Remedy("Check the route and the firewall between this node and the broker.")
            return Cause("broker-lost", text, remedy, False, (each.citation,), True)
    return None


def _slow_call(node: Node, period: Period) -> Cause | None:
    """report_state has its own thread, and no port waits for it."""
    calls = [
        call
        for call in rpc.calls_around(node, *period)
        if call.caller in (L2_AGENT, None) and call.method != "report_state"
    ]
    for call in sorted(calls, key=lambda each: (-(each.seconds or 0), each.message_id)):
        if call.seconds is None:  # Only its end was logged.
            overlaps = call.outcome == "timeout" and period.began < call.time < period.ended
        else:
            overlaps = call.seconds > 0 and period.is_mostly(call.time, call.time + call.seconds)
        if overlaps:
            code = "rpc-timeout" if call.outcome == "timeout" else "rpc-slow"
            evidence = (f"rpc: message {call.message_id}",)
            return Cause(code, describe_call(node, call), CHECK_RPC_WORKERS, evidence=evidence)
    return None


def _stall(node: Node, period: Period) -> Cause | None:
    for kind, code, what in (
        ("stall", "vswitchd-stall", "a stall of Open vSwitch"),
        ("ovn", "ovn-slow", "one long run of an OVN daemon"),
    ):
        for each in incidents(node, kind):
            if period.is_mostly(each.time - each.worst, each.last):
                return Cause(code, f"{what} ({each.text})", evidence=(each.citation,))
    return None


def _slow_loop(node: Node, period: Period, stage: str) -> Cause | None:
    """A port waits for the rest of the iteration in which it arrived, and then for its own."""
    waited = phases.within(node, *period)
    name = max(waited, key=lambda each: phases.overlap(waited[each], *period), default="")
    seconds = phases.overlap(waited.get(name, []), *period)
    if not name or seconds < (period.ended - period.began) / 2:
        return None
    first, evidence = waited[name][0], tuple(map(phases.citation, waited[name][:3]))
    if stage != "picked" and name in ("details", "other"):
        return None  # That only repeats the name of the stage.
    whose = "the iteration before its own" if stage == "picked" else "its iteration"
    text = f"{units.duration(seconds)} in {whose} ({first.iteration}) of the agent's loop"
    if name in phases.DOING:
        text += f", where the agent {phases.DOING[name]}"
    if name in phases.CALLS:
        return Cause("rpc-slow", text, CHECK_RPC_WORKERS, evidence=evidence)
    remedy = SLOW_FIREWALL if name == "firewall" else READ_LOOP_LOG
    return Cause("agent-loop-slow", text, remedy, evidence=evidence)
