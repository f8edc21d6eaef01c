"""``neutop why`` and ``neutop wait`` for the row under the cursor."""

import threading

from neutop.console import reach
from neutop.console.tui.actions.action import Action, ActionScreen
from neutop.console.tui.details import outage_warning
from neutop.node.backends.trunks import SubportRow
from neutop.node.common.errors import BadInput
from neutop.node.diagnosis.boots.table import BootRow
from neutop.node.diagnosis.trunks import TrunkRow, trunk_row
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.model.switch import Port
from neutop.node.model.trace import Reach
from neutop.node.queries import now, wait, why
from neutop.node.views.boots import BOOTS
from neutop.node.views.bridges import PortRow
from neutop.node.views.vms import VmRow
from neutop.widgets import look

_Row = PortRow | BootRow | TrunkRow | SubportRow | VmRow
_VIEWS = "vms", "ports", "boots", "trunks", "subports"
_HELP = "Show whether this VM, port or trunk is ready, and why its boot is or was slow"


def _why_not(node: Node, row: _Row | None) -> str | None:
    if isinstance(row, PortRow):
        port = node.get(Port, row.name)
        return None if port and port.is_vm and port.iface_id else "this is not the port of a VM"
    return None if row else "no row is under the cursor"


class _Checks:
    """Each port is traced once, on a thread, so that keys keep working."""

    def __init__(self, screen: ActionScreen) -> None:
        self._screen = screen
        self._found: dict[str, list[Reach] | None] = {}

    def add(self, answer: why.Answer) -> tuple[why.Answer, bool]:
        """The answer, and whether its checks are still to come."""
        feed, context, port = self._screen.feed, self._screen.context, answer.port_id
        if context.not_the_node or now.why_not(feed.node, answer) is not None:
            return now.add(feed, None if context.not_the_node else context.discovery, [answer])[
                0
            ], False

        def check() -> None:
            self._found[port] = now.checks_of(feed, context.discovery, answer)

        if port not in self._found:
            self._found[port] = None
            threading.Thread(target=check, daemon=True).start()
        found = self._found[port]
        return now.with_checks(answer, found or ()), found is None


def _report(engine: Engine, row: _Row, checks: _Checks) -> list[tuple[str, str]]:
    node = engine.node
    if isinstance(row, TrunkRow):
        word = row.parent_id or row.bridge
        not_ready = wait.trunk(engine, word)
    elif isinstance(row, VmRow):
        word, names = row.vm_key, row.ports.split()
        not_ready = [text for name in names for text in wait.port(engine, name)]
        not_ready += [] if names else ["it has no port on this node's switch"]
    else:
        word = row.name if isinstance(row, PortRow) else row.port_id
        not_ready = wait.port(engine, word)
    if isinstance(row, SubportRow) and (trunk := trunk_row(node, row.trunk_key)):
        word = trunk.parent_id or word  # Only the parent port has a boot.
    ready = "yes" if node.live("api") else "yes on this node; its status in the API is unknown"
    pairs = [("Not ready", text) for text in not_ready] or [("Ready", ready)]
    answers = why.from_facts(node, word)
    for answer, is_pending in map(checks.add, answers):
        verdict = answer.verdict
        pairs += [("Now", "following its packets...")] if is_pending else reach.lines(answer.now)
        pairs += [("Last boot of", answer.name), ("Verdict", verdict.text)]
        pairs += [("Remedy", str(verdict.remedy)), ("Missing", verdict.missing)]
        pairs += [("Evidence", line) for line in (() if answer.is_fine else verdict.evidence)]
    return pairs if answers else [*pairs, ("Verdict", "Unknown: no boot was seen on this node.")]


@Action("why", "W", "explain", _HELP, _VIEWS, _why_not, only_reads=True)
def explain(screen: ActionScreen, row: _Row) -> None:
    checks = _Checks(screen)

    def pairs() -> list[tuple[str, str]]:
        try:
            return [
                outage_warning(screen.feed.node, BOOTS),
                *_report(screen.feed.engine, row, checks),
            ]
        except BadInput as fault:
            return [("Unknown", str(fault))]

    screen.show(f"Why: {row.name}", lambda width: look.labelled(pairs(), width))
