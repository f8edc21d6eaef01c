"""Why a boot failed."""

from neutop.node.common import units
from neutop.node.diagnosis import trunks
from neutop.node.diagnosis.boots import explain
from neutop.node.diagnosis.boots.boot import backend_for
from neutop.node.diagnosis.boots.statement import Verdict, because
from neutop.node.engine.state import Node
from neutop.node.evidence import causes, rpc
from neutop.node.evidence.boot import Boot
from neutop.node.evidence.timeline import LABELS
from neutop.node.model.remedy import Remedy, recover_subports
from neutop.node.model.timeline import BY_NOVA, BY_SERVER, IN_ERROR, Mark

CHECK_OS_VIF = Remedy(
    "Check that nova-compute can reach the switch's database: see ovsdb_connection in the"
    " [os_vif_ovs] section of its config."
)


def verdict(node: Node, boot: Boot) -> Verdict:
    line = boot.timeline
    if mark := max((m for m in line.marks if m.event == "plug-failed"), key=_length, default=None):
        text = f"Nova could not plug the port ({mark.evidence})."
        return Verdict("plug-failed", text, CHECK_OS_VIF, evidence=(mark.citation,))
    failure = line.start.failure if line.start else None
    if failure and line.fails_in_nova:
        what = (
            "put the server in ERROR"
            if failure.detail == IN_ERROR
            else "could not start the server"
        )
        text = f"Nova {what} ({failure.evidence})."
        return Verdict("nova-failed", text, explain.CHECK_NOVA, evidence=(failure.citation,))
    return _not_bound(node, boot)


def _length(mark: Mark) -> int:
    return len(mark.evidence)


def _not_bound(node: Node, boot: Boot) -> Verdict:
    """A mechanism driver says why, the server says where, and Nova says only that it failed."""
    marks, remedy = boot.timeline.marks, backend_for(node, boot).rebind
    refused = [mark for mark in marks if mark.event == "refused"][-1:]
    unbound = {mark.detail: mark for mark in marks if mark.event == "unbound"}
    seen = [*refused, *filter(None, (unbound.get(by) for by in (BY_SERVER, "", BY_NOVA)))]
    if not seen:
        text = "The port is not bound to this host (the API says binding_failed)."
        return Verdict("binding-failed", text, remedy, evidence=("api: binding_failed",))
    what = "is not bound to this host" if "" in unbound else "could not be bound"
    missing = explain.SERVER_LOG if seen[0].detail == BY_NOVA else ""
    evidence = tuple(mark.citation for mark in seen)
    text = f"The port {what} ({seen[0].evidence})."
    return Verdict("binding-failed", text, remedy, missing, evidence)


def trunk_failure(node: Node, boot: Boot) -> Verdict | None:
    failed = boot.timeline.first.get("trunk-failed")
    if failed is None or boot.timeline.wired:
        return None
    text, remedy = _trunk_text(node, boot, failed), recover_subports(boot.trunk_bridge or "")
    return Verdict("trunk-half-wired", text, remedy, evidence=(failed.citation,))


def trunk_now(node: Node, boot: Boot, failure: Verdict) -> Verdict:
    row = trunks.trunk_row(node, boot.trunk_bridge or "") if boot.port else None
    if row is None:
        return failure
    if row.problem is None:
        return Verdict("fine", f"{failure.text} All {row.wired} subports have been wired since.")
    text = f"{failure.text} Now {row.problem}."
    return failure._replace(text=text, remedy=trunks.remedy_for(node, row))


def _trunk_text(node: Node, boot: Boot, failed: Mark) -> str:
    call, arrival = rpc.call_row(node, failed.detail), boot.timeline.arrival
    if call is None or arrival is None:
        return f"The agent gave up wiring the trunk ({failed.evidence})."
    total, spent = failed.time - arrival.time, rpc.gave_up_after(node, call.message_id)
    what = causes.describe_call(node, call)
    if spent is None:
        return f"After {units.duration(total)} the agent gave up on the trunk, because of {what}."
    return f"{units.duration(spent)} of {units.duration(total)} was spent on {what}."


def timed_out(node: Node, boot: Boot, timeout: Mark) -> Verdict | None:
    """None if the port came up afterwards, so that its slowest stage is the answer."""
    line = boot.timeline
    if line.finished is None:
        return _never_up(node, boot, timeout)
    if line.finished >= timeout.time:
        return None
    seconds = line.network_seconds
    took = "" if seconds is None else f" in {units.duration(seconds)}"
    text = f"The port was up here{took}, but Nova was never told, and gave up."
    evidence = (timeout.citation,)
    if cause := explain.not_told(node, boot, timeout.time):
        found = because(cause, f"{text} The reason is that {cause.text}.", *evidence)
        return found._replace(cause="nova-not-told")
    if cause := explain.past(node, boot, line.finished, timeout.time, "told"):
        found = because(cause, f"{text} That was {cause.because}.", *evidence)
        return found._replace(cause="nova-not-told")
    if "provisioned" in line.first:
        remedy = Remedy("The Neutron server set it ACTIVE. Find out why it cannot notify Nova.")
        return Verdict("nova-not-told", text, remedy, "", evidence)
    remedy = backend_for(node, boot).status_not_set
    return Verdict("nova-not-told", text, remedy, explain.SERVER_LOG, evidence)


def _never_up(node: Node, boot: Boot, timeout: Mark) -> Verdict:
    last, line = boot.last_seen, boot.timeline
    label = f'"{LABELS[last.name]}"' if last else "none"
    text = f"Nova gave up at {node.clock.show(timeout.time)}; the last stage seen was {label}."
    if "unbound" in line.first:
        found = _not_bound(node, boot)
        return found._replace(text=f"{text} {found.text}")
    evidence = (*((last.citation,) if last else ()), timeout.citation)
    if last and (cause := explain.past(node, boot, last.ended or 0, timeout.time, boot.next_stage)):
        that = "that " if cause.is_clause else ""
        return because(cause, f"{text} The cause was {that}{cause.text}.", *evidence)
    backend = backend_for(node, boot)
    missing = backend.missing_evidence(node)
    if line.first.keys() <= {"nova", "plugged", "nova-timeout", "removed"}:
        missing = "The logs of ovs-vswitchd, and of the L2 agent or OVN; give them with --log."
    return Verdict("undecided", text, missing=missing, evidence=evidence)
