"""``neutop why PORT|SERVER``."""

import argparse
import shutil
import textwrap
from collections.abc import Sequence

from neutop.console import reach, waterfall
from neutop.console.cli import output
from neutop.console.cli.numbers import add_timeout
from neutop.console.context import Context
from neutop.node.diagnosis.boots.statement import FINE, Verdict
from neutop.node.diagnosis.boots.table import row_of
from neutop.node.engine.state import Node
from neutop.node.evidence.boot import Boot
from neutop.node.evidence.timeline import LABELS
from neutop.node.feed.feed import Feed
from neutop.node.model.timeline import Mark
from neutop.node.queries import now, why
from neutop.widgets.text import printable
from neutop.widgets.waterfall import waterfall as draw

_LEAST_SEARCH = 2.0
EPILOG = """examples:
  neutop why web-0              a port, server or trunk by name
  neutop why 3f9d04b1           or by id, id prefix, tap name, MAC or address
  neutop why edge-a             a router, a network or a floating IP
  neutop why 3f9d04b1 --log ovs-vswitchd.log --log openvswitch-agent.log --log server.log

exit status: 0 if nothing is or was wrong, 1 if something is or is unknown, 2 if not found
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "neutop why PORT|SERVER [--json] [OPTION...]"
    add = parser.add_argument
    add("what", metavar="PORT|SERVER", help="or a router, a network or a floating IP")
    add("--json", action="store_true", help="a row for each port, with its stages and verdict")
    add_timeout(parser, 30)


def run(arguments: argparse.Namespace, context: Context) -> int:
    with context.feed(why.SOURCES, once=True, ports_only=True, on_demand=True) as feed:
        feed.settle(arguments.timeout)
        node = feed.node
        answers = _ask(feed, context, arguments.what, max(arguments.timeout, _LEAST_SEARCH))
        if arguments.json:
            records = [record(node, answer) for answer in answers]
            output.print_records("why", records, output.source_records(node), why.incomplete(node))
        else:
            width = min(shutil.get_terminal_size().columns, 120) - 1
            for answer in answers:
                print_now(answer, width)
                if answer.boot:
                    print_boot(node, answer.boot, width)
                print_verdict(answer.verdict, width)
        output.complain(*output.incomplete_lines(why.incomplete(node)))
    return 0 if all(answer.is_fine for answer in answers) else 1


def _ask(feed: Feed, context: Context, word: str, timeout: float) -> list[why.Answer]:
    is_here = not (context.not_the_node or context.options.logs)

    def of_ports() -> list[why.Answer]:
        answers = why.ask(feed, word, None if context.elsewhere else context.options, timeout)
        return now.add(feed, context.discovery if is_here else None, answers)

    if is_here and not why.from_facts(feed.node, word):
        return now.of_other_or(feed, context.discovery, word, of_ports)
    return of_ports()


def print_now(answer: why.Answer, width: int) -> None:
    if answer.now:
        output.say(f"Now, for {answer.boot.label if answer.boot else answer.name}:", "")
        for label, text in reach.lines(answer.now):
            lines = textwrap.wrap(printable(text), max(width - 16, 20), break_on_hyphens=False)
            output.say(*(f"  {'' if n else label:14}{line}" for n, line in enumerate(lines)))
        output.say("")


def record(node: Node, answer: why.Answer) -> dict[str, object]:
    verdict = {
        "cause": answer.verdict.cause,
        "verdict": answer.verdict.text,
        "cure": str(answer.verdict.remedy) or None,
        "missing": answer.verdict.missing or None,
        "evidence": answer.verdict.evidence,
        "now": [
            {
                "check": each.what,
                "result": each.result,
                "cause": each.cause or None,
                "text": each.text,
                "port_id": each.port_id or None,
                "hops": each.evidence,
            }
            for each in answer.now
        ],
    }
    if answer.boot is None:
        return {"port_id": answer.port_id, "name": answer.name, **verdict}
    stages = [
        {"stage": s.name, "time": s.ended, "seconds": s.seconds, "evidence": s.evidence or None}
        for s in answer.boot.stages
    ]
    return {**row_of(node, answer.boot)._asdict(), **verdict, "stages": stages}


def print_boot(
    node: Node, boot: Boot, width: int, host: str = "", others: Sequence[tuple[str, Mark]] = ()
) -> None:
    """``others`` are the steps of another node, with their labels."""
    began, show = boot.timeline.beginning, node.clock.show
    name = f"{boot.port_name} ({boot.port_id})" if boot.port_name else boot.port_id
    title = f"Port {name}" if boot.has_port else f"Server {boot.server_name or boot.server_id}"
    if boot.has_port and boot.server_name:
        title += f" of {boot.server_name}"
    start = boot.timeline.start
    began_text = f", {start.action + ' ' if start else ''}began {show(began)}" if began else ""
    output.say(f"{title}{f' on {host}' if host else ''}: {boot.outcome}{began_text}", "")
    bars = waterfall.with_moments(waterfall.bars(boot, node.clock), others, node.clock)
    output.say(*(f"  {line}" for line in draw(bars, width - 2)), "")
    seen = [(s.ended, LABELS[s.name], s.evidence) for s in boot.stages if s.ended]
    seen += [(mark.time, label, mark.evidence) for label, mark in others]
    if seen := sorted(seen, key=lambda each: each[0]):
        output.say(*(f"  {show(time)}  {label}: {text}" for time, label, text in seen), "")


def print_verdict(verdict: Verdict, width: int) -> None:
    output.say(*textwrap.wrap(printable(verdict.text), width, break_on_hyphens=False))
    for line in verdict.evidence[-4:] if verdict.cause not in FINE else ():
        wrapped = textwrap.wrap(printable(line), width - 4, break_on_hyphens=False)
        output.say(*(f"{'    ' if n else '  - '}{part}" for n, part in enumerate(wrapped)))
    if verdict.missing:
        output.say(*textwrap.wrap(f"Missing: {verdict.missing}", width, break_on_hyphens=False))
    if verdict.remedy:
        output.say(f"{'Run' if verdict.remedy.operation else 'Do'}: {verdict.remedy}")
