"""Faults in the switch and its ports."""

from collections.abc import Iterator
from dataclasses import replace

from neutop.node.backends.choice import backend_of
from neutop.node.diagnosis.boots.boot import boots_of, is_stopped, waits_for_libvirt
from neutop.node.diagnosis.boots.waiting import PLUG_AGAIN
from neutop.node.diagnosis.findings.rule import Symptom, rule
from neutop.node.diagnosis.findings.symptoms import about_ports
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.evidence.boot import is_disabled
from neutop.node.evidence.servers import MARKS_BY_SUBJECT, is_off
from neutop.node.model import indexes
from neutop.node.model.agents import Settings
from neutop.node.model.cloud import NeutronPort, Reading, Unlisted
from neutop.node.model.facts import Index
from neutop.node.model.remedy import NO_REMEDY, Remedy
from neutop.node.model.switch import DEAD_VLAN, STEM, Bridge, Port, Switch
from neutop.node.model.timeline import InterfaceChange

_ON_DEAD_VLAN = Index(Port, lambda port: [True] if port.tag == DEAD_VLAN else [])


@rule("vswitchd-behind", "critical", needs="ovsdb", grace=4, explains="boot-slow")
def vswitchd_behind(engine: Engine) -> Iterator[Symptom]:
    """ovs-vswitchd has not applied what is in OVSDB, so it is dead or stuck. New ports get no
    ofport, and the link states and rates on screen are old."""
    switch = engine.node.get(Switch, None)
    if switch and switch.behind:
        yield Symptom(
            "ovs-vswitchd",
            "is not applying changes, so link states and rates are stale",
            Remedy("Check that ovs-vswitchd runs, and read its log."),
            ("Open_vSwitch.cur_cfg is behind next_cfg",),
            members=[switch.applied],
        )


@rule("port-failed", "critical", needs="ovsdb", grace=4)
def port_failed(engine: Engine) -> Iterator[Symptom]:
    """The port is in OVSDB, and its device does not exist, so its ofport is -1. That is normal
    while libvirt starts the VM, and is then not reported. For a stopped VM it is only information.
    Otherwise the tap was never made, or was deleted while its VM runs."""
    node = engine.node
    failed = [p for b in node.all(Bridge) for p in node.find(indexes.FAILED_PORTS_BY_BRIDGE, b)]
    # A trunk's patch port fails when its peer is gone, which the trunk rules explain better.
    failed = [port for port in failed if not port.name.startswith(("tpt-", "tpi-", "spt-", "spi-"))]
    failed = [port for port in failed if not _is_starting(node, port)]
    for stopped in False, True:
        if ports := [port for port in failed if is_stopped(node, port) == stopped]:
            evidence = [f"{port.name}: {port.error or 'ofport -1'}" for port in ports]
            summary, remedy = "OVS cannot open the device", PLUG_AGAIN
            if stopped:
                summary, remedy = "no device: the VM is stopped or has died", NO_REMEDY
            symptom = about_ports(ports, summary, remedy, evidence, "!error=")
            if stopped:
                symptom = replace(symptom, past=True, filter="!error= !tag=", identity="stopped")
            yield symptom


def _is_starting(node: Node, port: Port) -> bool:
    boots = boots_of(node, (port.iface_id or "")[:STEM]) if port.is_vm else []
    return any(boot.port and waits_for_libvirt(node, boot.timeline, port) for boot in boots[-1:])


def _unwired_since(node: Node, port: Port) -> float | None:
    """When ovs-vswitchd added it, if nothing shows that it was wired after that."""
    marks = node.find(MARKS_BY_SUBJECT, (port.iface_id or "")[:STEM])
    steps = [(mark.time, mark.event) for mark in marks if mark.event in ("ofport", "tagged", "up")]
    if change := node.get(InterfaceChange, port.name):
        steps.append((change.time, "ofport"))
    return max(steps)[0] if steps and max(steps)[1] == "ofport" else None


@rule("dead-vlan", "warning", needs="ovsdb", grace=30)
def dead_vlan(engine: Engine) -> Iterator[Symptom]:
    """The port has stayed on VLAN 4095, where it passes no traffic. Router and DHCP ports start on
    that VLAN, and it is correct for a port that is administratively down."""
    node = engine.node
    ports = [port for port in node.find(_ON_DEAD_VLAN, True) if port.ofport != -1]
    if not backend_of(node).l2_agent:  # OVN's flows ignore tags.
        return
    if ports := [port for port in ports if not is_disabled(node, port)]:
        evidence, remedy = [f"{port.name}: tag 4095" for port in ports], backend_of(node).rebind
        since = min(filter(None, (_unwired_since(node, port) for port in ports)), default=None)
        symptom = about_ports(ports, "on the dead VLAN", remedy, evidence, "tag=4095")
        yield replace(symptom, since=since)


def _disagreements(node: Node) -> list[tuple[str, str]]:
    settings = node.get(Settings, "")
    ports = [port for port in node.all(NeutronPort).values() if not port.migrating]
    here = settings.host.partition(".")[0].lower() if settings else None
    hosts = {port.id: port.host.partition(".")[0].lower() for port in ports if port.host}
    found = [(p.id, f"wired here, but {p.status} in the API") for p in ports if p.is_held_down]
    if here in hosts.values():  # Or else this user sees no bindings, or our own name is not known.
        found += [(i, f"wired here, but bound to {h}") for i, h in hosts.items() if h != here]
        found += [
            (gone.id, "wired here, but not in the API")
            for gone in node.all(Unlisted).values()
            if gone.resource == "port"
        ]
    return found


@rule("port-disagrees", "warning", needs="ovsdb api", grace=30)
def port_disagrees(engine: Engine) -> Iterator[Symptom]:
    """OVSDB and the API have disagreed about a port for 30 s. Wired but not ACTIVE usually means
    that the DHCP agent is slow and blocks the port. A port that is not in the API, or is bound to
    another host, remains from a failed delete or migration."""
    node, ports, evidence, read = engine.node, [], [], []
    for port_id, text in node.derived(_disagreements, NeutronPort, Unlisted, Settings):
        local = [
            p
            for p in node.find(indexes.PORTS_BY_IFACE_ID, port_id)
            if p.is_ready and p.type != "internal" and not p.is_metadata
            if (p.type != "patch" or node.get(Port, p.peer)) and not is_off(node, p.vm_id)
        ]
        if local and (reading := node.get(Reading, ("port", port_id))):
            ports.append(local[0])
            evidence.append(f"{local[0].name}: {text}")
            read.append(reading.time)
    if ports:
        summary = evidence[0].partition(": ")[2]
        remedy = Remedy("Check the DHCP agent, and the port's binding.")
        yield about_ports(
            ports, summary, remedy, evidence, "|".join(p.name for p in ports[:20]), min(read)
        )
