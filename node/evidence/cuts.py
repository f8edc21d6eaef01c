"""Cuts the marks about one port into boots, and joins each with Nova's start of its server."""

import math
from functools import lru_cache

from neutop.node.evidence.starts import Start, starts
from neutop.node.evidence.timeline import LONGEST, Timeline
from neutop.node.model.timeline import BY_NOVA, BY_SERVER, REQUESTED, Mark

_BEGINNINGS = "nova", "added", "ofport", "new"
# Nova plugs the ports of all its VMs again each time that it starts, and ovs-vswitchd misses the
# device of a stopped VM at each change of the switch. So neither of these begins a boot.
_EARLIER_EVENTS = {
    **dict.fromkeys(("plugged", "no-device", "unbound", "refused", "not-claimed"), LONGEST),
    **dict.fromkeys(("dhcp", "logical", "bound", "notify-failed"), LONGEST),
    **dict.fromkeys(("picked", "claimed", "ovn-up"), 2.0),
}
"""How long before a beginning these can be, and still belong to it."""
_OF_A_DEVICE = "plugged", "no-device"
_SAME_MOMENT = 2.0
CACHE_LAG = 20.0
"""An agent can find an interface before it hears of the binding. It then logs "binding failed",
and wires the port within this many seconds."""
_NOT_OF_A_BOOT = "leaving", "migration-timeout", "not-a-vm"
_REPORTS_OF_AN_END = "removed", "nova-timeout", "received"


@lru_cache(maxsize=8192)
def timelines(
    marks: frozenset[Mark],
    trunk_marks: frozenset[Mark] = frozenset(),
    server_marks: frozenset[Mark] = frozenset(),
) -> list[Timeline]:
    """Oldest first. The caller must not change them."""
    found, _ = _cut(marks)
    if any(map(_is_not_of_a_vm, marks)):
        found = [each for each in found if each.server]
    for timeline in found:
        start, bridge = timeline.began or 0, timeline.trunk_bridge
        end = _removal(timeline) or start + LONGEST + 60
        own = [mark for mark in trunk_marks if mark.subject == bridge and start <= mark.time <= end]
        timeline.trunk_marks = sorted(own, key=_order)
    for server in sorted({mark.subject for mark in server_marks}):
        _join(found, starts(frozenset(mark for mark in server_marks if mark.subject == server)))
    return found


def _is_not_of_a_vm(mark: Mark) -> bool:
    """The detail of "details" is the port's device_owner."""
    is_owned = mark.event == "details" and mark.detail.startswith(("network:", "Octavia:"))
    return is_owned or mark.event == "not-a-vm"


def without_beginning(marks: frozenset[Mark]) -> Timeline:
    """For a port that is on the switch and is not ready, when no mark began its boot."""
    _, rest = _cut(marks)
    waits = [mark for mark in rest if mark.event in _OF_A_DEVICE]
    own = _leading_to(rest, rest[-1].time, after_a_boot=False) if rest else []
    return Timeline(own, began=own[0].time if waits and own else None)


def _cut(marks: frozenset[Mark]) -> tuple[list[Timeline], list[Mark]]:
    """The boots, and the marks after the last one that may belong to the next."""
    found: list[Timeline] = []
    unassigned: list[Mark] = []
    for mark in sorted(marks, key=_order):
        current = found[-1] if found else None
        if mark.event in _NOT_OF_A_BOOT or _is_corrected(mark, marks):
            continue
        if _begins_new_boot(current, mark, unassigned):
            early = _leading_to(unassigned, mark.time, after_a_boot=current is not None)
            plugged = [each.time for each in early if each.event == "plugged"]
            began = mark.time if mark.event in _BEGINNINGS else min(plugged, default=mark.time)
            found.append(Timeline([*early, mark], began=began))
            unassigned = []
        elif current and not _is_over(current, mark):
            current.marks.append(mark)
            if mark.event == "removed":
                unassigned = [each for each in unassigned if each.event not in _OF_A_DEVICE]
        elif mark.event in _EARLIER_EVENTS:
            unassigned.append(mark)
    return [each for each in found if not _was_bound_later(each)], unassigned


def _is_corrected(mark: Mark, marks: frozenset[Mark]) -> bool:
    return (mark.event, mark.detail) == ("unbound", "") and any(
        each.event == "details" and 0 < each.time - mark.time < CACHE_LAG for each in marks
    )


def _leading_to(unassigned: list[Mark], time: float, *, after_a_boot: bool) -> list[Mark]:
    """Of several plugs only the last one counts, and so do only its own reports of no device."""
    early = [mark for mark in unassigned if time - mark.time < _EARLIER_EVENTS[mark.event]]
    missing = [mark for mark in unassigned if mark.event == "no-device"]
    if plugs := [mark for mark in early if mark.event == "plugged"]:
        since = plugs[-1].time - 1
    elif missing and (after_a_boot or time - missing[0].time >= LONGEST):  # It was stopped.
        since = max(missing[-1].time, time - 30)
    else:
        return early
    return [m for m in early if m.event not in _OF_A_DEVICE or m.time >= since]


def _was_bound_later(timeline: Timeline) -> bool:
    """The server tries to bind a port several times, and a controller sees no interface."""
    events = [m.event for m in timeline.marks if m.event in ("unbound", "provisioned", "active")]
    return _is_only_unbound(timeline) and events[-1] != "unbound"


def _is_only_unbound(timeline: Timeline) -> bool:
    return _has(timeline, "unbound") and not _has(timeline, *_BEGINNINGS, "plugged", "nova-timeout")


def _order(mark: Mark) -> tuple[float, bool, str, str, str]:
    return mark.time, mark.event not in _BEGINNINGS, mark.event, mark.evidence, mark.detail


def _has(timeline: Timeline, *events: str) -> bool:
    return any(mark.event in events for mark in timeline.marks)


def _removal(timeline: Timeline) -> float | None:
    return next((mark.time for mark in timeline.marks if mark.event == "removed"), None)


def _begins_new_boot(current: Timeline | None, mark: Mark, unassigned: list[Mark]) -> bool:
    age = mark.time - (current.began or 0) if current else math.inf
    if mark.event == "nova-timeout":  # Without the switch's log, this can be all that is seen.
        replugged = any(each.event == "plugged" for each in unassigned)
        return current is None or replugged or age > 3 * LONGEST or _has(current, "nova-timeout")
    if mark.event == "plug-failed" or (mark.event, mark.detail) == ("unbound", BY_NOVA):
        return current is None or age > LONGEST or _has(current, "up", "installed", "removed")
    if (mark.event, mark.detail) == ("unbound", BY_SERVER):
        # For a port that runs here, that is a binding on another host.
        is_gone = current and (_is_only_unbound(current) or _has(current, "removed"))
        return current is None or bool(is_gone and age > LONGEST)
    if mark.event == "claimed":
        plugs = [each.time for each in unassigned if each.event == "plugged"]
        is_new = current is None or _has(current, "removed")
        return is_new and mark.time - max(plugs, default=0) < 60
    is_requested = (mark.event, mark.detail) == ("plugged", REQUESTED)
    if not (mark.event in _BEGINNINGS or is_requested):
        return False
    return current is None or _is_another_boot(current, mark, age)


def _is_another_boot(current: Timeline, mark: Mark, age: float) -> bool:
    if _has(current, "plug-failed"):
        return True
    if _is_only_unbound(current):
        return age > LONGEST or any(each.detail == BY_NOVA for each in current.marks)
    if _has(current, "removed"):
        # libvirt removes the port that os-vif made, and adds it again, within one boot.
        by_nova = any(each.event == "removed" and each.detail == BY_NOVA for each in current.marks)
        is_soon = mark.time - current.marks[-1].time < 5
        if is_soon and not by_nova and not _has(current, "up", "installed"):
            current.marks = [each for each in current.marks if each.event != "removed"]
            return False
        return True
    if mark.event in ("nova", "added", "plugged"):
        ended = _has(current, "up", "installed", "nova-timeout") and age > _SAME_MOMENT
        return ended or (_has(current, mark.event) and age > LONGEST)
    return False


def _is_over(current: Timeline, mark: Mark) -> bool:
    if mark.event in _REPORTS_OF_AN_END:
        return False
    if _has(current, "removed"):
        return True
    # Later updates of a running port are not part of its boot.
    is_late = mark.time - (current.began or 0) > LONGEST and mark.event != "wired"
    is_up = _has(current, "up", "installed")
    if mark.event in _OF_A_DEVICE:
        # Where os-vif makes the tap itself, OVN can wire the port before os-vif logs its line.
        return (is_up and mark.time - (current.began or 0) > _SAME_MOMENT) or is_late
    return is_up and is_late


def _join(found: list[Timeline], of_server: list[Start]) -> None:
    """A start belongs to the last boot of the port that began before the VM ran."""
    for index, start in enumerate(of_server):
        following = of_server[index + 1].began if index + 1 < len(of_server) else math.inf
        until = min(start.end.time + 1, following) if start.end else following
        candidates = [each for each in found if (each.began or 0) <= until]
        line = candidates[-1] if candidates else None
        if line is None or line.start or line.server not in ("", start.server):
            continue
        began = line.began or 0
        if "request" in start.first or "image" in start.first:
            belongs = began >= start.began
        else:
            belongs = start.began <= min(_removal(line) or math.inf, began + LONGEST) or (
                "failed" in start.first and start.began - began < LONGEST and not line.finished
            )
        if belongs:
            line.start = start
