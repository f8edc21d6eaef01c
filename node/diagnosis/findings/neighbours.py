"""Faults in routers' namespaces and in the kernel's tables."""

from collections.abc import Iterator
from dataclasses import replace

from neutop.node.common import units
from neutop.node.diagnosis.boots.ovn import METADATA_CURE
from neutop.node.diagnosis.boots.routing import has_metadata
from neutop.node.diagnosis.findings.rule import Symptom, rule
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.model.agents import Settings
from neutop.node.model.cloud import Reading, Router
from neutop.node.model.kernel import (
    Conntrack,
    Link,
    Listeners,
    Namespace,
    NeighbourTable,
    router_id,
)
from neutop.node.model.ovn import LogicalSwitch
from neutop.node.model.status import Health
from neutop.node.views.namespaces import NAMESPACES, NamespaceRow


def _label(node: Node, namespace: str) -> str:
    owner = router_id(namespace)
    router = node.get(Router, owner)
    return f"router {(router and router.name) or units.short(owner)}" if owner else namespace


def _symptom(node: Node, row: NamespaceRow, summary: str, options: str, addresses: str) -> Symptom:
    router = router_id(row.name) or ""
    reading = node.get(Reading, ("router", router))
    return Symptom(
        _label(node, row.name),
        summary,
        f"neutop arp repopulate {options}{router}",
        (addresses,),
        "arp",
        f"namespace={row.name} verdict={'extra' if options else 'missing|wrong-mac'}",
        members=addresses.split(),
        checked=reading.time if reading else None,
        reading=("router", router),
    )


@rule("arp-missing", "critical", needs="netlink api", grace=2, cure_all="neutop arp repopulate")
def arp_missing(engine: Engine) -> Iterator[Symptom]:
    """A DVR router lacks permanent entries for bound ports, or has a wrong MAC for them, so routed
    traffic from this host to them fails. The entries come by casts, which a broker outage loses
    silently. `neutop arp repopulate` writes them with no restart."""
    node = engine.node
    for row in engine.table(NAMESPACES).rows.values():
        if row.repairable:
            how = "missing or wrong" if row.wrong_mac else "missing"
            all_ = units.plural(row.expected or 0, "ARP entry", "ARP entries")
            summary = f"{units.count(row.repairable)} of {all_} {how}"
            symptom = _symptom(node, row, summary, "", row.wanting or "")
            # A few are late on any busy node, because the agent learns of a port after the API.
            yield (
                symptom if row.repairable * 2 > (row.expected or 0) else replace(symptom, grace=15)
            )


@rule("arp-extra", "info", needs="netlink api", grace=15, cure_all="neutop arp repopulate --prune")
def arp_extra(engine: Engine) -> Iterator[Symptom]:
    """A DVR router holds permanent entries for addresses that no port has. Neutron leaves them when
    an address or a pair is changed, and restarting the agent does not clear them. They do harm
    once a virtual IP takes such an address."""
    node = engine.node
    for row in engine.table(NAMESPACES).rows.values():
        if row.unowned:
            yield _symptom(node, row, "holds ARP entries that no port has", "--prune ", row.unowned)


@rule("arp-table-full", "critical", needs="netlink")
def arp_table_full(engine: Engine) -> Iterator[Symptom]:
    """The kernel's neighbour table, which all namespaces share, overflowed while neutop watched.
    New neighbours then cannot be resolved, and HA routers may fail over. The entry count can pass
    the limit harmlessly, because permanent entries are exempt; only overflows count."""
    for table in engine.node.all(NeighbourTable).values():
        if table.last_overflow and engine.node.now - table.last_overflow < 300:
            yield Symptom(
                f"{table.family} neighbour table",
                f"overflowed at {engine.node.clock.show(table.last_overflow)}",
                f"Raise net.{table.family.lower()}.neigh.default.gc_thresh1 to gc_thresh3.",
                (f"{table.entries} entries, limit {table.limit}, {table.overflows} overflows",),
            )


@rule("conntrack-full", "critical", needs="netlink")
def conntrack_full(engine: Engine) -> Iterator[Symptom]:
    """The connection tracking table is within 1% of its limit. At the limit, new connections of
    every VM behind a security group are dropped. Often one guest holds most of the entries."""
    table = engine.node.get(Conntrack, None)
    if table and table.limit and table.entries >= table.limit * 0.99:
        summary = f"{units.count(table.entries)} of {units.count(table.limit)} entries in use"
        yield Symptom(
            "conntrack table",
            summary,
            "Raise nf_conntrack_max and its buckets; find the busy guest.",
        )


def _without_proxy(node: Node) -> list[str]:
    return [each for each in node.all(Listeners) if has_metadata(node, each) is False]


@rule("metadata-missing", "critical", needs="netlink", grace=45)
def metadata_missing(engine: Engine) -> Iterator[Symptom]:
    """Nothing listens on the metadata port in this namespace, so cloud-init fails in VMs that boot
    behind it. A port goes ACTIVE without waiting for the proxy. Restart the L3 agent, or on OVN
    the metadata agent, and look for haproxy's errors in its log."""
    node = engine.node
    for namespace in node.derived(_without_proxy, Listeners, Link, Settings, Health):
        agent = "neutron-l3-agent" if router_id(namespace) else "the OVN metadata agent"
        summary = "no metadata proxy listens"
        yield Symptom(
            _label(node, namespace), summary, f"Restart {agent}.", (), "namespaces", namespace
        )
    for switch in node.all(LogicalSwitch).values() if node.live("ovn-sb") else ():
        if switch.metadata and node.get(Namespace, switch.metadata) is None:
            summary = "does not exist, though its network has a port here"
            yield Symptom(switch.metadata, summary, METADATA_CURE)
