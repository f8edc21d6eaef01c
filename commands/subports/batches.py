"""Sends one batch to the API, and waits until the backend has processed it."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

from neutop.commands.jobs.runner import Failed, Run
from neutop.commands.subports import cloud, sizing
from neutop.commands.subports.api import JobApi
from neutop.commands.subports.sizing import Measure
from neutop.commands.subports.watcher import TrunkWatcher
from neutop.node.backends.pacing import Placement, SubportPacing, TimedStep
from neutop.node.common import units
from neutop.node.model.cloud import SUBPORT_OWNER, NeutronPort, Trunk

STALL_SECONDS = 120.0
"""How much longer than the timeout an agent may show no progress before the job fails."""
_BUSY = "DOWN", "BUILD"

Batch = Mapping[str, int]
"""VLANs by port id."""


class Poll:
    """Limits how often a question is asked, so that it uses at most a fifth of one API worker."""

    def __init__(self, min_gap: float) -> None:
        self._min_gap, self._next = min_gap, 0.0

    def ask(self, question: Callable[[], bool]) -> bool:
        """False while it is too soon to ask again."""
        began = time.monotonic()
        if began < self._next:
            return False
        answer, now = question(), time.monotonic()
        self._next = now + min(max(self._min_gap, 4 * (now - began)), 5)
        return answer


@dataclass
class BatchSender:
    api: JobApi
    run: Run
    trunk: Trunk
    parent: NeutronPort
    pacing: SubportPacing
    placement: Placement
    watcher: TrunkWatcher
    _wiring_unreported: bool = False

    def __post_init__(self) -> None:
        self.attached = dict(self.trunk.vlans)

    @property
    def timed_step(self) -> TimedStep | None:
        return self.pacing.timed_step(self.placement)

    def reread(self) -> Trunk:
        self.trunk = cloud.trunk(self.api, self.trunk.id)
        self.attached = dict(self.trunk.vlans)
        return self.trunk

    def _send(self, verb: str, batch: Batch) -> bool:
        adding = verb == "add"

        def send(ids: Sequence[str]) -> None:
            self.api.change_subports(verb, self.trunk.id, {id: batch[id] for id in ids})

        def remaining(ids: Sequence[str]) -> list[str]:
            vlans = self.reread().vlans
            return [id for id in ids if (vlans.get(id) == batch[id]) != adding]

        first_try = self.api.write("attach" if adding else "detach", list(batch), send, remaining)
        for id, vlan in batch.items():
            if adding:
                self.attached[id] = vlan
            else:
                self.attached.pop(id, None)
        return first_try

    def attach(self, batch: Batch, meanwhile: Callable[[float], None]) -> Measure | None:
        """Returns when the timed step has ended. None means that it could not be timed."""
        if self.timed_step == "binding call":
            return self._attach_and_wait(batch, meanwhile)
        before, began = len(self.attached), time.monotonic()
        if self._send("add", batch) and self.timed_step:
            return Measure(len(batch), time.monotonic() - began, before, exact=True)
        return None

    def _attach_and_wait(self, batch: Batch, meanwhile: Callable[[float], None]) -> Measure | None:
        indicator = None if self.watcher.sees_calls else self._find_indicator(batch)
        if indicator:
            batch = dict(sorted(batch.items(), key=lambda item: item[0] == indicator))
        elif self._wiring_unreported:
            self._await_report(self.placement.timeout)
        before, asked = len(self.attached), time.time()
        first_try = self._send("add", batch)
        began, quick, slow = time.monotonic(), Poll(0.2), Poll(3 if indicator else 0.5)
        self._wiring_unreported = indicator is not None
        while True:
            call, waited = self.watcher.call_since(asked), time.monotonic() - began
            if call and call.seconds is not None:
                return Measure(len(batch), call.seconds, before, call.timed_out, exact=True)
            if call is None and (waited > 1 or not self.watcher.sees_calls):
                bound = indicator is not None and quick.ask(lambda: self._is_bound(indicator))
                # After a call times out, the trunk stays in BUILD.
                overdue = indicator is None and waited > self.placement.timeout + 5 + len(batch) / 4
                if bound or overdue or slow.ask(lambda: self._has_ended(by_status=not indicator)):
                    seconds = time.monotonic() - began
                    return Measure(len(batch), seconds, before) if first_try else None
            self._fail_if_stalled(waited - len(batch), "bound")
            meanwhile(waited)

    def _find_indicator(self, batch: Batch) -> str | None:
        """A port that the call will visibly change. The server binds in the order of the list."""
        for ids in list(batch)[-1:], list(batch)[:-1]:
            for port in cloud.ports(self.api, ids).values():
                if not self._is_subport_here(port):
                    return port.id
        return None

    def _is_subport_here(self, port: NeutronPort) -> bool:
        return port.owner == SUBPORT_OWNER and port.host in (None, self.parent.host)

    def _is_bound(self, port_id: str) -> bool:
        for port in cloud.ports(self.api, [port_id]).values():
            # The host is stored first, and the binding is made after. OVN stores no host.
            done = not port.host or port.vif_type != "unbound"
            return port.active or (self._is_subport_here(port) and done)
        return True

    def _has_ended(self, *, by_status: bool) -> bool:
        status = self.reread().status
        return status == "ERROR" or (by_status and status not in _BUSY)

    def _await_report(self, timeout: float) -> None:
        """Otherwise the agent's report on the last batch would look like its report on the next."""
        until = time.monotonic() + timeout
        while self.reread().status in _BUSY and time.monotonic() < until:
            self.run.sleep(0.5)

    def detach(self, batch: Batch) -> Measure:
        """Returns when the agent has unwired them. It handles each message on a thread of its
        own, so if a port were added again sooner, its removal could be handled last."""
        before = len(self.attached)
        asked = time.monotonic()
        self._send("remove", batch)
        began, poll = asked if self.timed_step == "request" else time.monotonic(), Poll(0.3)
        while self.placement.running:
            waited, wiring = time.monotonic() - began, self.watcher.wiring()
            wired = wiring is not None and any(wiring[id].wired for id in batch if id in wiring)
            # The agent's report can be lost, so after some time the ports' status is enough.
            late = waited > 5 + len(batch) / 4
            if not wired and poll.ask(partial(self._is_unwired, batch, late)):
                break
            self._fail_if_stalled(waited - len(batch), "unwired")
            self.run.sleep(0.05)
        self._wiring_unreported = False
        return Measure(len(batch), time.monotonic() - began, before)

    def detach_all(self, batch: Batch, fixed_size: int | None) -> None:
        """Removal makes no binding call, so it is paced on the agent's unwiring."""
        run, past = self.run, list[Measure]()
        left = {id: vlan for id, vlan in batch.items() if self.attached.get(id) == vlan}
        run.done += len(batch) - len(left)
        usual, count = run.describe, units.plural(len(batch), "subport")
        run.describe = lambda: f"{len(batch.keys() - self.attached):,} of {count} detached"
        while left:
            size = sizing.next_size(past, len(left), self.placement.timeout, fixed_size)
            if not self.placement.running:
                size = sizing.unpaced(len(left), fixed_size)
            run.status(f"detached {len(batch) - len(left):,}; batch {size.count}")
            past.append(self.detach({id: left.pop(id) for id in list(islice(left, size.count))}))
            run.done += size.count
            took = units.duration(past[-1].seconds)
            run.log(f"batch of {size.count} ({size.why}): detached in {took}")
        vlans = self.reread().vlans
        if back := [id for id, vlan in batch.items() if vlans.get(id) == vlan]:
            raise Failed(f"{units.plural(len(back), 'subport')} came back, such as {back[0]}")
        run.describe = usual
        run.status(f"detached {len(batch):,}")

    def _is_unwired(self, batch: Batch, late: bool) -> bool:
        return self.reread().status not in _BUSY or (late and not cloud.active(self.api, batch))

    def _fail_if_stalled(self, waited: float, verb: str) -> None:
        if waited > self.placement.timeout + STALL_SECONDS:
            remedy = self.pacing.no_answer_remedy(self.parent.host or "the host")
            raise Failed(f"a batch was not {verb} in {units.age(waited)}; {remedy}")
