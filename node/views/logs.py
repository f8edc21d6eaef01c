"""Log lines: warnings, errors, and those that name a port or a router."""

from typing import Annotated, NamedTuple

from neutop.node.engine.rows import Column, one_per_fact, same_fields
from neutop.node.model.agents import LogLine
from neutop.node.views.view import Tone, View

_TONES: dict[str, Tone] = {"WARNING": "warn", "ERROR": "bad", "CRITICAL": "bad"}


class LogRow(NamedTuple):
    time: Annotated[float, Column("Time", "When it was logged", moment=True)]
    origin: Annotated[str, Column("From", "The service that logged it", drop=2)]
    level: Annotated[str, Column("Level", "Its log level", drop=1)]
    text: Annotated[str, Column("Message", "Its text, with passwords and tokens masked")]


LOGS = View(
    name="logs",
    help="Recent warnings, errors, and log lines about ports and routers, newest first",
    row_type=LogRow,
    **one_per_fact(LogLine, same_fields(LogRow)),
    needs=("logs",),
    order=lambda row: -row.time,
    history=(LogLine,),
    empty="No such log lines.",
    tone=lambda row: _TONES.get(row.level),
)
