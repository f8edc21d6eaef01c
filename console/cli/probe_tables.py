"""A probe's result, and two results side by side, as lines of text."""

from neutop.commands.probe import results
from neutop.commands.probe.results import Result, Summary
from neutop.console.cli import output
from neutop.node.engine.rows import Column


def setting(result: Result) -> str:
    through = "the API" if result.through == "api" else result.through
    return f"on {result.host} through {through}, {result.ports} at a time"


def _time(title: str) -> Column:
    return Column(title, "", "{:.3f}".format, number=True)


def _number(title: str) -> Column:
    return Column(title, "", number=True)


def table(result: Result) -> list[str]:
    times = map(_time, ("min", "median", "90%", "99%", "max", "mean", "total"))
    columns = Column("phase", ""), *times, _number("count"), _number("failed")
    return output.as_table(dict(zip(Summary._fields, columns, strict=True)), result.table())


def comparison(before: Result, after: Result) -> list[str]:
    runs = [{row.phase: row for row in each.table()} for each in (before, after)]
    rows = []
    for phase in sorted(runs[0] | runs[1], key=results.ITERATION.__eq__):
        pair, cells = [each.get(phase) for each in runs], list[object]()
        for figure in "median", "p90":
            old, new = (row and getattr(row, figure) for row in pair)
            cells += old, new, f"{new / old - 1:+.0%}" if old and new is not None else None
        rows.append((phase, *cells, *(row and f"{row.failed}/{row.runs}" for row in pair)))
    columns = [Column("phase", "")]
    for title in "median", "90%":
        columns += _time(title), _time("after"), _number("change")
    columns += _number("failed"), _number("after")
    lines = [f"Before: {setting(before)}", f"After:  {setting(after)}"]
    if (before.through, before.ports) != (after.through, after.ports):
        lines.append("Note: the two runs did not measure the same thing.")
    return [*lines, *output.as_table(dict(zip("abcdefghi", columns, strict=True)), rows)]
