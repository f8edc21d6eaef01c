"""Parses the replies on the control sockets of OVN's daemons."""

import re
from typing import NamedTuple

from neutop.node.model.ovn import Side
from neutop.node.model.ovn_health import Server, Stopwatch

# The third label is "abort" up to 24.03.
_NODE = re.compile(
    r"^Node: (\S+)\n- recompute: *(\d{1,20})\n- compute: *(\d{1,20})\n"
    r"- (?:abort|cancel): *(\d{1,20})",
    re.M,
)
_TIME = re.compile(r"^ +([^:\n]+): (\d{1,20}(?:\.\d+)?)(?: ([mun])sec)?$", re.M)
_SECONDS = {"m": 1e-3, "u": 1e-6, "n": 1e-9, "": 1}
_TIMES = "Short term average", "Long term average", "95th percentile", "Maximum"


class Runs(NamedTuple):
    recomputes: int
    computes: int
    cancels: int


def parse_engine(text: str) -> dict[str, Runs]:
    """The answer to ``inc-engine/show-stats``, by node."""
    return {name: Runs(*map(int, counts)) for name, *counts in _NODE.findall(text)}


def parse_stopwatches(daemon: str, text: str) -> list[Stopwatch]:
    """The answer to ``stopwatch/show``, without those that never ran."""
    found = []
    for block in text.split("Statistics for '")[1:]:
        values = {name: float(n) * _SECONDS[unit] for name, n, unit in _TIME.findall(block)}
        if (samples := values.get("Total samples")) and values.keys() >= set(_TIMES):
            times = (round(values[name], 6) for name in _TIMES)
            found.append(Stopwatch(daemon, block.partition("'")[0], int(samples), *times))
    return found


def parse_cluster(side: Side, text: str) -> Server:
    """The answer to ``cluster/status``."""
    fields = dict(re.findall(r"^([A-Z][\w ]*): (.*)$", text, re.M))

    def number(name: str) -> int:
        return int(found[0]) if (found := re.fullmatch(r"\d{1,20}", fields.get(name, ""))) else 0

    addresses = dict(re.findall(r"^ +(\w+) \(\w+ at (\S+)\)", text, re.M))
    own = re.search(r"^Server ID: (\w+)", text, re.M)
    leader, status = fields.get("Leader", "unknown"), fields.get("Status", "unknown")
    leader = own[1] if own and leader == "self" else leader
    problem = status if status != "cluster member" else "no leader" if leader == "unknown" else None
    election = re.search(r"^Last Election started .*reason: (\S+)", text, re.M)
    return Server(
        side,
        None,
        fields.get("Role"),
        problem,
        number("Term"),
        None if leader == "unknown" else addresses.get(leader, leader),
        drops=number("Disconnections"),
        backlog=number("Entries not yet committed") + number("Entries not yet applied"),
        election=election[1] if election else None,
    )
