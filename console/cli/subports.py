"""``neutop subports add|remove|recover``."""

import argparse

from neutop.commands.input.faults import Faults
from neutop.commands.jobs.plan import Plan
from neutop.console.cli.operate import carry_out
from neutop.console.context import Context
from neutop.node.common.errors import BadInput
from neutop.node.common.options import Options

_USAGE = """neutop subports add TRUNK (--file F | --count N (--network NET | --cidr CIDR))
       neutop subports remove TRUNK (PORT... | --vlans LIST | --file F | --all)
       neutop subports recover TRUNK"""
EXAMPLES = """examples:
  neutop subports add db-gw --file subports.csv --dry-run
  neutop subports add db-gw --count 200 --network db --vlans 200-399
  neutop subports add db-gw --count 50 --cidr 10.8.0.0/16 --inherit-mac
  neutop subports remove db-gw --vlans 100-103
  neutop subports recover db-gw
"""
_ADDING = "count", "network", "cidr", "prefix_length", "no_dhcp", "inherit_mac", "after_boot"
_NOT_ACCEPTED = {
    "add": ("ports", "all"),
    "remove": _ADDING,
    "recover": (*_ADDING, "ports", "all", "file", "vlans"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = _USAGE
    add = parser.add_argument
    add("action", choices=list(_NOT_ACCEPTED), help=argparse.SUPPRESS)
    add("trunk", metavar="TRUNK", help="its name or id")
    add("ports", nargs="*", default=[], metavar="PORT", help="to remove, by name or id")
    add = parser.add_argument_group("which subports").add_argument
    add("--file", default="", help="CSV, YAML or JSON of port or network, and vlan; - is stdin")
    add("--count", default="", metavar="N", help="make this many ports")
    add("--network", default="", metavar="NET", help="on this network")
    add("--cidr", default="", help="or each on a new network, with a subnet taken from this block")
    add("--prefix-length", default="", metavar="N", help="of those subnets (28; 64 for IPv6)")
    add("--no-dhcp", action="store_true", help="make those subnets without DHCP")
    add("--vlans", default="", metavar="LIST", help="like 100-199,300 (the lowest free)")
    add("--inherit-mac", action="store_true", help="the parent's MAC, where a network allows")
    add("--all", action="store_true", help="remove every subport")
    add = parser.add_argument_group("pacing").add_argument
    add("--batch-size", default="auto", metavar="auto|N", help="auto measures each batch")
    add("--rpc-timeout", default="", metavar="SECONDS", help="the agent's (its config, or 60)")
    add("--after-boot", action="store_true", help="first wait for the parent to go ACTIVE")


def run(arguments: argparse.Namespace, context: Context) -> int:
    action = arguments.action
    if wrong := [name for name in _NOT_ACCEPTED[action] if getattr(arguments, name)]:
        given = ["a list of ports" if n == "ports" else "--" + n.replace("_", "-") for n in wrong]
        raise BadInput(f"subports {action} does not take {', '.join(given)}; see --help")
    return carry_out(_plan(arguments, context.options), context)


def _plan(arguments: argparse.Namespace, options: Options) -> Plan:
    from neutop.commands.subports import add, recover, remove, request

    trunk, given = arguments.trunk, vars(arguments)
    if arguments.action == "recover":
        faults = Faults()
        pace = request.parse_pace(arguments.batch_size, arguments.rpc_timeout, faults)
        faults.check()
        return recover.plan(options, trunk, pace)
    values = {name: given[name] for name in ("file", "batch_size", "rpc_timeout")}
    values["vlan_ranges"] = arguments.vlans
    if arguments.action == "remove":
        values.update(ports=arguments.ports, everything=arguments.all)
        return remove.plan(options, remove.removal(trunk, **values))
    values.update({name: given[name] for name in _ADDING})
    values["dhcp"] = not values.pop("no_dhcp")
    return add.plan(options, request.addition(trunk, **values))
