"""``neutop trace`` on several nodes."""

import json
import shutil
import textwrap
from dataclasses import replace

from neutop.console import tracing
from neutop.console.cli import output
from neutop.console.cli import trace as on_one_node
from neutop.console.cli.nodes.request import Request
from neutop.node.common.errors import BadInput
from neutop.node.model.trace import DROPPED, UNKNOWN, Hop, Trace
from neutop.node.remote.fleet import Fleet
from neutop.node.remote.trace import Journey


def run(request: Request) -> int:
    arguments = request.arguments
    if request.shared.replay or request.shared.root:
        raise BadInput("a trace across nodes asks their running switches; leave out the file")
    asked = on_one_node.request_of(arguments)
    with Fleet(request.hosts, request.access) as fleet:
        journey = Journey(fleet, request.shared_words, arguments.timeout)
        try:
            found = journey.follow(asked)
            hosts = [leg.host for leg in journey.legs for _ in leg.trace.hops]
            if arguments.json:
                _print_json(found, hosts, fleet)
            else:
                _print_text(found, hosts, flows=arguments.flows)
        finally:
            output.complain(*fleet.missing())
    return 3 if fleet.failures else 0 if found.is_fine else 1


def _print_json(found: Trace, hosts: list[str], fleet: Fleet) -> None:
    record = on_one_node.record(found)
    record["rows"] = [{"node": h, **row} for h, row in zip(hosts, record["rows"], strict=True)]
    record["incomplete"] = [*fleet.missing(), *record["incomplete"]]
    print(json.dumps(record | {"nodes": fleet.records(fleet.hosts)}, separators=(",", ":")))


def _print_text(found: Trace, hosts: list[str], *, flows: bool) -> None:
    width = min(shutil.get_terminal_size().columns, 120) - 1
    placed = replace(found, hops=tuple(map(_on, hosts, found.hops)))
    output.say(*(line for line, _ in tracing.lines(placed, width, flows=flows)))
    if not found.is_fine and not any(hop.result in (DROPPED, UNKNOWN) for hop in found.hops):
        output.say(*textwrap.wrap(found.verdict, width))  # No single hop is at fault.


def _on(host: str, hop: Hop) -> Hop:
    return replace(hop, place=host if hop.place == "this node" else f"{host}: {hop.place}")
