"""Passes each record of one service's log to the readers that understand it."""

import re
from collections.abc import Iterator
from functools import partial

from neutop.node.common.secrets import mask
from neutop.node.model import Change
from neutop.node.model.agents import LogLine
from neutop.node.sources.logs.broker import BrokerReader
from neutop.node.sources.logs.calls import TIMED_OUT, TIMED_OUT_ID, CallReader
from neutop.node.sources.logs.incidents import PROBE, IncidentReader
from neutop.node.sources.logs.nova import NovaReader
from neutop.node.sources.logs.ports import AgentReader, StepReader, SwitchReader
from neutop.node.sources.logs.records import Record

_READERS = (
    CallReader,
    AgentReader,
    SwitchReader,
    StepReader,
    NovaReader,
    IncidentReader,
    BrokerReader,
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
KEYWORDS = (*PREFIXES, *_NOTABLE_LEVELS, "|WARN|", "|ERR|", "|EMER|", TIMED_OUT, PROBE)
"""A line with none of these contains nothing that neutop uses, and need not be parsed."""
_PREFIX = re.compile("|".join(map(re.escape, PREFIXES)))


class Interpreter:
    def __init__(self, origin: str, serials: Iterator[int] | None) -> None:
        """Without ``serials``, no log lines are kept."""
        self.origin, self._serials = origin, serials
        self.truncated = 0
        self.calls, self._incidents = (
            CallReader(origin, past=serials is None),
            IncidentReader(origin),
        )
        others = (
            AgentReader(origin),
            SwitchReader(origin),
            StepReader(origin),
            NovaReader(origin),
            BrokerReader(origin),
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
        if self._serials and (notable or _KEPT_LINES.match(message)):
            text = mask(message[: _LONGEST_TEXT * 2])[:_LONGEST_TEXT]
            serial = next(self._serials)
            changes.append(LogLine(serial, record.time, self.origin, record.level, text))
        return changes
