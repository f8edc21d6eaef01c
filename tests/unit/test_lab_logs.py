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


@pytest.mark.parametrize(
    ("node", "actions"),
    [
        ("cloud-ovs/node1", [*["create"] * 11, "start", "reboot", "rebuild", "live migration"]),
        ("cloud-ovs/node2", [*["create"] * 10, "resize", "unshelve", "resize", None]),
        (
            "cloud-ovn/node1",
            [*["create"] * 2, "start", "reboot", "rebuild", "unshelve", "resize", None],
        ),
        ("cloud-ovn/node2", ["create", "resize", "live migration"]),
    ],
)
def test_each_life_cycle_is_a_healthy_boot(node, actions):
    """An attached interface has no action. The last server on node2 could not be bound."""
    replay = Replay(node)
    healthy = replay.rows[: len(actions)]
    assert [row.action for row in healthy] == actions
    assert {row.outcome for row in healthy} == {"up"}
    assert {replay.cause(row) for row in healthy} <= {"fine", "moved", "stopped"}
    # An earlier arrival of the same port must not be taken as the beginning.
    assert all(0 < row.seconds < (20 if "ovs" in node else 1) for row in healthy)
    assert all(2 < row.total_seconds < 40 for row in healthy if row.action)
    failed = ["binding-failed"] if node.endswith("node2") else []
    assert [replay.cause(row) for row in replay.rows[len(actions) :]] == failed
    assert list(replay.faults) == failed


def test_the_logs_of_a_release_that_uses_eventlet():
    """From the tests of boot faults and trunk timeouts."""
    replay = Replay("neutron-2024.1")
    assert replay.faults == {"rpc-slow", "boot-slow", "broker-lost", "trunk-half-wired"}
    rows = {row.port_id[:8]: row for row in replay.rows}
    assert replay.cause(rows["317dfa82"]) == "rpc-slow"
    assert replay.cause(rows["d0d03e06"]) == "trunk-half-wired"
    # The agent reported this one as up, although it never had a device.
    assert rows["fd206be4"].outcome != "up"
    # The agent logged "binding failed" for this one, because its cache was behind.
    assert (rows["667d2896"].outcome, round(rows["667d2896"].seconds)) == ("up", 13)
