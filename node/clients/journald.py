"""Reads and follows journald through ``journalctl``."""

import errno
import json
import logging
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from subprocess import DEVNULL, PIPE, Popen
from typing import Any, NamedTuple

from neutop.node.clients import names

log = logging.getLogger(__name__)
_AGENTS = "openvswitch", "l3", "dhcp", "metadata", "sriov-nic", "ovn-metadata", "ovn"
USUAL_DAEMONS = *(f"{agent}-agent" for agent in _AGENTS), "nova-compute", "ovn-controller"
_FIELDS = (
    "MESSAGE,SYSLOG_IDENTIFIER,_PID,LOGGER_NAME,LOGGER_LEVEL,EXCEPTION_INFO,EXCEPTION_TEXT,"
    "REQUEST_ID,GLOBAL_REQUEST_ID,CONTAINER_NAME"
)


class JournalEntry(NamedTuple):
    program: str
    time: float
    pid: int
    message: str
    logger: str | None
    """This, the level and the traceback are set by oslo.log's ``use_journal``."""
    level: str
    traceback: str
    requests: str = ""


def present() -> bool:
    directories = "/run/log/journal", "/var/log/journal"
    return bool(shutil.which("journalctl")) and any(map(os.path.isdir, directories))


def daemon_matches(daemons: Iterable[str]) -> list[str]:
    """Docker's journald driver tags lines with the container's id, and gives its name too."""
    labels = [label for daemon in daemons for label in names.labels_of(daemon)]
    containers = [f"CONTAINER_NAME={label}" for label in labels if "_" in label]
    return [*(f"SYSLOG_IDENTIFIER={label}" for label in labels), *containers]


def unit_matches(unit: str) -> list[str]:
    name = unit if "." in unit else f"{unit}.service"
    return [f"_SYSTEMD_UNIT={name}", f"SYSLOG_IDENTIFIER={unit}"]


class Journal:
    """Reads the past with one run, and then follows from that run's last cursor."""

    def __init__(
        self, matches: Sequence[str], last_lines: int | None, cursor: str | None = None
    ) -> None:
        """With a ``cursor``, it continues from there."""
        self.matches, self.cursor = tuple(matches), cursor
        self.caught_up, self.has_entries = False, cursor is not None
        self.damaged = 0
        self._partial = b""
        self._process = self._start(f"--lines={last_lines if last_lines and not cursor else 'all'}")

    def _start(self, *arguments: str) -> Popen[bytes]:
        either = [word for match in self.matches for word in ("+", match)][1:]
        command = ["journalctl", "--quiet", "--all", "--output=json", f"--output-fields={_FIELDS}"]
        after = [f"--after-cursor={self.cursor}"] if self.cursor else []
        command += [*arguments, *after, *either]
        log.debug("running %s", " ".join(command))
        process = Popen(command, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL)
        assert process.stdout
        self.descriptor = process.stdout.fileno()
        os.set_blocking(self.descriptor, False)
        return process

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()

    def entries(self) -> Iterator[JournalEntry]:
        """Those that have arrived. Raises OSError if journalctl has ended."""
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
                    yield self._entry(json.loads(line))
                except (ValueError, KeyError, TypeError):
                    self.damaged += 1

    def _follow(self) -> None:
        if (status := self._process.wait()) or self.caught_up:
            denied = status == 1 and os.geteuid()  # Its status when it can open no journal.
            raise OSError(errno.EACCES if denied else 0, f"journalctl ended with status {status}")
        self.close()
        self.caught_up = True
        self._process = self._start("--follow", "--lines=all")

    def _entry(self, fields: dict[str, Any]) -> JournalEntry:
        self.cursor, self.has_entries = fields["__CURSOR"], True
        return JournalEntry(
            _text(fields.get("CONTAINER_NAME") or fields.get("SYSLOG_IDENTIFIER") or "journal"),
            int(fields["__REALTIME_TIMESTAMP"]) / 1e6,
            int(fields.get("_PID") or 0),
            _text(fields["MESSAGE"]),
            _text(fields["LOGGER_NAME"]) if "LOGGER_NAME" in fields else None,
            _text(fields.get("LOGGER_LEVEL", "INFO")),
            _text(fields.get("EXCEPTION_TEXT") or fields.get("EXCEPTION_INFO") or ""),
            f"{fields.get('GLOBAL_REQUEST_ID')} {fields.get('REQUEST_ID')}",
        )


def _text(field: Any) -> str:
    """journalctl gives a field that is not printable as a list of bytes."""
    return bytes(field).decode(errors="replace") if isinstance(field, list) else str(field)
