"""Joins samples and the kernel's messages into conditions that have a start and an end."""

import re
from collections.abc import Mapping
from dataclasses import replace

from neutop.node.model.host import HALTED, Condition
from neutop.node.model.timeline import SAME_RUN

Seen = Mapping[tuple[str, str], tuple[float, str]]
"""By kind and subject, how bad it is and the evidence."""
_EVENTS = {
    "oom": re.compile(r"(?:Memory cgroup o|O)ut of memory.*: Killed process \d+ \((.*?)\)"),
    "neighbour-overflow": re.compile(r"(?:neighbour: )?(arp|ndisc)_cache: neighbou?r table overf"),
    "conntrack-overflow": re.compile(r"nf_conntrack: ()(?:nf_conntrack: )?table full"),
    "hung-task": re.compile(r"INFO: task (.*):\d+ blocked for more than"),
    "lockup": re.compile(r"(?:NMI )?watchdog: ()(?:BUG: soft|.*hard) (?:lockup|LOCKUP)"),
}
_PAUSE = 6.0
"""A shortage that comes back within this time is the same one."""
_IN_BURSTS = "starved", "throttled"


class Conditions:
    def __init__(self) -> None:
        self._open: dict[tuple[str, str], Condition] = {}
        self._events: dict[tuple[str, str], Condition] = {}

    def sample(self, seen: Seen, began: float, now: float, *, first: bool) -> list[Condition]:
        """``seen`` is about the time from ``began`` to ``now``."""
        changed = []
        for key, condition in list(self._open.items()):
            pause = _PAUSE if key[0] in _IN_BURSTS else 0
            if key not in seen and now - condition.last > pause:
                changed.append(replace(self._open.pop(key), over=True))
        for key, (level, evidence) in seen.items():
            old = self._open.get(key) or Condition(*key, began, now, evidence, 0, 0, first)
            evidence = evidence if level >= old.worst else old.evidence
            self._open[key] = new = replace(
                old, last=now, evidence=evidence, worst=max(level, old.worst), count=old.count + 1
            )
            changed.append(new)
        return changed

    def halted_since(self) -> float:
        """When the last of the daemons that are halted now was first seen so, or 0."""
        return max((it.time for it in self._open.values() if it.kind in HALTED), default=0)

    def message(self, time: float, text: str) -> Condition | None:
        for kind, pattern in _EVENTS.items():
            if found := pattern.match(text):
                key = kind, found[1]
                old = self._events.get(key)
                if old is None or time - old.last > SAME_RUN:
                    old = Condition(*key, time, time, f"kernel: {text[:200]}", count=0, over=True)
                self._events[key] = replace(old, last=time, count=old.count + 1)
                return self._events[key]
        return None
