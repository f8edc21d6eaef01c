"""Counts each call and each boot once, so that the totals include what the history has dropped."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate
from typing import Any

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.utils import floatToGoString

from neutop.node.common.debug_log import ignored
from neutop.node.diagnosis.boots import boot as boots
from neutop.node.engine.state import Node
from neutop.node.evidence import gaps, rpc, timeouts
from neutop.node.evidence.boot import Boot, timelines_of
from neutop.node.evidence.timeline import LABELS, PARALLEL
from neutop.node.model.agents import LoggedCall, WireCall
from neutop.node.model.status import Gap
from neutop.node.model.timeline import Mark
from neutop.node.views.boots import BOOTS
from neutop.node.views.rpc import RPC
from neutop.node.views.rpc_totals import UNKNOWN_METHOD

UPDATED = "neutop_last_update_timestamp_seconds"
COUNTED = "neutop_counted_until_timestamp_seconds"
_DELAY = 10.0
"""A boot is counted this long after its end, when every log has been read that far."""
_MOST_METHODS = 100
FAILURES = {"nova-timeout": "timeout", "unbound": "binding", "trunk-failed": "trunk"}


def logs_are_late(node: Node) -> bool:
    return any(node.get(Gap, (source, "late")) for source in ("logs", "history"))


class _Histogram:
    def __init__(self, name: str, help: str, label: str, bounds: Iterable[float]) -> None:
        self.name, self._help, self._label = name, help, label
        self._bounds = [*bounds, math.inf]
        self.counts: dict[str, list[float]] = {}
        self._sums: dict[str, float] = {}

    def declare(self, value: str) -> list[float]:
        """A series that begins at zero lets ``increase`` see its first observation."""
        self._sums.setdefault(value, 0)
        return self.counts.setdefault(value, [0] * len(self._bounds))

    def observe(self, value: str, seconds: float) -> None:
        self.declare(value)[bisect_left(self._bounds, seconds)] += 1
        self._sums[value] += seconds

    def resume(self, earlier: Metric) -> None:
        for sample in earlier.samples:
            value = sample.labels.get(self._label, "")
            counts = self.declare(value)
            if sample.name.endswith("_sum"):
                self._sums[value] = sample.value
            elif "le" in sample.labels:
                bucket = bisect_left(self._bounds, float(sample.labels["le"]))
                counts[bucket] = sample.value - sum(counts[:bucket])

    def family(self) -> Metric:
        labels = [self._label] if self._label else []
        family = HistogramMetricFamily(self.name, self._help, labels=labels)
        for value, counts in sorted(self.counts.items()):
            buckets = list(zip(map(floatToGoString, self._bounds), accumulate(counts), strict=True))
            family.add_metric([value], buckets, self._sums[value])
        return family


class Totals:
    def __init__(self, since: float = 0, delay: float = _DELAY) -> None:
        """What ended before ``since`` is not counted."""
        self._since, self._delay, self._boots_until = since, delay, since
        self.counted_until = since
        """A later run continues from here. It does not move while the logs are still being read."""
        self.has_missed_boots = False
        """The history dropped some before they were counted."""
        self._is_resumed, self._is_waiting = False, True
        self._counted: set[str] = set()
        self._timeouts_by_minute = Counter[timeouts.Minute]()
        self._timeouts = self._errors = self._now = 0.0
        self._before_step: set[tuple[str, float | None]] = set()
        self._failures = Counter(dict.fromkeys(FAILURES.values(), 0))
        self._calls = _Histogram(
            "neutop_rpc_duration_seconds",
            "From an RPC call to its reply, late replies included.",
            "method",
            (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 60, 120),
        )
        bounds = 0.1, 0.5, 1, 2.5, 5, 10, 20, 45, 120, 300
        self._boots = _Histogram(
            "neutop_boot_duration_seconds", "From a port's arrival until it is up.", "", bounds
        )
        self._stages = _Histogram(
            "neutop_boot_stage_duration_seconds",
            "Each stage of the boots that came up, if its start and its end were seen.",
            "stage",
            bounds,
        )
        self._boots.declare("")
        for stage in LABELS.keys() - {"nova", *PARALLEL}:
            self._stages.declare(stage)

    @classmethod
    def resumed(cls, text: str) -> "Totals":
        """Continues from what an earlier run wrote. If that is damaged, it counts from zero."""
        with ignored(ValueError, LookupError, OverflowError):
            earlier = {family.name: family for family in text_string_to_metric_families(text)}
            totals = cls((earlier.get(COUNTED) or earlier[UPDATED]).samples[0].value)
            totals._resume(earlier)
            return totals
        return cls()

    def _resume(self, earlier: Mapping[str, Metric]) -> None:
        self._boots_until, self._is_resumed = self._boots_until - self._delay, True
        for histogram in self._calls, self._boots, self._stages:
            if histogram.name in earlier:
                histogram.resume(earlier[histogram.name])
        for sample in (sample for family in earlier.values() for sample in family.samples):
            if sample.name == "neutop_rpc_timeouts_total":
                self._timeouts = sample.value
            elif sample.name == "neutop_rpc_errors_total":
                self._errors = sample.value
            elif sample.name == "neutop_boot_failures_total":
                self._failures[sample.labels["reason"]] = int(sample.value)

    def count_calls(self, node: Node, touched: Mapping[type, Iterable[Any]]) -> None:
        """Takes what each pump touched: at a high rate, history is shorter than an interval."""
        if logs_are_late(node):
            return
        for key in {call.key for kind in (WireCall, LoggedCall) for call in touched.get(kind, ())}:
            call = rpc.call_row(node, key)
            if call is None or not rpc.is_neutrons(call):
                self._counted.discard(key)
                continue
            seconds = rpc.latency_of(call)
            if seconds is not None and self._is_new(key, call.time + seconds):
                method = call.method or UNKNOWN_METHOD
                fits = method in self._calls.counts or len(self._calls.counts) < _MOST_METHODS
                self._calls.observe(method if fits else "(other)", seconds)
                self._errors += call.failed

    def _count_timeouts(self, node: Node) -> None:
        before = self._timeouts_by_minute
        now = timeouts.of_neutron(node).minutes_since(math.nextafter(self._since, math.inf))
        self._timeouts += (now - before).total()
        self._timeouts_by_minute = Counter({key: max(now[key], before[key]) for key in now})

    def _is_new(self, key: str, when: float) -> bool:
        if when <= self._since or key in self._counted:
            return False
        self._counted.add(key)
        return True

    def _follow_clock(self, node: Node) -> None:
        """When it is set back, the same times come again, and only new boots count in them."""
        if node.now < self._now - 2:
            self._since = min(self._since, node.now)
            self._boots_until = min(self._boots_until, node.now)
            self._before_step = {
                (stem, it.began) for stem in boots.stems(node) for it in timelines_of(node, stem)
            }
        self._now = node.now

    def count(self, node: Node) -> None:
        """A part of the logs is not counted, because the rest would then be too old to count."""
        self._follow_clock(node)
        if logs_are_late(node):
            self._is_waiting = True
            return
        if self._is_waiting:
            self._is_waiting = False
            self.count_calls(node, {k: node.all(k).values() for k in (WireCall, LoggedCall)})
        self._count_timeouts(node)
        self._count_boots(node)
        self.counted_until = node.now

    def _count_boots(self, node: Node) -> None:
        after, until = self._boots_until, node.now - self._delay
        self.has_missed_boots |= (gaps.dropped_until(node, Mark) or -math.inf) > after
        stems = boots.open_stems(node, after) | boots.open_stems(node, node.now)
        for stem in stems if until - after < 300 else boots.stems(node):
            for boot in boots.boots_of(node, stem):
                if (stem, boot.timeline.began) not in self._before_step:
                    self._count_boot(boot, after, until)
        self._boots_until = max(after, until)

    def _count_boot(self, boot: Boot, after: float, until: float) -> None:
        line = boot.timeline
        for event, reason in FAILURES.items():
            if event in line.first and after < line.first[event].time <= until:
                self._failures[reason] += 1
        finished = line.finished
        if finished is None or (line.trunk_bridge and not line.wired):
            return
        if line.seconds is not None and after < finished <= until:
            self._boots.observe("", line.seconds)
        for stage in boot.stages:
            # A slow stage's evidence is logged late, so each is counted with its boot.
            ended = max(stage.ended or 0, finished)
            if stage.exact and stage.seconds is not None and after < ended <= until:
                self._stages.observe(stage.name, stage.seconds)

    def families(self, node: Node) -> Iterator[Metric]:
        help = "The counters and histograms include what happened up to this time."
        yield GaugeMetricFamily(COUNTED, help, self.counted_until)
        # What earlier runs counted is written again, or the next run would begin at zero.
        held = self._is_resumed and logs_are_late(node)
        if held or not BOOTS.outage(node):
            yield from (self._boots.family(), self._stages.family())
        if held or not RPC.outage(node):
            yield self._calls.family()
        if node.live("amqp"):
            help = "RPC replies that were exceptions."
            yield CounterMetricFamily("neutop_rpc_errors", help, self._errors)
        if held or node.live("logs"):
            help = "RPC calls that timed out."
            yield CounterMetricFamily("neutop_rpc_timeouts", help, self._timeouts)
            help = "Boots that timed out in Nova, were not bound, or whose trunk was not wired."
            failures = CounterMetricFamily("neutop_boot_failures", help, labels=["reason"])
            for reason, count in self._failures.items():
                failures.add_metric([reason], count)
            yield failures
