"""Attaches subports batch by batch. While one batch is being bound, the next one's ports are
made and the agent finishes the one before. Adding, recovering and resuming are all this."""

import time
from collections import Counter, deque
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import islice

from neutop.commands.jobs.runner import Failed
from neutop.commands.subports import cloud, health, obstacles, sizing
from neutop.commands.subports.batches import SILENCE, Line, Poll
from neutop.commands.subports.host import AGENT, OVN_CURE
from neutop.commands.subports.resources import BULK, Stock
from neutop.commands.subports.sizing import Measure
from neutop.commands.subports.work import Entry, Work
from neutop.node.common import units

_TRIES = 4
_QUIET_HERE, _QUIET_AWAY = 6.0, 20.0


class Attachment:
    def __init__(self, line: Line, work: Work, stock: Stock, due: Collection[Entry]) -> None:
        """It changes only those that are ``due``, which the plan listed, and verifies all."""
        self.line, self._work, self._stock, self._due = line, work, stock, set(due)
        self._run, self._api = line.run, line.api
        self._queue: deque[Entry] = deque()
        self._coming: dict[str, Entry] = {}
        """Bound, and not yet ACTIVE."""
        self._up: set[str] = set()
        self._disabled: set[str] = set()
        self._batch_of: dict[str, int] = {}
        self._tries: Counter[int] = Counter()
        self._past: list[Measure] = []
        self._size, self._poll = 0, Poll(0.5)

    def complete(self) -> str:
        line, entries = self.line, self._work.entries
        there = {id: e for e in entries if (id := self._stock.port_id(e)) in line.attached}
        broken = self._broken(there) if line.site.running and there else set()
        self._up = there.keys() - broken
        lacking = [there[id] for id in there if id in broken]
        lacking += (entry for entry in entries if self._stock.port_id(entry) not in there)
        self._queue.extend(entry for entry in lacking if entry in self._due)
        while self._queue:
            self._next_batch()
            reports = () if line.site.ovn else self._past  # OVN makes no calls that could time out.
            backlog = sizing.backlog(reports, self._size, line.site.timeout)
            self._drain(backlog if self._queue else 0)
        return self._verify()

    def _problems(self, entries: dict[str, Entry]) -> tuple[dict[str, str], object]:
        ports, wiring = cloud.ports(self._api, entries), self.line.host.wiring()
        self._disabled.update(id for id, port in ports.items() if not port.admin_up)
        found = {
            id: health.problem(ports[id], entry.vlan, self.line.parent, wiring)
            if id in ports
            else "its port is gone"
            for id, entry in entries.items()
        }
        problems = {id: text for id, text in found.items() if text}
        return problems, (problems, [ports.get(id) for id in problems])

    def _broken(self, entries: dict[str, Entry]) -> set[str]:
        """Those that stay broken once the server and the agent have stopped working on them."""
        problems, state = self._problems(entries)
        changed = time.monotonic()
        while problems and time.monotonic() - changed < self._quiet(len(problems)):
            self._run.status(f"seeing whether {len(problems):,} come up by themselves")
            self._run.sleep(2 + len(problems) / 50)
            problems, now = self._problems({id: entries[id] for id in problems})
            if now != state:
                state, changed = now, time.monotonic()
        return set(problems)

    def _quiet(self, count: int) -> float:
        """Through the API alone, an agent at work on many ports shows nothing for a long time."""
        return _QUIET_AWAY + count / 2 if self.line.host.wiring() is None else _QUIET_HERE

    def _next_batch(self) -> None:
        line, fixed = self.line, self._work.pace.batch_size
        if not line.site.running and cloud.parent(self._api, line.trunk).active:
            self._run.log("the trunk has booted, so batches are paced from here on")
            line.site = replace(line.site, running=True)
        size = sizing.next_size(self._past, len(self._queue), line.site.timeout, fixed)
        if not (line.site.running or line.site.ovn):
            size = sizing.Size(min(fixed or sizing.LARGEST, len(self._queue)), "nothing binds yet")
        self._size = size.count
        entries = [self._queue.popleft() for _ in range(size.count)]
        self._tell()
        self._stock.prepare(entries, line.trunk)
        by_id = {self._stock.port_id(entry): entry for entry in entries}
        if again := {id: line.attached[id] for id in by_id if id in line.attached}:
            self._require_way_back(again)
            line.detach(again)
        self._tries.update(entry.vlan for entry in entries)
        up = len(self._up)
        measure = line.attach({id: entry.vlan for id, entry in by_id.items()}, self._meanwhile)
        if line.site.running:
            self._coming.update(by_id)
        else:
            self._up.update(by_id)
        took = ""
        if measure:
            self._batch_of.update(dict.fromkeys(by_id, len(self._past)))
            self._past.append(replace(measure, alone=len(self._up) == up and not line.site.ovn))
            took = (
                f": bound {'in' if measure.exact else 'within'} {units.duration(measure.seconds)}"
            )
            took += f" of {line.site.timeout:g} s"
            with self._run.step(action="measure", rebound=bool(again)) as result:
                result.update(size=measure.size, seconds=round(measure.seconds, 3))
        self._run.log(f"batch of {size.count} ({size.why}){took}")
        if measure and measure.lost:
            self._lose(list(by_id), "the agent gave up on the binding call")
        elif measure and (measure.seconds > line.site.timeout or line.trunk.status == "ERROR"):
            self._drain(0)

    def _require_way_back(self, ids: Collection[str]) -> None:
        ports = cloud.ports(self._api, ids).values()
        for id, why in obstacles.to_returning(self._api, self.line.parent, ports).items():
            raise Failed(f"{id} stays on the trunk, as it could not be added again: {why}")

    def _meanwhile(self, waited: float = 0) -> None:
        self._tell(waited)
        ahead = islice(self._queue, self._work.pace.batch_size or 2 * self._size)
        # In small lots, or the end of the call would be noticed late.
        lot = min(max(self._size // 2, 4), BULK)
        if due := [entry for entry in ahead if not self._stock.is_ready(entry)][:lot]:
            self._stock.prepare(due, self.line.trunk)
        elif not self._poll.ask(self._collect):
            self._run.sleep(0.05)

    def _collect(self) -> bool:
        wiring = self.line.host.wiring()
        ready = [
            id
            for id, entry in self._coming.items()
            if wiring is None
            or (health.is_wired(id, entry.vlan, wiring) and not wiring[id].problem)
        ]
        for id in cloud.active(self._api, ready):
            del self._coming[id]
            self._up.add(id)
        return False

    def _unwired(self) -> list[str] | None:
        if (wiring := self.line.host.wiring()) is None:
            return None
        return [id for id, e in self._coming.items() if not health.is_wired(id, e.vlan, wiring)]

    def _drain(self, backlog: int) -> None:
        """Keeps the agent's backlog short, since every other VM's port waits behind it."""
        state, changed, checked = None, 0.0, 0.0
        while len(self._coming) > backlog:
            unwired, now = self._unwired(), time.monotonic()
            if (seen := (len(self._coming), unwired)) != state:
                state, changed, checked = seen, now, now
            # Adding a port to a busy switch can itself take seconds.
            if now - checked > self._quiet(len(self._coming)) * (2 if unwired else 1):
                self._stalled(unwired, now - changed)
                checked = time.monotonic()
            self._meanwhile()

    def _stalled(self, unwired: list[str] | None, seconds: float) -> None:
        problems, _ = self._problems(self._coming)
        for id in self._coming.keys() - problems.keys():  # Such as those that are admin-down.
            del self._coming[id]
            self._up.add(id)
        self._refuse_hopeless(problems)
        if self.line.site.ovn:  # It loses nothing, so adding them again would only add to its work.
            if problems and seconds > SILENCE:
                self._fail(problems, OVN_CURE)
        elif lost := [id for id in problems if unwired is None or id in unwired]:
            self._lose(lost, f"nothing has moved for {units.age(seconds)}")
        elif problems and seconds > SILENCE + 2 * len(problems):
            self._fail(problems, f"read the logs of {AGENT} and of the DHCP agent")

    def _refuse_hopeless(self, problems: dict[str, str]) -> None:
        if failed := {id: text for id, text in problems.items() if text == health.BINDING_FAILED}:
            cure = "check that the host has a bridge mapping or a tunnel for that network"
            self._fail(failed, f"{cure}, or remove the subport and run `neutop subports recover`")

    def _lose(self, ids: Sequence[str], why: str) -> None:
        entries = [self._coming.pop(id) for id in ids]
        for position in {self._batch_of[id] for id in ids if id in self._batch_of}:
            self._past[position] = replace(self._past[position], lost=True)
        if max(self._tries[entry.vlan] for entry in entries) >= _TRIES:
            raise Failed(self._advice(len(entries)))
        self._run.log(f"{why}; {units.plural(len(entries), 'subport')} will be added again")
        self._queue.extendleft(reversed(entries))

    def _advice(self, count: int) -> str:
        text = f"{units.plural(count, 'subport')} stayed unwired after {_TRIES} tries"
        cost = min((each.cost for each in self._past), default=0)
        # On a restart, the agent binds all of the trunk's subports in one call.
        slowest = max([cost * len(self.line.attached), *(each.seconds for each in self._past)])
        wanted = sizing.timeout_for(slowest)
        longer = f"set rpc_response_timeout = {wanted} and " * (wanted > self.line.site.timeout)
        return f"{text}; {longer}restart {AGENT} on {self.line.parent.host or 'the host'}"

    def _fail(self, problems: dict[str, str], cure: str) -> None:
        for id, text in islice(problems.items(), 100):
            self._run.log(f"{id}: {text}")
        id, text = next(iter(problems.items()))
        count = units.plural(len(problems), "subport")
        raise Failed(f"{count} did not come up, such as {id} ({text}); {cure}")

    def _lasting_problems(self, wanted: dict[str, Entry], *, again: bool) -> dict[str, str]:
        """On OVN a new subport is ACTIVE at once, then DOWN, and ACTIVE again once the server has
        caught up with northbound's events. So one that fell back is awaited once more."""
        for _ in range(_TRIES * (again and self.line.site.ovn)):
            if not (fallen := self._problems(wanted)[0]):
                return {}
            self._up -= fallen.keys()
            self._coming.update((id, wanted[id]) for id in fallen)
            self._drain(0)
        return self._problems(wanted)[0]

    def _verify(self) -> str:
        vlans = self.line.reread().vlans
        wanted = {self._stock.port_id(entry): entry for entry in self._work.entries}
        problems = {id: "not on the trunk" for id, e in wanted.items() if vlans.get(id) != e.vlan}
        if self.line.site.running:
            problems = self._lasting_problems(wanted, again=not problems) | problems
        if problems:
            self._fail(problems, "something else may be changing this trunk")
        self._tell()
        count = units.plural(len(wanted), "subport")
        if not self.line.site.running:
            return f"{count} attached, to be bound when the trunk boots"
        state = "ACTIVE" if self.line.host.wiring() is None else "wired and ACTIVE"
        if self._disabled:
            state += f", but for {len(self._disabled):,} administratively down"
        longest = max((each.seconds for each in self._past), default=None)
        call = "request" if self.line.site.ovn else "binding call"
        calls = f"; the longest {call} took {units.duration(longest)}" if longest else ""
        return f"{count} {state}{calls}"

    def _counts(self) -> str:
        ids = map(self._stock.port_id, self._work.entries)
        attached = sum(id in self.line.attached for id in ids)
        active = len(self._up) if self.line.site.running else 0
        created = f"created {self._stock.made:,}, " if self._stock.made else ""
        return f"{created}attached {attached:,}, active {active:,}"

    def _tell(self, waited: float = 0) -> None:
        self._run.done = max(len(self._up) - (len(self._work.entries) - len(self._due)), 0)
        text = f"{self._counts()}; batch {self._size}"
        if call := max(waited, self._past[-1].seconds if self._past else 0):
            text += f"; headroom {self.line.site.timeout - call:.0f} s"
        self._run.status(text)
