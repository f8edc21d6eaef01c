"""``neutop show VIEW`` on several nodes."""

import os
import shutil
import sys
import time
from collections.abc import Callable
from typing import Any, NoReturn

from neutop.console.cli import output, show
from neutop.console.cli.nodes import tables
from neutop.console.cli.nodes.reports import Reports
from neutop.console.cli.nodes.request import Request
from neutop.node.common.errors import BadInput
from neutop.node.remote.fleet import Fleet
from neutop.node.views.listing import natural
from neutop.widgets.text import printable

_WAITS = 3
"""How many times `show` can wait for its timeout on a node."""


def run(request: Request) -> int:
    arguments = request.arguments
    if arguments.view is None:
        raise BadInput("name a view; `neutop show` lists them, and `nodes` lists the nodes")
    with Fleet(request.hosts, request.access) as fleet:
        merged = Merged(request, fleet)
        if arguments.columns:
            output.say(*(f"{key:16} {column.help}" for key, column in merged.columns.items()))
            return 0
        if arguments.watch:
            merged.watch()
        return merged.once()


class Merged:
    def __init__(self, request: Request, fleet: Fleet) -> None:
        arguments = self._arguments = request.arguments
        self._name, self._sort, self._fleet = arguments.view, arguments.sort, fleet
        self._is_nodes = self._name == "nodes"
        arguments.view, arguments.sort = "findings" if self._is_nodes else self._name, None
        view = self._view = show.chosen_view(arguments)
        self.columns = tables.NODE_COLUMNS if self._is_nodes else tables.columns_of(view)
        if self._sort and self._sort not in self.columns:
            raise BadInput(f"cannot sort by {self._sort}; the keys are {', '.join(self.columns)}")
        if self._is_nodes and arguments.filter:
            raise BadInput("the list of nodes has no --filter; choose them with --limit")
        others, self._keep = _split_filter(arguments.filter)
        words = ["show", view.name, "--json", f"--filter={others}", *request.shared_words]
        for flag in "timeout", "patience", "listen", "interval", "fail_on":
            if (value := getattr(arguments, flag)) is not None:
                words.append(f"--{flag.replace('_', '-')}={value}")
        self._reports = Reports(fleet, view, [*words, "--watch"] if arguments.watch else words)

    def once(self) -> int:
        arguments, fleet, reports = self._arguments, self._fleet, self._reports
        waits = arguments.patience if self._view.name == "findings" else 0
        reports.collect(_WAITS * fleet.access.timeout + waits + (arguments.listen or 0))
        self._print(self._table())
        nodes_of: dict[str, list[str]] = {}
        for name in filter(reports.latest.__contains__, fleet.hosts):
            for line in reports.latest[name].warnings:
                nodes_of.setdefault(line, []).append(name)
        shown = tables.columns_of(self._view)["node"].text
        output.complain(*(f"{shown(','.join(names))}: {line}" for line, names in nodes_of.items()))
        output.complain(*fleet.missing())
        statuses = {it.status for name, it in reports.latest.items() if self._keep(name)}
        return 3 if fleet.failures else 1 if 1 in statuses else 3 if any(statuses) else 0

    def watch(self) -> NoReturn:
        arguments, reports, printed = self._arguments, self._reports, None
        redraws = sys.stdout.isatty() and not (arguments.json or arguments.csv)
        if not redraws:
            reports.on_warning = lambda name, text: output.complain(f"{name}: {text}")
        reports.follow()
        while True:
            reports.changed.wait()
            reports.changed.clear()
            table, missing = self._table(), self._missing()
            if (table.rows, missing) != printed:
                if redraws:
                    self._redraw(table, missing)
                else:
                    self._print(table)
                    output.complain(*(it for it in missing if not printed or it not in printed[1]))
                sys.stdout.flush()
                printed = table.rows, missing
            time.sleep(max(arguments.interval, 0.05))

    def _missing(self) -> list[str]:
        fleet, latest = self._fleet, self._reports.latest
        waiting = [it for it in fleet.hosts if it not in latest and it not in fleet.failures]
        late = [f"no answer yet from {', '.join(waiting)}"] if waiting else []
        return fleet.missing() + late

    def _table(self) -> tables.Table:
        reports, key = self._reports, self._sort
        table = (
            tables.nodes(reports)
            if self._is_nodes
            else tables.merged(reports, self._view, self._keep)
        )
        if key:
            table.rows.sort(key=lambda row: natural(row[key]))
        if self._arguments.reverse:
            table.rows.reverse()
            table.rows.sort(key=lambda row: bool(key) and row[key] is None)  # Blanks stay last.
        return table

    def _print(self, table: tables.Table) -> None:
        reports = self._reports.in_order()
        if self._arguments.json:
            sources = [source for report in reports for source in report.sources]
            gaps = [*self._missing(), *(it for report in reports for it in report.incomplete)]
            rows = ({key: row[key] for key in table.columns} for row in table.rows)
            nodes = self._fleet.records(self._reports.latest)
            output.print_records(self._name, rows, sources, gaps, nodes=nodes)
        elif self._arguments.csv:
            print(output.as_csv([list(table.columns), *table.values()]), end="")
        elif table.rows:
            width = os.get_terminal_size().columns if sys.stdout.isatty() else None
            print("\n".join(output.as_table(table.columns, table.values(), width)))
        elif answered := sum(report.status != 3 for report in reports):
            empty = "No row passes the filter." if self._arguments.filter else self._view.empty
            output.say(f"{empty} ({answered} of {len(self._fleet.hosts)} nodes)")

    def _redraw(self, table: tables.Table, missing: list[str]) -> None:
        width, height = shutil.get_terminal_size()
        reports = self._reports.in_order()
        gaps = output.incomplete_lines(it for report in reports for it in report.incomplete)
        title = f"{self._name}: {len(table.rows)} rows, {len(reports)} of {len(self._fleet.hosts)}"
        head = [f"{title} nodes", *map(printable, [*missing, *gaps][: height // 3]), ""]
        rows = table.values()[: max(height - len(head) - 2, 1)]
        lines = head + output.as_table(table.columns, rows, width)
        print("\x1b[H" + "".join(f"{line[: width - 1]}\x1b[K\n" for line in lines), end="\x1b[J")


def _split_filter(text: str) -> tuple[str, Callable[[str], bool]]:
    """The words for the nodes, and a test of a node's name for those that begin with node=."""
    others: list[str] = []
    terms: list[tuple[bool, Any]] = []
    for word in text.split():
        key, _, names = word.lower().partition("=")
        if key in ("node", "!node") and names:
            terms.append((key == "node", names.split("|")))
        else:
            others.append(word)
    return " ".join(others), lambda name: all((name.lower() in n) == want for want, n in terms)
