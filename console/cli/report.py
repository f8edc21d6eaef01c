"""``neutop report``."""

import argparse
import sys
import time

from neutop.commands.checks.board import Board
from neutop.commands.jobs.runner import Runner
from neutop.console.cli import output
from neutop.console.cli.numbers import add_timeout, delay, number
from neutop.console.context import Context
from neutop.console.report import content, html, markdown
from neutop.console.report.blocks import SIGNATURE
from neutop.node.common import units
from neutop.node.common.errors import BadInput
from neutop.node.common.outfile import Outfile
from neutop.node.engine.tables import Engine
from neutop.node.feed.feed import Feed
from neutop.node.model.checks import CheckResult
from neutop.node.model.stacks import STACKS
from neutop.node.redact import Redactor

_LISTEN = 5.0
EPILOG = """examples:
  neutop report node.html                     this node, now
  neutop report --markdown --redact           to paste into a public ticket
  neutop report night.html --replay night.neutop --at 03:12
  neutop report case.md --root sosreport-cmp-7.tar.xz

exit status: 0 if the report was written, whatever it says; 2 bad input
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "neutop report [FILE] [--markdown] [--redact] [OPTION...]"
    add = parser.add_argument
    add("file", nargs="?", default="-", metavar="FILE", help="leave it out for standard output")
    add("--markdown", action="store_true", help="instead of HTML; a FILE.md implies it")
    add("--redact", action="store_true", help="replace names, addresses and MACs")
    boots = number(int, lambda n: 0 <= n <= 1000, "a whole number from 0 to 1000")
    add("--boots", type=boots, default=5, metavar="N", help="draw this many of the slowest (5)")
    about = "passive, the default, leaves out those that make scratch bridges and namespaces"
    add("--checks", choices=["passive", "all", "none"], help=about)
    add("--listen", type=delay, metavar="S", help=f"first collect RPC calls ({_LISTEN:g})")
    add_timeout(parser, 30)


def run(arguments: argparse.Namespace, context: Context) -> int:
    options = context.options
    as_markdown = arguments.markdown or arguments.file.lower().endswith((".md", ".markdown"))
    if arguments.file == "-" and not as_markdown and sys.stdout.isatty():
        raise BadInput("name a file for the page, as in `neutop report node.html`, or --markdown")
    if context.elsewhere and arguments.checks in ("passive", "all"):
        raise BadInput("checks run on the live node only; leave --checks out")
    file = None if arguments.file == "-" else Outfile(arguments.file, 0o600, (SIGNATURE,))
    # Named files are often another host's, and checks of this one would then mislead.
    named = bool(options.logs) or options.names_a_database_file
    if context.replay:
        origin = "from a recording"
    elif options.root:
        origin = "from a copied tree"
    elif named:
        origin = "from named files, and for the rest from the live node"
    else:
        origin = "from the live node"
    is_live = not (named or context.elsewhere)
    # A feed that is read only once does not limit the rate of its requests.
    once = bool(context.elsewhere) or not arguments.listen
    with context.feed(once=once, diagnose=True) as feed:
        feed.want([STACKS])
        feed.settle(arguments.timeout)
        began = time.monotonic()
        default_checks = "passive" if is_live else "none"
        about_checks = _check(feed, context, arguments.checks or default_checks)
        listen = arguments.listen
        if listen is None:
            listen = _LISTEN if is_live and feed.node.live("amqp") else 0
        feed.pump_for(listen - (time.monotonic() - began))
        feed.decide(5)
        engine, notes = feed.engine, [f"{origin}."]
        if arguments.redact:
            engine = Engine(feed.node.clock.zone)
            engine.apply(Redactor().node(feed.node))
            notes.append("Names, addresses and MACs are replaced.")
        report = content.report(engine, " ".join(notes), arguments.boots, about_checks)
    text = (markdown if as_markdown else html).page(report)
    if file:
        file.write(text)
        summary = "; ".join(f"{each.title}: {each.headline}" for each in report.sections)
        output.say(f"Wrote {file.path}. {summary}.")
    else:
        sys.stdout.buffer.write(text.encode())
    return 0


def _check(feed: Feed, context: Context, which: str) -> str:
    """Puts the results among the facts, and returns what the report must say about them."""
    if which == "none":
        recorded = any(each.is_final for each in feed.node.all(CheckResult).values())
        return "These are the results that were recorded." if recorded else "No check was run."
    board = Board(context.discovery)
    try:
        runner = context.runner() if which == "all" else Runner(read_only=True)
        board.start(None, runner, lambda: None)
        while board.running:
            feed.pump(0.05)
    except BadInput:  # Its text is not redacted, and the config's row among the sources is.
        return "No check was run, because the config cannot be read."
    finally:
        board.stop()
    results = [each for each in board.take() if isinstance(each, CheckResult) and each.is_final]
    left_out = [each for each in results if each.probes and which != "all"]
    feed.engine.apply(each for each in results if each not in left_out)
    if not left_out:
        return ""
    checks = units.plural(len(left_out), "check")
    return f"Not run, because they make temporary things: {checks}. --checks all runs them."
