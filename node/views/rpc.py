"""The agents' RPC calls."""

from collections.abc import Iterator

from neutop.node.backends.ml2_ovn import bindings
from neutop.node.engine.state import Node
from neutop.node.evidence.rpc import CallRow, call_row, open_ids, sees_pending
from neutop.node.model.agents import (
    LoggedCall,
    RaisedTimeout,
    ServedCall,
    Settings,
    WireCall,
)
from neutop.node.model.cloud import Trunk
from neutop.node.model.status import Clock, ClockStep, Health
from neutop.node.views.view import Relation, Tone, View, everything, own_key

SOURCES = ("amqp", "logs")


def _call_tone(row: CallRow) -> Tone:
    if row.outcome == "timeout":
        return "bad"
    slow = row.timeout and row.seconds and row.seconds > row.timeout / 4
    return "warn" if slow or row.failed else None


def _call_relations(node: Node, row: CallRow) -> Iterator[Relation]:
    if any(trunk.id == row.subject for trunk in node.all(Trunk).values()):
        yield Relation("Its trunk", "trunks", filter=row.subject or "")
    if row.method:
        yield Relation(f"Calls of {row.method}", "rpc", filter=f"method={row.method}")
    yield Relation("Log lines", "logs", filter=row.message_id)


RPC = View(
    name="rpc",
    help="The agents' RPC calls, pending ones first",
    row_type=CallRow,
    keys=lambda node: [*node.all(WireCall), *node.all(LoggedCall)],
    row=call_row,
    on={
        WireCall: own_key,
        LoggedCall: own_key,
        ServedCall: own_key,
        Clock: open_ids,
        ClockStep: everything,
        Settings: open_ids,
        RaisedTimeout: open_ids,
    },
    needs=SOURCES,
    uses=("config",),
    order=lambda row: (0, row.time) if row.outcome == "pending" else (1, -row.time),
    empty="No call seen yet.",
    tone=_call_tone,
    related=_call_relations,
)


def coverage(node: Node) -> str:
    """One line on which source feeds these figures, and what it cannot see."""
    wire = node.get(Health, "amqp")
    timeouts = "timeouts from the logs" if node.live("logs") else "no logs, so timeouts are unseen"
    if bindings.is_chassis(node):
        others = "these are other services'" if node.live("amqp") else "see the OVN tab"
        return f"On OVN no port waits for an RPC call; {others}."
    if wire and wire.state == "live":
        return f"Calls from the wire, none before {node.clock.show(wire.since)}; {timeouts}."
    if sees_pending(node):
        return "Calls and timeouts from the logs; only agents that log at DEBUG are seen."
    return f"Pending calls are unknown (see: neutop doctor); {timeouts}."
