"""Counts each call and each boot once, so that the totals include what the history has dropped."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate
from typing import Any

from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.utils import floatToGoString

from neutop.node.common.debug_log import ignored
from neutop.node.diagnosis.boots import boot as boots
from neutop.node.engine.state import Node
from neutop.node.evidence import rpc
from neutop.node.evidence.boot import Boot, timelines_of
from neutop.node.evidence.timeline import LABELS, PARALLEL
from neutop.node.model.agents import LoggedCall, WireCall
from neutop.node.views.boots import BOOTS
from neutop.node.views.rpc import RPC
from neutop.node.views.rpc_totals import UNKNOWN_METHOD

UPDATED = "neutop_last_update_timestamp_seconds"
_DELAY = 10.0
"""A boot is counted this long after its end, when every log has been read that far."""
_MOST_METHODS = 100
_FAILURES = {"nova-timeout": "timeout", "unbound": "binding", "trunk-failed": "trunk"}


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
        self._counted: dict[str, set[str]] = {}
        self._timeouts = self._errors = self._now = 0.0
        self._before_step: set[tuple[str, float | None]] = set()
        self._failures = Counter(dict.fromkeys(_FAILURES.values(), 0))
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
            totals = cls(earlier[UPDATED].samples[0].value)
            totals._resume(earlier)
            return totals
        return cls()

    def _resume(self, earlier: Mapping[str, Metric]) -> None:
        self._boots_until -= self._delay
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
        for key in {call.key for kind in (WireCall, LoggedCall) for call in touched.get(kind, ())}:
            call, logged = rpc.call_row(node, key), node.get(LoggedCall, key)
            if call is None or not rpc.is_neutrons(call):
                self._counted.pop(key, None)
                continue
            seconds = rpc.latency_of(call)
            if seconds is not None and self._is_new(key, "reply", call.time + seconds):
                method = call.method or UNKNOWN_METHOD
                fits = method in self._calls.counts or len(self._calls.counts) < _MOST_METHODS
                self._calls.observe(method if fits else "(other)", seconds)
                self._errors += call.failed
            if logged and logged.timed_out:
                self._timeouts += self._is_new(key, "timeout", logged.timed_out)

    def _is_new(self, key: str, event: str, when: float) -> bool:
        if when <= self._since or event in self._counted.setdefault(key, set()):
            return False
        self._counted[key].add(event)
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

    def count_boots(self, node: Node) -> None:
        self._follow_clock(node)
        after, until = self._boots_until, node.now - self._delay
        stems = boots.open_stems(node, after) | boots.open_stems(node, node.now)
        for stem in stems if until - after < 300 else boots.stems(node):
            for boot in boots.boots_of(node, stem):
                if (stem, boot.timeline.began) not in self._before_step:
                    self._count_boot(boot, after, until)
        self._boots_until = max(after, until)

    def _count_boot(self, boot: Boot, after: float, until: float) -> None:
        line = boot.timeline
        for event, reason in _FAILURES.items():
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
        if not BOOTS.outage(node):
            yield from (self._boots.family(), self._stages.family())
        if not RPC.outage(node):
            yield self._calls.family()
        if node.live("amqp"):
            help = "RPC replies that were exceptions."
            yield CounterMetricFamily("neutop_rpc_errors", help, self._errors)
        if node.live("logs"):
            help = "RPC calls that timed out."
            yield CounterMetricFamily("neutop_rpc_timeouts", help, self._timeouts)
            help = "Boots that timed out in Nova, were not bound, or whose trunk was not wired."
            failures = CounterMetricFamily("neutop_boot_failures", help, labels=["reason"])
            for reason, count in self._failures.items():
                failures.add_metric([reason], count)
            yield failures
