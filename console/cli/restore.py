"""``neutop restore``."""

import argparse

from neutop.commands import remedies
from neutop.console.cli.operate import carry_out
from neutop.console.context import Context
from neutop.node.model.remedy import Remedy

EXAMPLES = """examples:
  neutop restore tag tap5a1c0de0-11       give a port its network's VLAN tag again
  neutop restore forwarding edge-a        turn forwarding on in a router's namespaces
  neutop restore binding 203.0.113.7      delete OVN's stale MAC_Binding rows for an address
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "neutop restore {tag PORT | forwarding ROUTER | binding IP} [OPTION...]"
    add = parser.add_argument
    add("action", choices=["tag", "forwarding", "binding"], help="what to restore")
    add(
        "target",
        metavar="TARGET",
        help="a port's interface or id; a router or its namespace; an IP",
    )


def run(arguments: argparse.Namespace, context: Context) -> int:
    remedy = Remedy("", f"restore-{arguments.action}", arguments.target)
    return carry_out(remedies.PLANNERS[remedy.operation](remedy, context.options), context)
