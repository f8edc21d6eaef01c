"""How long the L2 agent's main loop takes."""

from typing import Annotated, NamedTuple

from neutop.node.common import units
from neutop.node.engine.rows import Column, count, duration
from neutop.node.engine.state import Node
from neutop.node.evidence.phases import OPEN_LOOPS
from neutop.node.model.agents import Loop
from neutop.node.model.facts import Index
from neutop.node.model.status import Clock
from neutop.node.views.view import View

_LOOPS_BY_AGENT = Index(Loop, lambda loop: [loop.agent])


class LoopRow(NamedTuple):
    agent: Annotated[str, Column("Agent", "The L2 agent")]
    loops: Annotated[int, count("Loops", "Recent iterations")]
    last: Annotated[float | None, duration("Last", "The latest one's time")]
    p50: Annotated[float | None, duration("p50", "Median")]
    p99: Annotated[float | None, duration("p99", "99th percentile")]
    max: Annotated[float | None, duration("Max", "The longest")]
    unfinished: Annotated[float | None, duration("Open", "Age of an iteration with no end yet")]
    logged: Annotated[float, Column("Logged", "When the latest one began", moment=True)]


def _loop_row(node: Node, agent: str) -> LoopRow | None:
    loops = sorted(node.find(_LOOPS_BY_AGENT, agent), key=lambda loop: loop.started)
    if not loops:
        return None
    seconds = [loop.seconds for loop in loops if loop.seconds is not None]
    p50, p99, longest = (units.percentile(sorted(seconds), percent) for percent in (50, 99, 100))
    latest = loops[-1]
    unfinished = round(max(node.now - latest.started, 0), 1) if latest.seconds is None else None
    last = seconds[-1] if seconds else None
    return LoopRow(agent, len(seconds), last, p50, p99, longest, unfinished, latest.started)


AGENT_LOOPS = View(
    name="agent-loops",
    help="How long the L2 agent's main loop takes",
    row_type=LoopRow,
    keys=lambda node: {loop.agent for loop in node.all(Loop).values()},
    row=_loop_row,
    on={
        Loop: lambda node, loop: [loop.agent],
        Clock: lambda node, _: {loop.agent for loop in node.find(OPEN_LOOPS, True)},
    },
    needs=("logs",),
    empty="No agent has logged a loop.",
    tone=lambda row: "warn" if max(row.unfinished or 0, row.last or 0) > 30 else None,
)
