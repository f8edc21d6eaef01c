"""Says in plain words why a boot is or was slow, and what to run."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from neutop.node.backends.ml2_ovn import bindings
from neutop.node.common import units
from neutop.node.diagnosis.boots import causes, ovn
from neutop.node.diagnosis.boots.boot import Boot, is_disabled, took
from neutop.node.diagnosis.boots.causes import Cause
from neutop.node.diagnosis.boots.routing import has_metadata
from neutop.node.diagnosis.boots.timeline import BESIDE, LABELS
from neutop.node.engine.state import Node
from neutop.node.evidence import rpc
from neutop.node.model import indexes
from neutop.node.model.agents import L2_AGENT
from neutop.node.model.cloud import NeutronPort, Trunk
from neutop.node.model.kernel import router_namespace
from neutop.node.model.status import Clock, Health
from neutop.node.model.switch import DEAD_VLAN
from neutop.node.model.timeline import Mark
from neutop.node.views import arp, trunks

SLOW = 10.0
FINE = "fine", "disabled", "in-progress", "deleted"
"""The causes that are nobody's problem."""

REBIND_CURE = "Revive the L2 agent or mend its bridge_mappings, and then bind the port again."
DEVICE_CURE = (
    "Plug the device again; a hard reboot of the VM does. Delete the port only if its VM is gone."
)


class Verdict(NamedTuple):
    cause: str
    text: str
    cure: str = ""
    """A neutop command where one exists, and otherwise advice."""
    missing: str = ""
    """The evidence that would decide it."""


def verdict(node: Node, boot: Boot) -> Verdict:
    found = _trunk_failure(node, boot) or _refusal(boot)
    if found is None and boot.outcome == "waiting":
        found = _waiting(node, boot)
    found = found or _finished(node, boot)
    if found.cause not in ("fine", "unseen"):
        return found
    if beside := next(_beside(node, boot), None):
        return Verdict(beside.code, f"{found.text} But {beside.text}.", beside.cure)
    row = trunks.trunk_row(node, boot.trunk_key) if boot.port and not node.live("ovn-sb") else None
    if row and row.problem == bindings.UNKNOWN:
        text = f"{found.text} Whether its subports are wired is unknown."
        return Verdict("undecided", text, missing="Southbound; see `neutop doctor`.")
    return found


def not_here(port: NeutronPort) -> Verdict:
    """For a port that the API knows, and of which this node has no trace."""
    name = f"Port {port.name or port.id}"
    if port.vif_type == "binding_failed":
        return Verdict(
            "binding-failed",
            f"{name} could not be bound to {port.host}, so it was never plugged.",
            REBIND_CURE,
        )
    if port.host:
        return Verdict(
            "elsewhere",
            f"{name} is bound to {port.host}, and has no interface here.",
            f"Run neutop on {port.host}.",
        )
    return Verdict("elsewhere", f"{name} has no interface here, and the API shows no host for it.")


def waits_on(node: Node, boot: Boot) -> Cause:
    """For a boot that is waiting. The text completes "It waits because ..."."""
    port = boot.port
    if port is None:
        if boot.timeline.arrival is None:
            return Cause("in-progress", "Nova has not plugged the interface yet")
    elif port.error or port.ofport == -1:
        return Cause(
            "port-failed", f"OVS cannot open {port.name}: {port.error or 'ofport -1'}", DEVICE_CURE
        )
    elif not port.has_ofport:
        return Cause("in-progress", "ovs-vswitchd has not given it an ofport")
    elif port.tag == DEAD_VLAN and "details" in boot.timeline.first:
        return Cause("dead-vlan", "the agent has put it on the dead VLAN", REBIND_CURE)
    if boot.on_ovn:
        return ovn.waits_on(node, boot)
    stage = next((s for s in boot.stages[3:] if s.ended is None), boot.stages[-1])
    if cause := node.derived(causes.now, Clock, Health):
        return cause
    if not node.live("logs"):
        return Cause("in-progress", "the agent has not wired it")
    waits = {"wired": "wired its subports", "up": "reported it up"}
    return Cause("in-progress", f"the agent has not {waits.get(stage.name, 'fetched its details')}")


def _waiting(node: Node, boot: Boot) -> Verdict:
    cause, waited = waits_on(node, boot), boot.elapsed(node.now)
    text = f"It has waited {took(boot, node.now)} because {cause.text}."
    if cause.code in ovn.STEPS and waited is not None and waited <= SLOW:
        return Verdict("in-progress", text)
    if cause.code == "in-progress" and (waited is None or waited > SLOW):
        return Verdict("undecided", text, missing=_missing(node, boot))
    # A call that began before neutop did is not on the wire, and looks like a slow loop.
    return Verdict(
        cause.code, text, cause.cure, _missing(node, boot) * (cause.code == "agent-loop-slow")
    )


def _missing(node: Node, boot: Boot) -> str:
    if boot.on_ovn:
        return (
            "What ovn-controller and northd were doing then. Leave the console's OVN tab open"
            " while a VM boots, or give their logs with --log."
        )
    if not node.live("logs"):
        return "The agents' logs; give them with --log."
    return (
        "Which RPC calls were open then. Leave neutop running while a VM boots, or have the agent"
        " log oslo_messaging at DEBUG; add the server's log with --log for its side."
    )


def _refusal(boot: Boot) -> Verdict | None:
    if boot.outcome == "disabled":
        return Verdict(
            "disabled", "The port is administratively down, so it is kept off the network."
        )
    if boot.outcome == "failed":
        mark = boot.timeline.first.get("unbound")
        evidence = mark.evidence if mark else "the API says binding_failed"
        return Verdict(
            "binding-failed",
            f"The port is not bound to this host ({evidence}).",
            ovn.REBIND_CURE if boot.on_ovn else REBIND_CURE,
        )
    return None


def recover_command(node: Node, row: trunks.TrunkRow) -> str:
    if row.trunk_key != row.bridge and row.trunk_id is None:
        return ovn.TRUNK_CURE
    trunk = node.get(Trunk, row.parent_id)
    names = [each.name for each in node.all(Trunk).values()]
    unique = (
        trunk and trunk.name and names.count(trunk.name) == 1 and not trunk.name.startswith("-")
    )
    word = (
        trunk.name if trunk and unique and trunk.name.isprintable() else row.trunk_id or row.bridge
    )
    return f"neutop subports recover {shlex.quote(word)}"


def _trunk_failure(node: Node, boot: Boot) -> Verdict | None:
    failed = boot.timeline.first.get("trunk-failed")
    if failed is None or boot.timeline.wired:
        return None
    text = _trunk_story(node, boot, failed)
    row = trunks.trunk_row(node, boot.trunk_bridge or "") if boot.port else None
    if row is None:
        return Verdict("trunk-half-wired", text, f"neutop subports recover {boot.trunk_bridge}")
    if row.problem is None:
        return Verdict("fine", f"{text} All {row.wired} subports have been wired since.")
    return Verdict("trunk-half-wired", f"{text} Now {row.problem}.", recover_command(node, row))


def _trunk_story(node: Node, boot: Boot, failed: Mark) -> str:
    call, arrival = rpc.call_row(node, failed.detail), boot.timeline.arrival
    if call is None or arrival is None:
        return f"The agent gave up wiring the trunk ({failed.evidence})."
    total, spent = failed.time - arrival.time, rpc.gave_up_after(node, call.message_id)
    what = causes.describe_call(node, call)
    if spent is None:
        return f"After {units.duration(total)} the agent gave up wiring the trunk, over {what}."
    return f"{units.duration(spent)} of {units.duration(total)} went to {what}."


def _nova_gave_up(node: Node, boot: Boot, gave_up: float) -> Verdict | None:
    """None if the port came up afterwards, so that its slowest stage is the answer."""
    line = boot.timeline
    if line.finished is None:
        seen = [stage for stage in boot.stages if stage.ended and stage.name not in BESIDE]
        last = f'"{LABELS[seen[-1].name]}"' if seen else "none"
        text = f"Nova gave up at {node.clock.show(gave_up)}; the last stage seen was {last}."
        if cause := seen and causes.during(node, seen[-1].ended or 0, gave_up):
            return Verdict(cause.code, f"{text} The rest went to {cause.text}.", cause.cure)
        return Verdict("undecided", text, missing=_missing(node, boot))
    if line.finished >= gave_up:
        return None
    text = f"This node had it up in {took(boot, node.now)}, but Nova was never told, and gave up."
    if "provisioned" in line.first:
        return Verdict(
            "nova-not-told", text, "The server set it ACTIVE; see why it cannot notify Nova."
        )
    cure = "Look at the DHCP agent, which may hold the port, and at the server's calls to Nova."
    cure = ovn.STATUS_CURE if boot.on_ovn else cure
    return Verdict("nova-not-told", text, cure, "The server's log; add it with --log.")


def _finished(node: Node, boot: Boot) -> Verdict:
    line, stage, seconds = boot.timeline, boot.slowest, boot.timeline.seconds
    if (timeout := line.first.get("nova-timeout")) and (
        said := _nova_gave_up(node, boot, timeout.time)
    ):
        return said
    if boot.outcome == "deleted":
        return Verdict("deleted", "The interface was removed before it came up.")
    if seconds is None or stage is None:
        wired = boot.outcome == "up" or (boot.port and boot.port.is_ready)
        text = (
            "It is wired, but its boot was not seen whole."
            if wired
            else "Its boot was not seen whole."
        )
        wirer = "ovn-controller's log" if boot.on_ovn else "The L2 agent's log"
        unseen = "The log of ovs-vswitchd" if line.arrival is None else wirer
        return Verdict(
            "unseen" if wired else "undecided",
            text,
            missing=f"{unseen} from that time; give it with --log.",
        )
    if seconds < SLOW and not timeout:
        return Verdict("fine", f"It came up in {units.duration(seconds)}, which is not slow.")
    share = f"{units.duration(stage.seconds or 0)} of {units.duration(seconds)} went to"
    if stage.name == "ofport" and "no-device" in line.first:
        return Verdict(
            "port-failed", f"{share} waiting for its device ({line.first['no-device'].evidence})."
        )
    if cause := causes.during(node, stage.began or 0, stage.ended or 0):
        return Verdict(
            cause.code, f'{share} "{LABELS[stage.name]}", because of {cause.text}.', cause.cure
        )
    return Verdict("undecided", f'{share} "{LABELS[stage.name]}".', missing=_missing(node, boot))


def _beside(node: Node, boot: Boot) -> Iterator[Cause]:
    """What keeps a VM off the network although its own port is up."""
    if boot.port and boot.port.has_ofport and boot.on_ovn:
        yield from ovn.beside(node, boot)
    row = trunks.trunk_row(node, boot.trunk_key) if boot.port else None
    if row and row.problem not in (None, bindings.UNKNOWN):
        yield Cause("trunk-half-wired", f"on its trunk {row.problem}", recover_command(node, row))
    if boot.port and not boot.port.has_ofport:
        yield Cause(
            "port-failed", f"{boot.port.name} has no device now: its VM is stopped or has died"
        )
    elif boot.port and boot.port.tag == DEAD_VLAN:
        if is_disabled(node, boot.port):
            yield Cause("disabled", "it is administratively down now")
        yield Cause("dead-vlan", "it is on the dead VLAN now", REBIND_CURE)
    if boot.port is None or boot.known is None or boot.on_ovn:
        return
    l3 = causes.agent_fault(node, "l3-agent")
    for router in node.find(indexes.ROUTERS_BY_NETWORK, boot.known.network_id):
        namespace, name = router_namespace(router.id), router.name or units.short(router.id)
        keys = [
            (namespace, i.device, f.ip) for i in router.interfaces for f in boot.known.fixed_ips
        ]
        for entry in filter(None, (arp.arp_row(node, key) for key in keys)):
            if entry.verdict in ("missing", "wrong-mac"):
                text = f"router {name} has no right ARP entry for {entry.ip}"
                repair = f"neutop arp repopulate {router.id}"
                yield (
                    Cause(l3.code, f"{l3.text}, and {text}", l3.cure)
                    if l3
                    else Cause("arp-missing", text, repair)
                )
        if has_metadata(node, namespace) is False:
            yield Cause(
                "metadata-missing",
                f"router {name} has no metadata proxy",
                "Restart neutron-l3-agent.",
            )
    finished = boot.timeline.finished or 0
    if boot.known.is_held_down and node.live("api") and node.now - finished > SLOW:
        fault = causes.agent_fault(node, L2_AGENT)
        held = Cause(
            "port-disagrees",
            f"the API says {boot.known.status}",
            "Look at the DHCP agent, which may hold it.",
        )
        yield fault or held
