"""The last day of the node's logs, rotated copies included, for past boots and incidents."""

import contextlib
import math
import os
import time
from collections.abc import Iterable, Iterator

from neutop.node.clients.processes import caller_name
from neutop.node.common import units
from neutop.node.common.clock import WallClock
from neutop.node.model import Change, Delete
from neutop.node.model.agents import LoggedCall, ServedCall
from neutop.node.model.timeline import Incident, Mark
from neutop.node.sources.logs import files, places
from neutop.node.sources.logs.dispatch import Interpreter
from neutop.node.sources.logs.journal import Journal
from neutop.node.sources.logs.scan import Scanner
from neutop.node.sources.logs.source import RECENT_BYTES
from neutop.node.sources.logs.stamps import Calendar
from neutop.node.sources.source import Source

SPAN = 86400
MOST_BYTES = 512 << 20
"""For each service. A gzipped file counts as ten times its size."""
MOST_ENTRIES = 200_000


def _lasting(changes: Iterable[Change]) -> list[Change]:
    """What describes the present is left to the live source, and quick calls explain nothing."""
    return [
        each
        for each in changes
        if isinstance(each, Mark)
        or (isinstance(each, Incident) and (each.over or not each.lasting))
        or (isinstance(each, Delete) and each.kind is Mark)
        or (isinstance(each, ServedCall) and each.seconds > 1)
        or (
            isinstance(each, LoggedCall)
            and (each.timed_out or (each.replied or 0) - (each.started or 1e12) > 1)
        )
    ]


class HistorySource(Source):
    """It has its own thread, so that reading the past never delays the present."""

    name = "history"
    longest_backoff = 300

    def read(self) -> None:
        named = bool(self.discovery.options.logs)  # Those are read whole already.
        found = places.Places() if named else places.discovered(self.discovery)
        size = 0
        for path, service in found.files.items():
            scanner = Scanner(
                Interpreter(service, None), Calendar(WallClock(zone=self.discovery.clock.zone))
            )
            with contextlib.suppress(OSError):  # The live source reports an unreadable log.
                for block in _past_of(path):
                    began, size = time.monotonic(), size + len(block)
                    self._hand_over(scanner.scan(block), began)
        read = "nothing beyond the named logs" if named else f"{units.size(size)} of older logs"
        try:
            if found.journal_matches:
                self._read_journal(found.journal_matches)
        except OSError as error:
            read += f", not journald: {error.strerror}"
        self.live(read)
        self.settled = True
        while True:
            self.wait(3600)

    def _hand_over(self, changes: list[Change], began: float) -> None:
        self.emit(_lasting(changes))
        self.wait(0 if self.once else 2 * (time.monotonic() - began))  # A third of a core at most.

    def _read_journal(self, matches: list[str]) -> None:
        interpreters: dict[str, Interpreter] = {}
        with contextlib.closing(Journal(matches, MOST_ENTRIES)) as journal:
            while not journal.caught_up:
                self.wait(1, [journal.descriptor])
                began, changes = time.monotonic(), []
                for service, record in journal.entries():
                    if service not in interpreters:
                        interpreters[service] = Interpreter(caller_name(service), None)
                    changes += interpreters[service].read(record)
                self._hand_over(changes, began)


def within_budget(newest_first: Iterable[tuple[str, int]]) -> Iterator[tuple[str, int, int]]:
    """For each path and size: the path, what it counts as, and how much may still be read."""
    room = MOST_BYTES
    for path, size in newest_first:
        counted = size * (10 if path.endswith(".gz") else 1)
        yield path, counted, room
        room -= counted


def _past_of(path: str) -> Iterator[bytes]:
    """Oldest first, up to where the live source began."""
    found = [(each, os.stat(each).st_size) for each in (path, *files.recent_copies(path, SPAN))]
    chosen = [
        (each, most)
        for each, size, most in within_budget(found)
        if most > 0 and (size <= most or not each.endswith(".gz"))
    ]
    for each, most in reversed(chosen):
        left = min(os.stat(each).st_size, most) - RECENT_BYTES if each == path else math.inf
        with contextlib.closing(files.LogFile(each, most, follow=False)) as log:
            for block in log.blocks() if left > 0 else ():
                yield block
                if (left := left - len(block)) < 0:
                    break
