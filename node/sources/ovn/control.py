"""Reads what ovn-northd and ovn-controller tell of themselves. It resets no counter."""

import os
import re
from contextlib import closing
from glob import escape, glob
from typing import NamedTuple

from neutop.node.errors import Unavailable
from neutop.node.sources.ovn.servers import run_directory
from neutop.node.sources.ovsdb import query
from neutop.node.sources.ovsdb.connection import Connection

# The third label is "abort" up to 24.03.
_NODE = re.compile(
    r"^Node: (\S+)\n- recompute: *(\d+)\n- compute: *(\d+)\n- (?:abort|cancel): *(\d+)", re.M
)


class Runs(NamedTuple):
    recomputes: int
    computes: int
    cancels: int


def open_control(daemon: str) -> Connection:
    """A daemon that was killed leaves its socket behind, so each is tried, the newest first."""
    pattern = f"{escape(run_directory())}/{daemon}*.ctl"
    denied = False
    for path in sorted(glob(pattern), key=_made, reverse=True):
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


def engine_runs(daemon: str, timeout: float = 5) -> dict[str, Runs]:
    with closing(open_control(daemon)) as control:
        return parse_engine(query.call(control, "inc-engine/show-stats", timeout=timeout))
