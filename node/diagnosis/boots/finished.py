"""Where the time of a boot went: to Nova, to the network, or to telling Nova that it is done."""

from neutop.node.common import units
from neutop.node.diagnosis.boots import explain
from neutop.node.diagnosis.boots.boot import backend_for
from neutop.node.diagnosis.boots.statement import Verdict, because
from neutop.node.engine.state import Node
from neutop.node.evidence.boot import SLOW, SLOW_IN_NOVA, Boot, siblings
from neutop.node.evidence.timeline import LONGEST, WAITING_FOR, Stage


def verdict(node: Node, boot: Boot) -> Verdict:
    line = boot.timeline
    told, network = _telling_nova(node, boot), boot.slowest_in_network
    is_timed = line.seconds is not None and network is not None
    if not is_timed and (boot.outcome != "up" or not (line.nova_knows or line.total is not None)):
        return _not_in_logs(node, boot)
    in_network = line.network_seconds or 0
    in_nova = 0 if explain.copies_disks(line) else line.nova_seconds or 0
    in_telling = (told.seconds or 0) if told else 0
    if network and (boot.outcome == "timeout" or in_network >= max(SLOW, in_telling)):
        return _slow_network(node, boot, network)
    if told and in_telling >= SLOW:
        return _told_late(node, boot, told)
    if in_nova >= SLOW_IN_NOVA or (in_nova >= SLOW and _nova_was_held(node, boot)):
        return _slow_nova(node, boot, in_nova)
    return _fine(node, boot, told)


def _nova_was_held(node: Node, boot: Boot) -> bool:
    """Nova's part can be long with no fault, but not because a daemon was stopped."""
    stage = boot.slowest_in_nova
    if stage is None or (stage.seconds or 0) < SLOW:
        return False
    return any(explain.search(node, boot, stage.began or 0, stage.ended or 0, stage.name).halted())


def _telling_nova(node: Node, boot: Boot) -> Stage | None:
    """From when nothing on this node was missing, until Nova or Neutron knew that."""
    line = boot.timeline
    if line.start and not line.start.waits_for_neutron and "nova" not in line.first:
        return None
    knows = line.nova_knows or line.first.get("provisioned") or line.first.get("active")
    if knows is None or knows.event == "received":  # Its time is that of another port's timeout.
        return None
    others = [each.finished for each in siblings(node, boot.stem, line)]
    ready = max(filter(None, (line.finished, line.nova_done, *others)), default=line.began)
    name = "active" if knows.event in ("provisioned", "active") else "told"
    return Stage(name, ready, knows.time, knows.evidence, place=knows.place)


def _of_the_whole(boot: Boot) -> str:
    total, in_nova = boot.timeline.total, boot.timeline.nova_seconds
    if in_nova is None:
        return ""
    if total is None:
        return f" Nova and libvirt took {units.duration(in_nova)} before that."
    return (
        f" The VM ran after {units.duration(total)},"
        f" of which {units.duration(in_nova)} was in Nova and libvirt.{_after_it_ran(boot)}"
    )


def _after_it_ran(boot: Boot) -> str:
    """After a timeout the agent sleeps and calls again, while the server finishes the first call
    and tells Nova."""
    line, start = boot.timeline, boot.timeline.start
    if not (start and start.paused and start.runs and line.finished):
        return ""
    if (later := line.finished - start.runs.time) < 2:
        return ""
    return f" It did not wait for the last {units.duration(later)} of the port's time."


def _slow_network(node: Node, boot: Boot, stage: Stage) -> Verdict:
    whole = units.duration(boot.timeline.network_seconds or stage.seconds or 0)
    text = f"{units.duration(stage.seconds or 0)} of {whole} was spent waiting for"
    text += f" {WAITING_FOR[stage.name]}"
    if cause := explain.past(node, boot, stage.began or 0, stage.ended or 0, stage.name):
        text += f", {cause.because}.{_of_the_whole(boot)}"
        missing = explain.SERVER_STACKS if explain.ends_at_a_call(cause) else ""
        return because(cause, text, stage.citation)._replace(missing=missing)
    missing = backend_for(node, boot).missing_evidence(node)
    text += f".{_of_the_whole(boot)}"
    return Verdict("undecided", text, missing=missing, evidence=(stage.citation,))


def _told_late(node: Node, boot: Boot, stage: Stage) -> Verdict:
    line, waited = boot.timeline, units.duration(stage.seconds or 0)
    what = "tell Nova that the port is up" if stage.name == "told" else "set the port ACTIVE"
    text = f"{waited} was spent waiting for Neutron to {what}"
    if line.network_seconds is not None:
        text = f"It was up here in {units.duration(line.network_seconds)}. Then {text}"
    if cause := explain.not_told(node, boot, stage.ended or 0):
        return because(cause, f"{text}, because {cause.text}.", stage.citation)
    if cause := explain.past(node, boot, stage.began or 0, stage.ended or 0, "told"):
        return because(cause, f"{text}, {cause.because}.", stage.citation)
    backend = backend_for(node, boot)
    if line.finished is None:
        missing = f"{backend.wiring_log} from that time, or the SR-IOV agent's."
        return Verdict("undecided", f"{text}.", missing=missing, evidence=(stage.citation,))
    evidence = (stage.citation,)
    return Verdict(
        "nova-told-late", f"{text}.", backend.status_not_set, explain.SERVER_LOG, evidence
    )


def _slow_nova(node: Node, boot: Boot, seconds: float) -> Verdict:
    line, stage = boot.timeline, boot.slowest_in_nova
    whole = line.total or line.seconds or seconds
    text = f"{units.duration(seconds)} of {units.duration(whole)} was spent in Nova and libvirt"
    evidence: tuple[str, ...] = ()
    if stage and (stage.seconds or 0) >= seconds / 3:
        text += (
            f", {units.duration(stage.seconds or 0)} of it waiting for {WAITING_FOR[stage.name]}"
        )
        evidence = (stage.citation,)
        if cause := explain.past(node, boot, stage.began or 0, stage.ended or 0, stage.name):
            return because(cause, f"{text}, {cause.because}.", *evidence)
    if line.network_seconds is not None:
        text += f". The port then came up in {units.duration(line.network_seconds)}"
    return Verdict("nova-slow", f"{text}.", explain.CHECK_NOVA, evidence=evidence)


def _fine(node: Node, boot: Boot, told: Stage | None) -> Verdict:
    line, start = boot.timeline, boot.timeline.start
    if line.network_seconds is not None:
        took = units.duration(line.network_seconds)
        is_whole = (line.seconds or 0) - line.network_seconds < 0.5
        when = f"in {took}" if is_whole else f"{took} after Nova had done its part"
        text = f"It came up {when}, which is not slow."
    elif line.nova_knows and line.arrival is None:
        text = "Nova was told that it is up. No interface was seen in OVS, as is normal for SR-IOV."
    elif line.nova_knows:
        text = "Nova was told in time that it is up."
    else:
        text = "Nova started the server. The wiring of its ports was not timed."
    text += _of_the_whole(boot)
    evidence = tuple(stage.citation for stage in (boot.last_seen, told) if stage)
    if start and "gave-up" in start.first:
        text += " Nova gave up on the server because of another of its ports."
    elif start and start.waits_for_neutron and not (start.end or line.nova_knows):
        missing = "The log of nova-compute from that time; give it with --log."
        text += " It is not known whether Nova resumed the VM."
        return Verdict("fine", text, missing=missing, evidence=evidence)
    elif (
        start is None
        and told is None
        and (doubt := backend_for(node, boot).unconfirmed(node, boot))
    ):
        look = explain.search(node, boot, line.finished or 0, node.now, "told")
        if node.now - look.began < LONGEST and (halted := next(look.halted(), None)):
            return because(halted, f"{text} But Neutron may not know, because {halted.text}.")
        text += f" {doubt}"
    return Verdict("fine", text, evidence=tuple(dict.fromkeys(evidence)))


def _not_in_logs(node: Node, boot: Boot) -> Verdict:
    if not boot.has_port:
        part, log = "end", "The log of nova-compute"
    elif boot.timeline.arrival is None:
        part, log = "start", "The log of ovs-vswitchd"
    else:
        part, log = "end", backend_for(node, boot).wiring_log
    missing = f"{log} from that time; give it with --log."
    if boot.port and not boot.port.has_ofport:
        return Verdict(
            "unseen", f"The {part} of its last boot is not in the logs.", missing=missing
        )
    if boot.outcome == "up" or (boot.port and boot.port.is_ready):
        text = f"It is wired, but the {part} of its boot is not in the logs."
        return Verdict("unseen", text, missing=missing)
    return Verdict("undecided", f"The {part} of this boot is not in the logs.", missing=missing)
