"""``neutop doctor``."""

import argparse

from neutop.console.cli import output
from neutop.console.cli.numbers import add_timeout
from neutop.console.context import Context
from neutop.node.backends.choice import optional_sources
from neutop.node.model.stacks import STACKS
from neutop.node.model.status import Health
from neutop.node.views.listing import Listing
from neutop.node.views.overview import SOURCES, SourceRow

_GIVES = {
    "ovsdb": "bridges, ports, trunks and traffic",
    "netlink": "namespaces and ARP tables",
    "amqp": "pending RPC calls and their latency",
    "logs": "RPC timeouts, agent loop times and log lines",
    "history": "past boots and incidents, from the last day's rotated logs",
    "api": "names, statuses, ARP verdicts and ARP repair",
    "config": "the host's name, its broker and rpc_response_timeout",
    "datapath": "each VM's traffic and connections, and the datapath's load",
    "libvirt": "the names of servers, and which of them are stopped",
    "network": "flows, VLAN records, tunnels, uplinks, routers and DHCP servers",
    "ovn-nb": "OVN's load balancers, and where propagation starts",
    "ovn-sb": "OVN's bindings, trunks, MAC bindings and propagation",
    "ovn-ctl": "the engines and stopwatches of northd and ovn-controller, and Raft",
    "host": "pressure, stopped and starved daemons, and the kernel's log",
    "stacks": "what daemons wait on, and pending RPC calls under TLS",
    "recorder": "what the flight recorder saw in the last day",
    "jobs": "past operations, to resume or undo",
}
EPILOG = """examples:
  neutop doctor
  neutop doctor --root sosreport-cmp-7/    what a sosreport has, and what is missing

exit status: 0 if every source that this node needs is live, and otherwise 1"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "neutop doctor [--json] [OPTION...]"
    add = parser.add_argument
    add("--json", action="store_true", help="with the keys of `show sources --json`")
    add_timeout(parser, 25)


def run(arguments: argparse.Namespace, context: Context) -> int:
    with context.feed(once=True) as feed:
        feed.want([STACKS])  # Only an attempt shows whether the kernel allows it.
        # Only each source's health is wanted, so the API is not asked about every port.
        feed.settle(arguments.timeout, health_only=True)
        feed.settle(arguments.timeout, skip=lambda source: source != STACKS)
        rows = list(Listing(feed.engine, SOURCES))
        node = feed.node
        optional = optional_sources(node)
        if arguments.json:
            output.print_json("sources", SOURCES.columns, rows, output.source_records(feed.node))
        else:
            for row in rows:
                _explain(row, feed.node.all(Health)[row.name], row.name in optional)
    return 0 if all(row.state == "live" or row.name in optional for row in rows) else 1


def _explain(row: SourceRow, health: Health, optional: bool) -> None:
    print(f"{row.name:9}{row.state:9}{_GIVES[row.name]}")
    lines = [("Reads" if row.state == "live" else "Why", row.reason or "it has not answered yet")]
    lines += [("Tried", "; ".join(health.tried)), ("Do", row.remedy or "")]
    if optional:
        lines.append(("Note", "An OVN node does not need this source."))
    for label, text in lines:
        if text:
            output.say_beside(f"{'':9}{label + ':':9}", text)
