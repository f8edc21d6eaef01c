"""What is known about one VM, beyond its row."""

import re
from collections.abc import Iterator
from heapq import nlargest

from neutop.node.common import units
from neutop.node.diagnosis.boots.boot import boots_of
from neutop.node.diagnosis.boots.table import row_of
from neutop.node.engine.state import Node
from neutop.node.evidence import vms
from neutop.node.evidence.servers import stems_of
from neutop.node.model import UUID
from neutop.node.model.agents import LogLine
from neutop.node.model.attachments import Attachments
from neutop.node.model.datapath import Connections
from neutop.node.model.facts import Index
from neutop.node.model.switch import STEM, Port, Rate
from neutop.node.views.bridges import port_relations
from neutop.node.views.datapath import figure
from neutop.node.views.view import Relation

_STEMS = re.compile(r"[0-9a-f]{8}-[0-9a-f]{2}")
_LINES_BY_STEM = Index(LogLine, lambda line: set(_STEMS.findall(line.text)))
_LOG_LINES, _LINE_LENGTH = 3, 100


def describe(node: Node, vm: str, ports: list[Port]) -> Iterator[tuple[str, str]]:
    for port in ports:
        yield "port", _port(node, port, shows_rate=len(ports) > 1)
    yield from _attachments(node, ports)
    stems = _stems(node, vm, ports)
    boots = [row_of(node, boot) for stem in sorted(stems) for boot in boots_of(node, stem)[-1:]]
    if last := max(boots, key=lambda boot: boot.started or 0, default=None):
        began = node.clock.show(last.started) if last.started else ""
        took = units.duration(last.seconds) if last.seconds else ""
        yield "last boot", ", ".join(filter(None, (began, last.outcome, took, last.note)))
    if tracked := node.get(Connections, vm):
        about = "about " if tracked.estimated else ""
        for outgoing, protocol, address, number, count in tracked.peers:
            way, service = "to" if outgoing else "from", f"{protocol} {number or ''}".strip()
            yield "top peers", f"{about}{units.count(count)} {way} {address}, {service}"
    lines = {line for stem in (vm[:STEM], *stems) for line in node.find(_LINES_BY_STEM, stem)}
    for line in reversed(nlargest(_LOG_LINES, lines, key=lambda each: (each.time, each.serial))):
        yield "log", f"{node.clock.show(line.time)} {_short(line.text)}"


def _short(text: str) -> str:
    text = re.sub(UUID, lambda found: found[0][:8], text[:1000])
    return text if len(text) <= _LINE_LENGTH else f"{text[: _LINE_LENGTH - 3]}..."


def _stems(node: Node, vm: str, ports: list[Port]) -> set[str]:
    return {(port.iface_id or "")[:STEM] for port in ports} or stems_of(node, vm)


def _port(node: Node, port: Port, *, shows_rate: bool) -> str:
    parts = [f"{port.name} on {port.bridge}", port.mac, f"VLAN {port.tag}" if port.tag else None]
    if port.subport_ids:
        parts.append(units.plural(len(port.subport_ids), "subport"))
    if shows_rate and (rate := node.get(Rate, port.name)):
        parts.append(f"{figure(rate.rx_packets)} pkt/s in, {figure(rate.tx_packets)} out")
    return ", ".join(filter(None, parts))


def _attachments(node: Node, ports: list[Port]) -> Iterator[tuple[str, str]]:
    known = [each for port in ports if (each := node.get(Attachments, port.iface_id))]
    if len(known) < len(ports):
        why = "Not read yet" if node.live("api") else "Without the API"
        yield "unknown", f"{why}: networks, security groups, floating IPs, routers"
        return
    lists = {
        "networks": [each.network for each in known],
        "sec. groups": [name for each in known for name in each.security_groups],
        "floating IPs": [address for each in known for address in each.floating_ips],
        "routers": [name for each in known for name in each.routers],
    }
    for label, values in lists.items() if known else ():
        yield label, ", ".join(dict.fromkeys(values)) or "none visible to this user"


def relations(node: Node, vm: str) -> Iterator[Relation]:
    ports = vms.ports_of(node, vm)
    for port in ports:
        yield Relation(f"Port {port.name}", "ports", port.name)
    words = sorted({vm[:STEM], *_stems(node, vm, ports)})
    yield Relation("Its boots", "boots", filter="|".join(words))
    yield Relation("Log lines", "logs", filter="|".join(words))
    for port in ports:
        linked = port_relations(node, port.iface_id or "")
        yield from (each for each in linked if each.view in ("trunks", "namespaces"))
