"""``neutop why`` and ``neutop wait`` for the row under the cursor."""

from neutop.console.tui.actions.action import Action, ActionScreen
from neutop.console.tui.details import outage_warning
from neutop.node.backends.trunks import SubportRow
from neutop.node.common.errors import BadInput
from neutop.node.diagnosis.boots.table import BootRow
from neutop.node.diagnosis.trunks import TrunkRow, trunk_row
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.model.switch import Port
from neutop.node.queries import wait, why
from neutop.node.views.boots import BOOTS
from neutop.node.views.bridges import PortRow
from neutop.widgets import look

_Row = PortRow | BootRow | TrunkRow | SubportRow
_VIEWS = "ports", "boots", "trunks", "subports"
_HELP = "Show whether this port or trunk is ready, and why its boot is or was slow"


def _why_not(node: Node, row: _Row | None) -> str | None:
    if isinstance(row, PortRow):
        port = node.get(Port, row.name)
        return None if port and port.is_vm and port.iface_id else "this is not the port of a VM"
    return None if row else "no row is under the cursor"


def _report(engine: Engine, row: _Row) -> list[tuple[str, str]]:
    node = engine.node
    if isinstance(row, TrunkRow):
        word = row.parent_id or row.bridge
        not_ready = wait.trunk(engine, word)
    else:
        word = row.name if isinstance(row, PortRow) else row.port_id
        not_ready = wait.port(engine, word)
    if isinstance(row, SubportRow) and (trunk := trunk_row(node, row.trunk_key)):
        word = trunk.parent_id or word  # Only the parent port has a boot.
    ready = "yes" if node.live("api") else "yes on this node; its status in the API is unknown"
    pairs = [("Not ready", text) for text in not_ready] or [("Ready", ready)]
    answers = why.from_facts(node, word)
    for answer in answers:
        verdict = answer.verdict
        pairs += [("Last boot of", answer.name), ("Verdict", verdict.text)]
        pairs += [("Remedy", str(verdict.remedy)), ("Missing", verdict.missing)]
    return pairs if answers else [*pairs, ("Verdict", "Unknown: no boot was seen on this node.")]


@Action("why", "W", "explain", _HELP, _VIEWS, _why_not, only_reads=True)
def explain(screen: ActionScreen, row: _Row) -> None:
    def pairs() -> list[tuple[str, str]]:
        try:
            return [outage_warning(screen.feed.node, BOOTS), *_report(screen.feed.engine, row)]
        except BadInput as fault:
            return [("Unknown", str(fault))]

    screen.show(f"Why: {row.name}", lambda width: look.labelled(pairs(), width))
