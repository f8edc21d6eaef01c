"""``neutop arp repopulate``."""

import argparse

from neutop.console.cli.operate import carry_out
from neutop.console.context import Context
from neutop.node.common.errors import BadInput

EXAMPLES = """examples:
  neutop arp repopulate --dry-run         the entries missing in each DVR router here
  neutop arp repopulate edge-a --prune    one router, and remove its extra entries
  neutop arp repopulate --from saved.csv  rows of namespace,device,ip,mac; needs no API
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "neutop arp repopulate [ROUTER... | --from FILE] [--prune] [OPTION...]"
    add = parser.add_argument
    add("action", choices=["repopulate"], metavar="repopulate", help=argparse.SUPPRESS)
    add("routers", nargs="*", default=[], metavar="ROUTER", help="name, id or prefix; default: all")
    add("--from", dest="file", metavar="FILE", help="a CSV of namespace,device,ip,mac; - is stdin")
    add("--prune", action="store_true", help="also remove permanent entries that do not belong")


def run(arguments: argparse.Namespace, context: Context) -> int:
    if arguments.file is None:
        from neutop.commands.arp import from_api

        plan = from_api.plan(context.options, arguments.routers, prune=arguments.prune)
    elif arguments.routers:
        raise BadInput("name routers or give --from, not both: the file names its namespaces")
    else:
        from neutop.commands.arp import from_file

        plan = from_file.plan(arguments.file, prune=arguments.prune)
    return carry_out(plan, context)
