"""The parts of an iteration of the L2 agent's loop, and which of them a port waited for."""

from collections.abc import Iterable
from typing import NamedTuple

from neutop.node.engine.state import Node
from neutop.node.model.agents import Loop
from neutop.node.model.facts import Index
from neutop.node.model.timeline import OpenPhase, Phase

OPEN_LOOPS = Index(Loop, lambda loop: [True] if loop.seconds is None else [])
DOING = {
    "down": "waits for the server to accept that ports are down",
    "details": "asks the server for the details of ports",
    "ports": "gives ports their VLAN and flows",
    "firewall": "sets up security groups",
    "up": "waits for the server to accept that ports are up",
    "removal": "removes ports, and reports that to the server",
}
CALLS = "down", "up"
"""These are almost only a call to the server. The others also work on the switch."""


def _hours(began: float, ended: float) -> range:
    return range(int(began // 3600), int(min(ended, began + 86400) // 3600) + 1)


_BY_HOUR = Index(Phase, lambda phase: _hours(phase.time, phase.time + phase.seconds))


class Iteration(NamedTuple):
    seconds: float
    phase: str
    """Empty until it has logged something about a port."""

    @property
    def doing(self) -> str:
        return DOING.get(self.phase, "")

    @property
    def calls_the_server(self) -> bool:
        return self.phase != "ports"


def in_progress(node: Node) -> Iteration | None:
    began = max((loop.started for loop in node.find(OPEN_LOOPS, True)), default=None)
    if began is None:
        return None
    reached = node.get(OpenPhase, None)
    return Iteration(node.now - began, reached.name if reached and reached.time >= began else "")


def within(node: Node, began: float, ended: float) -> dict[str, list[Phase]]:
    """By name, oldest first."""
    found: dict[str, list[Phase]] = {}
    near = {phase for hour in _hours(began, ended) for phase in node.find(_BY_HOUR, hour)}
    for phase in sorted(near, key=lambda each: (each.time, each.name)):
        if overlap([phase], began, ended) > 0:
            found.setdefault(phase.name, []).append(phase)
    return found


def overlap(phases: Iterable[Phase], began: float, ended: float) -> float:
    return sum(min(each.time + each.seconds, ended) - max(each.time, began) for each in phases)


def citation(phase: Phase) -> str:
    return f"{phase.evidence} ({phase.place})" if phase.place else phase.evidence
