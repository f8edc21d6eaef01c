"""ovn-northd and ovn-controller internals: their engines, their stopwatches and their state."""

from collections.abc import Hashable, Iterator
from typing import Annotated, NamedTuple

from neutop.node.common import units
from neutop.node.engine.rows import Column, count, duration, everything, one_per_fact, same_fields
from neutop.node.engine.state import Node
from neutop.node.model.ovn_health import COSTLY, STORM_RATE, Daemon, EngineNode, Stopwatch
from neutop.node.views.view import Tone, View

NO_DAEMON = "No ovn-northd or ovn-controller was found on this node."


def _rate(value: float) -> str:
    return f"{value:,.1f}" if value else "0"


def _daemon_name(name: str) -> str:
    return name.removeprefix("ovn-")


class EngineRow(NamedTuple):
    node: Annotated[str, Column("Node", "A node of the incremental engine")]
    daemon: Annotated[str, Column("Daemon", "ovn-northd or ovn-controller", _daemon_name)]
    recompute_rate: Annotated[
        float | None, Column("Recomp/s", "Recomputes a second, over the last 10 s", _rate, True)
    ]
    compute_rate: Annotated[float | None, Column("Incr/s", "Incremental runs/s", _rate, True)]
    cancel_rate: Annotated[float | None, Column("Cancel/s", "Cancels a second", _rate, True, 1)]
    recomputes: Annotated[int, count("Recomputes", "Recomputes since the daemon started")]
    computes: Annotated[int, count("Incremental", "Incremental runs since then", drop=2)]
    cancels: Annotated[int, count("Cancels", "Runs where recompute was not allowed", drop=2)]
    leaf: Annotated[bool, Column("Leaf", "It has no inputs, so each run is a recompute", drop=3)]


def _engine_row(node: Node, it: EngineNode) -> EngineRow:
    daemon = node.get(Daemon, it.daemon)
    rates = it.recompute_rate, it.compute_rate, it.cancel_rate
    if daemon and not daemon.answers:
        rates = None, None, None
    return EngineRow(it.name, it.daemon, *rates, it.recomputes, it.computes, it.cancels, it.leaf)


def _engine_order(row: EngineRow) -> Hashable:
    if row.leaf:
        return (True, row.node)
    key, rate = (row.daemon, row.node), row.recompute_rate or 0
    return False, not rate, [*COSTLY, key].index(key), -rate, -row.recomputes, row.node


def _engine_tone(row: EngineRow) -> Tone:
    costly = (row.daemon, row.node) in COSTLY
    return "warn" if costly and (row.recompute_rate or 0) >= STORM_RATE else None


def _engine_detail(node: Node, row: EngineRow) -> Iterator[tuple[str, str]]:
    if watch := node.get(Stopwatch, (row.daemon, COSTLY.get((row.daemon, row.node)))):
        times = f"recently {units.duration(watch.recent)}, at most {units.duration(watch.max)}"
        yield "stopwatch", f"{watch.name}: {times}"


OVN = View(
    name="ovn",
    help="Each node of northd's and ovn-controller's engines, those that recompute first",
    row_type=EngineRow,
    **one_per_fact(EngineNode, _engine_row, {Daemon: everything}),
    needs=("ovn-ctl",),
    order=_engine_order,
    empty=NO_DAEMON,
    tone=_engine_tone,
    detail=_engine_detail,
)


class StopwatchRow(NamedTuple):
    name: Annotated[str, Column("Stopwatch", "What it times")]
    daemon: Annotated[str, Column("Daemon", "ovn-northd or ovn-controller", _daemon_name)]
    recent: Annotated[float, duration("Recent", "Its short term average")]
    mean: Annotated[float, duration("Mean", "Its long term average", drop=1)]
    p95: Annotated[float, duration("p95", "95th percentile since the start")]
    max: Annotated[float, duration("Max", "The longest since the start")]
    samples: Annotated[int, count("Samples", "How often it ran", drop=2)]


OVN_STOPWATCHES = View(
    name="ovn-stopwatches",
    help="How long the steps of northd and ovn-controller take, slowest first",
    row_type=StopwatchRow,
    **one_per_fact(Stopwatch, same_fields(StopwatchRow)),
    needs=("ovn-ctl",),
    order=lambda row: (-round(row.recent, 3), -row.max, row.name),
    empty=NO_DAEMON,
    tone=lambda row: "warn" if row.recent >= 1 else None,
)


class DaemonRow(NamedTuple):
    name: Annotated[str, Column("Daemon", "ovn-northd or ovn-controller")]
    version: Annotated[str | None, Column("Version", "Its release")]
    state: Annotated[
        str | None, Column("State", "active, standby, running, paused, silent or dead")
    ]
    cut_off: Annotated[str | None, Column("Not connected to", "Databases that it has lost")]
    drops: Annotated[int, Column("Drops", "Times that it was seen to lose a database", number=True)]


def _daemon_row(node: Node, it: Daemon) -> DaemonRow:
    return DaemonRow(it.name, it.version, it.state, " and ".join(it.cut_off) or None, it.drops)


OVN_DAEMONS = View(
    name="ovn-daemons",
    help="The release and the state of northd and ovn-controller",
    row_type=DaemonRow,
    **one_per_fact(Daemon, _daemon_row),
    needs=("ovn-ctl",),
    empty=NO_DAEMON,
    tone=lambda row: "bad" if row.cut_off or row.state in ("silent", "dead", "paused") else None,
)
