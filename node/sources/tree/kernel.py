"""Namespaces, links and neighbours, from what ``ip`` printed for a sosreport."""

import re
from collections import defaultdict
from collections.abc import Iterator

from neutop.node.common.debug_log import ignored
from neutop.node.model import Change
from neutop.node.model.kernel import (
    HOST,
    Conntrack,
    Link,
    Listeners,
    Neighbour,
    NeighbourTable,
    canonical_ip,
)
from neutop.node.sources.tree.files import Tree

DIRECTORY = "/sos_commands/networking"
# sos names a file after its command, with _ for each run of characters that are not plain.
_COMMAND = re.compile(
    r"(?:ip_netns_exec_(.+?)_)?"
    r"(?:ip(?:_-[sd46])*_(neigh|address)(?:_show)?|netstat_(?:-[WT]_)?-neopa|ss_-peaonmi)"
)
_NEIGHBOUR = re.compile(r"(\S+) dev (\S+)(?: +lladdr (\S+))?(.*)")
_STATE = re.compile(r"INCOMPLETE|REACHABLE|STALE|DELAY|PROBE|FAILED|PERMANENT")
_LINK = re.compile(r"^\d+: ([^\s@]+)(?:@\S+)?: <\S*> mtu (\d{1,10})\b(.*)((?:\n +.*)*)", re.M)
_LISTENER = re.compile(r"^tcp6? +(?=.*LISTEN)(?:LISTEN +)?\d+ +\d+ +\S*:(\d{1,5}) ", re.M)
_TABLES = ("IPv4", "arp_cache"), ("IPv6", "ndisc_cache")


def outputs(tree: Tree) -> dict[str, dict[str, list[str]]]:
    """Every namespace that the report knows of, with the files that it has of each command."""
    listed = re.findall(r"^(\S+)(?: \(id: \d+\))?$", tree.text(f"{DIRECTORY}/ip_netns") or "", re.M)
    names = {re.sub(r"[^\w.-]+", "_", name): name for name in listed}
    found: dict[str, dict[str, list[str]]] = {name: defaultdict(list) for name in listed}
    below = (f"{DIRECTORY}/namespaces/{name}" for name in tree.names(f"{DIRECTORY}/namespaces"))
    for directory in DIRECTORY, *below:
        for name in tree.names(directory):
            if (command := _COMMAND.fullmatch(name)) and tree.file(f"{directory}/{name}"):
                namespace = names.get(command[1]) or command[1] or HOST
                files = found.setdefault(namespace, defaultdict(list))
                files[command[2] or "sockets"].append(f"{directory}/{name}")
    return found


def neighbours(namespace: str, text: str) -> tuple[list[Neighbour], list[str]]:
    """The entries, and the other lines: sos saves a command's errors with its output."""
    entries, invalid = [], []
    for line in filter(str.strip, text.split("\n")):
        try:
            if not (found := _NEIGHBOUR.match(line)):
                raise ValueError(line)
            ip = canonical_ip(found[1])
            if state := _STATE.search(found[4]):
                entries.append(Neighbour(namespace, found[2], ip, found[3], state[0]))
        except (OSError, ValueError):
            invalid.append(line)
    return entries, invalid


def links(namespace: str, text: str) -> Iterator[Link]:
    for name, mtu, flags, details in _LINK.findall(text):
        state = re.search(r" state (\w+)", flags)
        mac = re.search(r"link/\S+ ([\da-f:]+)\s", details + "\n")
        pairs = re.findall(r"^ +inet6? ([\da-f:.]+)(?: peer [\da-f:.]+)?(/\d+)", details, re.M)
        addresses = tuple(sorted({ip + prefix for ip, prefix in pairs}))
        mac_address, link_state = mac[1] if mac else None, state[1] if state else "UNKNOWN"
        yield Link(namespace, name, mac_address, link_state, int(mtu), addresses)


def listeners(namespace: str, text: str) -> list[Listeners]:
    """From netstat or ss. Without their heading, the command failed."""
    if "Recv-Q" not in text:
        return []
    return [Listeners(namespace, frozenset(map(int, _LISTENER.findall(text))))]


def tables(tree: Tree) -> Iterator[Change]:
    """From the report's copy of /proc."""

    def number(path: str) -> int:
        return int(tree.text(f"/proc/sys/net/{path}") or "")

    with ignored(OSError, ValueError):
        yield Conntrack(*(number(f"netfilter/nf_conntrack_{name}") for name in ("count", "max")))
    for family, name in _TABLES:
        with ignored(OSError, ValueError, IndexError):
            head, *cpus = map(str.split, (tree.text(f"/proc/net/stat/{name}") or "").splitlines())
            overflows = sum(int(cpu[head.index("table_fulls")], 16) for cpu in cpus)
            limit = number(f"{family.lower()}/neigh/default/gc_thresh3")
            yield NeighbourTable(family, int(cpus[0][0], 16), limit, overflows)
