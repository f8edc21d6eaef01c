"""How often the datapath is read. It is more often while a view shows the figures."""

import math
import time
from collections.abc import Collection

from neutop.node.model.datapath import Gauge

RATES, CONNECTIONS, GAUGES = "rates", "connections", "datapath"
_LEASE = 4.0
_FIRST, _SHOWN, _IDLE = 1.0, 2.0, 10.0
_PORTS_A_SECOND_SHOWN, _PORTS_A_SECOND_IDLE = 250, 100
_SHARE_SHOWN, _SHARE_IDLE = 0.005, 0.0005
"""Of a core, for listing connections."""
MANY_CONNECTIONS = 20_000


class Pace:
    def __init__(self) -> None:
        self._wanted: dict[str, float] = {}
        self._listed, self._listing_took, self._listed_entries = -math.inf, 0.0, 0.0

    def want(self, topics: Collection[str], *, for_ever: bool) -> bool:
        """Whether any of them is new."""
        ours = [topic for topic in topics if topic in (RATES, CONNECTIONS, GAUGES)]
        is_new = not all(map(self.is_wanted, ours))
        self._wanted |= dict.fromkeys(ours, math.inf if for_ever else time.monotonic() + _LEASE)
        return is_new

    def is_wanted(self, topic: str) -> bool:
        return time.monotonic() < self._wanted.get(topic, 0)

    def interval(self, ports: int, *, hurried: bool) -> float:
        if hurried:
            return _FIRST
        if self.is_wanted(RATES) or self.is_wanted(GAUGES):
            return max(_SHOWN, ports / _PORTS_A_SECOND_SHOWN)
        return max(_IDLE, ports / _PORTS_A_SECOND_IDLE)

    def needs_connections(self, tables: Collection[Gauge]) -> bool:
        """With no view to show them, only a table that a flood may have filled is listed."""
        return self.is_wanted(CONNECTIONS) or any(
            (table.value or 0) >= min(MANY_CONNECTIONS, (table.limit or math.inf) / 2)
            for table in tables
        )

    def is_listing_due(self, entries: float) -> bool:
        has_changed = abs(entries - self._listed_entries) > self._listed_entries * 0.3
        is_soon = has_changed or self.is_wanted(CONNECTIONS)
        gap = self._listing_took / (_SHARE_SHOWN if is_soon else _SHARE_IDLE)
        return time.monotonic() - self._listed >= min(gap, 30 if is_soon else 600)

    def listed(self, cost: float, entries: float) -> None:
        """``cost`` is in seconds of CPU time."""
        self._listed, self._listing_took, self._listed_entries = time.monotonic(), cost, entries

    def forget_listing(self) -> None:
        self._listed = -math.inf
