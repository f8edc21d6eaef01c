"""What a change cost ovn-northd, from its counters before and after."""

from contextlib import closing

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.unixctl import open_control
from neutop.node.common.deadline import Deadline
from neutop.node.common.errors import Unavailable
from neutop.node.sources.ovn.control import Runs, parse_engine

_DAEMON = "ovn-northd"
_ALWAYS = "northd", "lflow"
# Most other nodes have no handlers, and count a cheap recompute at each run.
_COSTLY = *_ALWAYS, "lb_data", "lr_nat", "lr_stateful", "ls_stateful", "sync_to_sb_lb"

Counters = dict[str, Runs] | str
"""Or why there are none."""


def counters(discovery: Discovery, timeout: float) -> Counters:
    try:
        with closing(open_control(discovery, _DAEMON)) as control:
            status = control.call("status", deadline=Deadline(timeout)).split()[-1]
            if status != "active":
                return f"the {_DAEMON} on this node is {status}, not active"
            return parse_engine(control.call("inc-engine/show-stats", deadline=Deadline(timeout)))
    except Unavailable as problem:
        return problem.reason


def between(before: Counters, after: Counters) -> str:
    if isinstance(before, str) or isinstance(after, str):
        return f"recomputes unknown ({before if isinstance(before, str) else after})"
    rises = {n: after[n].recomputes - runs.recomputes for n, runs in before.items() if n in after}
    if any(rise < 0 for rise in rises.values()):
        return f"recomputes unknown ({_DAEMON} was restarted, or its counters were cleared)"
    if all(before.get(node) == after.get(node) for node in _COSTLY):
        return f"recomputes unknown (the {_DAEMON} on this node did not see the change)"
    shown = [node for node in _COSTLY if node in rises and (rises[node] or node in _ALWAYS)]
    return "recomputes: " + ", ".join(f"{node} {rises[node]}" for node in shown)
