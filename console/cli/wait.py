"""``neutop wait metadata|trunk|port``, for scripts and systemd."""

import argparse
import time
from functools import partial

from neutop.console.cli import output
from neutop.console.cli.numbers import delay
from neutop.console.cli.systemd import print_unit
from neutop.console.context import Context
from neutop.node.common import units
from neutop.node.common.errors import BadInput
from neutop.node.queries import wait

EPILOG = """examples:
  neutop wait port web-0 --timeout 60   until it is wired, and ACTIVE if the API can be asked
  neutop wait trunk db-gw               until each of its subports is
  neutop wait metadata                  until this host's routers have ARP entries and proxies;
                                        on OVN, until its networks have their ovnmeta- proxies
  neutop wait metadata --print-unit > /etc/systemd/system/neutop-wait-metadata.service

exit status: 0 when ready, and 1 with what is missing when the time is up
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "neutop wait metadata | trunk TRUNK | port PORT  [--timeout S] [OPTION...]"
    add = parser.add_argument
    add("gate", choices=["metadata", "trunk", "port"], help="what to wait for")
    add("what", nargs="?", metavar="NAME", help="the trunk or port, as `neutop why` takes it")
    add("--timeout", type=delay, default=120, metavar="S", help="give up after this long (120)")
    add("--print-unit", action="store_true", help="print a systemd unit that delays nova-compute")


def run(arguments: argparse.Namespace, context: Context) -> int:
    if (arguments.gate == "metadata") != (arguments.what is None):
        raise BadInput("use `wait metadata`, `wait trunk TRUNK` or `wait port PORT`")
    if arguments.print_unit:
        return print_unit("neutop-wait-metadata")
    began = time.monotonic()
    if arguments.gate == "metadata":
        names = wait.METADATA_SOURCES
        gate = wait.metadata(context.discovery, arguments.timeout, output.say)
    else:
        names = wait.PORT_SOURCES
        gate = partial(wait.trunk if arguments.gate == "trunk" else wait.port, word=arguments.what)
    with context.feed(names, ports_only=True) as feed:
        missing = wait.until_ready(feed, gate, arguments.timeout)
    took = units.duration(time.monotonic() - began)
    if missing:
        output.complain(f"not ready after {took}:", *missing)
        return 1
    if arguments.gate != "metadata":
        output.complain(*wait.unchecked(feed.node))
    output.say(f"Ready after {took}.")
    return 0
