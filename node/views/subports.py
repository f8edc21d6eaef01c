"""Subports: what the API says, beside what is wired."""

from neutop.node.backends.trunks import SubportRow
from neutop.node.diagnosis.trunks import SUBPORT_ROWS
from neutop.node.views.bridges import api_age, port_relations
from neutop.node.views.view import Relation, Tone, View


def _subport_tone(row: SubportRow) -> Tone:
    if not row.wired:
        return "bad"
    return "warn" if row.problem or row.status not in (None, "ACTIVE") else None


SUBPORTS: View[SubportRow] = View(
    **vars(SUBPORT_ROWS),
    help="Each subport that the API lists or that is wired here",
    needs=("ovsdb",),
    uses=("api", "ovn-sb"),
    in_northbound=True,
    empty="No subports.",
    tone=_subport_tone,
    detail=lambda node, row: api_age(node, "port", row.port_id),
    related=lambda node, row: [
        Relation("Its trunk", "trunks", row.trunk_key),
        *port_relations(node, row.port_id),
    ],
)
