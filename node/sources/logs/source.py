"""Reads the end of each log, and then follows it."""

import logging
import os
import time
from collections import deque
from collections.abc import Collection
from contextlib import closing

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.journald import Journal
from neutop.node.clients.layouts import LOG_PATTERNS
from neutop.node.common.clock import WallClock
from neutop.node.common.debug_log import ignored
from neutop.node.common.errors import Unavailable
from neutop.node.model import Change
from neutop.node.model.status import Loss
from neutop.node.model.timeline import NamedLogs
from neutop.node.sources.logs import catalogue, files, places
from neutop.node.sources.logs.files import RECENT_BYTES
from neutop.node.sources.logs.scan import Scanner, Scanners
from neutop.node.sources.logs.search import search
from neutop.node.sources.source import Source

log = logging.getLogger(__name__)
RECENT_ENTRIES = 20_000
_LIST = os.R_OK | os.X_OK
_POLL, _DISCOVER_EVERY = 1.0, 10.0


class LogSource(Source):
    name, urgent = "logs", False

    def __init__(self, discovery: Discovery) -> None:
        super().__init__(discovery)
        self._named = bool(discovery.options.logs)
        self._scanners = Scanners(WallClock(zone=discovery.clock.zone))
        self._files: dict[str, tuple[files.LogFile, Scanner]] = {}
        self._journal: Journal | None = None
        self._cursor: str | None = None
        """Where the last run of journalctl stopped."""
        self._seen: set[tuple[int, int]] = set()
        self._closed: deque[str] = deque(maxlen=100)
        """If one of these is created again, its previous file has already been read."""
        self._unreadable: dict[str, OSError] = {}
        self._damaged = self._reported = 0
        self._described: list[str] | None = None
        """What was being read when the health was last reported."""

    def read(self) -> None:
        self.emit([NamedLogs()] if self._named else [])
        try:
            while True:
                self._discover()
                until = time.monotonic() + _DISCOVER_EVERY * self.slack
                while time.monotonic() < until:
                    self._follow()
                    self.wait(
                        _POLL * self.slack, [self._journal.descriptor] if self._journal else []
                    )
        finally:
            for file, _ in self._files.values():
                file.close()
            self._files.clear()
            self._close_journal()

    def stop(self) -> None:
        super().stop()
        self.join(0.2 if self._journal else 0)  # So that journalctl ends before neutop does.

    def search(self, words: Collection[str], seconds: float) -> list[Change]:
        return search(self.discovery, words, seconds)

    def _discover(self) -> None:
        logs = self.discovery.options.logs
        found = places.named(logs) if logs else places.discovered(self.discovery)
        self._scanners.set_zones(found.zones)
        for service in found.servers.values():
            self._scanners[service].interpreter.errors_only = True
        found.files |= found.servers
        self.incomplete("catalogue", "; ".join(catalogue.load().faults))
        self._unreadable.clear()
        self._described = None
        self._close_deleted()
        stamped = []
        # Following a log covers the copies that are made of it from then on.
        # By name, since a second listing during a rotation can differ from the first.
        new = found.files.keys() - self._files.keys() if logs else ()
        covered = {path for path in new if any(files.is_copy(path, of) for of in self._files)}
        copies = {path for path in new if any(files.is_copy(path, of) for of in found.files)}
        for path in found.files.keys() - self._files.keys() - covered:
            try:
                stamped.append((files.first_stamp(path), path))
            except OSError as error:
                self._unreadable[path] = error
        for _, path in sorted(stamped):
            try:
                self._open(path, self._scanners[found.files[path]], follow=path not in copies)
            except OSError as error:
                self._unreadable[path] = error
        if self._named and stamped:
            self.emit(self._scanners.open_calls())
        self._open_journal(found.journal_matches)

    def _close_deleted(self) -> None:
        """An open descriptor would keep a deleted log's disk space, or a container's mounts."""
        for path, (file, _) in list(self._files.items()):
            status = file.status()
            if not os.path.exists(path) and (path.startswith("/proc/") or not status.st_nlink):
                self._files.pop(path)[0].close()
                if not status.st_nlink:
                    self._closed.append(path)
                    self._seen.discard((status.st_dev, status.st_ino))

    def _open_journal(self, matches: list[str]) -> None:
        if self._journal and not set(matches) <= set(self._journal.matches):  # A new agent runs.
            self._close_journal()
        if matches and not self._journal:
            try:
                lines = None if self._named else RECENT_ENTRIES
                self._journal = Journal(matches, lines, self._cursor)
            except OSError as error:
                self._unreadable["journald"] = error

    def _close_journal(self) -> None:
        if self._journal:
            self._journal.close()
            self._damaged += self._journal.damaged
            self._cursor, self._journal = self._journal.cursor, None

    def _open(self, path: str, scanner: Scanner, *, follow: bool) -> None:
        status = os.stat(path)
        known = (status.st_dev, status.st_ino) in self._seen  # Under another name, or before.
        self._seen.add((status.st_dev, status.st_ino))
        if known and self._named and self._files:
            return
        if not (self._named or known or path in self._closed) and status.st_size < RECENT_BYTES:
            self._read_previous(path, RECENT_BYTES - status.st_size, scanner)
        last_bytes = 0 if known else None if self._named else RECENT_BYTES
        file = files.LogFile(path, last_bytes, follow=follow)
        log.debug("reading %s as the log of %s", path, scanner.interpreter.origin)
        self._files[path] = file, scanner
        self._scan(file, scanner, final=self.once)

    def _read_previous(self, path: str, budget: int, scanner: Scanner) -> None:
        """Just after a rotation, the last hour is in the previous file."""
        for previous in files.recent_copies(path, 3600)[:1]:
            with ignored(OSError), closing(files.LogFile(previous, budget, follow=False)) as file:
                self._scan(file, scanner, final=True)

    def _scan(self, file: files.LogFile, scanner: Scanner, *, final: bool = False) -> None:
        for block in file.blocks():
            self.emit(scanner.scan(block, file.position))
            self.wait(0)
        if final and (last_line := file.unfinished_line()):
            before, changes = scanner.skipped, scanner.scan(last_line + b"\n", file.position)
            if not changes and scanner.skipped == before:
                file.damaged += 1
            self.emit(changes)
        if file.gap:
            self.incomplete(file.path, file.gap)
        self._damaged += file.damaged
        file.damaged = 0

    def _follow(self) -> None:
        for file, scanner in self._files.values():
            self._scan(file, scanner)
        if self._journal:
            self._follow_journal(self._journal)
        skipped = self._damaged + self._scanners.skipped
        skipped += self._journal.damaged if self._journal else 0
        if skipped != self._reported:
            self._reported = skipped
            self.emit([Loss(self.name, skipped, "skipped line")])
        damaged = skipped - self._scanners.skipped
        self.incomplete("lines", self._scanners.doubt(damaged))
        if self._journal is None or self._journal.caught_up:
            self._report_health()

    def _follow_journal(self, journal: Journal) -> None:
        """If it fails, the files are still followed, and the next discovery restarts it."""
        changes: list[Change] = []
        try:
            changes += self._scanners.read_journal(journal.entries())
        except OSError as error:
            self._unreadable["journald"], self._described = error, None
            self._close_journal()
        self.emit(changes)

    def _report_health(self) -> None:
        reading = list(self._files)
        if self._journal and self._journal.has_entries:
            reading.append("journald")
        if reading == self._described:
            return
        self._described = reading
        problems = [f"{path}: {error.strerror}" for path, error in self._unreadable.items()]
        directories = {os.path.dirname(pattern) for pattern in LOG_PATTERNS if not self._named}
        hidden = [d for d in filter(os.path.isdir, directories) if not os.access(d, _LIST)]
        denied = any(isinstance(error, PermissionError) for error in self._unreadable.values())
        self.incomplete("files", f"cannot read {problems[0]}" if reading and problems else "")
        if reading and not (self._cursor and "journald" in self._unreadable):
            self.live(", ".join(reading + [f"not {problem}" for problem in problems]))
        elif denied or hidden:
            reason = (problems or [f"{hidden[0]}: Permission denied"])[0]
            remedy = "Run neutop with sudo, or join the group that owns the logs."
            self.down(Unavailable(reason, remedy, denied=True, tried=problems))
        elif problems:
            self.down(Unavailable(problems[-1], "Fix that. neutop tries again.", tried=problems))
        else:
            usual = "running agents' log files", "the usual directories in /var/log", "journald"
            remedy = "Name them with --log FILE, or --log journal:UNIT."
            tried = self.discovery.options.logs or usual
            self.down(Unavailable("found no log of a Neutron agent", remedy, tried=tried))
        self.settled = True
