"""``neutop why PORT|SERVER``."""

import argparse
import shutil
import textwrap

from neutop.console import waterfall
from neutop.console.cli import output
from neutop.console.cli.numbers import add_timeout
from neutop.console.context import Context
from neutop.node.clients.neutron import reads
from neutop.node.clients.neutron.client import Neutron
from neutop.node.common.errors import BadInput, Unavailable, nearest
from neutop.node.diagnosis.boots import lookup
from neutop.node.diagnosis.boots.boot import Boot
from neutop.node.diagnosis.boots.timeline import LABELS
from neutop.node.diagnosis.boots.verdict import FINE, Verdict, not_here, verdict
from neutop.node.engine.state import Node
from neutop.node.feed.feed import Feed
from neutop.node.model.cloud import NeutronPort
from neutop.node.model.ovn import OVN_SOURCES
from neutop.node.views.boots import BOOTS, row_of
from neutop.widgets.text import printable
from neutop.widgets.waterfall import waterfall as draw

_SOURCES = "ovsdb", "netlink", "amqp", "logs", "history", "api", "config", *OVN_SOURCES
_LISTEN = 3.0
_EPILOG = """examples:
  neutop why web-0              a port, server or trunk by name
  neutop why 3f9d04b1           or by id, id prefix, tap name, MAC or address
  neutop why 3f9d04b1 --log ovs-vswitchd.log --log openvswitch-agent.log --log server.log

exit status: 0 if nothing is or was wrong, 1 if something is or cannot be told, 2 if not found
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage, parser.epilog = "neutop why PORT|SERVER [--json] [OPTION...]", _EPILOG
    add = parser.add_argument
    add("what", metavar="PORT|SERVER", help="a name, id, id prefix, tap name, MAC or address")
    add("--json", action="store_true", help="a row for each port, with its stages and verdict")
    add_timeout(parser, 30)


def run(arguments: argparse.Namespace, context: Context) -> int:
    with context.feed(_SOURCES, once=True, ports_only=True) as feed:
        late = feed.settle(arguments.timeout)
        node, word = feed.node, arguments.what
        boots = lookup.latest_boots(node, word)
        elsewhere: list[NeutronPort] = []
        if not boots:
            boots, elsewhere = _ask_the_api(feed, context, word)
        elif node.live("amqp") and any(
            verdict(node, b).missing and b.outcome == "waiting" and not b.on_ovn for b in boots
        ):
            feed.pump_for(_LISTEN)  # A call may show on the wire meanwhile.
            boots = lookup.latest_boots(node, word)
        output.complain(*(f"{source} has not finished answering" for source in late))
        verdicts = [verdict(node, boot) for boot in boots]
        absent = [(port, not_here(port)) for port in elsewhere]
        if arguments.json:
            rows = [_record(node, boot, said) for boot, said in zip(boots, verdicts, strict=True)]
            rows += [
                {"port_id": port.id, "name": port.name, **_said(said)} for port, said in absent
            ]
            output.print_records("why", rows, output.source_records(node))
        else:
            for boot, said in zip(boots, verdicts, strict=True):
                _print(node, boot, said)
            for _, said in absent:
                _print_verdict(said)
    return 0 if not absent and all(said.cause in FINE for said in verdicts) else 1


def _ask_the_api(feed: Feed, context: Context, word: str) -> tuple[list[Boot], list[NeutronPort]]:
    """For a server's name, a port that has left this node, and one that never reached it."""
    node = feed.node
    asks = node.live("api") and not context.elsewhere
    ports = reads.ports_called(Neutron(context.options), word) if asks else []
    found = {port: lookup.latest_boots(node, port.id) for port in ports}
    if found:
        return [b for boots in found.values() for b in boots], [
            p for p, b in found.items() if not b
        ]
    if outage := BOOTS.outage(node):
        raise Unavailable(outage.reason, outage.remedy)
    hint = nearest(word.lower(), lookup.names(node))
    blind = "" if node.live("api") else "; names need the API"
    raise BadInput(
        f"no port or server {word} is here or in the logs{hint}{blind}; see `neutop show boots`"
    )


def _said(said: Verdict) -> dict[str, object]:
    return {
        "cause": said.cause,
        "verdict": said.text,
        "cure": said.cure or None,
        "missing": said.missing or None,
    }


def _record(node: Node, boot: Boot, said: Verdict) -> dict[str, object]:
    stages = [
        {"stage": s.name, "time": s.ended, "seconds": s.seconds, "evidence": s.evidence or None}
        for s in boot.stages
    ]
    return row_of(node, boot)._asdict() | _said(said) | {"stages": stages}


def _print(node: Node, boot: Boot, said: Verdict) -> None:
    width, began = min(shutil.get_terminal_size().columns, 120) - 1, boot.timeline.began
    when = f", began {node.clock.show(began)}" if began else ""
    name = (
        f"{boot.name} ({boot.port_id})" if not boot.port_id.startswith(boot.name) else boot.port_id
    )
    output.say(f"Port {name}: {boot.outcome}{when}", "")
    output.say(*(f"  {line}" for line in draw(waterfall.bars(boot, node.clock), width - 2)), "")
    if seen := sorted((s for s in boot.stages if s.ended), key=lambda s: s.ended or 0):
        output.say(
            *(f"  {node.clock.show(s.ended or 0)}  {LABELS[s.name]}: {s.evidence}" for s in seen),
            "",
        )
    _print_verdict(said)


def _print_verdict(said: Verdict) -> None:
    width = min(shutil.get_terminal_size().columns, 120) - 1
    output.say(*textwrap.wrap(printable(said.text), width, break_on_hyphens=False))
    if said.missing:
        output.say(*textwrap.wrap(f"Missing: {said.missing}", width, break_on_hyphens=False))
    if said.cure:
        output.say(f"{'Run' if said.cure.startswith('neutop ') else 'Do'}: {said.cure}")
