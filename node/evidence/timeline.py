"""The marks of one boot of one port, and its stages. All of this is pure."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from neutop.node.evidence import zones
from neutop.node.evidence.starts import LIVE_MIGRATION, Start
from neutop.node.model.timeline import Mark

LONGEST = 600.0
"""Evidence further than this from a boot's start is about something else."""
_ARRIVALS = "added", "plugged", "no-device", "ofport"
_BURST = 10.0
_AT_ONCE = 1.0
_NOT_ALWAYS_LOGGED = "request", "image", "nova", "told"

LABELS = {
    "logical": "logical port made",
    "bound": "bound in southbound",
    "request": "Nova begins",
    "image": "Nova makes disks",
    "nova": "Nova waits",
    "added": "interface added",
    "device": "libvirt starts VM",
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
    "resumed": "VM runs",
    "dhcp": "DHCP ready",
    "arp": "router and ARP",
    "metadata": "metadata ready",
}
WAITING_FOR = {
    "logical": "Neutron to make the logical port",
    "bound": "northd to bind it in southbound",
    "image": "Nova to prepare the server and its volumes",
    "nova": "Nova to make the disks, or to get the ports from Neutron's API",
    "added": "Nova to make the disks, or to get the ports from Neutron's API",
    "device": "libvirt to start the VM",
    "resumed": "libvirt and Nova to run the VM",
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
    place: str = ""

    @property
    def citation(self) -> str:
        return f"{self.evidence} ({self.place})" if self.place else self.evidence

    @property
    def seconds(self) -> float | None:
        return None if self.began is None or self.ended is None else max(self.ended - self.began, 0)


@dataclass
class Timeline:
    marks: list[Mark] = field(default_factory=list)
    trunk_marks: list[Mark] = field(default_factory=list)
    began: float | None = None
    """The time of the port's own beginning. Nova's work on the server can begin earlier."""
    start: Start | None = None

    @cached_property
    def first(self) -> dict[str, Mark]:
        """The earliest mark of each event."""
        return {mark.event: mark for mark in reversed([*self.marks, *self.trunk_marks])}

    @property
    def port_id(self) -> str | None:
        return next((mark.port_id for mark in self.marks if mark.port_id), None)

    @property
    def server(self) -> str:
        own = self.start.server if self.start else ""
        return next((mark.server for mark in self.marks if mark.server), own)

    @property
    def started(self) -> float | None:
        """The time of Nova's request, if that was seen."""
        first = self.start.first if self.start else {}
        request = first.get("request") or first.get("image")
        return request.time if request else self.began

    @property
    def is_migration(self) -> bool:
        """This is the destination of a live migration."""
        if self.start:
            return self.start.action == LIVE_MIGRATION
        return "claimed" in self.first and self.first["claimed"].detail == "additional"

    @property
    def fails_in_nova(self) -> bool:
        """Nova logged a failure, and no failed binding explains it."""
        is_bound = self.finished is not None or "unbound" not in self.first
        return is_bound and self.start is not None and self.start.failure is not None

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

    @cached_property
    def spans_zones(self) -> bool:
        is_long = self.marks and self.marks[-1].time - self.marks[0].time > LONGEST
        return bool(is_long and zones.offset_in(self.marks))

    @property
    def seconds(self) -> float | None:
        arrival, finished = self.arrival, self.finished
        if arrival is None or finished is None or self.spans_zones:
            return None
        return self.network_seconds if self.is_migration else max(finished - arrival.time, 0)

    @property
    def device(self) -> Mark | None:
        """When libvirt made the device for a port that os-vif had added before."""
        seen, arrival = self.first, self.arrival
        started = self.start.first.get("started") if self.start else None
        if arrival is None or not (started or "no-device" in seen or "plugged" in seen):
            return None
        made = min(filter(None, (seen.get("ofport"), started)), key=_time, default=None)
        # A hybrid plug's device is made by os-vif, and its ofport comes before "plugged".
        ofport, plugged = seen.get("ofport"), seen.get("plugged")
        is_early = ofport and plugged and ofport.time <= plugged.time and "no-device" not in seen
        return None if is_early or made is arrival else made

    @property
    def handed_over(self) -> float | None:
        """When Nova had done its part, so that the port waited only for the network."""
        # A migrating port's binding moves here only when the VM does.
        moved = self.start.runs if self.start and self._waited_for_the_move else None
        marks = filter(None, (self.arrival, self.device, moved))
        return max(map(_time, marks)) if self.arrival else None

    @property
    def _waited_for_the_move(self) -> bool:
        runs = self.start.runs if self.start else None
        is_later = self.finished is None or (runs is not None and self.finished > runs.time)
        return self.is_migration and is_later

    @property
    def network_seconds(self) -> float | None:
        began, finished = self.handed_over, self.finished
        return max(finished - began, 0) if began and finished else None

    @property
    def nova_done(self) -> float | None:
        """When the VM existed. Nova then only waits for Neutron's events, if it waits at all."""
        start = self.start
        if start is None:
            return self.handed_over
        if start.waits_for_neutron:
            return start.paused.time if start.paused else self.handed_over
        return start.runs.time if start.runs else None

    @property
    def beginning(self) -> float | None:
        arrived = self.arrival.time if self.arrival else None
        return min(filter(None, (self.started, arrived)), default=None)

    @property
    def nova_seconds(self) -> float | None:
        began, done = self.beginning, self.nova_done
        if began is None or done is None or not (self.start or self.device):
            return None
        return max(done - began, 0)

    @property
    def total(self) -> float | None:
        """From Nova's request until the VM runs."""
        runs, began = self.start.runs if self.start else None, self.beginning
        return max(runs.time - began, 0) if runs and began else None

    @property
    def nova_knows(self) -> Mark | None:
        """The first evidence that Nova has the event that says that this port is up."""
        runs = self.start.runs if self.start and self.start.waits_for_neutron else None
        if "nova-timeout" in self.first:
            return None
        # Neutron also sends the event when it binds a port, which is before the port is wired.
        since = (self.finished or 0) - _AT_ONCE
        told = [mark for mark in self.marks if mark.event == "told" and mark.time >= since]
        return min(filter(None, (*told, runs)), key=_time, default=self.first.get("received"))

    def _with_nova(self, order: Iterable[str], marks: dict[str, Mark | None]) -> list[str]:
        """Nova's lines at INFO take the place of those that it logs only at DEBUG."""
        names = list(order)
        if self.device:
            marks["device"] = self.device
            names.insert(names.index("ofport"), "device")
        if self.start is None:
            return names
        marks |= {name: self.start.first.get(name) for name in ("request", "image")}
        marks["resumed"] = self.start.runs
        names.insert(names.index("nova"), "image")
        after = names.index("ofport") + 1 if self._waited_for_the_move else len(names)
        names = ["request", *names[:after], "resumed", *names[after:]]
        return [name for name in names if marks.get(name) or name not in _NOT_ALWAYS_LOGGED]

    def in_sequence(self, order: Iterable[str]) -> list[Stage]:
        """Stages of which each begins when the one before it ends."""
        marks: dict[str, Mark | None] = {**self.first, "added": self.arrival}
        marks["active"] = marks.get("provisioned") or marks.get("active")
        stages: list[Stage] = []
        before, adjacent = None, False
        for name in self._with_nova(order, marks):
            mark = marks.get(name)
            if name == "ofport" and mark and mark is self.arrival:  # One line is all the evidence.
                stages.append(Stage(name, None, mark.time, mark.evidence, place=mark.place))
            elif mark:
                # The agent's loop can begin a moment before the port that it then finds.
                ended = max(mark.time, before or 0) if name == "picked" else mark.time
                stages.append(Stage(name, before, ended, mark.evidence, adjacent, mark.place))
                before = max(ended, before or 0)
            else:
                stages.append(Stage(name, before, None, ""))
            adjacent = mark is not None
        return stages

    def from_arrival(self, name: str, end: Mark | None) -> Stage:
        """A stage that runs in parallel with the others."""
        start = self.arrival.time if self.arrival else None
        if end is None:
            return Stage(name, start, None, "")
        return Stage(name, start, end.time, end.evidence, place=end.place)


def _time(mark: Mark) -> float:
    return mark.time
