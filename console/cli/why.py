"""``neutop why PORT|SERVER``."""

import argparse
import shutil
import textwrap

from neutop.console import waterfall
from neutop.console.cli import output
from neutop.console.cli.numbers import add_timeout
from neutop.console.context import Context
from neutop.node.diagnosis.boots.statement import Verdict
from neutop.node.diagnosis.boots.table import row_of
from neutop.node.engine.state import Node
from neutop.node.evidence.boot import Boot
from neutop.node.evidence.timeline import LABELS
from neutop.node.queries import why
from neutop.widgets.text import printable
from neutop.widgets.waterfall import waterfall as draw

_LEAST_SEARCH = 2.0
EPILOG = """examples:
  neutop why web-0              a port, server or trunk by name
  neutop why 3f9d04b1           or by id, id prefix, tap name, MAC or address
  neutop why 3f9d04b1 --log ovs-vswitchd.log --log openvswitch-agent.log --log server.log

exit status: 0 if nothing is or was wrong, 1 if something is or is unknown, 2 if not found
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "neutop why PORT|SERVER [--json] [OPTION...]"
    add = parser.add_argument
    add("what", metavar="PORT|SERVER", help="a name, id, id prefix, tap name, MAC or address")
    add("--json", action="store_true", help="a row for each port, with its stages and verdict")
    add_timeout(parser, 30)


def run(arguments: argparse.Namespace, context: Context) -> int:
    with context.feed(why.SOURCES, once=True, ports_only=True, on_demand=True) as feed:
        feed.settle(arguments.timeout)
        node, api = feed.node, None if context.elsewhere else context.options
        answers = why.ask(feed, arguments.what, api, max(arguments.timeout, _LEAST_SEARCH))
        if arguments.json:
            records = [_record(node, answer) for answer in answers]
            output.print_records("why", records, output.source_records(node), why.incomplete(node))
        else:
            width = min(shutil.get_terminal_size().columns, 120) - 1
            for answer in answers:
                if answer.boot:
                    _print_boot(node, answer.boot, width)
                _print_verdict(answer.verdict, width)
        output.complain(*output.incomplete_lines(why.incomplete(node)))
    return 0 if all(answer.is_fine for answer in answers) else 1


def _record(node: Node, answer: why.Answer) -> dict[str, object]:
    verdict = {
        "cause": answer.verdict.cause,
        "verdict": answer.verdict.text,
        "cure": str(answer.verdict.remedy) or None,
        "missing": answer.verdict.missing or None,
        "evidence": answer.verdict.evidence,
    }
    if answer.boot is None:
        return {"port_id": answer.port_id, "name": answer.name, **verdict}
    stages = [
        {"stage": s.name, "time": s.ended, "seconds": s.seconds, "evidence": s.evidence or None}
        for s in answer.boot.stages
    ]
    return {**row_of(node, answer.boot)._asdict(), **verdict, "stages": stages}


def _print_boot(node: Node, boot: Boot, width: int) -> None:
    began, show = boot.timeline.beginning, node.clock.show
    name = f"{boot.port_name} ({boot.port_id})" if boot.port_name else boot.port_id
    title = f"Port {name}" if boot.has_port else f"Server {boot.server_name or boot.server_id}"
    if boot.has_port and boot.server_name:
        title += f" of {boot.server_name}"
    start = boot.timeline.start
    began_text = f", {start.action + ' ' if start else ''}began {show(began)}" if began else ""
    output.say(f"{title}: {boot.outcome}{began_text}", "")
    output.say(*(f"  {line}" for line in draw(waterfall.bars(boot, node.clock), width - 2)), "")
    if seen := sorted((s for s in boot.stages if s.ended), key=lambda s: s.ended or 0):
        output.say(*(f"  {show(s.ended or 0)}  {LABELS[s.name]}: {s.evidence}" for s in seen), "")


def _print_verdict(verdict: Verdict, width: int) -> None:
    output.say(*textwrap.wrap(printable(verdict.text), width, break_on_hyphens=False))
    if verdict.missing:
        output.say(*textwrap.wrap(f"Missing: {verdict.missing}", width, break_on_hyphens=False))
    if verdict.remedy:
        output.say(f"{'Run' if verdict.remedy.operation else 'Do'}: {verdict.remedy}")
