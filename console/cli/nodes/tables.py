"""The tables of several nodes: a view's rows merged, and the list of the nodes themselves."""

from collections.abc import Callable
from typing import Any, NamedTuple

from neutop.console.cli.nodes.reports import Report, Reports
from neutop.node.engine.rows import Column, count
from neutop.node.remote import findings
from neutop.node.views.listing import natural
from neutop.node.views.view import View

Row = dict[str, Any]
_NAMES_SHOWN = 2
_SEES_THE_NODE = "ovsdb", "logs", "ovn-nb", "ovn-sb"
_ANSWERED = "critical", "warning", "unknown", "starting", "ok"


def _some_names(names: str) -> str:
    each = names.split(",")
    return names if len(each) <= _NAMES_SHOWN else f"{each[0]} and {len(each) - 1} more"


_NODE = Column("Node", "The node; for a finding on several, their names with commas", _some_names)
_OF_FINDINGS = {
    "nodes": Column("", "Each node that has this finding"),
    "shared": Column("", "What these nodes share, if that is a likely cause"),
}
NODE_COLUMNS = {
    "node": Column("Node", "Its name, as it was given"),
    "state": Column("State", "ok, warning, critical, unknown, or why it gave no answer"),
    "critical": count("Critical", "How many of its findings are critical", drop=2),
    "warning": count("Warning", "How many are warnings", drop=2),
    "summary": Column("Worst finding", "Or why it gave no answer"),
}


class Table(NamedTuple):
    columns: dict[str, Column]
    rows: list[Row]

    def values(self) -> list[list[Any]]:
        return [[row[key] for key in self.columns] for row in self.rows]


def columns_of(view: View[Any]) -> dict[str, Column]:
    return {"node": _NODE, **view.columns, **(_OF_FINDINGS if view.name == "findings" else {})}


def merged(reports: Reports, view: View[Any], keep: Callable[[str], bool] = bool) -> Table:
    """Node by node, each in the view's own order. Findings are merged, and the worst is first."""
    rows = [row for report in reports.in_order() for row in report.rows if keep(row["node"])]
    if view.name == "findings":
        rows = sorted(findings.merge(rows), key=_worst_finding)
    return Table(columns_of(view), rows)


def _worst_finding(row: Row) -> tuple[Any, ...]:
    rank = findings.SEVERITIES.index(row["severity"])
    return rank, -len(row["nodes"]), row["code"], natural(row["node"]), row["subject"]


def nodes(reports: Reports) -> Table:
    """For reports of the findings. The worst is first."""
    rows = []
    for name in reports.fleet.hosts:
        row: Row = {"node": name, "state": "starting", "critical": None, "warning": None}
        if why := reports.fleet.failures.get(name):
            row |= {"state": why.state, "summary": str(why)}
        else:
            row |= _of_report(report) if (report := reports.latest.get(name)) else {"summary": ""}
        rows.append(row)
    return Table(NODE_COLUMNS, sorted(rows, key=_worst_node))


def _of_report(report: Report) -> Row:
    severities = [row["severity"] for row in report.rows]
    counts = {name: severities.count(name) for name in ("critical", "warning")}
    states = {source["name"]: source["state"] for source in report.sources}
    if worst := next((name for name, number in counts.items() if number), None):
        first = report.rows[severities.index(worst)]
        return {**counts, "state": worst, "summary": f"{first['subject']}: {first['summary']}"}
    if "starting" in states.values():
        return {"summary": ""}
    is_seen = any(states.get(name) == "live" for name in _SEES_THE_NODE)
    if not is_seen or "denied" in (states.get("ovsdb"), states.get("logs")):
        return {"state": "unknown", "summary": "its switch or its logs cannot be read"}
    return {**counts, "state": "ok", "summary": next(iter(report.incomplete), "")}


def _worst_node(row: Row) -> tuple[Any, ...]:
    rank = _ANSWERED.index(row["state"]) if row["state"] in _ANSWERED else -1
    return rank, -(row["critical"] or 0), -(row["warning"] or 0), natural(row["node"])
