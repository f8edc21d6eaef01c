"""While logs are rotated and the clock is set back, neutop sees what a fresh read sees."""

import gzip
import itertools
import logging
import logging.handlers
import os
import shutil
import time
from pathlib import Path

import pytest

from neutop.node.sources.logs import source
from neutop.node.sources.logs.files import LogFile
from tests.driver import live
from tests.system import sh

LOG = Path("/var/log/neutron/openvswitch-agent.log")
STYLES = "create", "create\ncompress", "copytruncate", "copytruncate\ncompress\ndelaycompress"


class Agent:
    """Writes through the handlers that oslo.log uses."""

    def __init__(self):
        self.handler = logging.handlers.WatchedFileHandler(LOG)
        self.written, self.step, self._ticks = [], 0, itertools.count()
        self._began = time.time() - 600

    def log(self, level, text):
        now = self._began + next(self._ticks) / 100 + self.step
        stamp = f"{time.strftime('%F %T', time.localtime(now))}.{int(now % 1 * 1000):03}"
        self.written.append(f"{stamp} 41 {level} a.b [-] {text}")
        self.handler.emit(logging.makeLogRecord({"msg": self.written[-1]}))

    def work(self):
        """A call ends and another begins, so that one is open across each rotation."""
        n = len(self.written)
        self.log("DEBUG", f"received reply msg_id: {n - 3:032x}")
        self.log("WARNING", f"line-{n}")
        self.log("DEBUG", f"CALL msg_id: {n:032x} exchange 'neutron'")


@pytest.fixture
def agent(monkeypatch):
    monkeypatch.setattr(source, "_POLL", 0.01)
    monkeypatch.setattr(source, "_DISCOVER_EVERY", 0.03)
    LOG.parent.mkdir()
    Path(f"{LOG}.9.gz").write_bytes(gzip.compress(b"from long ago\n"))
    os.utime(f"{LOG}.9.gz", (0, 0))
    writer = Agent()
    yield writer
    writer.handler.close()
    shutil.rmtree(LOG.parent)


def rotate(style):
    Path("/run/logrotate.conf").write_text(f"{LOG} {{\nrotate 50\n{style}\n}}\n")
    sh("logrotate --force --state /run/logrotate.state /run/logrotate.conf")


def seen(node):
    calls = [(row.message_id, row.seconds) for row in node.rows("rpc", "outcome=replied")]
    return sorted(calls), sorted((row.time, row.text) for row in node.rows("logs"))


def assert_as_fresh(node, agent):
    agent.log("WARNING", "the end")
    node.until_rows("logs", "the end")
    with live("logs", logs=(str(LOG.parent),)) as fresh:
        assert seen(node) == seen(fresh)
    assert len(seen(node)[1]) == sum("WARNING" in line for line in agent.written)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("idle", [False, True])
def test_rotations_between_two_polls_lose_and_repeat_nothing(agent, style, idle):
    log, read = LogFile(str(LOG)), []
    for burst in 1, 3, 2:
        for _ in range(burst):
            agent.work()
            rotate(style)
        if not idle:
            agent.work()
        read += b"".join(log.blocks()).decode().splitlines()
        assert read == agent.written
    log.close()


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("logs", [(), (str(LOG.parent),)], ids=["found", "named"])
def test_the_views_equal_a_fresh_read_after_rotations(agent, style, logs):
    agent.work()
    rotate(style)
    agent.work()
    with live("logs", logs=logs) as node:
        for burst in 1, 4, 2:
            for _ in range(burst):
                agent.work()
                rotate(style)
            agent.work()
            node.until_rows("logs", agent.written[-2].split()[-1])
        assert_as_fresh(node, agent)


def test_an_agent_that_rotates_its_own_log_by_size(agent):
    agent.handler.close()
    agent.handler = logging.handlers.RotatingFileHandler(LOG, maxBytes=2000, backupCount=50)
    with live("logs") as node:
        for _ in range(200):
            agent.work()
        assert_as_fresh(node, agent)


def test_a_clock_that_is_set_back_loses_nothing_and_gives_no_false_duration(agent):
    agent.work()
    with live("logs") as node:
        for agent.step in 0, -3600, -3600:
            agent.work()
        rotate("create")
        agent.step = 0
        agent.log("WARNING", "back again")
        assert_as_fresh(node, agent)
        assert [seconds and round(seconds, 1) for _, seconds in seen(node)[0]] == [0, None, 0]
