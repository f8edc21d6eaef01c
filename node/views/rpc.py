"""The agents' RPC calls."""

from collections.abc import Hashable, Iterator

from neutop.node.backends.choice import backend_of
from neutop.node.engine.rows import everything, own_key
from neutop.node.engine.state import Node
from neutop.node.evidence.rpc import CallRow, call_row, open_ids, stack_keys, stack_row
from neutop.node.model.agents import LoggedCall, RaisedTimeout, ServedCall, Settings, WireCall
from neutop.node.model.cloud import Trunk
from neutop.node.model.stacks import STACKS, Wait
from neutop.node.model.status import Clock, ClockStep, Health
from neutop.node.views.view import Relation, Tone, View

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
    if row.message_id:
        yield Relation("Log lines", "logs", filter=row.message_id)
    else:
        yield Relation("Its stack", "stacks", filter=row.method or "")


def _with_stacks(node: Node, call: WireCall | LoggedCall) -> list[Hashable]:
    return [call.key, *stack_keys(node)]


def _pending(node: Node, _: object) -> list[Hashable]:
    return [*open_ids(node), *stack_keys(node)]


RPC = View(
    name="rpc",
    help="The agents' RPC calls, pending ones first",
    row_type=CallRow,
    keys=lambda node: [*node.all(WireCall), *node.all(LoggedCall), *stack_keys(node)],
    row=lambda node, key: call_row(node, key) if isinstance(key, str) else stack_row(node, key),
    on={
        WireCall: _with_stacks,
        LoggedCall: _with_stacks,
        Wait: own_key,
        Health: stack_keys,
        ServedCall: own_key,
        Clock: open_ids,
        ClockStep: everything,
        Settings: _pending,
        RaisedTimeout: _pending,
    },
    needs=SOURCES,
    uses=("config", STACKS, "recorder"),
    wants=(STACKS,),
    history=(WireCall, LoggedCall),
    order=lambda row: (0, row.time) if row.outcome == "pending" else (1, -row.time),
    empty="No call seen yet.",
    tone=_call_tone,
    related=_call_relations,
)


def coverage(node: Node) -> str:
    return backend_of(node).rpc_coverage(node)
