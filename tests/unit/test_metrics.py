"""Totals are correct counters. The tests that need promtool are in tests/real/test_promtool.py."""

import re

import pytest
from prometheus_client import generate_latest

from neutop.node.engine.tables import Engine
from neutop.node.metrics.snapshot import Snapshot
from neutop.node.metrics.totals import Totals
from neutop.node.model import KEPT
from neutop.node.model.agents import LoggedCall, WireCall
from neutop.node.model.status import Clock, ClockStep, Health
from neutop.node.model.timeline import Mark

NOW = 1_800_000_000.0
LIVE = [Health(name, "live", 0) for name in ("ovsdb", "logs", "amqp")]
CALLS = 'neutop_rpc_duration_seconds_count{method="m"}'


class Exporter:
    def __init__(self, totals):
        self.engine, self.totals, self.snapshot = Engine(), totals, Snapshot()
        self.feed(Clock(NOW), *LIVE)

    def feed(self, *changes):
        self.totals.count_calls(self.engine.node, self.engine.apply(changes))

    def text(self, now=NOW):
        self.feed(Clock(now))
        self.snapshot.take(self.engine, self.totals)
        return generate_latest(self.snapshot).decode()


def values_of(text):
    return {name: float(value) for name, value in re.findall(r"(?m)^(neutop.*) (\S+)$", text)}


def call(number, seconds=0.2):
    return WireCall(f"id{number}", "m", NOW + number, replied=NOW + number + seconds)


def boot(began, **events):
    return [Mark("0" * 11, event, began + at, "") for event, at in {"added": 0, **events}.items()]


def test_each_call_counts_once_when_two_sources_see_it_and_history_drops_it(monkeypatch):
    monkeypatch.setitem(KEPT, WireCall, 10)
    monkeypatch.setitem(KEPT, LoggedCall, 10)
    exporter = Exporter(Totals(since=NOW))
    for each in map(call, range(-5, 100)):
        exporter.feed(each)
        exporter.feed(LoggedCall(each.key, "a", "m", each.started, each.replied + 0.001))
    exporter.feed(LoggedCall("late", "a", "m", NOW + 100, timed_out=NOW + 160))
    exporter.feed(LoggedCall("late", "a", "m", NOW + 100, NOW + 170, NOW + 160, late=True))
    values = values_of(exporter.text())
    assert len(exporter.engine.node.all(WireCall)) < 12
    assert (values[CALLS], values["neutop_rpc_timeouts_total"]) == (101, 1)
    assert values['neutop_rpc_duration_seconds_bucket{le="0.3",method="m"}'] == 100


def test_a_slow_boot_counts_once_with_the_stages_that_were_logged_late():
    exporter = Exporter(Totals(since=NOW - 1))
    exporter.feed(*boot(NOW))
    waiting = values_of(exporter.text(NOW + 50))
    assert waiting["neutop_boots_waiting_oldest_seconds"] == 50
    exporter.feed(*boot(NOW, ofport=0.2, picked=1, details=61, up=62))
    for now in range(65, 100, 5):
        text = exporter.text(NOW + now)
    values = values_of(text)
    assert (values["neutop_boot_duration_seconds_count"], values["neutop_boots_waiting"]) == (1, 0)
    assert values['neutop_boot_stage_duration_seconds_count{stage="picked"}'] == 1
    assert values['neutop_boot_stage_duration_seconds_sum{stage="details"}'] == 60


def test_a_new_run_continues_from_its_textfile_and_counts_nothing_twice():
    past = [call(-60), call(-50, 20), *boot(NOW - 99, up=2, unbound=1), *boot(NOW - 5, up=1)]
    first = Exporter(Totals())
    first.feed(*past)
    text = first.text()
    second = Exporter(Totals.resumed(text))
    second.feed(*past)
    assert second.text() == text
    second.feed(call(1))
    before, after = values_of(text), values_of(second.text(NOW + 30))
    assert (before[CALLS], after[CALLS]) == (2, 3)
    assert [each["neutop_boot_duration_seconds_count"] for each in (before, after)] == [1, 2]
    assert after['neutop_boot_failures_total{reason="binding"}'] == 1
    assert CALLS not in Exporter(Totals.resumed(text + "junk{")).text()


def test_what_cannot_be_seen_is_absent_and_not_zero():
    exporter = Exporter(Totals())
    exporter.feed(call(1), *(Health(each.source, "stale", 0) for each in LIVE))
    assert {name.partition("{")[0] for name in values_of(exporter.text())} == {
        "neutop_counted_until_timestamp_seconds",
        "neutop_source_incomplete",
        *("neutop_last_update_timestamp_seconds", "neutop_source_up", "neutop_source_state"),
    }


def test_a_timeout_is_kept_longer_than_quick_calls_after_the_clock_was_set(monkeypatch):
    monkeypatch.setitem(KEPT, LoggedCall, 10)
    engine = Engine()
    engine.apply([Clock(NOW), ClockStep(NOW - 500, 5), LoggedCall("lost", "a", timed_out=NOW - 99)])
    engine.apply(LoggedCall(f"id{n}", "a", "m", NOW - n, NOW - n) for n in range(50))
    assert engine.node.get(LoggedCall, "lost")


@pytest.mark.parametrize("step", [-3600, 3600])
def test_counters_continue_after_the_clock_was_set_and_count_nothing_twice(step):
    def counts(now):
        values = values_of(exporter.text(now))
        return values[CALLS], values["neutop_boot_duration_seconds_count"]

    exporter, then = Exporter(Totals(since=NOW - 1)), NOW + 30 + step
    exporter.feed(call(1), *boot(NOW, up=2))
    assert counts(NOW + 30) == (1, 1)
    exporter.feed(ClockStep(then, step))
    assert counts(then) == (1, 1)
    exporter.feed(WireCall("new", "m", then + 5, replied=then + 6))
    exporter.feed(*(mark._replace(subject="1" * 11) for mark in boot(then + 5, up=2)))
    assert counts(then + 30) == (2, 2)
    assert counts(then + 7200) == (2, 2)


def test_a_boot_is_listed_by_its_cause_until_15_minutes_after_its_end():
    def recent(now):
        values = values_of(exporter.text(now)).items()
        return {name[19:]: n for name, n in values if name.startswith("neutop_recent_boots") and n}

    exporter = Exporter(Totals())
    exporter.feed(*boot(NOW))
    assert recent(NOW + 1) == {'{cause="in-progress",fault="no",outcome="waiting"}': 1}
    exporter.feed(*boot(NOW, **{"nova-timeout": 300}))
    (series,) = recent(NOW + 300 + 890)
    assert 'fault="yes",outcome="timeout"' in series
    assert recent(NOW + 300 + 910) == {}
    exporter.feed(*(Health(each.source, "stale", 0) for each in LIVE))
    assert "neutop_recent_boots" not in exporter.text(NOW + 2000)
