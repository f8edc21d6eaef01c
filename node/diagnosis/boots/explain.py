"""Looks for the cause of a wait, in all that was seen at the same time."""

from itertools import chain

from neutop.node.backends.choice import backend_of_boot
from neutop.node.engine.state import Node
from neutop.node.evidence import behind, causes, peers, stacks
from neutop.node.evidence.boot import NOVAS, SLOW, SLOW_IN_NOVA, Boot
from neutop.node.evidence.causes import Cause
from neutop.node.evidence.timeline import Timeline
from neutop.node.model.host import DaemonLoad
from neutop.node.model.remedy import Remedy
from neutop.node.model.timeline import Blocked

SERVER_LOG = "The server's log; add it with --log."
SERVER_STACKS = (
    "What the Neutron server waited on. Its stacks were not read then, or showed no wait."
    " Run neutop on the controller while calls are slow."
)
CHECK_NOVA = Remedy("Read the logs of nova-compute and libvirt. Check Glance and Cinder.")
CHECK_NOTIFIER = Remedy("Check the [nova] section of the Neutron server's config, and Nova's API.")
_FINAL = (
    *("migrating", "port-failed", "dead-vlan", "binding-failed"),
    *("ovn-port-fight", "ovn-chassis-stale", "nova-not-told"),
)
"""Nothing is behind these."""
_ONLY_SLOW = "in-progress", "agent-loop-slow", "vswitchd-stall", "ovn-slow"
"""These say who was slow, and not why."""
_MENDED_BY = {
    "flows-missing": behind.Path("traffic", ("neutron-openvswitch-agent", "ovn-controller")),
    "dhcp-not-running": behind.Path("dhcp", ("neutron-dhcp-agent",)),
}
_STAGE_OF = {"nova-slow": "nova"} | dict.fromkeys(("nova-told-late", "dhcp-late"), "told")


def copies_disks(line: Timeline) -> bool:
    """Nova's part is then as long as the server is large."""
    return line.is_migration or (line.start is not None and line.start.action == "resize")


def ends_at_a_call(cause: Cause) -> bool:
    """It says that the server was slow to reply, and not why."""
    return cause.remedy in (causes.CHECK_RPC_WORKERS, stacks.REMEDIES["rpc"])


def search(node: Node, boot: Boot, began: float, ended: float, stage: str) -> behind.Search:
    backend = backend_of_boot(node, boot.timeline, boot.port)
    path = backend.notify_path if stage == "told" else backend.wiring_path
    if stage in (*NOVAS, "resumed"):
        path = behind.NOVA
    return behind.Search(node, path, began, ended, tuple(filter(None, (boot.stem, boot.server_id))))


def past(node: Node, boot: Boot, began: float, ended: float, stage: str) -> Cause | None:
    """For the time that it spent in one stage. Use the result's ``because``."""
    if refused := _not_claimed(boot, stage):
        return refused
    logged, look = causes.during(node, began, ended, stage), search(node, boot, began, ended, stage)
    deeper = next(look.certain(), None)
    seen = node.get(Blocked, (boot.stem, boot.timeline.began))
    if not deeper and seen and began <= seen.seen <= ended and not _is_exact(logged, seen):
        evidence = (*seen.evidence, f"neutop saw this at {node.clock.show(seen.seen)}")
        deeper = Cause(seen.code, f"this: {seen.text}", seen.remedy, evidence=evidence)
    if not deeper and (logged is None or _may_be_an_effect(node, logged)):
        deeper = next(look.likely(), None)
    if not (deeper and logged):
        return deeper or logged
    evidence = (*deeper.evidence, *logged.evidence)
    is_the_same = logged.code.startswith("rpc-") and deeper.evidence[0].startswith(
        "stack of neutron-o"
    )
    return (logged if is_the_same else deeper)._replace(evidence=evidence)


def _is_exact(logged: Cause | None, seen: Blocked) -> bool:
    """The logs say as much as what was seen at the time."""
    if logged is None or logged.code in _ONLY_SLOW:
        return False
    return not logged.code.startswith("rpc-") or seen.code.startswith("rpc-")


def _may_be_an_effect(node: Node, cause: Cause) -> bool:
    has_server = any(peers.program(name) in behind.RPC_SERVER[:2] for name in node.all(DaemonLoad))
    return cause.code in _ONLY_SLOW or (cause.code == "rpc-slow" and has_server)


def now(node: Node, boot: Boot, step: Cause, waited: float | None) -> Cause:
    """What is behind the step at which a boot waits, or else that step. The text is a clause."""
    if step.code in _FINAL:
        return step
    seconds, stage = SLOW + 1 if waited is None else waited, _STAGE_OF.get(step.code, "")
    look = search(node, boot, node.now - seconds, node.now, stage)
    if step.code in ("agent-down", "ovn-daemon-down", "broker-lost"):
        reasons = chain(look.known_errors(), look.earlier_errors())
        reason = next(reasons, None) if "stopped" not in step.text else None
        return _joined(step, reason, f"{step.text}: {reason.text}", step.code) if reason else step
    if seconds <= SLOW:
        return next(look.halted(), step) if _is_open(step) else step
    if step.code == "in-progress" and (refused := _not_claimed(boot, "claimed")):
        return refused._replace(text=f"it has {refused.text}")
    found = look.certain()
    if stage == "nova" and seconds <= SLOW_IN_NOVA:  # Making the disks can take this long.
        found = (each for each in found if each.code != "nova-slow")
    elif step.code == "rpc-slow":
        found = chain(found, look.of_servers(behind.RPC_SERVER))
    elif _is_open(step):
        found = chain(found, look.likely())
    deeper = next(found, None)
    if deeper is None:
        return step
    if step.code == "rpc-slow" and step.evidence:  # The call itself was seen, with its true age.
        is_the_same = deeper.evidence[0].startswith("stack of neutron-o")
        text = (
            step.text
            if is_the_same
            else f"{deeper.text.partition(', and neutron-o')[0]}, and {step.text}"
        )
        return _joined(step, deeper, text, deeper.code)
    return _joined(step, deeper, deeper.text, deeper.code)


def after_boot(node: Node, boot: Boot, fault: Cause) -> Cause:
    """Adds the error of the daemon that should have mended the fault."""
    if (path := _MENDED_BY.get(fault.code)) is None:
        return fault
    began = max(boot.timeline.began or 0, node.now - 86400)
    if (error := next(behind.Search(node, path, began, node.now, ()).own_errors(), None)) is None:
        return fault
    remedy = Remedy(f"{error.remedy} Then, if the fault remains: {fault.remedy}")
    text = f"{fault.text}, probably because {error.text}"
    return Cause(fault.code, text, remedy, evidence=(*fault.evidence, *error.evidence))


def _is_open(step: Cause) -> bool:
    return step.normal_at_first or step.code in (*_ONLY_SLOW, "ovn-no-port")


def _joined(step: Cause, deeper: Cause, text: str, code: str) -> Cause:
    evidence = (*deeper.evidence, *step.evidence)
    return Cause(code, text, deeper.remedy or step.remedy, evidence=evidence)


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
    # The server tells Nova before it answers the agent, so its error can come before "up".
    look = search(node, boot, boot.timeline.began or up or until, until, "told")
    if up and (named := next(look.named_errors(), None)):
        return named._replace(code="nova-not-told")
    if (failed := seen.get("notify-failed")) and failed.time <= until:
        text = f"the Neutron server could not notify Nova ({failed.evidence})"
        return Cause("nova-not-told", text, CHECK_NOTIFIER, evidence=(failed.citation,))
    dhcp = seen.get("dhcp")
    if up and dhcp and dhcp.time <= until + 1 and dhcp.time - up > max((until - up) / 2, SLOW / 2):
        text = "the DHCP agent was late, and Neutron keeps a port DOWN until DHCP is ready"
        remedy = Remedy("Check the load on the DHCP agent, and read its log.")
        return Cause("dhcp-late", text, remedy, evidence=(dhcp.citation,))
    return None
