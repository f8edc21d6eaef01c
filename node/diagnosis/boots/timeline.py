"""Cuts the marks about one port into boots, and each boot into stages. All of this is pure."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from neutop.node.model.timeline import Mark

LONGEST = 600.0
"""Evidence further than this from a boot's start is taken to be about something else."""
_ARRIVALS = "added", "plugged", "no-device", "ofport"
# Nova plugs the ports of running VMs again each time that it starts, so "plugged" begins nothing.
_BEGINNINGS = "nova", "added", "no-device", "ofport", "new"
_PRELUDES = {"dhcp": LONGEST, "unbound": LONGEST, "plugged": 30.0, "picked": 2.0}
_PRELUDES |= {"logical": LONGEST, "bound": LONGEST, "claimed": 2.0, "ovn-up": 2.0}
"""How long before a beginning these can be, and still belong to it."""
_BURST = 10.0
_AGENT_ORDER = "nova", "added", "ofport", "picked", "details", "up", "told"

LABELS = {
    "logical": "logical port made",
    "bound": "bound in southbound",
    "nova": "Nova waits",
    "added": "interface added",
    "ofport": "ofport given",
    "picked": "agent picks it up",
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
BESIDE = "provisioned", "dhcp", "arp", "metadata"
"""These run alongside the others, and no stage waits for them on this node."""


class Stage(NamedTuple):
    name: str
    began: float | None
    """When the last stage before it that was seen ended."""
    ended: float | None
    """None if it was not seen."""
    evidence: str
    exact: bool = False
    """The stage just before it was seen too, so its time is all its own."""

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
        return next(
            (m.bridge for m in self.marks if m.bridge and m.bridge.startswith("tbr-")), None
        )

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

    def _ovn_order(self, lacking: Collection[str]) -> list[str]:
        """The logical port and its binding are usually there before Nova begins to wait."""
        began = self.arrival.time if self.arrival else math.inf
        late = [
            name
            for name in ("logical", "bound")
            if name in lacking or (name in self.first and self.first[name].time > began)
        ]
        early = [name for name in ("logical", "bound") if name not in late]
        rest = "claimed", "installed", "ovn-up", "active", "told"
        return [*early, "nova", "added", "ofport", *late, *rest]

    def stages(
        self, *, ovn: bool = False, trunk: bool = False, lacking: Collection[str] = ()
    ) -> list[Stage]:
        """``lacking`` are OVN's first stages, where they are known not to have happened."""
        ovn = ovn or "claimed" in self.first or "installed" in self.first
        order = self._ovn_order(lacking) if ovn else _AGENT_ORDER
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
        start = self.arrival.time if self.arrival else None
        if (trunk or self.trunk_bridge) and not ovn:
            # The agent wires a trunk on a thread of its own, from the moment that it sees it.
            wired = Stage("wired", start, None, "")
            if self.wired:
                wired = Stage("wired", start, self.wired.time, self.wired.evidence, True)
            stages.insert(5, wired)
        # Only the server's log has the first, and OVN has no agents for DHCP and routers.
        for name in BESIDE[3 if ovn else "provisioned" not in self.first :]:
            mark = self.first.get(name)
            stages.append(
                Stage(name, start, mark.time, mark.evidence)
                if mark
                else Stage(name, start, None, "")
            )
        return stages


@lru_cache(maxsize=8192)
def timelines(marks: frozenset[Mark], trunk_marks: frozenset[Mark] = frozenset()) -> list[Timeline]:
    """Oldest first. The caller must not change them."""
    found: list[Timeline] = []
    loose: list[Mark] = []
    for mark in sorted(marks, key=_order):
        current = found[-1] if found else None
        if mark.event in _BEGINNINGS and _begins_anew(current, mark):
            early = [each for each in loose if mark.time - each.time < _PRELUDES[each.event]]
            found.append(Timeline([*early, mark], began=mark.time))
            loose = []
        elif current and not _is_over(current, mark):
            current.marks.append(mark)
        elif mark.event in _PRELUDES:
            loose.append(mark)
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


def _begins_anew(current: Timeline | None, mark: Mark) -> bool:
    if current is None:
        return True
    if _has(current, "removed"):
        # libvirt takes away the port that os-vif made, and adds it again, within one boot. And a
        # tap that vanishes before its port does makes ovs-vswitchd say that it has no device.
        replugged = not _has(current, "up", "installed") and mark.time - current.marks[-1].time < 5
        if replugged and mark.event != "no-device":
            current.marks = [each for each in current.marks if each.event != "removed"]
        return not replugged and mark.event != "no-device"
    if mark.event in ("nova", "added"):
        ended = (
            _has(current, "up", "installed", "nova-timeout")
            and mark.time - (current.began or 0) > 2
        )
        return ended or (_has(current, mark.event) and mark.time - (current.began or 0) > LONGEST)
    return False


def _is_over(current: Timeline, mark: Mark) -> bool:
    if _has(current, "removed"):
        return mark.event not in ("nova-timeout", "removed")
    # Later updates of a running port are no part of its boot.
    return (
        mark.event not in ("removed", "nova-timeout")
        and _has(current, "up", "installed")
        and (mark.time - (current.began or 0) > LONGEST and mark.event != "wired")
    )
