"""Trunks, each summed up from its subports."""

from collections.abc import Iterator

from neutop.node.backends.choice import wiring_of
from neutop.node.backends.trunks import NO_VM, UNKNOWN
from neutop.node.diagnosis.trunks import TRUNK_ROWS, TrunkRow
from neutop.node.engine.state import Node
from neutop.node.views.bridges import api_age, port_relations
from neutop.node.views.view import Relation, Tone, View


def _relations(node: Node, row: TrunkRow) -> Iterator[Relation]:
    wiring = wiring_of(row.trunk_key)
    yield Relation(f"Bridge {row.bridge}", "bridges", row.bridge)
    if subject := wiring.rpc_subject(row.trunk_id):
        yield Relation("RPC calls about it", "rpc", filter=subject)
    if row.parent_id:
        yield from (each for each in port_relations(node, row.parent_id) if each.view != "logs")
    words = [*wiring.log_words(row.trunk_key), row.parent_id or ""]
    yield Relation("Log lines", "logs", filter="|".join(words))


def _tone(row: TrunkRow) -> Tone:
    """A job's work in progress is not a fault. If it stops advancing, a finding says so."""
    if row.job and row.problem not in (NO_VM, UNKNOWN):
        return None
    return "bad" if row.problem else None if row.status in (None, "ACTIVE") else "warn"


TRUNKS: View[TrunkRow] = View(
    **vars(TRUNK_ROWS),
    help="The trunks on this node",
    needs=("ovsdb",),
    uses=("api", "ovn-sb", "jobs"),
    in_northbound=True,
    empty="No trunk is on this node.",
    tone=_tone,
    detail=lambda node, row: api_age(node, "trunk", row.parent_id),
    related=_relations,
)
