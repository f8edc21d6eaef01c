"""Reads what ovn-northd and ovn-controller tell of themselves. It resets no counter."""

import os
import re
from typing import NamedTuple

from neutop.node.clients.ovsdb.connection import Connection
from neutop.node.clients.ovsdb.servers import run_directory
from neutop.node.common.errors import Unavailable
from neutop.node.model.ovn import Server, Side, Stopwatch
from neutop.node.sources.ovn.presence import sockets_of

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


def open_control(daemon: str) -> Connection:
    """A daemon that was killed leaves its socket behind, so each is tried, the newest first."""
    pattern = f"{run_directory()}/{daemon}.*ctl"
    denied = False
    for path in sorted(sockets_of(daemon), key=_made, reverse=True):
        try:
            return Connection(f"unix:{path}")
        except OSError as error:
            denied |= isinstance(error, PermissionError)
    if denied:
        raise Unavailable(f"{pattern}: permission denied", "Run neutop with sudo.", denied=True)
    remedy = "If it runs here, set OVN_RUNDIR to the directory of its socket."
    raise Unavailable(f"{daemon} does not run on this node", remedy, tried=[pattern])


def _made(path: str) -> float:
    try:
        return os.stat(path).st_mtime
    except OSError:
        return 0


def parse_engine(text: str) -> dict[str, Runs]:
    """The answer to ``inc-engine/show-stats``, by node."""
    return {name: Runs(*map(int, counts)) for name, *counts in _NODE.findall(text)}


def parse_stopwatches(daemon: str, text: str) -> list[Stopwatch]:
    """The answer to ``stopwatch/show``, less those that never ran."""
    found = []
    for block in text.split("Statistics for '")[1:]:
        values = {name: float(n) * _SECONDS[unit] for name, n, unit in _TIME.findall(block)}
        if (samples := values.get("Total samples")) and values.keys() >= set(_TIMES):
            times = (round(values[name], 6) for name in _TIMES)
            found.append(Stopwatch(daemon, block.partition("'")[0], int(samples), *times))
    return found


def parse_cluster(side: Side, text: str) -> Server:
    """The answer to ``cluster/status``."""
    said = dict(re.findall(r"^([A-Z][\w ]*): (.*)$", text, re.M))

    def number(name: str) -> int:
        return int(found[0]) if (found := re.fullmatch(r"\d{1,20}", said.get(name, ""))) else 0

    addresses = dict(re.findall(r"^ +(\w+) \(\w+ at (\S+)\)", text, re.M))
    own = re.search(r"^Server ID: (\w+)", text, re.M)
    leader, status = said.get("Leader", "unknown"), said.get("Status", "unknown")
    leader = own[1] if own and leader == "self" else leader
    problem = status if status != "cluster member" else "no leader" if leader == "unknown" else None
    election = re.search(r"^Last Election started .*reason: (\S+)", text, re.M)
    return Server(
        side,
        None,
        said.get("Role"),
        problem,
        number("Term"),
        None if leader == "unknown" else addresses.get(leader, leader),
        drops=number("Disconnections"),
        backlog=number("Entries not yet committed") + number("Entries not yet applied"),
        election=election[1] if election else None,
    )
