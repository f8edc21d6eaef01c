"""What the host or a daemon was short of during a period."""

import math
from collections.abc import Collection, Iterator

from neutop.node.engine.state import Node
from neutop.node.model.facts import Index
from neutop.node.model.host import RESOURCES, STOPPED, Condition, DaemonLoad, Pressure, Recorded
from neutop.node.model.remedy import Remedy

BY_SUBJECT = Index(Condition, lambda it: [it.subject])
OPEN = Index(Condition, lambda it: [] if it.over else [True])
CODES = {
    "stopped": "daemon-stopped",
    "frozen": "daemon-stopped",
    "blocked": "daemon-blocked",
    "throttled": "daemon-throttled",
    "starved": "daemon-starved",
    "cpu": "cpu-pressure",
    "io": "io-pressure",
    "memory": "memory-pressure",
}
_STATES = {
    "stopped": "stopped by a signal",
    "frozen": "frozen with its cgroup",
    "blocked": "stuck in the kernel, in state D",
    "throttled": "throttled by the CPU limit of its cgroup",
    "starved": "short of CPU",
}
REMEDIES = {
    "frozen": Remedy("Unpause its container, or run systemctl thaw on its unit."),
    "blocked": Remedy("Check the disks and network file systems, and read dmesg."),
    "throttled": Remedy("Raise its CPU limit: CPUQuota in systemd, or the container's own."),
    "starved": Remedy("Find with top what uses its CPUs. Check its nice value and its CPU set."),
    "cpu": Remedy("Find with top what uses the CPUs. Keep some free of VMs with cpu_shared_set."),
    "io": Remedy("Find with iotop what uses the disks, and check their health."),
    "memory": Remedy("Free some memory, and raise reserved_host_memory_mb in Nova."),
}
_LIKELY = {"cpu": 0.7, "io": 0.5, "memory": 0.25}


def remedy_for(node: Node, it: Condition) -> Remedy:
    if it.kind != "stopped":
        return REMEDIES[it.kind]
    pid = it.evidence.split("/")[2]
    return Remedy(f"Send SIGCONT to {it.subject} (pid {pid}), or restart it.")


def state(it: Condition) -> str:
    """Completes "It is ..."."""
    if it.kind in RESOURCES:
        return f"at {it.worst:.0%} {RESOURCES[it.kind]} pressure"
    share = f", and waits for it {it.worst:.0%} of the time" if it.kind == "starved" else ""
    return _STATES[it.kind] + (share if not it.over else "")


def covering(
    node: Node, subjects: Collection[str], began: float, ended: float
) -> Iterator[Condition]:
    """Those that lasted for half of the period or more, or that a port waits for right now."""
    is_now = ended >= node.now - 1
    for subject in subjects:
        by_kind: dict[str, list[Condition]] = {}
        for each in sorted(node.find(BY_SUBJECT, subject), key=lambda it: it.time):
            if each.kind in CODES and each.last >= began and each.time <= ended:
                by_kind.setdefault(each.kind, []).append(each)
        for found in by_kind.values():
            starts = (began if each.start_unseen else max(each.time, began) for each in found)
            seconds = sum(min(it.last, ended) - at for it, at in zip(found, starts, strict=True))
            is_open = is_now and not found[-1].over and found[-1].kind in STOPPED
            if is_open or seconds >= (ended - began) / 2:
                longest = max(found, key=lambda it: min(it.last, ended) - max(it.time, began))
                yield found[-1] if is_open else longest


def throttled_all_along(node: Node, name: str, began: float) -> DaemonLoad | None:
    """The kernel keeps no history, but it counts from the start of the cgroup."""
    load = node.get(DaemonLoad, name)
    is_throttled = load and load.started < began and (load.throttled_since_start or 0) >= 0.3
    return load if is_throttled else None


def likely_pressure(node: Node, began: float, ended: float) -> Pressure | None:
    """For a period that no sample covers. The kernel's averages decay at a known rate, so they
    still show a pressure of a few minutes ago."""

    def weight(window: float, until: float) -> float:
        return math.exp(min(until - node.now, 0) / window) - math.exp((began - node.now) / window)

    if not 0 < node.now - began < 1800 or weight(300, ended) < 0.025:
        return None
    recorded = node.get(Recorded, None)
    if recorded and recorded.since <= began and ended <= recorded.until:
        return None
    for each in node.all(Pressure).values():
        least = _LIKELY[each.resource]
        # A pressure that is high now must have lasted since then, or it may have begun later.
        until = node.now if each.ten_seconds >= least else ended
        averages = {60: each.minute, 300: each.five_minutes}
        # The node's ordinary pressure since then is also in the averages.
        since = {w: each.ten_seconds * (weight(w, node.now) - weight(w, until)) for w in averages}
        if all(
            value - since[w] + 0.005 >= least * weight(w, until) for w, value in averages.items()
        ):
            return each
    return None
