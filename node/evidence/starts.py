"""Cuts what Nova logged about one server into its starts on this host. All of this is pure."""

from dataclasses import dataclass, field
from functools import lru_cache

from neutop.node.model.timeline import IN_ERROR, Mark

LIVE_MIGRATION = "live migration"
_STEPS = "image", "started", "paused", "resumed", "spawned", "migrated-in", "gave-up", "failed"
_LONGEST = 6 * 3600.0
"""A resize copies the disks between Nova's claim and the start of the VM."""
_LATE_EVENT = 60.0
"""Nova logs libvirt's events from a queue, so they can follow "Instance spawned"."""


@dataclass
class Start:
    """One time that Nova started a server here, from its request until the VM runs."""

    server: str
    first: dict[str, Mark] = field(default_factory=dict)
    """The earliest mark of each event."""
    requests: list[str] = field(default_factory=list)
    cancelled: Mark | None = None
    """The server was deleted before it ran, or its migration to this host was aborted."""
    failures: list[Mark] = field(default_factory=list)

    @property
    def began(self) -> float:
        return min(mark.time for mark in self.first.values())

    @property
    def action(self) -> str:
        """Nova logs no request for a start, nor at the destination of a live migration."""
        seen = self.first
        # Most actions claim resources too, and so does a live migration with a NUMA topology.
        if named := [each for each in self.requests if each != "create"]:
            return named[0]
        if not self.requests and [*seen] == ["failed"] and seen["failed"].detail == IN_ERROR:
            return "operation"  # The source of a resize logs no request.
        if "migrated-in" in seen:
            return LIVE_MIGRATION
        if "image" in seen or "gave-up" in seen:
            return "create"
        # A domain that starts here is reported as resumed, and then as started.
        receives = "started" in seen and "paused" not in seen and "spawned" not in seen
        if receives and "resumed" in seen:
            receives = seen["started"].time < seen["resumed"].time
        if receives:
            return LIVE_MIGRATION
        return "create" if self.requests or "paused" in seen or self.failures else "start"

    @property
    def runs(self) -> Mark | None:
        """The first evidence that the guest runs."""
        seen = [self.first[e] for e in ("resumed", "spawned", "migrated-in") if e in self.first]
        return min(seen, key=lambda mark: mark.time, default=None)

    @property
    def end(self) -> Mark | None:
        return self.runs or self.first.get("failed") or self.cancelled

    @property
    def failure(self) -> Mark | None:
        """Nova logs one failure several times. The longest line has the exception's text."""
        return max(self.failures, key=lambda mark: len(mark.evidence), default=None)

    @property
    def waits_for_neutron(self) -> bool:
        """A new server does. That is assumed where Nova does not log libvirt's events."""
        if "started" in self.first:
            return self.paused is not None
        return self.paused is not None or self.requests == ["create"]

    @property
    def paused(self) -> Mark | None:
        """Nova starts the VM paused only if it waits for Neutron's events."""
        paused, runs = self.first.get("paused"), self.runs
        return paused if paused and (runs is None or paused.time < runs.time) else None

    def takes(self, mark: Mark) -> bool:
        if mark.time - self.began > _LONGEST:
            return False
        if mark.event == "request":
            return self.first.keys() == {"request"} and mark.detail not in self.requests
        if earlier := self.first.get(mark.event):
            return mark.event == "failed" or mark.time - earlier.time < 2
        if mark.event == "paused" and "spawned" in self.first:
            return "resumed" not in self.first
        if self.cancelled and mark.event != "failed":
            return False
        return self.end is None or mark.time - self.end.time < _LATE_EVENT


@lru_cache(maxsize=8192)
def starts(marks: frozenset[Mark]) -> list[Start]:
    """Oldest first. The caller must not change them."""
    found: list[Start] = []
    for mark in sorted(marks, key=lambda each: (each.time, each.event, each.detail)):
        if mark.event in ("terminated", "stopped") and found and found[-1].end is None:
            # A rebuild logs both about the old VM, after its own request.
            is_deleted = mark.event == "terminated" and found[-1].action != "rebuild"
            if is_deleted or "started" in found[-1].first:
                found[-1].cancelled = mark
        elif mark.event == "request" or mark.event in _STEPS:
            if not (found and found[-1].takes(mark)):
                found.append(Start(mark.subject))
            found[-1].first.setdefault(mark.event, mark)
            if mark.event == "request":
                found[-1].requests.append(mark.detail)
            elif mark.event == "failed":
                found[-1].failures.append(mark)
    # A running VM is also paused and resumed: by its user, for a snapshot, or as it migrates away.
    return [each for each in found if not each.first.keys() <= {"paused", "resumed"}]
