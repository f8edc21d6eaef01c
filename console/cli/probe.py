"""``neutop probe``, and ``probe show`` and ``probe compare`` for saved runs."""

import argparse
import contextlib
import sys

from neutop.commands.probe import results
from neutop.commands.probe.results import Result
from neutop.console.cli import output, probe_tables
from neutop.console.cli.numbers import count, seconds
from neutop.console.cli.operate import carry_out
from neutop.console.context import Context
from neutop.node.common.errors import BadInput

EXAMPLES = """examples:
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
        flag = "--save" if arguments.save else "--json"
        raise BadInput(f"probe {arguments.action} has no {flag}")
    saved = [results.load(path) for path in arguments.files]
    if arguments.action == "compare":
        output.say(*probe_tables.comparison(*saved))
        return 0
    result, status = (saved[0], 0) if saved else _measure(arguments, context)
    if result.measurements and arguments.json:
        print(result.as_json())
    elif result.measurements:
        if not saved:
            print()
        output.say(f"Seconds, {probe_tables.setting(result)}:", *probe_tables.table(result))
    return status


def _measure(arguments: argparse.Namespace, context: Context) -> tuple[Result, int]:
    from neutop.commands.probe import operation

    request = operation.Request(
        arguments.iterations, arguments.ports, arguments.timeout, arguments.through, arguments.save
    )
    plan, result = operation.plan(context.discovery, request)
    with contextlib.redirect_stdout(sys.stderr if arguments.json else sys.stdout):
        return result, carry_out(plan, context)
