"""Samples one daemon's processes."""

import time
from collections.abc import Iterator

from neutop.node.clients.processes import Process, Service, scheduling
from neutop.node.clients.processes.scheduling import Limit, Thread
from neutop.node.model.host import DaemonLoad

STARVED = THROTTLED = 0.5
_MOST_PROCESSES = 16
_ENOUGH_PERIODS = 3


class DaemonSampler:
    def __init__(self, service: Service) -> None:
        self.service = service
        self._started = scheduling.started(service.processes[0].pid) or 0.0
        self._threads: dict[int, Thread] = {}
        self._limits: dict[str, Limit] = {}
        self._sampled = 0.0

    def sample(self, *, closely: bool) -> tuple[DaemonLoad, list[tuple[str, float, str]]]:
        """Its load, and each condition that it is in, with a level and the evidence.
        ``closely`` reads every thread, and the cgroup that each process has now."""
        now, processes = time.monotonic(), self.service.processes[:_MOST_PROCESSES]
        elapsed, before, self._sampled = now - self._sampled, self._threads, now
        if closely:
            processes = tuple(Process(each.pid) for each in processes)
        self._threads = {
            id: thread
            for each in processes
            for id, thread in scheduling.threads(each.pid, every=closely).items()
        }
        both = {id: (before[id], new) for id, new in self._threads.items() if id in before}
        waits = {id: _waiting(*pair, elapsed) for id, pair in both.items()}
        cpu = sum(new.ran - old.ran for old, new in both.values()) / elapsed if both else None
        found = list(self._halts(processes, before))
        state = found[0][0] if found else "running"
        waiting = max(waits.values(), default=None)
        limit, throttled = self._tightest_limit(processes[-1], (waiting or 0) >= STARVED)
        if limit and throttled and throttled >= THROTTLED:
            text = f"cgroup {limit.cgroup}: a limit of {limit.cores:g} cores"
            found.append(("throttled", throttled, f"{text}, reached in {throttled:.0%} of periods"))
        elif waiting and waiting >= STARVED:
            place = f"/proc/{max(waits, key=waits.__getitem__)}/schedstat"
            text = f"{place}: ready to run, with no CPU, for {waiting:.0%} of the time"
            found.append(("starved", waiting, text))
        load = DaemonLoad(
            self.service.name, processes[0].pid, self._started, state,
            _rounded(cpu), _rounded(waiting), _rounded(throttled),
            limit.cores if limit else None, limit.cgroup if limit else "",
            _rounded(limit.throttled / limit.periods) if limit and limit.periods else None,
        )  # fmt: skip
        return load, found

    def _halts(
        self, processes: tuple[Process, ...], before: dict[int, Thread]
    ) -> Iterator[tuple[str, float, str]]:
        if cgroup := scheduling.frozen_cgroup(processes[-1]):
            yield "frozen", 1, f"cgroup {cgroup} is frozen"
            return
        mains = {each.pid: self._threads.get(each.pid) for each in processes}
        if stopped := [pid for pid, new in mains.items() if new and new.state in "Tt"]:
            yield "stopped", 1, f"/proc/{stopped[0]}/stat: state T"
        for pid, new in mains.items():
            if new and new.state == "D" and before.get(pid) == new:
                function = scheduling.sleeps_in(pid)
                yield "blocked", 1, f"/proc/{pid}/stat: state D{function and ', in '}{function}"
                return

    def _tightest_limit(self, process: Process, waits: bool) -> tuple[Limit | None, float | None]:
        before = self._limits
        self._limits = {each.cgroup: each for each in scheduling.cpu_limits(process)}

        def share(new: Limit) -> float:
            return _throttled(before.get(new.cgroup, new), new, waits=waits)

        limit = max(self._limits.values(), key=lambda it: (share(it), -it.cores), default=None)
        return limit, share(limit) if limit and limit.cgroup in before else None


def _throttled(old: Limit, new: Limit, *, waits: bool) -> float:
    """The share of periods. A throttled thread also counts as waiting for a CPU, so a sample
    that is shorter than a few periods must still tell which of the two holds it."""
    periods, throttled = new.periods - old.periods, new.throttled - old.throttled
    if not waits:
        return throttled / max(periods, _ENOUGH_PERIODS)
    return throttled / periods if periods else new.throttled / max(new.periods, _ENOUGH_PERIODS)


def _waiting(old: Thread, new: Thread, elapsed: float) -> float:
    if old == new and new.state == "R" and new.ran:  # Its wait has not ended yet.
        return 1.0
    return min((new.waited - old.waited) / elapsed, 1.0)


def _rounded(share: float | None) -> float | None:
    """So that an idle daemon gives the same fact each time."""
    return None if share is None else round(share, 2)
