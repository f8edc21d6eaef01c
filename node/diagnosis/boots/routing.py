"""Whether a port's router is ready for it: its ARP entry, and its metadata proxy."""

from collections.abc import Iterator
from operator import attrgetter

from neutop.node.backends.ml2_ovn import bindings
from neutop.node.diagnosis.boots.boot import MARKS_BY_SUBJECT, VM_PORTS_BY_STEM, Boot, boots_of
from neutop.node.engine.state import Node
from neutop.node.model import indexes
from neutop.node.model.agents import Settings
from neutop.node.model.facts import Index
from neutop.node.model.kernel import PERMANENT, Listeners, Namespace, Neighbour, router_id
from neutop.node.model.ovn import LogicalSwitch
from neutop.node.model.timeline import Mark

_PINNED_BY_MAC = Index(
    Neighbour, lambda n: [n.mac] if n.state == PERMANENT and router_id(n.namespace) else []
)
_ADDED = Index(Mark, lambda mark: [int(mark.time // 60)] if mark.event == "added" else [])
_TIME = attrgetter("time")
_WATCHED = 300.0


def has_metadata(node: Node, namespace: str) -> bool | None:
    """None if no proxy is due there, or if its listeners or settings cannot be seen."""
    listeners = node.get(Listeners, namespace)
    if listeners is None:
        return None
    if namespace.startswith("ovnmeta-"):
        return 80 in listeners.ports
    settings = node.get(Settings, "l3-agent") or node.get(Settings, "") or Settings("", "")
    if settings.metadata_port in listeners.ports:
        return True
    if not node.live("config"):  # The proxy may be turned off, or on another port.
        return None
    links = node.find(indexes.LINKS_BY_NAMESPACE, namespace)
    serving = any("." in a for k in links if k.name.startswith("qr-") for a in k.addresses)
    return False if settings.metadata_proxy and serving else None  # A standby has no addresses.


def lacks_metadata(node: Node, datapath: str) -> str | None:
    """On OVN, what a logical switch with a port here lacks of its metadata proxy."""
    switch = node.get(LogicalSwitch, datapath)
    if not (switch and switch.metadata and node.live("netlink") and node.live("ovn-sb")):
        return None
    if node.get(Namespace, switch.metadata) is None:
        return f"there is no namespace {switch.metadata}"
    return None if has_metadata(node, switch.metadata) else f"no proxy is in {switch.metadata}"


def readiness_marks(node: Node) -> Iterator[Mark]:
    """No log names the moment, so it is noted by looking, for boots that neutop saw begin."""
    ovn = bindings.is_chassis(node)
    minutes = range(int((node.now - _WATCHED) // 60), int(node.now // 60) + 1)
    for stem in {mark.subject for minute in minutes for mark in node.find(_ADDED, minute)}:
        # Working a boot out costs far more than seeing that it has nothing to gain.
        ports = node.find(VM_PORTS_BY_STEM, stem)
        if not (ports and (ovn or any(node.find(_PINNED_BY_MAC, port.mac) for port in ports))):
            continue
        latest = {
            mark.event: mark.time for mark in sorted(node.find(MARKS_BY_SUBJECT, stem), key=_TIME)
        }
        if (
            min(latest.get("active" if ovn else "arp", 0), latest.get("metadata", 0))
            >= latest["added"]
        ):
            continue
        for boot in boots_of(node, stem)[-1:]:
            added = boot.timeline.first.get("added")
            if added and node.now - added.time < _WATCHED:
                yield from _marks(node, boot)


def _marks(node: Node, boot: Boot) -> Iterator[Mark]:
    seen = boot.timeline.first
    if boot.on_ovn:
        yield from _ovn_marks(node, boot)
    for entry in list(node.find(_PINNED_BY_MAC, boot.port.mac))[:1] if boot.port else ():
        if "arp" not in seen:
            yield Mark(
                boot.stem, "arp", node.now, f"netlink: {entry.namespace} held {entry.ip} by then"
            )
        if "metadata" not in seen and has_metadata(node, entry.namespace):
            yield Mark(
                boot.stem,
                "metadata",
                node.now,
                f"netlink: {entry.namespace} had a listener by then",
            )


def _ovn_marks(node: Node, boot: Boot) -> Iterator[Mark]:
    seen, binding = boot.timeline.first, bindings.binding_of(node, boot.port_id)
    is_active = boot.known and boot.known.status == "ACTIVE" and node.live("api")
    if is_active and "installed" in seen and "active" not in seen:
        yield Mark(boot.stem, "active", node.now, "api: it was ACTIVE by then")
    switch = node.get(LogicalSwitch, binding.datapath) if binding else None
    if (
        switch
        and switch.metadata
        and "metadata" not in seen
        and has_metadata(node, switch.metadata)
    ):
        evidence = f"netlink: {switch.metadata} had a listener by then"
        yield Mark(boot.stem, "metadata", node.now, evidence)
