"""Which daemons run and which are stopped, from /proc or from a copy of the output of ``ps``."""

from collections.abc import Iterable
from typing import NamedTuple

from neutop.node.clients.names import caller_name
from neutop.node.clients.processes.commands import daemon_in
from neutop.node.clients.processes.process import read
from neutop.node.clients.processes.service import Service
from neutop.node.model.agents import Agents


class Listed(NamedTuple):
    name: str
    pid: int
    state: str
    """The kernel's letter."""


def state_of(pid: int) -> str:
    """Empty if it has ended."""
    return read(f"/proc/{pid}/stat").rpartition(") ")[2][:1]


def agents_of(services: Iterable[Service]) -> Agents:
    return _agents([Listed(s.name, pid, state_of(pid)) for s in services for pid in s.pids])


def daemons_in_ps(text: str) -> list[Listed]:
    """From the output of ``ps aux``."""
    rows = [row for row in _rows(text) if row[1].isdecimal()]
    named = ((daemon_in(row[10].lstrip("|\\_ ")), row) for row in rows)
    return [Listed(name, int(row[1][:10]), row[7][0]) for name, row in named if name]


def agents_in_ps(text: str) -> Agents | None:
    """None unless the output is complete, and so lists process 1."""
    return _agents(daemons_in_ps(text)) if any(row[1] == "1" for row in _rows(text)) else None


def _rows(text: str) -> list[list[str]]:
    heading, *rows = (line.split(None, 10) for line in text.split("\n"))
    return [row for row in rows if len(row) == 11] if heading[7:8] == ["STAT"] else []


def _agents(listed: list[Listed]) -> Agents:
    states = [(caller_name(each.name), each.state) for each in listed]
    running = frozenset(name for name, state in states if state not in ("", "Z", "X"))
    return Agents(running, frozenset(name for name, state in states if state == "T"))
