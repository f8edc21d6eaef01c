"""Makes one finding of the same finding on many nodes."""

import re
from collections.abc import Hashable, Iterable
from typing import Any

Row = dict[str, Any]
"""A row of the findings view, with its ``node``."""

SEVERITIES = "critical", "warning", "info"
_SHARED_BY_CODE = {
    "the broker": "broker-lost broker-reconnects reply-queue-lost",
    "the Neutron server, with its database and broker": "rpc-slow rpc-timeout agent-resync",
    "the Neutron server, and Nova's API": "nova-not-told",
    "the database": "database-slow",
    "ovn-northd": "ovn-northd-lag",
    "OVN's databases": "ovn-cluster-unsound ovn-chassis-stale ovn-chassis-lag ovn-not-installed",
    "the time service": "clock-stepped",
}
_SHARED = {code: what for what, codes in _SHARED_BY_CODE.items() for code in codes.split()}
_SHARED_SOURCES = {
    "api": "Neutron's API",
    "ovn-nb": "OVN's northbound database",
    "ovn-sb": "OVN's southbound database",
}
_VARIES = re.compile(r"\b[0-9a-f]{8}[-0-9a-f]*\b|\d[\d.,:]*(?: ?(?:ms|s|min|h|d)\b)?|s\b")
_MOST_EVIDENCE = 20


def _shared(row: Row) -> str | None:
    if row["code"] == "source-stale":
        return _SHARED_SOURCES.get(row["subject"])
    return _SHARED.get(row["code"])


def _identity(row: Row) -> Hashable:
    """What has ended is never the same as what goes on. A remedy that is a command is for one
    node's router or trunk, so it must stay in a row of its own."""
    is_over = row["severity"] == "info"
    if shared := _shared(row):
        return row["code"], is_over, shared
    command = row["cure"] if (row["cure"] or "").startswith("neutop ") else ""
    subject = re.sub(r"^\d[\d,]* ", "", row["subject"])
    return row["code"], is_over, subject, _VARIES.sub("", row["summary"]), command


def merge(rows: Iterable[Row]) -> list[Row]:
    """Each row gets ``nodes`` and ``shared``."""
    groups: dict[Hashable, list[Row]] = {}
    for row in rows:
        groups.setdefault(_identity(row), []).append(row)
    merged = []
    for group in groups.values():
        nodes = tuple(dict.fromkeys(row["node"] for row in group))
        if len(nodes) > 1:
            merged.append(_joined(group, nodes))
        else:
            merged += [{**row, "nodes": nodes, "shared": None} for row in group]
    return merged


def _joined(group: list[Row], nodes: tuple[str, ...]) -> Row:
    worst = min(group, key=lambda row: (SEVERITIES.index(row["severity"]), row["since"]))
    shared, summary, cure = _shared(worst), worst["summary"], worst["cure"]
    if any((row["subject"], row["summary"]) != (worst["subject"], summary) for row in group):
        summary = f"on {worst['node']}: {summary}"
    if shared:
        summary = f"{len(nodes)} nodes share {shared}; {summary}"
        cure = f"Look first at what these nodes share: {shared}. {cure or ''}".strip()
    evidence = [f"{row['node']}: {row['subject']}: {row['summary']}" for row in group]
    if len(evidence) > _MOST_EVIDENCE:
        evidence[_MOST_EVIDENCE:] = [f"and {len(evidence) - _MOST_EVIDENCE} more"]
    return {
        **worst,
        "node": ",".join(nodes),
        "nodes": nodes,
        "shared": shared,
        "summary": summary,
        "since": min(row["since"] for row in group),
        "cure": cure,
        "evidence": (*evidence, *(f"{worst['node']}: {line}" for line in worst["evidence"])),
    }
