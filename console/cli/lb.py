"""``neutop lb apply``."""

import argparse

from neutop.console.cli.numbers import seconds
from neutop.console.cli.operate import carry_out
from neutop.console.context import Context

EXAMPLES = """examples:
  neutop lb apply web.yaml --dry-run   the difference between the file and OVN
  neutop lb apply vips.csv --yes       rows of name,vip,backends,protocol,group
  neutop lb apply web.yaml --prune     and remove the VIPs and attachments that it leaves out
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "neutop lb apply FILE [--prune] [--no-wait] [OPTION...]"
    add = parser.add_argument
    add("action", choices=["apply"], metavar="apply", help=argparse.SUPPRESS)
    add("file", metavar="FILE", help="YAML, JSON or CSV; - is stdin")
    add("--prune", action="store_true", help="remove VIPs and attachments that the file leaves out")
    add("--no-wait", action="store_true", help="do not wait for southbound")
    add("--timeout", type=seconds, default=60, metavar="S", help="for each wait (60)")
    add("--attach-to-neutron", action="store_true", help="allow Neutron's switches and routers")


def run(arguments: argparse.Namespace, context: Context) -> int:
    from neutop.commands.lb import apply
    from neutop.commands.lb.operation import ApplyOptions

    settings = ApplyOptions(not arguments.no_wait, arguments.timeout, arguments.attach_to_neutron)
    plan = apply.plan(context.discovery, arguments.file, settings, prune=arguments.prune)
    return carry_out(plan, context)
