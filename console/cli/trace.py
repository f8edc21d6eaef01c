"""``neutop trace SOURCE DESTINATION``."""

import argparse
import json
import shutil
from typing import TYPE_CHECKING, Any

from neutop.console.cli import output
from neutop.console.cli.numbers import add_timeout
from neutop.console.context import Context
from neutop.node.clients.tracing.cloud import CloudReader
from neutop.node.common.errors import BadInput
from neutop.node.model.packet import as_address
from neutop.node.model.trace import Trace

if TYPE_CHECKING:
    from neutop.node.queries.trace import Request

EPILOG = """examples:
  neutop trace web-0 db-0 --tcp 5432        each end is a server, a port or an address
  neutop trace web-0 gateway                or: metadata, outside
  neutop trace web-0 --dhcp
  neutop trace outside 203.0.113.7          to a floating IP
  neutop trace web-0 10.0.2.7 --size 1450   does a packet of this size fit?

exit status: 0 if the packet is delivered or leaves the node, 1 if it is dropped or its way is
unknown, 2 if an end is not found, 3 if the switch or OVN's southbound database is unreachable
"""


def _between(least: int, most: int, text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 9 and least <= int(text) <= most):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from {least} to {most}")
    return int(text)


def port(text: str) -> int:
    return _between(1, 65535, text)


def size(text: str) -> int:
    return _between(68, 65535, text)


def address(text: str) -> str:
    if not (ip := as_address(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not an IP address")
    return ip


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "neutop trace SOURCE DESTINATION [--tcp PORT | --udp PORT | --dhcp] [OPTION...]"
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a server, port, address or floating IP; or outside")
    add("destination", metavar="DESTINATION", nargs="?", help="any of those; or gateway, metadata")
    kind = parser.add_mutually_exclusive_group().add_argument
    kind("--icmp", action="store_true", help="a ping (the default)")
    kind("--tcp", type=port, metavar="PORT", help="a new connection to this port")
    kind("--udp", type=port, metavar="PORT", help="a datagram to this port")
    kind("--dhcp", action="store_true", help="a DHCP request; it needs no destination")
    add("--size", type=size, metavar="BYTES", help="of the IP packet, which is not fragmented")
    add("--ipv6", "-6", action="store_true", help="use the ports' IPv6 addresses")
    add("--source-ip", type=address, metavar="IP", help="send from this address, such as a VIP")
    add("--flows", action="store_true", help="print the flows, routes and rules of each hop")
    add("--json", action="store_true", help="a row for each hop, and the result")
    add_timeout(parser, 15)


def run(arguments: argparse.Namespace, context: Context) -> int:
    if context.not_the_node and context.replay is None:
        raise BadInput(f"a trace asks the running switch, and this is {context.not_the_node}")
    ends = _ends(arguments)
    cloud = CloudReader(context.options if context.replay is None else None, arguments.timeout)
    cloud.ask_meanwhile(*ends)
    from neutop.console import tracing
    from neutop.node.queries import trace

    request = request_of(arguments)
    if context.replay is None:
        found = trace.ask(context.discovery, request, arguments.timeout, cloud)
    else:
        with context.feed(once=True) as feed:
            found = trace.stored(feed.node, request)
    if arguments.json:
        print(json.dumps(record(found), separators=(",", ":")))
    else:
        width = min(shutil.get_terminal_size().columns, 120) - 1
        output.say(*(line for line, _ in tracing.lines(found, width, flows=arguments.flows)))
    return 0 if found.is_fine else 1


def _ends(arguments: argparse.Namespace) -> tuple[str, str]:
    if not (arguments.source and (arguments.destination or arguments.dhcp)):
        raise BadInput("give a source and a destination, or --dhcp; see `neutop trace --help`")
    return arguments.source, "dhcp" if arguments.dhcp else arguments.destination


def request_of(arguments: argparse.Namespace) -> "Request":
    from neutop.node.queries import trace

    protocol = "tcp" if arguments.tcp else "udp" if arguments.udp else "icmp"
    return trace.Request(
        *_ends(arguments),
        protocol,
        arguments.tcp or arguments.udp or 0,
        arguments.size,
        arguments.source_ip,
        arguments.ipv6,
    )


def record(trace: Trace) -> dict[str, Any]:
    names = "direction", "place", "result", "text", "raw"
    return {
        "schema": output.SCHEMA,
        "view": "trace",
        "result": trace.result,
        "cause": trace.cause or None,
        "verdict": trace.verdict,
        "cure": str(trace.remedy) or None,
        "source": trace.source,
        "destination": trace.destination,
        "probe": trace.probe,
        "time": trace.time,
        "warnings": trace.warnings,
        "rows": [{name: getattr(hop, name) for name in names} for hop in trace.hops],
        "sources": [],
        "incomplete": [f"not checked: {note}" for note in trace.unchecked],
    }
