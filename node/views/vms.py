"""One row for each VM, with the busiest first."""

import re
from collections.abc import Hashable, Iterator
from typing import Annotated, NamedTuple

from neutop.node.common import units
from neutop.node.engine.rows import Column, count, own_key
from neutop.node.engine.state import Node
from neutop.node.evidence import vms
from neutop.node.model import indexes
from neutop.node.model.cloud import NeutronPort
from neutop.node.model.datapath import Connections, Sampled, vm_key
from neutop.node.model.facts import Index
from neutop.node.model.ovn import Binding
from neutop.node.model.status import Finding, Health
from neutop.node.model.switch import STEM, Port, Rate
from neutop.node.model.timeline import Guest
from neutop.node.views import vm_details
from neutop.node.views.datapath import figure, not_all_counted, not_read
from neutop.node.views.view import Tone, View

_WORD = re.compile(r"tbr-[0-9a-f]{8}-[0-9a-f]|[0-9a-f]{8}-[0-9a-f]{2}")
_SEVERITIES = "critical", "warning", "info"
_TONES: dict[str | None, Tone] = {"critical": "bad", "warning": "warn"}
_LEVELS = "_.-=#"


def _trend_text(values: tuple[int, ...]) -> str:
    top = max(values, default=0) or 1
    return "".join(_LEVELS[round(value / top * (len(_LEVELS) - 1))] for value in values)


def _packets(title: str, help: str, drop: int = 0) -> Column:
    return Column(title, help, figure, number=True, drop=drop)


class VmRow(NamedTuple):
    name: Annotated[str, Column("VM", "Its name in libvirt; or its port's name, or its id")]
    state: Annotated[str, Column("State", "running, stopped, up, or a fault of a port", drop=3)]
    rx_pps: Annotated[float | None, _packets("Pkt/s in", "Packets a second that it sends")]
    tx_pps: Annotated[float | None, _packets("Pkt/s out", "Packets a second sent to it")]
    rx_rate: Annotated[float | None, Column("In", "Bytes/s into the switch", units.rate, True, 2)]
    tx_rate: Annotated[
        float | None, Column("Out", "Bytes/s out of the switch", units.rate, True, 2)
    ]
    drop_rate: Annotated[float | None, _packets("Drop/s", "Packets its interfaces drop", drop=4)]
    connections: Annotated[int | None, count("Conns", "Its conntrack entries", drop=1)]
    trend: Annotated[
        tuple[int, ...], Column("Trend", "Packets/s at the last 8 samples", _trend_text, drop=5)
    ]
    finding: Annotated[str | None, Column("Finding", "The code of its worst finding")]
    ips: Annotated[str | None, Column("Addresses", "Its fixed addresses", drop=6)]
    project: Annotated[str | None, Column("Project", "Its name, or its id", units.short, drop=7)]
    vm_id: Annotated[str | None, Column("Id", "The server's id", units.short, drop=8)]
    severity: Annotated[str | None, Column("", "The severity of that finding")]
    ports: Annotated[str, Column("", "Its interfaces on the switch")]
    port_id: Annotated[str | None, Column("", "The id of its first Neutron port")]

    @property
    def vm_key(self) -> str:
        return self.vm_id or self.port_id or ""


def _words_of_finding(finding: Finding) -> set[str]:
    """A finding names ports, servers and trunks by their ids, or by devices named after them."""
    return set(_WORD.findall(" ".join((finding.subject, finding.filter, *finding.evidence))))


def _words_of_port(port: Port) -> tuple[str, ...]:
    key = vm_key(port)
    return (key[:STEM], (port.iface_id or "")[:STEM], port.bridge) if key else ()


_FINDINGS_BY_WORD = Index(Finding, _words_of_finding)
_PORTS_BY_WORD = Index(Port, lambda port: {w for w in _words_of_port(port) if _WORD.fullmatch(w)})


def findings_of(node: Node, ports: list[Port]) -> list[Finding]:
    """The worst first."""
    words = [word for port in ports for word in _words_of_port(port)]
    found = {each.key: each for word in words for each in node.find(_FINDINGS_BY_WORD, word)}
    return sorted(found.values(), key=lambda each: (_SEVERITIES.index(each.severity), each.key))


def _state(guest: Guest | None, ports: list[Port]) -> str:
    if guest and guest.state == "stopped":
        return "stopped"
    if not ports:
        return "no port"
    for port in ports:
        if not port.has_ofport:
            return "no device"
        if not port.is_ready:
            return "not wired"
        if port.link_state == "down":
            return "link down"
    return "running" if guest and guest.state == "running" else "up"


def _row(node: Node, vm: str) -> VmRow | None:
    ports, guest = vms.ports_of(node, vm), node.get(Guest, vm)
    if not ports and (guest is None or guest.state == "gone"):
        return None
    listed = [known for port in ports if (known := node.get(NeutronPort, port.iface_id))]
    ips = [fixed.ip for each in listed for fixed in each.fixed_ips] or (guest.ips if guest else ())
    project = (guest and guest.project) or (listed[0].project_id if listed else "")
    worst = next(iter(findings_of(node, ports)), None)
    rate, tracked = vms.rate_of(node, ports), node.get(Connections, vm)
    _, rx_bytes, tx_bytes, rx, tx, drops, trend = rate or (None,) * 6 + ((),)
    return VmRow(
        vms.name_of(node, vm), _state(guest, ports), rx, tx, rx_bytes, tx_bytes, drops,
        tracked.entries if tracked else None, trend, worst.code if worst else None,
        " ".join(ips) or None, project or None, ports[0].vm_id if ports else vm,
        worst.severity if worst else None, " ".join([port.name for port in ports]),
        ports[0].iface_id if ports else None,
    )  # fmt: skip


def _keys(node: Node) -> set[str]:
    return {*filter(None, map(vm_key, node.all(Port).values())), *node.all(Guest)}


def _with_port(node: Node, port_id: str) -> list[Hashable]:
    return [key for port in node.find(indexes.PORTS_BY_IFACE_ID, port_id) if (key := vm_key(port))]


def _on_port(node: Node, port: Port | None) -> list[Hashable]:
    return [key] if port and (key := vm_key(port)) else []


def _on_finding(node: Node, finding: Finding) -> list[Hashable]:
    words = _words_of_finding(finding)
    return [vm_key(port) for word in words for port in node.find(_PORTS_BY_WORD, word)]


def _gaps(node: Node) -> list[str]:
    reasons, sampled = not_read(node), node.get(Sampled, None)
    health = node.get(Health, "datapath")
    if health and health.state not in ("live", "starting"):
        reasons.append(f"traffic is unknown: {health.reason}")
    most = sampled.others_at_most if sampled else None
    if most is not None and any(not node.get(Rate, port.name) for port in _vm_ports(node)):
        rest = f"no other had over {figure(most)} packets/s" if most else "the others were idle"
        reasons.append(f"only the busiest VMs have rates; {rest}")
    return reasons + not_all_counted(node)


def _vm_ports(node: Node) -> Iterator[Port]:
    return (port for port in node.all(Port).values() if vm_key(port) and port.has_ofport)


def _detail(node: Node, row: VmRow) -> Iterator[tuple[str, str]]:
    ports = vms.ports_of(node, row.vm_key)
    for finding in findings_of(node, ports)[:3]:
        yield finding.severity, f"{finding.subject}: {finding.summary}"
    for label, packets, octets in (
        ("sends", row.rx_pps, row.rx_rate),
        ("receives", row.tx_pps, row.tx_rate),
    ):
        if packets is not None and octets is not None:
            yield label, f"{figure(packets)} packets/s, {units.size(octets)}/s"
    if row.drop_rate:
        yield "drops", f"{figure(row.drop_rate)} packets/s"
    yield from vm_details.describe(node, row.vm_key, ports)


def _busiest_first(row: VmRow) -> tuple[float, str]:
    return 1 if row.rx_pps is None else -row.rx_pps - (row.tx_pps or 0), row.name


VMS = View(
    name="vms",
    help="Each VM with its traffic and its worst finding, the busiest first",
    row_type=VmRow,
    keys=_keys,
    row=_row,
    on={
        Port: _on_port,
        Rate: lambda node, rate: _on_port(node, node.get(Port, rate.port)),
        Guest: own_key,
        Connections: own_key,
        NeutronPort: lambda node, port: _with_port(node, port.id),
        Binding: lambda node, binding: _with_port(node, binding.name),
        Finding: _on_finding,
    },
    needs=("ovsdb",),
    uses=("datapath", "libvirt", "api", "config", "ovn-sb"),
    wants=("rates", "connections"),
    own_gaps=_gaps,
    order=_busiest_first,
    empty="No VM is on this node.",
    tone=lambda row: _TONES.get(row.severity),
    detail=_detail,
    said_in_detail=(
        *("rx_pps", "tx_pps", "rx_rate", "tx_rate", "drop_rate", "trend"),
        *("finding", "severity", "ports"),
    ),
    related=lambda node, row: vm_details.relations(node, row.vm_key),
)
