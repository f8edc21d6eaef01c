"""Looks for the cause of a wait, in all that was seen at the same time."""

from neutop.node.engine.state import Node
from neutop.node.evidence import causes
from neutop.node.evidence.boot import SLOW, Boot
from neutop.node.evidence.causes import Cause
from neutop.node.evidence.timeline import Timeline
from neutop.node.model.remedy import Remedy
from neutop.node.model.timeline import Blocked

SERVER_LOG = "The server's log; add it with --log."
CHECK_NOVA = Remedy("Read the logs of nova-compute and libvirt. Check Glance and Cinder.")
CHECK_NOTIFIER = Remedy("Check the [nova] section of the Neutron server's config, and Nova's API.")


def copies_disks(line: Timeline) -> bool:
    """Nova's part is then as long as the server is large."""
    return line.is_migration or (line.start is not None and line.start.action == "resize")


def past(node: Node, boot: Boot, began: float, ended: float, stage: str) -> Cause | None:
    """For the time that it spent in one stage. The text completes "... because of"."""
    seen = node.get(Blocked, (boot.stem, boot.timeline.began))
    if refused := _not_claimed(boot, stage):
        return refused
    if found := causes.during(node, began, ended, stage):
        return found
    if seen and began <= seen.seen <= ended:
        evidence = f"neutop saw this at {node.clock.show(seen.seen)}"
        return Cause(seen.code, f"this: {seen.text}", seen.remedy, evidence=(evidence,))
    return None


def now(boot: Boot, step: Cause) -> Cause | None:
    """For a boot that waits, when only the step that it has reached is known."""
    return _not_claimed(boot, "claimed") if step.code == "in-progress" else None


def _not_claimed(boot: Boot, stage: str) -> Cause | None:
    seen = boot.timeline.first
    refusal = seen.get("not-claimed")
    if refusal is None or stage != "claimed" or boot.timeline.is_migration:
        return None
    text = f"a requested chassis that is not this one ({refusal.evidence})"
    remedy = Remedy("Bind the port to this host, or give Neutron and OVN the same host name.")
    return Cause("binding-failed", text, remedy, evidence=(refusal.citation,))


def not_told(node: Node, boot: Boot, until: float) -> Cause | None:
    """Why Nova has no event about a port that is up here. The text is a full clause."""
    seen, up = boot.timeline.first, boot.timeline.finished
    if (failed := seen.get("notify-failed")) and failed.time <= until:
        text = f"the Neutron server could not notify Nova ({failed.evidence})"
        return Cause("nova-not-told", text, CHECK_NOTIFIER, evidence=(failed.citation,))
    dhcp = seen.get("dhcp")
    if up and dhcp and dhcp.time <= until + 1 and dhcp.time - up > max((until - up) / 2, SLOW / 2):
        text = "the DHCP agent was late, and Neutron keeps a port DOWN until DHCP is ready"
        remedy = Remedy("Check the load on the DHCP agent, and read its log.")
        return Cause("dhcp-late", text, remedy, evidence=(dhcp.citation,))
    return None
