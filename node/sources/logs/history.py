"""The last day of the node's logs, rotated copies included, for past boots and incidents."""

import contextlib
import math
import os
import time
from collections.abc import Iterable, Iterator

from neutop.node.clients.journald import Journal
from neutop.node.common import units
from neutop.node.common.clock import WallClock
from neutop.node.common.debug_log import ignored
from neutop.node.model import Change, Delete
from neutop.node.model.agents import LoggedCall, ServedCall
from neutop.node.model.timeline import Incident, Mark, Phase
from neutop.node.sources.logs import files, places
from neutop.node.sources.logs.lines import Position
from neutop.node.sources.logs.scan import Scanners
from neutop.node.sources.logs.source import RECENT_BYTES
from neutop.node.sources.source import Source

SPAN = 86400
MOST_BYTES = 512 << 20
"""For each service. A gzipped file counts as ten times its size."""
MOST_ENTRIES = 200_000


def _is_history(change: Change) -> bool:
    """The live source reports the present state, and fast calls explain no problem."""
    match change:
        case Incident():
            return change.over or not change.lasting
        case ServedCall():
            return change.seconds > 1
        case LoggedCall():
            return bool(change.timed_out) or (change.replied or 0) - (change.started or 1e12) > 1
        case Delete():
            return change.kind is Mark
    return isinstance(change, Mark | Phase)


class HistorySource(Source):
    """It has its own thread, so that reading the past never delays the present."""

    name = "history"
    longest_backoff = 300

    def read(self) -> None:
        named = bool(self.discovery.options.logs)  # Those are already read completely.
        found = places.Places() if named else places.discovered(self.discovery)
        size, clock = 0, WallClock(zone=self.discovery.clock.zone)
        for path, service in found.files.items():
            scanners = Scanners(clock, keep_lines=False)
            scanners.set_zones(found.zones)
            scanner = scanners[service]
            with ignored(OSError):  # The live source reports an unreadable log.
                for block, position in _past_of(path):
                    began, size = time.monotonic(), size + len(block)
                    self._emit_and_pause(scanner.scan(block, position), began)
        read = "only the named logs are read" if named else f"{units.size(size)} of older logs"
        try:
            if found.journal_matches:
                self._read_journal(found.journal_matches, Scanners(clock, keep_lines=False))
        except OSError as error:
            read += f", not journald: {error.strerror}"
        self.live(read)
        self.finish()

    def _emit_and_pause(self, changes: Iterable[Change], began: float) -> None:
        self.emit(list(filter(_is_history, changes)))
        self.wait(0 if self.once else 2 * (time.monotonic() - began))  # A third of a core at most.

    def _read_journal(self, matches: list[str], scanners: Scanners) -> None:
        with contextlib.closing(Journal(matches, MOST_ENTRIES)) as journal:
            while not journal.caught_up:
                self.wait(1, [journal.descriptor])
                self._emit_and_pause(scanners.read_journal(journal.entries()), time.monotonic())


def within_budget(newest_first: Iterable[tuple[str, int]]) -> list[tuple[str, int, bool]]:
    """For paths and sizes. Gives, oldest first, each path that may be read, how many bytes of it,
    and whether that is all of it."""
    chosen, left = [], MOST_BYTES
    for path, size in newest_first:
        counted = size * 10 if path.endswith(".gz") else size
        if left > 0:
            chosen.append((path, left, counted <= left))
        left -= counted
    return chosen[::-1]


def _past_of(path: str) -> Iterator[tuple[bytes, Position]]:
    """Oldest first, up to where the live source began."""
    found = [(each, os.stat(each).st_size) for each in (path, *files.recent_copies(path, SPAN))]
    for each, most, fits in within_budget(found):
        if each.endswith(".gz") and not fits:
            continue
        left = min(os.stat(each).st_size, most) - RECENT_BYTES if each == path else math.inf
        with contextlib.closing(files.LogFile(each, most, follow=False)) as file:
            for block in file.blocks() if left > 0 else ():
                yield block, file.position
                if (left := left - len(block)) < 0:
                    break
