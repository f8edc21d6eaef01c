"""The host's pressure, its daemons' load, and what their threads wait on."""

from typing import Annotated, NamedTuple

from neutop.node.engine.rows import Column, duration, one_per_fact, own_key, same_fields
from neutop.node.engine.state import Node
from neutop.node.evidence import stacks
from neutop.node.model.host import DaemonLoad, Pressure
from neutop.node.model.stacks import STACKS as SOURCE
from neutop.node.model.stacks import Wait
from neutop.node.views.view import Tone, View


def _share(title: str, help: str, drop: int = 0) -> Column:
    return Column(title, help, "{:.0%}".format, number=True, drop=drop)


class PressureRow(NamedTuple):
    resource: Annotated[str, Column("Resource", "cpu, io or memory")]
    ten_seconds: Annotated[float, _share("10 s", "The share of time in which a task waited for it")]
    minute: Annotated[float, _share("1 min", "The same, over a minute")]
    five_minutes: Annotated[float, _share("5 min", "The same, over five minutes")]


PRESSURE = View(
    name="pressure",
    help="How much tasks wait for the CPU, the disks and memory",
    row_type=PressureRow,
    **one_per_fact(Pressure, same_fields(PressureRow)),
    needs=("host",),
    empty="Unknown: this kernel does not report pressure. Boot it with psi=1.",
    tone=lambda row: "warn" if row.ten_seconds >= 0.6 else None,
)


class DaemonRow(NamedTuple):
    name: Annotated[str, Column("Daemon", "Its program")]
    state: Annotated[str, Column("State", "running, stopped, frozen, or blocked in state D")]
    cpu: Annotated[float | None, _share("CPU", "Its share of one core")]
    waiting: Annotated[float | None, _share("Run queue", "Time that a thread waited for a CPU")]
    throttled: Annotated[float | None, _share("Throttled", "Periods in which it met its limit")]
    limit: Annotated[
        float | None, Column("Limit", "Its CPU limit in cores", "{:g}".format, True, 2)
    ]
    started: Annotated[float, Column("Started", "When it started", moment=True, drop=1)]
    pid: Annotated[int, Column("", "Its first process")]
    cgroup: Annotated[str, Column("", "The cgroup that has the limit")]


def _daemon_tone(row: DaemonRow) -> Tone:
    if row.state != "running":
        return "bad"
    return "warn" if max(row.waiting or 0, row.throttled or 0) >= 0.5 else None


DAEMONS = View(
    name="daemons",
    help="Whether each daemon runs, and gets the CPU that it needs",
    row_type=DaemonRow,
    **one_per_fact(DaemonLoad, same_fields(DaemonRow)),
    needs=("host",),
    order=lambda row: (_daemon_tone(row) or "z", row.name),
    empty="No daemon of Neutron, Nova, OVS or OVN runs here.",
    tone=_daemon_tone,
)


class StackRow(NamedTuple):
    daemon: Annotated[str, Column("Daemon", "Its program")]
    waits_for: Annotated[str, Column("Waits for", "What its stack shows")]
    seconds: Annotated[float, duration("At least", "From the first sample to the last")]
    seen: Annotated[float, Column("Seen", "The time of the last sample", moment=True, drop=1)]
    ended: Annotated[bool, Column("Ended", "It is no longer seen", drop=2)]
    on: Annotated[str, Column("", "Such as rpc, database, http, ovsdb, openflow or privsep")]
    task: Annotated[str, Column("", "What the thread is for: loop, trunk, boot, report or other")]
    pid: Annotated[int, Column("", "Its process")]
    frames: Annotated[tuple[str, ...], Column("", "The innermost first", lambda frames: "")]


def _stack_row(node: Node, key: tuple[int, int, float]) -> StackRow | None:
    if (it := node.get(Wait, key)) is None or not it.seconds:
        return None
    text, seconds = stacks.waits_for(it.on, it.detail), round(it.seconds, 3)
    return StackRow(it.daemon, text, seconds, it.last, it.over, it.on, it.task, it.pid, it.frames)


def _hidden_threads(node: Node) -> list[str]:
    return [
        f"{it.daemon} uses eventlet, which hides waiting threads; `neutop threads` shows them"
        for it in stacks.readings(node)
        if it.green
    ]


STACKS = View(
    name="stacks",
    help="What the threads of the agents, nova-compute and the servers wait on",
    row_type=StackRow,
    keys=lambda node: node.all(Wait),
    row=_stack_row,
    on={Wait: own_key},
    needs=(SOURCE,),
    uses=("recorder",),
    wants=(SOURCE,),
    own_gaps=_hidden_threads,
    order=lambda row: (row.ended, -row.seen, -row.seconds),
    empty="No thread waits on anything.",
    tone=lambda row: "warn" if row.seconds >= 5 and not row.ended else None,
    detail=lambda node, row: [("frame", each) for each in row.frames],
)
