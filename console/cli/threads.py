"""``neutop threads DAEMON``."""

import argparse

from neutop.commands.threads import operation
from neutop.console.cli.operate import carry_out
from neutop.console.context import Context

EXAMPLES = """examples:
  neutop threads openvswitch-agent --dry-run    what it would send, and where the report goes
  neutop threads l3-agent

A daemon without eventlet gets no signal: `neutop show stacks` reads it.
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "neutop threads DAEMON [OPTION...]"
    parser.add_argument("daemon", metavar="DAEMON", help="such as l3-agent or nova-compute")


def run(arguments: argparse.Namespace, context: Context) -> int:
    return carry_out(operation.plan(context.options, arguments.daemon), context)
