"""Load that hurts the whole node, and the VM behind it."""

from collections.abc import Iterator

from neutop.node.common import units
from neutop.node.diagnosis.findings.rule import Symptom, rule
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.evidence import vms
from neutop.node.model import datapath as measures
from neutop.node.model.datapath import Connections, Gauge, Sampled, vm_key
from neutop.node.model.facts import Index
from neutop.node.model.remedy import Remedy
from neutop.node.model.switch import Port, Rate

FLOOD_PACKETS = 50_000
STORM_UPCALLS = 1_000
_SMALL_PACKET = 256
_DROPS = 100
_MANY_CONNECTIONS = 20_000
_TWO_SAMPLES = 2.5

_FAST = Index(
    Rate, lambda it: [True] if it.rx_packets + it.tx_packets >= FLOOD_PACKETS / 10 else []
)
_GAUGES = Index(Gauge, lambda gauge: [gauge.measure])
_LARGE = Index(Connections, lambda each: [True] if each.entries >= 100 else [])


def _symptom(
    node: Node, owner: str | None, summary: str, advice: str, *evidence: str, other: str = ""
) -> Symptom:
    sampled = node.get(Sampled, None)
    is_vm = owner is not None and node.get(Port, owner) is None
    ports = vms.ports_of(node, owner) if owner else []
    return Symptom(
        vms.label_of(node, owner) if owner else other,
        summary,
        Remedy(advice),
        (*evidence, *(f"{port.name} is its port {port.iface_id}" for port in ports[:4])),
        "vms" if is_vm else "datapath",
        owner if owner and is_vm else "",
        checked=sampled.time if sampled else None,
        identity=owner or other,
    )


def _value(node: Node, measure: str, subject: str) -> float:
    gauge = node.get(Gauge, (measure, subject))
    return gauge.value or 0 if gauge else 0


def _is_one_way(packets: float, octets: float, back: float) -> bool:
    return packets >= FLOOD_PACKETS and octets / packets < _SMALL_PACKET and back < packets / 10


@rule("packet-flood", "warning", needs="ovsdb datapath", grace=_TWO_SAMPLES)
def packet_flood(engine: Engine) -> Iterator[Symptom]:
    """A VM sends or receives at least 50,000 small packets a second, and fewer than a tenth as many
    go the other way. Or the kernel drops packets from its backlog while that VM sends at such a
    rate, and more than all other VMs. Each packet costs CPU time that all VMs on the node share.
    Bulk transfers, and requests that are answered, are not reported unless there are drops."""
    node = engine.node
    ports = filter(None, (node.get(Port, rate.port) for rate in node.find(_FAST, True)))
    keys = sorted(set(filter(None, map(vm_key, ports))))
    rates = {vm: rate for vm in keys if (rate := vms.rate_of(node, vms.ports_of(node, vm)))}
    dropped = _value(node, measures.SOFTNET_DROPS, "all CPUs")
    least = max(sum(rate.rx_packets for rate in rates.values()) / 2, FLOOD_PACKETS)
    sent = 0.0
    for vm, it in rates.items():
        harms = dropped >= _DROPS and it.rx_packets > least
        if harms or _is_one_way(it.rx_packets, it.rx_bytes, it.tx_packets):
            sent += it.rx_packets
            summary = f"sends {_packets(it.rx_packets, it.rx_bytes, it.tx_packets)}"
            summary += f"; the kernel drops {units.count(dropped)} a second" if harms else ""
            advice = "Ask its owner, or limit its port with a QoS rule, or disable the port."
            yield _symptom(node, vm, summary, advice)
    for vm, it in rates.items():
        # What a sender on this node explains is not a second fault.
        if _is_one_way(it.tx_packets, it.tx_bytes, it.rx_packets) and it.tx_packets > 2 * sent:
            summary = f"receives {_packets(it.tx_packets, it.tx_bytes, it.rx_packets)}"
            advice = "Find the sender with `neutop show connections`, and block it upstream."
            yield _symptom(node, vm, summary, advice)


def _packets(packets: float, octets: float, back: float) -> str:
    size = units.count(octets / packets)
    return f"{units.count(packets)} packets/s of {size} bytes, with {units.count(back)}/s back"


@rule("connection-flood", "warning", needs="ovsdb datapath", grace=_TWO_SAMPLES)
def connection_flood(engine: Engine) -> Iterator[Symptom]:
    """One VM has at least half of a conntrack table that is 70% full. Or it has 20,000 entries, and
    80% of them had no reply, or it sends packets that get almost none, as in a scan or a SYN flood.
    When the table is full, new connections fail for every VM behind a security group."""
    node = engine.node
    table = max(node.find(_GAUGES, measures.CONNTRACK), key=lambda it: it.value or 0, default=None)
    if table is None or not table.value:
        return
    is_crowded = bool(table.limit and table.value >= table.limit * 0.7)
    use = f"the table has {units.count(table.value)} of {units.count(table.limit or 0)}"
    advice = "Ask its owner, or disable its port. `neutop show connections` lists its peers."
    is_named = False
    for it in node.find(_LARGE, True):
        holds_most = is_crowded and it.entries >= table.value / 2
        if holds_most or (it.entries >= _MANY_CONNECTIONS and _gets_no_reply(node, it)):
            is_named = True
            summary = f"has {'about ' if it.estimated else ''}{units.count(it.entries)} connections"
            if it.unanswered:
                summary += f", {it.unanswered / it.entries:.0%} with no reply"
            peers = [
                f"{units.count(peer.connections)} {'to' if peer.outgoing else 'from'}"
                f" {peer.address}, {peer.protocol} {peer.port}"
                for peer in it.peers
            ]
            yield _symptom(node, it.vm, f"{summary}; {use}", advice, *peers)
    for zone in node.find(_GAUGES, measures.ZONE) if is_crowded and not is_named else ():
        if zone.owner is None and zone.subject != "0" and (zone.value or 0) >= table.value / 2:
            summary = f"has {units.count(zone.value or 0)} connections ({zone.note}); {use}"
            advice = "Find the port that has this address, or give neutop API credentials."
            yield _symptom(node, None, summary, advice, other=f"conntrack zone {zone.subject}")


def _gets_no_reply(node: Node, it: Connections) -> bool:
    """The userspace datapath does not say whether a UDP connection had a reply."""
    rate = vms.rate_of(node, vms.ports_of(node, it.vm))
    is_small = rate and rate.rx_packets >= 500 and rate.rx_bytes < rate.rx_packets * _SMALL_PACKET
    one_way = rate and is_small and rate.tx_packets < rate.rx_packets / 10
    return it.unanswered >= it.entries * 0.8 or bool(one_way)


@rule("upcall-storm", "warning", needs="ovsdb datapath", grace=_TWO_SAMPLES)
def upcall_storm(engine: Engine) -> Iterator[Symptom]:
    """At least 1,000 packets a second match no megaflow and go to ovs-vswitchd, and it does not
    keep up: upcalls are lost, or the megaflows are at 80% of their limit, or there are 5,000 a
    second and they are half of all packets. New connections of every VM are then slow or dropped.
    The usual cause is a scan, or a flood from changing addresses or ports."""
    node = engine.node
    for upcalls in node.find(_GAUGES, measures.UPCALLS):
        name, rate = upcalls.subject, upcalls.value or 0
        flows = node.get(Gauge, (measures.MEGAFLOWS, name))
        if rate < STORM_UPCALLS or flows is None:
            continue
        lost, count, limit = _value(node, measures.LOST, name), flows.value or 0, flows.limit or 0
        is_most = rate >= 5 * STORM_UPCALLS and rate >= _value(node, measures.PACKETS, name) / 2
        if not (lost >= rate / 100 or count >= limit * 0.8 or is_most):
            continue
        load = f"{units.count(rate)} upcalls/s, {units.count(lost)}/s lost"
        table = f"{units.count(count)} megaflows of {units.count(limit)}"
        if flows.owner and (flows.share or 0) >= 0.5:
            summary = f"has {flows.share:.0%} of the megaflows; {load}"
            advice = "Find what it sends. Limit the port with a QoS rule, or disable it."
            yield _symptom(node, flows.owner, summary, advice, f"{table} in {name}")
        else:
            summary = f"{load}; {table}; {flows.note or 'no one port has most of them'}"
            advice = "Look for the sender with `neutop show vms`."
            yield _symptom(node, None, summary, advice, other=f"datapath {name}")
