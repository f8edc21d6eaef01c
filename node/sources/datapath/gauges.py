"""The load of each datapath, and of the host around it."""

import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace

from neutop.node.clients import datapath as answers
from neutop.node.clients import host_drops
from neutop.node.clients.netlink import megaflows, tables
from neutop.node.model import datapath as measures
from neutop.node.model.datapath import Gauge, vm_key
from neutop.node.model.switch import Port

Ask = Callable[..., str]
"""Runs a command of ovs-vswitchd's control socket."""
_MANY_UPCALLS = 500
"""From this many a second, the megaflows are looked at to see whose they are."""
_FLOWS_SAMPLED, _MOST_FLOWS_LISTED = 2000, 50_000
_LISTING_SHARE = 0.005
_NICS_EVERY = 60


def in_kernel(datapath: str) -> bool:
    return datapath.startswith("system@")


class GaugeReader:
    def __init__(self) -> None:
        self._before: dict[Hashable, tuple[float, int]] = {}
        self._now: dict[Hashable, tuple[float, int]] = {}
        self._drops_read: float | None = None
        self._senders: dict[str, tuple[float, str, float]] = {}
        """By datapath: until when this holds, the port with the most megaflows, and its share."""
        self._nics: tuple[float, list[str]] = 0, []

    def read(self, ask: Ask, ports: Iterable[Port]) -> list[Gauge]:
        self._before, self._now = self._now, {}
        datapaths = answers.revalidation(ask("upcall/show"))
        gauges = [*self._drops(ask), *self._host()]
        for name, revalidation in datapaths.items():
            gauges += self._datapath(ask, name, revalidation, ports)
            gauges += self._kernel(name) if in_kernel(name) else self._userspace(ask, name)
        return gauges

    def _increase(self, key: Hashable, total: int) -> float | None:
        """In a second. None at the first reading, and if the counter went back."""
        now = time.monotonic()
        self._now[key] = now, total
        then, before = self._before.get(key, (now, total))
        return (total - before) / (now - then) if now > then and total >= before else None

    def _counter(self, measure: str, subject: str, total: int) -> Gauge:
        rate = self._increase((measure, subject), total)
        return Gauge(measure, subject, None if rate is None else round(rate, 1), total=total)

    def _datapath(
        self, ask: Ask, name: str, revalidation: answers.Revalidation, ports: Iterable[Port]
    ) -> Iterator[Gauge]:
        yield Gauge(measures.REVALIDATION, name, revalidation.seconds)
        shown = ask("dpctl/show", name)
        if (lookups := answers.lookups(shown)) is None:
            return
        upcalls = self._counter(measures.UPCALLS, name, lookups.missed)
        yield self._counter(measures.PACKETS, name, lookups.hit + lookups.missed)
        yield from (upcalls, self._counter(measures.LOST, name, lookups.lost))
        flows = Gauge(measures.MEGAFLOWS, name, lookups.flows, revalidation.flow_limit)
        if (upcalls.value or 0) < _MANY_UPCALLS:
            self._senders.pop(name, None)
        elif not in_kernel(name) and lookups.flows > _MOST_FLOWS_LISTED:
            flows = replace(flows, note="too many to list without delaying ovs-vswitchd")
        else:
            try:
                sender, share = self._sender(ask, name, shown)
            except OSError as error:
                flows = replace(flows, note=f"they cannot be listed: {error.strerror or error}")
            else:
                vm = next((vm_key(port) for port in ports if port.name == sender), None)
                flows = replace(flows, owner=vm or sender, share=share) if sender else flows
        yield flows

    def _sender(self, ask: Ask, name: str, shown: str) -> tuple[str, float]:
        """Each upcall adds a megaflow, so the port with the most megaflows causes the most."""
        began = time.monotonic()
        if name not in self._senders or began >= self._senders[name][0]:
            if in_kernel(name):
                inputs = megaflows.input_ports(name.partition("@")[2], _FLOWS_SAMPLED)
            else:
                inputs = answers.input_ports(ask("dpctl/dump-flows", name))
            if not inputs:
                return "", 0
            ((number, count),) = Counter(inputs).most_common(1)
            until = began + min((time.monotonic() - began) / _LISTING_SHARE, 30)
            sender = answers.port_names(shown).get(number, "")
            self._senders[name] = until, sender, round(count / len(inputs), 2)
        return self._senders[name][1:]

    def _kernel(self, name: str) -> Iterator[Gauge]:
        for table in tables.conntrack():
            yield Gauge(measures.CONNTRACK, name, table.entries, table.limit or None)

    def _userspace(self, ask: Ask, name: str) -> Iterator[Gauge]:
        entries, limit = ask("dpctl/ct-get-nconns", name), ask("dpctl/ct-get-maxconns", name)
        yield Gauge(measures.CONNTRACK, name, int(entries), int(limit))
        for core, cycles in answers.pmd_cycles(ask("dpif-netdev/pmd-stats-show")).items():
            idle, busy = (self._increase((core, n), total) for n, total in enumerate(cycles))
            load = None
            if idle is not None and busy is not None and idle + busy:
                load = round(100 * busy / (idle + busy), 1)
            yield Gauge(measures.PMD, f"core {core}", load, 100)

    def _drops(self, ask: Ask) -> Iterator[Gauge]:
        counters = answers.drop_counters(ask("coverage/show"))
        before, self._drops_read = self._drops_read, time.monotonic()
        for reason, total in counters.items():
            if before is not None:  # One that was not listed then was 0.
                self._before.setdefault((measures.DROPS, reason), (before, 0))
            yield self._counter(measures.DROPS, reason, total)

    def _host(self) -> Iterator[Gauge]:
        if softnet := host_drops.softnet():
            yield self._counter(measures.SOFTNET_DROPS, "all CPUs", softnet[0])
            yield self._counter(measures.SOFTNET_SQUEEZES, "all CPUs", softnet[1])
        if time.monotonic() >= self._nics[0]:
            self._nics = time.monotonic() + _NICS_EVERY, host_drops.nics()
        for name in self._nics[1]:
            if (drops := host_drops.nic_drops(name)) is not None:
                yield self._counter(measures.NIC_DROPS, name, drops)
