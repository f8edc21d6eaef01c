"""Replays the logs of real runs of the labs. tests/cloud/keep_logs.py copies them from a lab."""

import gzip
from collections import defaultdict
from datetime import datetime, timezone
from pathlib import Path

import pytest

from neutop.node.common.clock import HOST_CLOCK
from neutop.node.diagnosis.boots.table import boot_of
from neutop.node.diagnosis.findings import Watch
from neutop.node.engine.tables import Engine
from neutop.node.model.status import Clock, Finding, Health
from neutop.node.model.timeline import NamedLogs
from neutop.node.queries import why
from neutop.node.sources.logs.scan import Scanners
from neutop.node.views.boots import BOOTS

SAMPLES = Path(__file__).parent.parent / "samples"


def seconds_of(directory):
    """Each second's lines, by service."""
    found = defaultdict(lambda: defaultdict(bytes))
    for path in sorted(directory.iterdir()):
        for line in gzip.decompress(path.read_bytes()).splitlines(keepends=True):
            if line[:2] == b"20":
                when = datetime.fromisoformat(line[:19].decode()).replace(tzinfo=timezone.utc)
            found[when.timestamp()][path.name.split(".")[0]] += line
    return found


class Replay:
    def __init__(self, name):
        self.engine, self.faults = Engine(), set()
        scanners, watch = Scanners(HOST_CLOCK._replace(zone=timezone.utc)), Watch()
        self.engine.apply([Health("logs", "live", 0), NamedLogs()])
        for second, logs in sorted(seconds_of(SAMPLES / name).items()):
            self.engine.apply([Clock(second + 1)])
            for service, text in logs.items():
                self.engine.apply(scanners[service].scan(text))
            self.engine.apply(watch.changes(self.engine))
            found = self.engine.node.all(Finding).values()
            self.faults |= {each.code for each in found if each.severity != "info"}
        assert scanners.doubt(0) == ""
        self.rows = sorted(self.engine.table(BOOTS).rows.values(), key=lambda row: row.started)

    def cause(self, row):
        return why.explain(self.engine.node, boot_of(self.engine.node, row)).verdict.cause


FIRST_NODE = ["create", "create", "start", "reboot", "rebuild", "unshelve", "resize", None]
"""The last one is an attached interface."""


@pytest.mark.parametrize("lab", ["cloud-ovn"])
def test_each_life_cycle_is_a_healthy_boot(lab):
    replay = Replay(f"{lab}/node1")
    assert replay.faults == set()
    assert [row.action for row in replay.rows] == FIRST_NODE
    assert {(row.outcome, replay.cause(row)) for row in replay.rows} == {("up", "fine")}
    # An earlier arrival of the same port must not be taken as the beginning.
    assert all(0 < row.seconds < 5 for row in replay.rows)
    assert all(5 < row.total_seconds < 30 for row in replay.rows[:-1])


@pytest.mark.parametrize("lab", ["cloud-ovn"])
def test_the_only_fault_on_the_other_node_is_the_port_that_could_not_be_bound(lab):
    replay = Replay(f"{lab}/node2")
    assert replay.faults == {"binding-failed"}
    assert [(row.action, row.outcome) for row in replay.rows] == [
        *(("create", "up"), ("resize", "up"), ("live migration", "up")),
        ("create", "failed"),
    ]
    assert replay.cause(replay.rows[-1]) == "binding-failed"
