"""Parses what ovs-vswitchd says about its datapaths on its control socket."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from neutop.node.clients.netlink.conntrack import Tracked

_REVALIDATION = re.compile(
    r"^(\w+@\S+):\n +flows *: \(current \d+\).*\(limit (\d+)\)\n"
    r"(?: .+\n)*? +dump duration *: (\d+)ms",
    re.M,
)
_LOOKUPS = re.compile(r"lookups: hit:(\d+) missed:(\d+) lost:(\d+)\n +flows: (\d+)")
_PORT = re.compile(r"^ +port (\d+): (\S+)", re.M)
_COUNTER = re.compile(r"^(\w*drop\w*|upcall_flow_limit_\w+) .* total: (\d+)$", re.M)
_PMD = re.compile(
    r"^pmd thread numa_id \d+ core_id (\d+):\n(?: .*\n)*?"
    r" +idle cycles: (\d+).*\n +processing cycles: (\d+)",
    re.M,
)
_IN_PORT = re.compile(r"\bin_port\((\d+)\)")
_TRACKED = re.compile(
    r"(\w+),orig=\(src=([^,]+),dst=([^,)]+)(?:,sport=\d+,dport=(\d+))?[^)]*\),"
    r"reply=\(src=([^,]+),[^)]*\)(?:.*?,zone=(\d+))?"
)


class Revalidation(NamedTuple):
    flow_limit: int
    seconds: float


class Lookups(NamedTuple):
    hit: int
    missed: int
    lost: int
    flows: int


def revalidation(text: str) -> dict[str, Revalidation]:
    """The answer to ``upcall/show``, by datapath."""
    found = _REVALIDATION.findall(text)
    return {name: Revalidation(int(limit), int(took) / 1000) for name, limit, took in found}


def lookups(text: str) -> Lookups | None:
    """From the answer to ``dpctl/show DATAPATH``."""
    found = _LOOKUPS.search(text)
    return Lookups(*map(int, found.groups())) if found else None


def port_names(text: str) -> dict[int, str]:
    """From the same answer. These are not OpenFlow's port numbers."""
    return {int(number): name for number, name in _PORT.findall(text)}


def drop_counters(text: str) -> dict[str, int]:
    """From the answer to ``coverage/show``, which leaves out the counters that are 0."""
    return {name: int(total) for name, total in _COUNTER.findall(text)}


def pmd_cycles(text: str) -> dict[str, tuple[int, int]]:
    """The answer to ``dpif-netdev/pmd-stats-show``: each core's idle and processing cycles."""
    return {core: (int(idle), int(busy)) for core, idle, busy in _PMD.findall(text)}


def input_ports(text: str) -> list[int]:
    """The answer to ``dpctl/dump-flows``: the input port of each megaflow."""
    return list(map(int, _IN_PORT.findall(text)))


def tracked(lines: list[str]) -> Iterator[Tracked]:
    """Lines of the answer to ``dpctl/dump-conntrack``. Only TCP shows that it had no reply."""
    for line in lines:
        if found := _TRACKED.match(line):
            protocol, source, destination, port, replier, zone = found.groups()
            unanswered = "state=SYN_SENT" in line
            yield Tracked(
                int(zone or 0), protocol, source, destination, int(port or 0), replier, unanswered
            )
