"""Faults in the neighbour tables."""

from collections.abc import Iterator

from neutop.node import units
from neutop.node.engine import Engine
from neutop.node.findings.rule import Symptom, rule
from neutop.node.model.kernel import NeighbourTable, router_id
from neutop.node.views.arp import NAMESPACES, NamespaceRow


def _symptom(row: NamespaceRow, summary: str, options: str, verdicts: str) -> Symptom:
    router = router_id(row.name) or ""
    return Symptom(
        f"router {row.router or units.short(router)}",
        summary,
        f"neutop arp repopulate {options}{router}",
        (f"{row.name}: {row.summary}",),
        "arp",
        f"namespace={row.name} verdict={verdicts}",
    )


# The agent learns of a new port by a cast, a moment after the API has it.
@rule("arp-missing", "critical", needs="netlink", grace=4)
def arp_missing(engine: Engine) -> Iterator[Symptom]:
    for row in engine.table(NAMESPACES).rows.values():
        if row.repairable:
            how = "missing or wrong" if row.wrong_mac else "missing"
            entries = units.plural(row.expected or 0, "ARP entry", "ARP entries")
            summary = f"{units.count(row.repairable)} of {entries} {how}"
            yield _symptom(row, summary, "", "missing|wrong-mac")


@rule("arp-extra", "info", needs="netlink", grace=4)
def arp_extra(engine: Engine) -> Iterator[Symptom]:
    for row in engine.table(NAMESPACES).rows.values():
        if row.extra:
            entries = units.plural(row.extra, "ARP entry", "ARP entries")
            yield _symptom(row, f"{entries} that no bound port has", "--prune ", "extra")


# The entry count can pass the limit harmlessly, because permanent entries are exempt from it.
@rule("arp-table-full", "critical", needs="netlink")
def arp_table_full(engine: Engine) -> Iterator[Symptom]:
    for table in engine.node.all(NeighbourTable).values():
        if table.last_overflow and engine.node.now - table.last_overflow < 300:
            yield Symptom(
                f"{table.family} neighbour table",
                f"overflowed at {units.moment(table.last_overflow)}",
                f"Raise net.{table.family.lower()}.neigh.default.gc_thresh1 to gc_thresh3.",
                (f"{table.entries} entries, limit {table.limit}, {table.overflows} overflows",),
            )
