"""``neutop show VIEW``."""

import argparse
import gc
import os
import shutil
import sys
import time
from itertools import islice
from typing import Any

from neutop.console.cli import output
from neutop.console.cli.numbers import add_timeout, delay
from neutop.console.context import Context
from neutop.node import views
from neutop.node.common.errors import BadInput, nearest
from neutop.node.engine.state import Node
from neutop.node.feed.feed import Feed
from neutop.node.model.stacks import STACKS
from neutop.node.model.status import Health
from neutop.node.views.listing import Listing
from neutop.node.views.view import View
from neutop.widgets.text import printable

_LISTEN = 2.0
_VM_PATIENCE = 4.0
_PATIENCE = 50.0
"""The longest grace period of any rule is less."""
_SEVERITIES = "critical", "warning", "info"
_METERED_PORTS = 200
EPILOG = """examples:
  neutop show ports --filter 'bridge=br-int !status=active'
  neutop show arp --filter 'verdict=missing|wrong-mac' --csv
  neutop show rpc --watch
  neutop show vms --listen 5
  neutop show findings --fail-on critical

exit status: 0 whatever the rows say, unless --fail-on makes it 1; 2 bad input;
3 the view's source is unreachable, or with --fail-on, too little could be read
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "neutop show [VIEW] [--json | --csv] [--filter TEXT] [--watch] [OPTION...]"
    parser.add_argument("view", nargs="?", metavar="VIEW", help="leave it out to list the views")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="one object; with --watch, one a line")
    form.add_argument("--csv", action="store_true", help="every column")
    add = parser.add_argument
    add("--filter", default="", metavar="TEXT", help="word, key=value, a|b, !word; all must match")
    add("--sort", metavar="KEY", help="a column, by its JSON key")
    add("--reverse", action="store_true", help="last row first")
    add("--columns", action="store_true", help="describe the view's keys")
    add("--watch", action="store_true", help="print again whenever the rows change")
    add("--interval", type=delay, default=1, metavar="S", help="least time between those (1)")
    add("--listen", type=delay, metavar="S", help="first collect RPC calls (2) or rates (0)")
    about = "for findings: exit 1 if one is this severe, or worse"
    add("--fail-on", choices=_SEVERITIES, type=str.lower, metavar="SEVERITY", help=about)
    about = f"watch a symptom this long to see if it lasts ({_PATIENCE:g})"
    add("--patience", type=delay, default=_PATIENCE, metavar="S", help=about)
    add_timeout(parser, 15)


def run(arguments: argparse.Namespace, context: Context) -> int:
    if arguments.view is None:
        rows = [(name, views.named(name).help) for name in views.NAMES]
        if arguments.json:
            output.print_json("views", ("name", "help"), rows, [])
        elif arguments.csv:
            print(output.as_csv([("name", "help"), *rows]), end="")
        else:
            output.say(*(f"{name:16} {text}" for name, text in rows))
        return 0
    view = chosen_view(arguments)
    if arguments.columns:
        output.say(*(f"{name:16} {column.help}" for name, column in view.columns.items()))
        return 0
    if not (arguments.watch or arguments.listen):
        gc.disable()  # The process ends before garbage could matter.
    diagnose = view.name in ("findings", "overview", "vms")
    names = view.needs + view.uses
    if view.in_northbound and context.options.ovn_nb:
        names += ("ovn-nb",)
    if view.name == "ports" and (arguments.watch or arguments.listen):
        names += ("datapath",)
    with context.feed(names, once=not arguments.watch, diagnose=diagnose) as feed:
        feed.want(view.wants_for(arguments.filter))
        feed.want((*view.wants, *([STACKS] if diagnose and not arguments.watch else [])))
        feed.settle(min(arguments.timeout, 2) if arguments.watch else arguments.timeout)
        order = {"sort": arguments.sort, "reverse": arguments.reverse}
        listing = Listing(feed.engine, view, filter=arguments.filter, **order)
        if arguments.watch:
            return _watch(feed, listing, arguments)
        listens = feed.node.live("amqp") and view.name != "sources" and not context.options.logs
        default = _LISTEN if listens else 0
        if listen := (default if arguments.listen is None else arguments.listen):
            _meter(feed, listing, arguments.filter)
            feed.pump_for(listen)
        is_decided = view.name != "findings" or feed.decide(arguments.patience, output.complain)
        if view.name == "vms":
            feed.decide(_VM_PATIENCE)
        if view.name == "boots" and any(row.outcome == "waiting" for row in listing):
            feed.want([STACKS])
            feed.settle(arguments.timeout)
        listing.sync()
        _print(feed.node, listing, arguments)
        output.complain(*_warnings(feed.node, view))
        if arguments.fail_on:
            return _status(feed, listing, arguments.fail_on, is_decided=is_decided)
        return 3 if view.outage(feed.node) and not (len(listing) and _partial(feed, view)) else 0


def _status(feed: Feed, listing: Listing[Any], least: str, *, is_decided: bool) -> int:
    """A node that could not be read is not a healthy one."""
    if any(_SEVERITIES.index(row.severity) <= _SEVERITIES.index(least) for row in listing):
        return 1
    node = feed.node
    states = {each.source: each.state for each in node.all(Health).values()}
    unread = [name for name in ("ovsdb", "logs") if states.get(name) in ("denied", "starting")]
    if not unread and not any(map(node.live, ("ovsdb", "logs", "ovn-nb", "ovn-sb"))):
        unread = ["ovsdb", "logs"]
    if unread:
        output.complain(f"{' and '.join(unread)} could not be read; see `neutop doctor`")
    elif not is_decided:
        output.complain("a symptom may be temporary; --patience watches it for longer")
    return 3 if unread or not is_decided else 0


def _partial(feed: Feed, view: View[Any]) -> bool:
    """Without root a source can still give what permissions allow, and that is an answer."""
    health = view.outage(feed.node)
    return health is not None and health.state == "denied"


def chosen_view(arguments: argparse.Namespace) -> View[Any]:
    if arguments.view not in views.NAMES:
        hint = nearest(arguments.view, views.NAMES)
        raise BadInput(f"no view {arguments.view}{hint}; `neutop show` lists them")
    view = views.named(arguments.view)
    if arguments.fail_on and (view.name != "findings" or arguments.watch):
        raise BadInput("--fail-on is for one run of `neutop show findings`, without --watch")
    if arguments.sort and arguments.sort not in view.columns:
        raise BadInput(f"cannot sort by {arguments.sort}; the keys are {', '.join(view.columns)}")
    return view


def _meter(feed: Feed, listing: Listing[Any], filter: str) -> None:
    feed.want([*listing.view.wants, *listing.view.wants_for(filter)])
    if listing.view.name == "ports":
        feed.show([row.name for row in islice(listing, _METERED_PORTS)])


def _warnings(node: Node, view: View[Any]) -> list[str]:
    """What the rows cannot be trusted to show."""
    lines = []
    for health in node.all(Health).values():
        if health.state not in ("live", "starting") and view.name not in ("sources", "findings"):
            remedy = f". {health.remedy}" if view.outage(node) and health.remedy else ""
            lines.append(f"{health.source} is {health.state}: {health.reason}{remedy}")
    lines += output.incomplete_lines(view.incomplete(node))
    if "amqp" in view.needs:
        from neutop.node.views.rpc import coverage

        lines.append(coverage(node))
    return lines


def _print(node: Node, listing: Listing[Any], arguments: argparse.Namespace) -> None:
    view = listing.view
    if arguments.json:
        sources = output.source_records(node)
        output.print_json(view.name, view.columns, listing, sources, view.incomplete(node))
    elif arguments.csv:
        print(output.as_csv([list(view.columns), *listing]), end="")
    elif len(listing):
        width = os.get_terminal_size().columns if sys.stdout.isatty() else None
        print("\n".join(output.as_table(view.columns, listing, width, node.clock)))
    elif not view.outage(node):
        output.say("No row passes the filter." if arguments.filter else view.empty)


def _watch(feed: Feed, listing: Listing[Any], arguments: argparse.Namespace) -> int:
    redraws = sys.stdout.isatty() and not (arguments.json or arguments.csv)
    printed: list[str] | None = None
    while True:
        warnings = _warnings(feed.node, listing.view)
        states = [f"{health.source} {health.state}" for health in feed.node.all(Health).values()]
        if listing.sync() or warnings + states != printed:
            if redraws:
                _redraw(listing, warnings, feed.node.now)
            else:
                _print(feed.node, listing, arguments)
                output.complain(*(line for line in warnings if line not in (printed or ())))
            sys.stdout.flush()
            printed = warnings + states
        if feed.ended:
            return 0
        until = time.monotonic() + max(arguments.interval, 0.05)
        while (left := until - time.monotonic()) > 0:
            _meter(feed, listing, arguments.filter)
            feed.pump_for(min(left, 1))


def _redraw(listing: Listing[Any], warnings: list[str], now: float) -> None:
    width, height = shutil.get_terminal_size()
    title = f"{listing.view.name}: {len(listing)} rows, last change {listing.clock.show(now)}"
    head = [title, *map(printable, warnings), ""]
    rows = islice(listing, max(height - len(head) - 2, 1))
    lines = head + output.as_table(listing.view.columns, rows, width, listing.clock)
    print("\x1b[H" + "".join(f"{line[: width - 1]}\x1b[K\n" for line in lines), end="\x1b[J")
