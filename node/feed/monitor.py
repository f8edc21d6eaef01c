"""Runs the rules on an engine about once a second, and samples the overview's trends."""

import math
import time

from neutop.node.diagnosis.boots.observed import (
    blocked_boots,
    has_late_boot,
    observed_marks,
    waiting_boots,
)
from neutop.node.diagnosis.findings import Watch
from neutop.node.engine.tables import Engine
from neutop.node.model.stacks import BOOT_STACKS, FIRST_STACKS, StackReading
from neutop.node.model.status import Finding, Undecided
from neutop.node.views.overview import sample

_SHORTEST_GAP, _LONGEST_GAP = 0.9, 4.9
_CALM_CPU_SHARE = 0.002
"""While no finding changes, no symptom is undecided and no port is late."""
_SAMPLE_EVERY = 4.9  # So that the fifth second counts, however early its tick comes.
_NEED_STACKS = "rpc-slow", "rpc-timeout", "agent-loop-slow", "database-slow", "daemon-waits"
_SAME_WAIT = 5.0
"""Stacks that were read this long before a port became slow show what it waits on."""


class Monitor:
    def __init__(self, engine: Engine, cpu_share: float) -> None:
        """To stay within ``cpu_share`` of a core, the rules run less often."""
        self.watch = Watch()
        self._engine, self._cpu_share = engine, cpu_share
        self._last_run = self._gap = self._last_sample = 0.0
        self._deadline = math.inf
        self._slow_since: dict[tuple[str, float | None], float] = {}
        self.wants: tuple[str, ...] = ()
        self.is_calm = False

    def run_soon(self) -> None:
        """Whatever the node's clock says, because the clock of a copy does not move."""
        self._deadline = min(self._deadline, time.monotonic() + 0.5)

    def is_due(self) -> bool:
        gap = min(max(self._gap, _SHORTEST_GAP), _LONGEST_GAP)
        elapsed = abs(self._engine.node.now - self._last_run)
        return elapsed >= gap or time.monotonic() > self._deadline

    def run_rules(self) -> None:
        engine, began = self._engine, time.thread_time()
        self._last_run, self._deadline = engine.node.now, math.inf
        engine.apply([*observed_marks(engine.node), *blocked_boots(engine)])
        changed = engine.apply([*self.watch.changes(engine), Undecided(len(self.watch.undecided))])
        is_waiting = has_late_boot(engine) or not self.watch.codes.isdisjoint(_NEED_STACKS)
        self.wants = (BOOT_STACKS,) if is_waiting else ()
        if self._has_slow_boot_without_stacks():
            self.wants += (FIRST_STACKS,)
        is_calm = not (Finding in changed or self.watch.undecided or is_waiting)
        self.is_calm = is_calm and not waiting_boots(engine)
        share = self._cpu_share
        if is_calm and share < math.inf:
            share = min(share, _CALM_CPU_SHARE)
        self._gap = (time.thread_time() - began) / share

    def _has_slow_boot_without_stacks(self) -> bool:
        node, rows = self._engine.node, waiting_boots(self._engine)
        slow = ((row.port_id, row.started) for row in rows if row.cause != "in-progress")
        self._slow_since = {key: self._slow_since.get(key, node.now) for key in slow}
        read = max((each.time for each in node.all(StackReading).values()), default=0)
        return any(since - _SAME_WAIT > read for since in self._slow_since.values())

    def sample_if_due(self) -> None:
        node = self._engine.node
        if abs(node.now - self._last_sample) >= _SAMPLE_EVERY:
            self._last_sample = node.now
            self._engine.apply([sample(node)])
