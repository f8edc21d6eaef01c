"""The traces that were made in the console, or that a recording holds."""

from typing import Annotated, NamedTuple

from neutop.node.engine.rows import Column, one_per_fact
from neutop.node.engine.state import Node
from neutop.node.model.trace import DROPPED, UNKNOWN, Trace
from neutop.node.views.view import Tone, View

_TONES: dict[str, Tone] = {DROPPED: "bad", UNKNOWN: "warn"}


class TraceRow(NamedTuple):
    time: Annotated[float, Column("At", "When it was made", moment=True, drop=2)]
    source: Annotated[str, Column("From", "The packet's source")]
    destination: Annotated[str, Column("To", "Its destination")]
    probe: Annotated[str, Column("Packet", "Its protocol and port")]
    result: Annotated[str, Column("Result", "delivered, dropped, leaves or unknown")]
    cause: Annotated[str | None, Column("Cause", "The code of what stopped it")]
    verdict: Annotated[str, Column("Verdict", "What happened to it", drop=3)]
    cure: Annotated[str | None, Column("", "What to do")]


def _row(node: Node, it: Trace) -> TraceRow:
    ends = it.time, it.source, it.destination, it.probe
    return TraceRow(*ends, it.result, it.cause or None, it.verdict, str(it.remedy) or None)


def _hops(node: Node, row: TraceRow) -> list[tuple[str, str]]:
    trace = node.get(Trace, row[:4])
    return [(hop.direction, f"{hop.place}: {hop.text}") for hop in trace.hops] if trace else []


TRACES = View(
    name="traces",
    help="The traces that a recording holds, newest first",
    row_type=TraceRow,
    **one_per_fact(Trace, _row),
    order=lambda row: -row.time,
    empty="No trace is stored. Make one with `neutop trace`, or with t in the console.",
    tone=lambda row: _TONES.get(row.result),
    detail=_hops,
)
