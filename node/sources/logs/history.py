"""The last day of the node's logs, rotated copies included, for past boots and incidents."""

import contextlib
import os
import time
from collections.abc import Iterable

from neutop.node.clients.journald import Journal
from neutop.node.common import units
from neutop.node.common.clock import WallClock
from neutop.node.common.debug_log import ignored
from neutop.node.model import Change, Delete
from neutop.node.model.agents import LoggedCall, ServedCall, TimeoutCount
from neutop.node.model.errors import Errors
from neutop.node.model.timeline import Incident, Mark, Phase
from neutop.node.sources.logs import files, places
from neutop.node.sources.logs.files import RECENT_BYTES
from neutop.node.sources.logs.scan import Scanner, Scanners
from neutop.node.sources.source import Source

SPAN = 86400
MOST_BYTES = 512 << 20
"""For each service. A gzipped file counts as ten times its size."""
MOST_ENTRIES = 200_000


def is_history(change: Change) -> bool:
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
    return isinstance(change, Mark | Phase | TimeoutCount | Errors)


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
            for copy in files.unsupported_copies(path, SPAN):
                self.incomplete(copy, f"{copy} cannot be read: {files.UNPACK}")
            with ignored(OSError):  # The live source reports an unreadable log.
                past, is_whole = _past_of(path)
                size += sum(self._read_file(each, most, scanner) for each, most in past)
                if not is_whole:
                    self.incomplete(path, f"only the last {MOST_BYTES >> 20} MB of {path} are read")
        read = "only the named logs are read" if named else f"{units.size(size)} of older logs"
        try:
            if found.journal_matches:
                self._read_journal(found.journal_matches, Scanners(clock, keep_lines=False))
        except OSError as error:
            self.incomplete("journal", f"cannot read journald: {error.strerror}")
        self.live(read)
        self.finish()

    def _read_file(self, path: str, most: int, scanner: Scanner) -> int:
        size = 0
        with contextlib.closing(files.LogFile(path, most, follow=False)) as file:
            for block in file.blocks():
                began, size = time.monotonic(), size + len(block)
                self._emit_and_pause(scanner.scan(block, file.position), began)
            if file.gap:
                self.incomplete(path, file.gap)
        return size

    def _emit_and_pause(self, changes: Iterable[Change], began: float) -> None:
        self.emit(list(filter(is_history, changes)))
        self.wait(0 if self.once else 2 * (time.monotonic() - began))  # A third of a core at most.

    def _read_journal(self, matches: list[str], scanners: Scanners) -> None:
        count, oldest = 0, 0.0
        with contextlib.closing(Journal(matches, MOST_ENTRIES)) as journal:
            while not journal.caught_up:
                self.wait(1, [journal.descriptor])
                entries = list(journal.entries())
                count, oldest = count + len(entries), oldest or (entries and entries[0].time) or 0
                self._emit_and_pause(scanners.read_journal(entries), time.monotonic())
        if count >= MOST_ENTRIES and time.time() - oldest < SPAN:
            self.incomplete("journal", f"only the last {MOST_ENTRIES:,} journal entries are read")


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


def _past_of(path: str) -> tuple[list[tuple[str, int]], bool]:
    """The files, oldest first, with how many bytes of each to read, and whether that is all. A
    large log is read to its end, so that no minute's timeouts are split between two readers."""
    found = [(each, os.stat(each).st_size) for each in (path, *files.recent_copies(path, SPAN))]
    chosen = within_budget(found)
    is_whole = len(chosen) == len(found) and all(fits for *_, fits in chosen)
    is_read_live = {path} if found[0][1] <= RECENT_BYTES else set()
    usable = ((each, most) for each, most, fits in chosen if fits or not each.endswith(".gz"))
    return [(each, most) for each, most in usable if each not in is_read_live], is_whole
