"""Prometheus's own tool accepts the metrics, and runs the tests of the alert rules."""

from importlib.resources import files
from pathlib import Path

from neutop.node.metrics.totals import Totals
from neutop.node.model.agents import LoggedCall
from neutop.node.model.status import ClockStep, Health
from tests.prometheus import checked
from tests.system import sh
from tests.unit.test_metrics import CALLS, LIVE, NOW, Exporter, boot, call


def test_the_metrics_are_valid_in_each_state_of_the_exporter():
    first = Exporter(Totals())
    assert CALLS not in checked(first.text())
    first.feed(call(-60), *boot(NOW - 99, up=2, unbound=1), *boot(NOW - 5))
    first.feed(LoggedCall("lost", "a", "m", NOW - 90, timed_out=NOW - 30))
    assert checked(first.text())[CALLS] == 1
    resumed = Exporter(Totals.resumed(first.text()))
    resumed.feed(call(1), ClockStep(NOW + 3600, 3600))
    assert checked(resumed.text(NOW + 3600))[CALLS] == 2
    resumed.feed(*(Health(each.source, "stale", 0) for each in LIVE))
    assert CALLS not in checked(resumed.text(NOW + 3601))


def test_each_alert_fires_on_its_fault_and_not_on_a_healthy_node():
    cases, rules = (
        Path(__file__).with_name("alerts.yml"),
        files("neutop.node.metrics") / "alerts.yml",
    )
    sh("promtool check rules", rules)
    sh("promtool test rules", cases)
    names = [line.split()[-1] for line in rules.read_text().splitlines() if "- alert:" in line]
    assert [name for name in names if name not in cases.read_text()] == []
