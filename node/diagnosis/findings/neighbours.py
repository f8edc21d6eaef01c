"""Faults in routers' namespaces and in the kernel's tables."""

from collections.abc import Iterator
from dataclasses import replace

from neutop.node.backends.choice import BACKENDS
from neutop.node.backends.ml2_ovs.arp import TALLIES
from neutop.node.common import units
from neutop.node.diagnosis.findings.rule import Symptom, rule
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.evidence.ports import router_label
from neutop.node.model.cloud import Reading
from neutop.node.model.kernel import Conntrack, NeighbourTable, router_id
from neutop.node.model.remedy import Remedy, repopulate_arp


def _arp_symptom(node: Node, namespace: str, summary: str, addresses: str, prune: bool) -> Symptom:
    router = router_id(namespace) or ""
    reading = node.get(Reading, ("router", router))
    return Symptom(
        router_label(node, router),
        summary,
        repopulate_arp(router, prune=prune),
        (addresses,),
        "arp",
        f"namespace={namespace} verdict={'extra' if prune else 'missing|wrong-mac'}",
        members=addresses.split(),
        checked=reading.time if reading else None,
        reading=("router", router),
    )


@rule("arp-missing", "critical", needs="netlink api", grace=2, remedy_for_all=repopulate_arp())
def arp_missing(engine: Engine) -> Iterator[Symptom]:
    """A DVR router has no permanent entries for some bound ports, or has a wrong MAC for them, so
    routed traffic from this host to them fails. The entries are sent as RPC casts, which are lost
    without any error when the broker is down. `neutop arp repopulate` writes them with no
    restart."""
    node = engine.node
    for namespace, row in engine.table(TALLIES).rows.items():
        if row.repairable:
            how = "missing or wrong" if row.wrong_mac else "missing"
            total = units.plural(row.expected or 0, "ARP entry", "ARP entries")
            summary = f"{units.count(row.repairable)} of {total} {how}"
            symptom = _arp_symptom(node, namespace, summary, row.wanting or "", prune=False)
            # A few are late on any busy node, because the agent learns of a port after the API.
            are_most = row.repairable * 2 > (row.expected or 0)
            yield symptom if are_most else replace(symptom, grace=15)


@rule("arp-extra", "info", needs="netlink api", grace=15, remedy_for_all=repopulate_arp(prune=True))
def arp_extra(engine: Engine) -> Iterator[Symptom]:
    """A DVR router has permanent entries for addresses that no port has. Neutron leaves them when
    an address or an address pair is changed, and restarting the agent does not remove them. They
    break traffic if a virtual IP later uses such an address."""
    node = engine.node
    for namespace, row in engine.table(TALLIES).rows.items():
        if row.unowned:
            summary = "has ARP entries for addresses that no port has"
            yield _arp_symptom(node, namespace, summary, row.unowned, prune=True)


@rule("arp-table-full", "critical", needs="netlink")
def arp_table_full(engine: Engine) -> Iterator[Symptom]:
    """The kernel's neighbour table, which all namespaces share, overflowed while neutop was
    running. New neighbours then cannot be resolved, and HA routers may fail over. More entries than
    the limit are not a fault, because permanent entries do not count against it; only overflows
    are."""
    for table in engine.node.all(NeighbourTable).values():
        if table.last_overflow and engine.node.now - table.last_overflow < 300:
            yield Symptom(
                f"{table.family} neighbour table",
                f"overflowed at {engine.node.clock.show(table.last_overflow)}",
                Remedy(f"Raise net.{table.family.lower()}.neigh.default.gc_thresh1 to gc_thresh3."),
                (f"{table.entries} entries, limit {table.limit}, {table.overflows} overflows",),
            )


@rule("conntrack-full", "critical", needs="netlink")
def conntrack_full(engine: Engine) -> Iterator[Symptom]:
    """The connection tracking table is within 1% of its limit. At the limit, new connections of
    every VM behind a security group are dropped. Often one guest holds most of the entries."""
    table = engine.node.get(Conntrack, None)
    if table and table.limit and table.entries >= table.limit * 0.99:
        summary = f"{units.count(table.entries)} of {units.count(table.limit)} entries in use"
        remedy = Remedy("Raise nf_conntrack_max and its buckets; find the busy guest.")
        yield Symptom("conntrack table", summary, remedy)


@rule("metadata-missing", "critical", needs="netlink", grace=45)
def metadata_missing(engine: Engine) -> Iterator[Symptom]:
    """Nothing listens on the metadata port in this namespace, so cloud-init fails in VMs that boot
    behind it. A port goes ACTIVE without waiting for the proxy. Restart the L3 agent, or on OVN
    the metadata agent, and look for haproxy's errors in its log."""
    node = engine.node
    for backend in BACKENDS:
        for namespace, problem, remedy in backend.missing_proxies(node):
            router = router_id(namespace)
            subject = router_label(node, router) if router else namespace
            yield Symptom(subject, problem, remedy, (), "namespaces", namespace)
