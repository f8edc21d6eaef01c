"""Cuts the marks about one port into boots, and each boot into stages. All of this is pure."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from neutop.node.model.timeline import Mark

LONGEST = 600.0
"""Evidence further than this from a boot's start is about something else."""
_ARRIVALS = "added", "plugged", "no-device", "ofport"
# Nova plugs the ports of running VMs again each time that it starts, so "plugged" begins nothing.
_BEGINNINGS = "nova", "added", "no-device", "ofport", "new"
_EARLIER_EVENTS = {"dhcp": LONGEST, "unbound": LONGEST, "plugged": 30.0, "picked": 2.0}
_EARLIER_EVENTS |= {"logical": LONGEST, "bound": LONGEST, "claimed": 2.0, "ovn-up": 2.0}
"""How long before a beginning these can be, and still belong to it."""
_BURST = 10.0

LABELS = {
    "logical": "logical port made",
    "bound": "bound in southbound",
    "nova": "Nova waits",
    "added": "interface added",
    "ofport": "ofport given",
    "picked": "agent notices it",
    "details": "details fetched",
    "claimed": "OVN claims it",
    "installed": "flows installed",
    "ovn-up": "up in OVN",
    "active": "ACTIVE in Neutron",
    "wired": "subports wired",
    "up": "reported up",
    "provisioned": "server sets ACTIVE",
    "told": "Nova told",
    "dhcp": "DHCP ready",
    "arp": "router and ARP",
    "metadata": "metadata ready",
}
WAITING_FOR = {
    "logical": "Neutron to make the logical port",
    "bound": "northd to bind it in southbound",
    "ofport": "ovs-vswitchd to give it an ofport",
    "picked": "the agent to notice it",
    "details": "the server to send its details",
    "claimed": "ovn-controller to claim it",
    "installed": "ovn-controller to install its flows",
    "wired": "the agent to wire its subports",
    "up": 'the agent to wire it and the server to accept "port up"',
}
"""For each stage that can be a boot's slowest."""
PARALLEL = "provisioned", "dhcp", "arp", "metadata"
"""These run in parallel with the others, and no stage waits for them on this node."""


class Stage(NamedTuple):
    name: str
    began: float | None
    """When the last stage before it that was seen ended."""
    ended: float | None
    """None if it was not seen."""
    evidence: str
    exact: bool = False
    """The stage just before it was seen too, so this is the time of this stage only."""

    @property
    def seconds(self) -> float | None:
        return None if self.began is None or self.ended is None else max(self.ended - self.began, 0)


@dataclass
class Timeline:
    marks: list[Mark] = field(default_factory=list)
    trunk_marks: list[Mark] = field(default_factory=list)
    began: float | None = None

    @cached_property
    def first(self) -> dict[str, Mark]:
        """The earliest mark of each event."""
        return {mark.event: mark for mark in reversed([*self.marks, *self.trunk_marks])}

    @property
    def port_id(self) -> str | None:
        return next((mark.port_id for mark in self.marks if mark.port_id), None)

    @property
    def trunk_bridge(self) -> str | None:
        return next((m.bridge for m in self.marks if (m.bridge or "").startswith("tbr-")), None)

    @property
    def arrival(self) -> Mark | None:
        # os-vif logs its line after the interface is in OVSDB, and libvirt may add it later still.
        seen = [self.first[event] for event in _ARRIVALS if event in self.first]
        return min(seen, key=lambda mark: mark.time, default=None)

    @cached_property
    def wired(self) -> Mark | None:
        """When a trunk's subports were wired at boot. After a failure they were not."""
        failed, recorded = self.first.get("trunk-failed"), self.first.get("wired")
        subports = [mark for mark in self.trunk_marks if mark.event == "subport"]
        done = recorded or next(iter(subports), None)
        if done is None or (failed and failed.time <= done.time):
            return None
        for mark in () if recorded else subports:  # The logs do not mark the end of the run.
            done = mark if mark.time - done.time < _BURST else done
        return done

    @property
    def finished(self) -> float | None:
        up = self.first.get("up") or self.first.get("installed")
        if up is None or (self.trunk_bridge and not self.wired and "trunk-failed" in self.first):
            return None
        return max(up.time, self.wired.time if self.wired else 0)

    @property
    def seconds(self) -> float | None:
        arrival, finished = self.arrival, self.finished
        return max(finished - arrival.time, 0) if arrival and finished else None

    def in_sequence(self, order: Iterable[str]) -> list[Stage]:
        """Stages of which each begins when the one before it ends."""
        marks: dict[str, Mark | None] = {**self.first, "added": self.arrival}
        marks["active"] = marks.get("provisioned") or marks.get("active")
        stages: list[Stage] = []
        before, adjacent = None, False
        for name in order:
            mark = marks.get(name)
            if name == "ofport" and mark and mark is self.arrival:  # One line is all the evidence.
                stages.append(Stage(name, None, mark.time, mark.evidence))
            elif mark:
                # The agent's loop can begin a moment before the port that it then finds.
                ended = max(mark.time, before or 0) if name == "picked" else mark.time
                stages.append(Stage(name, before, ended, mark.evidence, adjacent))
                before = max(ended, before or 0)
            else:
                stages.append(Stage(name, before, None, ""))
            adjacent = mark is not None
        return stages

    def from_arrival(self, name: str, end: Mark | None) -> Stage:
        """A stage that runs in parallel with the others."""
        start = self.arrival.time if self.arrival else None
        return Stage(name, start, end.time, end.evidence) if end else Stage(name, start, None, "")


@lru_cache(maxsize=8192)
def timelines(marks: frozenset[Mark], trunk_marks: frozenset[Mark] = frozenset()) -> list[Timeline]:
    """Oldest first. The caller must not change them."""
    found: list[Timeline] = []
    unassigned: list[Mark] = []
    for mark in sorted(marks, key=_order):
        current = found[-1] if found else None
        if mark.event in _BEGINNINGS and _begins_new_boot(current, mark):
            early = [m for m in unassigned if mark.time - m.time < _EARLIER_EVENTS[m.event]]
            found.append(Timeline([*early, mark], began=mark.time))
            unassigned = []
        elif current and not _is_over(current, mark):
            current.marks.append(mark)
        elif mark.event in _EARLIER_EVENTS:
            unassigned.append(mark)
    for timeline in found:
        removed = next((mark.time for mark in timeline.marks if mark.event == "removed"), None)
        start, bridge = timeline.began or 0, timeline.trunk_bridge
        end = removed or start + LONGEST + 60
        own = [mark for mark in trunk_marks if mark.subject == bridge and start <= mark.time <= end]
        timeline.trunk_marks = sorted(own, key=_order)
    return [each for each in found if not any(m.detail.startswith("network:") for m in each.marks)]


def _order(mark: Mark) -> tuple[float, bool, str, str, str]:
    return mark.time, mark.event not in _BEGINNINGS, mark.event, mark.evidence, mark.detail


def _has(timeline: Timeline, *events: str) -> bool:
    return any(mark.event in events for mark in timeline.marks)


def _begins_new_boot(current: Timeline | None, mark: Mark) -> bool:
    if current is None:
        return True
    if _has(current, "removed"):
        # libvirt removes the port that os-vif made, and adds it again, within one boot. And a
        # tap that vanishes before its port does makes ovs-vswitchd say that it has no device.
        replugged = not _has(current, "up", "installed") and mark.time - current.marks[-1].time < 5
        if replugged and mark.event != "no-device":
            current.marks = [each for each in current.marks if each.event != "removed"]
        return not replugged and mark.event != "no-device"
    if mark.event in ("nova", "added"):
        age = mark.time - (current.began or 0)
        ended = _has(current, "up", "installed", "nova-timeout") and age > 2
        return ended or (_has(current, mark.event) and age > LONGEST)
    return False


def _is_over(current: Timeline, mark: Mark) -> bool:
    if _has(current, "removed"):
        return mark.event not in ("nova-timeout", "removed")
    # Later updates of a running port are not part of its boot.
    if mark.event in ("removed", "nova-timeout", "wired"):
        return False
    return _has(current, "up", "installed") and mark.time - (current.began or 0) > LONGEST
