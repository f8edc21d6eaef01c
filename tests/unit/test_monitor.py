"""How often the rules run."""

import itertools
import math
import threading
import time

import pytest

from neutop.node.common.options import Options
from neutop.node.engine.tables import Engine
from neutop.node.feed.live import LiveFeed
from neutop.node.feed.monitor import Monitor
from neutop.node.model.status import Clock, Finding, Health
from neutop.node.sources import discover
from neutop.node.sources.source import Source
from tests.system import wait_for


@pytest.fixture(autouse=True)
def each_run_costs_6_ms(monkeypatch):
    monkeypatch.setattr(time, "thread_time", itertools.count(0, 0.006).__next__)


def seconds_to_next_run(engine, monitor):
    monitor.run_rules()
    began = engine.node.now
    for step in itertools.count(1):
        engine.apply([Clock(began + step + 0.1)])
        if monitor.is_due():
            return step
    return None


@pytest.mark.parametrize(("share", "calm"), [(0.015, 3), (math.inf, 1)])
def test_costly_rules_run_less_often_only_while_nothing_happens(share, calm):
    engine = Engine()
    engine.apply([Clock(1000)])
    monitor = Monitor(engine, share)
    assert seconds_to_next_run(engine, monitor) == calm
    engine.apply([Health("ovsdb", "stale", 0, "it stopped")])
    engine.apply([Clock(2000)])
    assert seconds_to_next_run(engine, monitor) == 1
    assert [each.code for each in engine.node.all(Finding).values()] == ["source-stale"]
    assert seconds_to_next_run(engine, monitor) == calm


def test_no_fault_is_not_said_until_the_rules_have_seen_the_first_load():
    class Late(Source):
        name, go = "ovsdb", threading.Event()

        def read(self):
            self.go.wait()
            self.emit([Health("ovsdb", "stale", 0, "it stopped")])
            self.finish()

    with LiveFeed([Late(discover(Options()))], diagnose=True, cpu_share=0.001) as feed:
        feed.pump()
        Late.go.set()
        wait_for(feed.is_settled)
        assert feed.is_looking
        feed.pump()
        assert [each.code for each in feed.node.all(Finding).values()] == ["source-stale"]
        assert not feed.is_looking
