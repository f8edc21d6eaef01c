"""Log lines: warnings, errors, and those that name a port or a router."""

from typing import Annotated, NamedTuple

from neutop.node.engine.rows import Column, from_fact, own_key
from neutop.node.engine.state import Node
from neutop.node.model.agents import LogLine
from neutop.node.views.view import Tone, View

_TONES: dict[str, Tone] = {"WARNING": "warn", "ERROR": "bad", "CRITICAL": "bad"}


class LogRow(NamedTuple):
    time: Annotated[float, Column("Time", "When it was logged", moment=True)]
    origin: Annotated[str, Column("From", "The service that logged it", spare=2)]
    level: Annotated[str, Column("Level", "Its log level", spare=1)]
    text: Annotated[str, Column("Message", "Its text, with passwords and tokens masked")]


def _log_row(node: Node, line: LogLine) -> LogRow:
    return LogRow(line.time, line.origin, line.level, line.text)


LOGS = View(
    name="logs",
    help="Recent warnings, errors, and log lines about ports and routers, newest first",
    row_type=LogRow,
    keys=lambda node: node.all(LogLine),
    row=from_fact(LogLine, _log_row),
    on={LogLine: own_key},
    needs=("logs",),
    order=lambda row: -row.time,
    empty="No such log lines.",
    tone=lambda row: _TONES.get(row.level),
)
