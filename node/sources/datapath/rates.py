"""Turns the counters of all ports into rates."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from heapq import nlargest

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.openflow.connection import Connection, open_bridge
from neutop.node.clients.openflow.port_statistics import UNSUPPORTED, Counters, port_counters
from neutop.node.common.errors import Unavailable
from neutop.node.model.datapath import vm_key
from neutop.node.model.switch import Port, Rate

TIMEOUT = 10.0
BUSIEST = 10
_OTHER_PORTS = 4
_TREND = 8


class RateMeter:
    def __init__(self, discovery: Discovery) -> None:
        self._discovery = discovery
        self._connections: dict[str, Connection] = {}
        self._last: dict[str, tuple[float, dict[int, Counters]]] = {}
        self._rates: dict[str, Rate] = {}
        self._ports: Collection[Port] = ()
        self._names: dict[str, dict[int, str]] = {}
        self._names_before = self._names
        self.problems: dict[str, Unavailable] = {}
        """Of each bridge that could not be read at the last sample."""

    @property
    def socket(self) -> str | None:
        """Of a bridge that answered."""
        return next((each.path for each in self._connections.values()), None)

    def close(self) -> None:
        for connection in self._connections.values():
            connection.close()
        self._connections, self._last = {}, {}

    def sample(self, ports: Collection[Port]) -> dict[str, Rate]:
        """A port is left out until it has been read twice."""
        self._names_before = self._names
        if ports is not self._ports:
            self._ports, self._names = ports, _names_by_bridge(ports)
        for bridge in self._connections.keys() - self._names.keys():
            self._connections.pop(bridge).close()
        before, self._last, self.problems = self._last, {}, {}
        rates: dict[str, Rate] = {}
        for bridge in self._names:
            began = time.monotonic()
            try:
                counters = self._read(bridge)
            except Unavailable as problem:
                if time.monotonic() - began >= TIMEOUT:  # One thread answers for every bridge.
                    raise
                self.problems[bridge] = problem
                continue
            now = time.monotonic()
            self._last[bridge] = now, counters
            if bridge in before:
                self._compare(bridge, before[bridge][1], counters, now - before[bridge][0], rates)
        self._rates = rates
        return rates

    def _read(self, bridge: str) -> dict[int, Counters]:
        if connection := self._connections.pop(bridge, None):
            began = time.monotonic()
            try:
                return self._ask(bridge, connection)
            except Unavailable:  # OVS closes a connection that is idle, or whose bridge changed.
                if time.monotonic() - began >= TIMEOUT:
                    raise
        return self._ask(bridge, open_bridge(self._discovery, bridge, TIMEOUT))

    def _ask(self, bridge: str, connection: Connection) -> dict[int, Counters]:
        try:
            counters = port_counters(connection)
        except Unavailable:
            connection.close()
            raise
        self._connections[bridge] = connection
        return counters

    def _compare(
        self,
        bridge: str,
        before: dict[int, Counters],
        after: dict[int, Counters],
        seconds: float,
        rates: dict[str, Rate],
    ) -> None:
        names_before = self._names_before.get(bridge, {})
        for number, name in self._names[bridge].items():
            old, new, last = before.get(number), after.get(number), self._rates.get(name)
            if old is None or new is None or names_before.get(number) != name:
                continue
            if new[0] == UNSUPPORTED:
                continue
            if old == new and last and not last.trend and last[1:6] == (0, 0, 0, 0, 0):
                rates[name] = last
            elif rate := _rate(name, old, new, seconds, last.trend if last else ()):
                rates[name] = rate


def _names_by_bridge(ports: Iterable[Port]) -> dict[str, dict[int, str]]:
    names: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for port in ports:
        if port.ofport is not None and port.ofport > 0:
            names[port.bridge][port.ofport] = port.name
    return dict(names)


def _rate(
    name: str, old: Counters, new: Counters, seconds: float, trend: tuple[int, ...]
) -> Rate | None:
    """None if a counter went back, as when the device was made again."""
    rx, tx, rx_bytes, tx_bytes = new[0] - old[0], new[1] - old[1], new[2] - old[2], new[3] - old[3]
    drops = new[4] - old[4] + new[5] - old[5]
    if min(rx, tx, rx_bytes, tx_bytes, drops) < 0:
        return None
    trend = *trend[1 - _TREND :], int((rx + tx) / seconds)
    tenths = 10 / seconds
    return Rate(
        name,
        rx_bytes // seconds,
        tx_bytes // seconds,
        round(rx * tenths) / 10,
        round(tx * tenths) / 10,
        round(drops * tenths) / 10,
        trend if any(trend) else (),
    )


def busiest(rates: dict[str, Rate], ports: Iterable[Port]) -> tuple[dict[str, Rate], float]:
    """The ports of a few VMs and a few other ports, and the packets a second of the next VM."""
    by_vm: defaultdict[str, list[Rate]] = defaultdict(list)
    others = []
    for port in ports:
        if rate := rates.get(port.name):
            if key := vm_key(port):
                by_vm[key].append(rate)
            elif rate.trend and port.type != "patch":
                others.append([rate])
    top = nlargest(BUSIEST + 1, by_vm.values(), key=_packets)
    kept = [*top[:BUSIEST], *nlargest(_OTHER_PORTS, others, key=_packets)]
    rest = _packets(top[BUSIEST]) if len(top) > BUSIEST else 0.0
    return {rate.port: rate for group in kept for rate in group}, round(rest, 1)


def _packets(rates: list[Rate]) -> float:
    return sum([rate.rx_packets + rate.tx_packets for rate in rates])
