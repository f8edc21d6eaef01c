"""Follows journald through ``journalctl``, the one program that a source runs."""

import errno
import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from typing import Any

from neutop.node.sources.logs import records

_AGENTS = "openvswitch", "l3", "dhcp", "metadata", "sriov-nic", "ovn-metadata", "ovn"
_PROGRAMS = *(f"neutron-{agent}-agent" for agent in _AGENTS), "nova-compute", "nova_compute"
USUAL_MATCHES = tuple(f"SYSLOG_IDENTIFIER={program}" for program in _PROGRAMS)
_FIELDS = "MESSAGE,SYSLOG_IDENTIFIER,_PID,LOGGER_NAME,LOGGER_LEVEL,EXCEPTION_INFO,EXCEPTION_TEXT"


def present() -> bool:
    directories = "/run/log/journal", "/var/log/journal"
    return bool(shutil.which("journalctl")) and any(map(os.path.isdir, directories))


def unit_matches(unit: str) -> list[str]:
    name = unit if "." in unit else f"{unit}.service"
    return [f"_SYSTEMD_UNIT={name}", f"SYSLOG_IDENTIFIER={unit}"]


class Journal:
    """Reads the past with one run, and then follows from that run's last cursor."""

    def __init__(
        self, matches: Sequence[str], last_lines: int | None, cursor: str | None = None
    ) -> None:
        """With a ``cursor``, it goes on from there."""
        self.matches, self.cursor = tuple(matches), cursor
        self.caught_up, self.has_entries = False, cursor is not None
        self.damaged = 0
        self._partial = b""
        self._process = self._start(f"--lines={(not cursor and last_lines) or 'all'}")

    def _start(self, *arguments: str) -> "subprocess.Popen[bytes]":
        either = [word for match in self.matches for word in ("+", match)][1:]
        command = ["journalctl", "--quiet", "--all", "--output=json", f"--output-fields={_FIELDS}"]
        after = [f"--after-cursor={self.cursor}"] if self.cursor else []
        process = subprocess.Popen(
            [*command, *arguments, *after, *either],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        assert process.stdout
        self.descriptor = process.stdout.fileno()
        os.set_blocking(self.descriptor, False)
        return process

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()

    def entries(self) -> Iterator[tuple[str, records.Record]]:
        """The service and the record, for each entry that has arrived."""
        for _ in range(16):
            try:
                data = os.read(self.descriptor, 1 << 16)
            except BlockingIOError:
                return
            if not data:
                self._follow()
                return
            *lines, self._partial = (self._partial + data).split(b"\n")
            for line in lines:
                try:
                    yield from self._entry(json.loads(line))
                except (ValueError, KeyError, TypeError):
                    self.damaged += 1

    def _follow(self) -> None:
        if (status := self._process.wait()) or self.caught_up:
            denied = status == 1 and os.geteuid()  # So it ends when it may open no journal.
            raise OSError(errno.EACCES if denied else 0, f"journalctl ended with status {status}")
        self.close()
        self.caught_up = True
        self._process = self._start("--follow", "--lines=all")

    def _entry(self, entry: dict[str, Any]) -> Iterator[tuple[str, records.Record]]:
        self.cursor, self.has_entries = entry["__CURSOR"], True
        when, pid = int(entry["__REALTIME_TIMESTAMP"]) / 1e6, int(entry.get("_PID") or 0)
        message = _text(entry["MESSAGE"])
        record = records.parse(message, when, pid)
        if record is None and "LOGGER_NAME" in entry:  # oslo.log's use_journal.
            trace = _text(entry.get("EXCEPTION_TEXT") or entry.get("EXCEPTION_INFO") or "")
            level, logger = _text(entry.get("LOGGER_LEVEL", "INFO")), _text(entry["LOGGER_NAME"])
            record = records.parse(f"{level} {logger} [-] {message}\n{trace}".rstrip(), when, pid)
        if record is None:
            raise ValueError("not an oslo log line")
        yield _text(entry.get("SYSLOG_IDENTIFIER") or "journal"), record._replace(time=when)


def _text(field: Any) -> str:
    """journalctl gives a field that is not printable as a list of bytes."""
    return bytes(field).decode(errors="replace") if isinstance(field, list) else str(field)
