"""What the debug log says about a source."""

import logging

from neutop.node.clients.discovery import Discovery
from neutop.node.common.options import Options
from neutop.node.feed.live import LiveFeed
from neutop.node.sources.source import Source


class FailsTwice(Source):
    name, attempts = "test", 0

    def read(self):
        self.attempts += 1
        if self.attempts <= 2:
            raise KeyError("a bug")
        self.live("a file")
        self.finish()

    def wait(self, seconds, *descriptors):
        return super().wait(min(seconds, 0.01), *descriptors)


def test_start_health_and_failures_are_logged_with_one_traceback(caplog):
    caplog.set_level(logging.DEBUG, "neutop")
    with LiveFeed([FailsTwice(Discovery(Options()))]) as feed:
        while "test: live: a file" not in caplog.text:
            feed.pump(0.05)
    assert "test: starting" in caplog.text
    assert "test: absent: KeyError" in caplog.text
    assert caplog.text.count("test: failed: KeyError('a bug')") == 2
    assert caplog.text.count("Traceback") == 1


def test_a_source_that_finishes_during_the_last_pump_is_not_lost():
    """Its changes arrive after the inbox was emptied, and before its flag is read."""

    class Racing(Source):
        name = "logs"

        def read(self):
            while True:
                self.wait(3600)

        def observe(self, node, touched):
            if not self.settled:
                self.live("all of it")
                self.settled = True

    with LiveFeed([Racing(Discovery(Options()))]) as feed:
        assert feed.settle(0) == []
        assert feed.node.live("logs")
