"""Passes each record of one service's log to the readers that understand it."""

import re
from collections.abc import Iterator
from functools import partial

from neutop.node.common.secrets import mask
from neutop.node.model import Change
from neutop.node.model.agents import LogLine
from neutop.node.model.timeline import Incident
from neutop.node.sources.logs.broker import BrokerReader
from neutop.node.sources.logs.calls import TIMED_OUT, TIMED_OUT_ID, CallReader
from neutop.node.sources.logs.errors import ErrorReader
from neutop.node.sources.logs.incidents import PROBE, IncidentReader
from neutop.node.sources.logs.nova import NovaReader
from neutop.node.sources.logs.ports import AgentReader, StepReader, SwitchReader
from neutop.node.sources.logs.records import Record
from neutop.node.sources.logs.services import REQUEST, DhcpReader, MetadataReader

_READERS = (
    CallReader,
    AgentReader,
    SwitchReader,
    StepReader,
    NovaReader,
    IncidentReader,
    BrokerReader,
    DhcpReader,
    MetadataReader,
)
_LONGEST_TEXT = 2000
_NOTABLE_LEVELS = "WARNING", "ERROR", "CRITICAL"
_KEPT_LINES = re.compile(
    r"Port \S+ updated|Configuration for devices up \[u?'|DHCP configuration for|VIF port: "
    r"|\w+ (?:a )?router update|No calling threads|bridge \S+ \w+ interface|Reconnected to AMQP"
)

PREFIXES = sorted({s.prefix for r in _READERS for s in r.shapes()}, key=lambda p: (-len(p), p))
DEBUG_PREFIXES = (
    *(shape.prefix for shape in CallReader.shapes()),
    "Agent rpc_loop - iteration:",  # It was at DEBUG in older releases.
    "Preparing to wait for external event ",
    "Received event ",
    "Provisioning ",
    "Output received from [ovsdb-client monitor ",
)
"""The only DEBUG lines that are needed. DEBUG lines are most of a busy log."""
_OVS_LEVELS = "|WARN|", "|ERR|", "|EMER|"
KEYWORDS = *PREFIXES, *_NOTABLE_LEVELS, *_OVS_LEVELS, TIMED_OUT, PROBE, REQUEST, "Traceback (most"
"""A line with none of these contains nothing that neutop uses, and need not be parsed."""
_PREFIX = re.compile("|".join(map(re.escape, PREFIXES)))


class Interpreter:
    def __init__(self, origin: str, serials: Iterator[int] | None) -> None:
        """Without ``serials``, no log lines are kept."""
        self.origin, self._serials = origin, serials
        self.truncated = 0
        self.errors = ErrorReader(origin, past=serials is None)
        self.errors_only = False
        """For a server's log, whose ports and calls are those of every node."""
        self.calls, self._incidents = (
            CallReader(origin, past=serials is None),
            IncidentReader(origin),
        )
        self._metadata = MetadataReader(origin)
        others = (
            AgentReader(origin),
            SwitchReader(origin),
            StepReader(origin),
            NovaReader(origin),
            BrokerReader(origin),
            DhcpReader(origin),
            self._metadata,
        )
        self._actions = {
            prefix: [
                (shape, partial(getattr(reader, shape.method), **shape.keywords))
                for reader in (self.calls, *others, self._incidents)
                for shape in reader.shapes()
                if prefix.startswith(shape.prefix)
            ]
            for prefix in PREFIXES
        }

    def read(self, record: Record) -> list[Change]:
        """The errors that it counts come from ``errors.flush``."""
        changes = self._read(record)
        if self.errors_only:
            changes = [each for each in changes if isinstance(each, Incident | LogLine)]
        if record.level in _NOTABLE_LEVELS:
            is_reported = any(type(each) is not LogLine for each in changes)
            is_reported |= TIMED_OUT in record.message and not self.errors_only
            self.errors.read(record, is_reported=is_reported)
        elif self.errors.reads_info and record.level == "INFO":
            self.errors.read_info(record)
        return changes

    def _read(self, record: Record) -> list[Change]:
        changes: list[Change] = []
        message = record.message
        notable = record.level in _NOTABLE_LEVELS and not record.continued
        if notable:
            self.calls.new_error(record)
        known = _PREFIX.match(message)
        for shape, action in self._actions[known[0]] if known else ():
            if not (found := shape.pattern.match(message, len(shape.prefix))):
                self.truncated += 1
                return changes
            changes += action(record, *found.groups())
        if record.level == "DEBUG":
            return changes
        if TIMED_OUT in message and (found := TIMED_OUT_ID.search(message)):
            changes += self.calls.timed_out(record, found[1])
        elif PROBE in message:
            changes += self._incidents.probe_failed(record)
        elif REQUEST in message:
            changes += self._metadata.request(record)
        if self._serials and (notable or _KEPT_LINES.match(message)):
            text = mask(message[: _LONGEST_TEXT * 2])[:_LONGEST_TEXT]
            serial = next(self._serials)
            changes.append(LogLine(serial, record.time, self.origin, record.level, text))
        return changes
