"""``neutop probe``, and ``probe show`` and ``probe compare`` for saved runs."""

import argparse
import contextlib
import sys

from neutop.commands.probe import results
from neutop.commands.probe.results import Result, Summary
from neutop.console.cli import output
from neutop.console.cli.numbers import count, seconds
from neutop.console.cli.operate import carry_out
from neutop.console.context import Context
from neutop.node.errors import BadInput
from neutop.node.views.view import Column

_EXAMPLES = """examples:
  neutop probe                                20 ports, one after another
  neutop probe --ports 10 --save before.json  ten at a time, and keep the result
  neutop probe show before.json               its table again
  neutop probe compare before.json after.json
"""
_FILES = {None: 0, "show": 1, "compare": 2}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "neutop probe [--iterations N] [--ports N] [--save FILE] [OPTION...]\n"
        "       neutop probe show FILE | compare BEFORE AFTER"
    )
    parser.epilog = f"{_EXAMPLES}\n{parser.epilog}"
    add = parser.add_argument
    add("action", nargs="?", choices=["show", "compare"], help="leave it out to measure")
    add("files", nargs="*", default=[], metavar="FILE", help="saved runs")
    add("--iterations", type=count, default=20, metavar="N", help="how many (20)")
    add("--ports", type=count, default=1, metavar="N", help="in each iteration (1)")
    add("--timeout", type=seconds, default=30, metavar="S", help="a phase fails after this (30)")
    add("--through", choices=["northbound", "api"], help="who makes the ports (OVN, if known)")
    add("--save", metavar="FILE", help="keep the result, as JSON")
    add("--json", action="store_true", help="print that JSON in place of the table")


def run(arguments: argparse.Namespace, context: Context) -> int:
    if len(arguments.files) != _FILES[arguments.action]:
        raise BadInput("probe show takes one saved run, and probe compare takes two")
    if arguments.action and (arguments.save or (arguments.json and arguments.action == "compare")):
        raise BadInput(
            f"probe {arguments.action} has no {'--save' if arguments.save else '--json'}"
        )
    saved = [results.load(path) for path in arguments.files]
    if arguments.action == "compare":
        output.say(*_comparison(*saved))
        return 0
    result, status = (saved[0], 0) if saved else _measure(arguments, context)
    if result.measurements and arguments.json:
        print(result.as_json())
    elif result.measurements:
        output.say(*[""] * (not saved), f"Seconds, {_setting(result)}:", *_table(result))
    return status


def _measure(arguments: argparse.Namespace, context: Context) -> tuple[Result, int]:
    from neutop.commands.probe import operation

    request = operation.Request(
        arguments.iterations, arguments.ports, arguments.timeout, arguments.through, arguments.save
    )
    plan, result = operation.plan(context.discovery, request)
    with contextlib.redirect_stdout(sys.stderr if arguments.json else sys.stdout):
        return result, carry_out(plan, context)


def _setting(result: Result) -> str:
    through = "the API" if result.through == "api" else result.through
    return f"on {result.host} through {through}, {result.ports} at a time"


def _time(title: str) -> Column:
    return Column(title, "", "{:.3f}".format, number=True)


def _number(title: str) -> Column:
    return Column(title, "", number=True)


def _table(result: Result) -> list[str]:
    times = map(_time, ("min", "median", "90%", "99%", "max", "mean", "total"))
    columns = Column("phase", ""), *times, _number("count"), _number("failed")
    return output.as_table(dict(zip(Summary._fields, columns, strict=True)), result.table())


def _comparison(before: Result, after: Result) -> list[str]:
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
    lines = [f"Before: {_setting(before)}", f"After:  {_setting(after)}"]
    if (before.through, before.ports) != (after.through, after.ports):
        lines.append("Note: the two runs did not measure the same thing.")
    return [*lines, *output.as_table(dict(zip("abcdefghi", columns, strict=True)), rows)]
