"""Notices logs that are read in the wrong time zone. OVS writes UTC, and oslo.log no zone."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice

from neutop.node.engine.state import Node
from neutop.node.model.facts import Index
from neutop.node.model.remedy import Remedy
from neutop.node.model.timeline import REQUESTED, Mark

_ZONED, _LOCAL = ("ofport", "claimed"), ("details", "plugged")
_STEP, _LEAST, _MOST, _NEAR = 900, 1800, 26 * 3600, 30
_SAMPLE = 200
_ZONED_MARKS = Index(Mark, lambda mark: [True] if mark.event in _ZONED else [])
_COMPARABLE = Index(Mark, lambda mark: [mark.subject] if mark.event in _ZONED + _LOCAL else [])


def offset_in(marks: Iterable[Mark]) -> int | None:
    """How far ahead one port's local times seem: 0 if they agree, and None if that is unknown."""
    ordered = sorted(marks, key=lambda mark: mark.time)
    zoned = [mark.time for mark in ordered if mark.event in _ZONED][:9]

    def offset_of(marks: Iterable[Mark]) -> int | None:
        return _offset(zoned, [mark.time for mark in islice(marks, 9)])

    if of_all := offset_of(mark for mark in ordered if mark.event in _LOCAL):
        return of_all
    # Each service can have its own zone. Nova plugs old ports again whenever it starts.
    of_agent = offset_of(mark for mark in ordered if mark.event == "details")
    of_nova = offset_of(m for m in ordered if (m.event, m.detail) == ("plugged", REQUESTED))
    return of_agent or of_nova or of_all


def _offset(zoned: list[float], local: list[float]) -> int | None:
    if any(abs(one - other) < _LEAST - _NEAR for one in zoned for other in local):
        return 0
    if not (zoned and local):
        return None
    offset = round((local[0] - zoned[0]) / _STEP) * _STEP
    return offset if abs(offset) <= _MOST and abs(local[0] - zoned[0] - offset) < _NEAR else None


def of_port(node: Node, stem: str) -> int | None:
    return offset_in(node.find(_COMPARABLE, stem))


def common_offset(node: Node) -> int:
    """What most ports show. One port alone may really have waited that long."""
    stems = {mark.subject for mark in islice(node.find(_ZONED_MARKS, True), _SAMPLE)}
    seen = Counter(each for stem in stems if (each := of_port(node, stem)) is not None)
    return next((offset for offset, ports in seen.most_common(1) if ports * 2 > seen.total()), 0)


def describe(offset: int) -> str:
    hours, way = f"{abs(offset) / 3600:g} h", "ahead of" if offset > 0 else "behind"
    logs = "OpenStack's logs, or some of them,"
    return f"{logs} seem to be in a time zone {hours} {way} the one they are read in"


def remedy(node: Node, offset: int) -> Remedy:
    own = node.clock.local(node.now).utcoffset()
    east = int(offset + (own.total_seconds() if own else 0)) // 60
    # In TZ, a zone east of Greenwich has a minus.
    rule = f"UTC{'-' if east > 0 else '+'}{abs(east) // 60}:{abs(east) % 60:02}"
    return Remedy(f"Set TZ to the zone of those logs, such as TZ={rule}, and give them with --log.")
