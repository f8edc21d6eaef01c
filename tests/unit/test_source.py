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
