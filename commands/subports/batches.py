"""One batch on its way: sent to the API, and then followed until the agent has dealt with it."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from neutop.commands.jobs.runner import Failed, Run
from neutop.commands.subports import cloud
from neutop.commands.subports.api import Api
from neutop.commands.subports.cloud import SUBPORT_OWNER, Port, Trunk
from neutop.commands.subports.host import AGENT, OVN_CURE, Host, Site
from neutop.commands.subports.sizing import Measure
from neutop.node.common import units

SILENCE = 120.0
"""How long, beyond the timeout, an agent may show no sign of work before the job fails."""
_BUSY = "DOWN", "BUILD"

Batch = Mapping[str, int]
"""VLANs by port id."""


class Poll:
    """Spaces questions out, so that answering them takes at most a fifth of one API worker."""

    def __init__(self, least: float) -> None:
        self._least, self._next = least, 0.0

    def ask(self, question: Callable[[], bool]) -> bool:
        """False while it is too soon to ask again."""
        began = time.monotonic()
        if began < self._next:
            return False
        answer, now = question(), time.monotonic()
        self._next = now + min(max(self._least, 4 * (now - began)), 5)
        return answer


@dataclass
class Line:
    api: Api
    run: Run
    trunk: Trunk
    parent: Port
    site: Site
    host: Host
    attached: dict[str, int] = field(init=False)
    _wiring_unreported: bool = False

    def __post_init__(self) -> None:
        self.attached = dict(self.trunk.vlans)

    def reread(self) -> Trunk:
        self.trunk = cloud.trunk(self.api, self.trunk.id)
        self.attached = dict(self.trunk.vlans)
        return self.trunk

    def _send(self, verb: str, batch: Batch) -> bool:
        adding = verb == "add"

        def send(ids: Sequence[str]) -> None:
            listed = [
                {"port_id": id, "segmentation_type": "vlan", "segmentation_id": batch[id]}
                for id in ids
            ]
            path = f"/trunks/{self.trunk.id}/{verb}_subports"
            self.api.request("PUT", path, json={"sub_ports": listed})

        def still_due(ids: Sequence[str]) -> list[str]:
            vlans = self.reread().vlans
            return [id for id in ids if (vlans.get(id) == batch[id]) != adding]

        smooth = self.api.write("attach" if adding else "detach", list(batch), str, send, still_due)
        for id, vlan in batch.items():
            if adding:
                self.attached[id] = vlan
            else:
                self.attached.pop(id, None)
        return smooth

    def attach(self, batch: Batch, meanwhile: Callable[[float], None]) -> Measure | None:
        """Returns when the binding call has ended. None means that there is no time to tell."""
        if self.site.ovn:
            before, began = len(self.attached), time.monotonic()
            smooth = self._send("add", batch)
            took = time.monotonic() - began
            return Measure(len(batch), took, before, exact=True) if smooth else None
        if not self.site.running:
            self._send("add", batch)
            return None
        witness = None if self.host.sees_calls else self._witness(batch)
        if witness:
            batch = dict(sorted(batch.items(), key=lambda item: item[0] == witness))
        elif self._wiring_unreported:
            self._await_report(self.site.timeout)
        before, asked = len(self.attached), time.time()
        smooth = self._send("add", batch)
        began, quick, slow = time.monotonic(), Poll(0.2), Poll(3 if witness else 0.5)
        self._wiring_unreported = witness is not None
        while True:
            call, waited = self.host.call_since(asked), time.monotonic() - began
            if call and call.seconds is not None:
                return Measure(len(batch), call.seconds, before, call.given_up, exact=True)
            if call is None and (waited > 1 or not self.host.sees_calls):
                bound = witness is not None and quick.ask(lambda: self._is_bound(witness))
                # A call that was given up leaves the trunk in BUILD for good.
                overdue = witness is None and waited > self.site.timeout + 5 + len(batch) / 4
                if bound or overdue or slow.ask(lambda: self._has_ended(by_status=not witness)):
                    return Measure(len(batch), time.monotonic() - began, before) if smooth else None
            self._check_patience(waited - len(batch), "bound")
            meanwhile(waited)

    def _witness(self, batch: Batch) -> str | None:
        """A port that the call will visibly change. The server binds in the order of the list."""
        for ids in list(batch)[-1:], list(batch)[:-1]:
            for port in cloud.ports(self.api, ids).values():
                if not self._shows_binding(port):
                    return port.id
        return None

    def _shows_binding(self, port: Port) -> bool:
        return port.owner == SUBPORT_OWNER and port.host in ("", self.parent.host)

    def _is_bound(self, port_id: str) -> bool:
        ports = cloud.ports(self.api, [port_id]).values()
        return all(port.active or (self._shows_binding(port) and _settled(port)) for port in ports)

    def _has_ended(self, *, by_status: bool) -> bool:
        status = self.reread().status
        return status == "ERROR" or (by_status and status not in _BUSY)

    def _await_report(self, patience: float) -> None:
        """Or the agent's report on the last batch would be taken for its report on the next."""
        until = time.monotonic() + patience
        while self.reread().status in _BUSY and time.monotonic() < until:
            self.run.sleep(0.5)

    def detach(self, batch: Batch) -> Measure:
        """Returns when the agent has unwired them. It handles each message on a thread of its
        own, so adding a port again any sooner could be overtaken by its removal."""
        before = len(self.attached)
        asked = time.monotonic()
        self._send("remove", batch)
        began, poll = asked if self.site.ovn else time.monotonic(), Poll(0.3)
        while self.site.running:
            waited, wiring = time.monotonic() - began, self.host.wiring()
            wired = wiring is not None and any(wiring[id].wired for id in batch if id in wiring)
            # The agent's report can be lost, so in the end the ports' own state will do.
            late = waited > 5 + len(batch) / 4
            if not wired and poll.ask(partial(self._is_unwired, batch, late)):
                break
            self._check_patience(waited - len(batch), "unwired")
            self.run.sleep(0.05)
        self._wiring_unreported = False
        return Measure(len(batch), time.monotonic() - began, before)

    def _is_unwired(self, batch: Batch, late: bool) -> bool:
        return self.reread().status not in _BUSY or (late and not cloud.active(self.api, batch))

    def _check_patience(self, waited: float, verb: str) -> None:
        if waited > self.site.timeout + SILENCE:
            cure = (
                f"check that {AGENT} runs on {self.parent.host or 'the host'}, and that Neutron's"
                " RPC workers answer"
            )
            cure = OVN_CURE if self.site.ovn else cure
            raise Failed(f"a batch was not {verb} in {units.age(waited)}; {cure}")


def _settled(port: Port) -> bool:
    """The host is stored first, and the binding is made after. OVN stores no host."""
    return not port.host or port.vif_type != "unbound"
