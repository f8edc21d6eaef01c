"""``neutop why`` on several nodes."""

import shutil
import textwrap

from neutop.console.cli import output
from neutop.console.cli import why as printing
from neutop.console.cli.nodes.request import Request
from neutop.node.common import units
from neutop.node.evidence.timeline import LABELS
from neutop.node.model.remedy import Remedy
from neutop.node.model.timeline import Mark
from neutop.node.remote.fleet import Fleet
from neutop.node.remote.why import Inquiry, Joined

_NOTICEABLE = 0.1
_STEPS = {
    "paused": "VM paused",
    "stopped": "VM stopped",
    "removed": "port unplugged",
    "leaving": "migration begins",
    "moved": "migration ends",
    "migration-timeout": "migration times out",
    "plugged": "port plugged",
    "no-device": "no device",
    "up": LABELS["up"],
}


def run(request: Request) -> int:
    arguments = request.arguments
    with Fleet(request.hosts, request.access) as fleet:
        inquiry = Inquiry(fleet, request.shared_words, arguments.timeout)
        try:
            found = [_with_its_host(each) for each in inquiry.ask(arguments.what)]
            if arguments.json:
                _print_json(found, inquiry, fleet)
            else:
                _print_text(found, inquiry)
            output.complain(*output.incomplete_lines(inquiry.incomplete))
        finally:
            output.complain(*fleet.missing())
    return 3 if fleet.failures else 0 if all(each.answer.is_fine for each in found) else 1


def _with_its_host(it: Joined) -> Joined:
    """A command that repairs it must run on that node."""
    verdict = it.answer.verdict
    if not str(verdict.remedy).startswith("neutop "):
        return it
    remedy = Remedy(f"On {it.host}, run: {verdict.remedy}")
    return it._replace(answer=it.answer._replace(verdict=verdict._replace(remedy=remedy)))


def _steps(it: Joined) -> list[tuple[str, str, Mark]]:
    """The last of each kind at the other end of a migration."""
    last = {(end.host, m.event): m for end in it.other_ends for m in end.marks if m.event in _STEPS}
    return [(host, _STEPS[event], mark) for (host, event), mark in last.items()]


def _print_json(found: list[Joined], inquiry: Inquiry, fleet: Fleet) -> None:
    records = []
    for it in found:
        steps = [
            {"node": host, "event": mark.event, "time": mark.time, "evidence": mark.evidence}
            for host, _, mark in _steps(it)
        ]
        records.append({"node": it.host, **printing.record(it.node, it.answer), "other_end": steps})
    nodes = fleet.records(fleet.hosts)
    for each in nodes:
        offset = inquiry.offsets.get(name := str(each["node"]))
        each["clock_offset_seconds"] = offset and round(offset.seconds, 4)
        each["daemons"] = inquiry.daemons.get(name, [])
    homes = {it.host: it.node for it in found}
    sources = [{"node": host, **s} for host, n in homes.items() for s in output.source_records(n)]
    gaps = [*fleet.missing(), *inquiry.incomplete]
    output.print_records("why", records, sources, gaps, nodes=nodes)


def _print_text(found: list[Joined], inquiry: Inquiry) -> None:
    width = min(shutil.get_terminal_size().columns, 120) - 1

    def paragraph(text: str) -> None:
        output.say(*textwrap.wrap(text, width, break_on_hyphens=False))

    for it in found:
        if it.answer.boot is None:
            output.say(f"On {it.host}:")
        printing.print_now(it.answer, width)
        if it.answer.boot:
            steps = [(f"{host}: {label}", mark) for host, label, mark in _steps(it)]
            printing.print_boot(it.node, it.answer.boot, width, it.host, steps)
        printing.print_verdict(it.answer.verdict, width)
        for end in it.other_ends:
            paragraph(f"The other end, {end.host}, says: {end.verdict}")
        output.say("")
    home = found[0].host
    used = {*inquiry.daemons, *(end.host for it in found for end in it.other_ends)} - {home}
    for name in sorted(used):
        daemons, shift = inquiry.daemons.get(name), inquiry.shift(name, home)
        text = f"Also read: {name}" + (f" ({', '.join(daemons)})." if daemons else ".")
        if abs(shift) >= _NOTICEABLE:
            side = "behind" if shift > 0 else "ahead of"
            text += (
                f" Its clock is {units.duration(abs(shift))} {side} {home}'s; that is corrected."
            )
        paragraph(text)
    if found[0].answer.boot and _all_daemons(inquiry) <= {"neutron-dhcp-agent"}:
        paragraph("No controller was read. Add one, to see what its servers wait on.")


def _all_daemons(inquiry: Inquiry) -> set[str]:
    return {daemon for daemons in inquiry.daemons.values() for daemon in daemons}
