"""Turns samples of interface counters into rates."""

from collections.abc import Collection, Mapping

from neutop.node.model import Change, Delete
from neutop.node.model.switch import Traffic


class TrafficMeter:
    """ovs-vswitchd writes its counters once an interval, and neutop samples them more often.
    So a change always covers one interval, however long ago the last sample was."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[float, tuple[int, int, int]]] = {}

    def keep_only(self, ports: Collection[str]) -> list[Change]:
        gone = [port for port in self._last if port not in ports]
        for port in gone:
            del self._last[port]
        return [Delete(Traffic, port) for port in gone]

    def sample(
        self, port: str, stats: Mapping[str, int], now: float, interval: float
    ) -> list[Change]:
        if "rx_bytes" not in stats:
            return []
        drops = stats.get("rx_dropped", 0) + stats.get("tx_dropped", 0)
        counters = stats["rx_bytes"], stats.get("tx_bytes", 0), drops
        then, before = self._last.setdefault(port, (now, counters))
        if counters == before and now - then < interval * 1.4:
            return []
        self._last[port] = now, counters
        rates = [(new - old) / interval for new, old in zip(counters, before, strict=True)]
        return [Traffic(port, *rates) if min(rates) >= 0 else Delete(Traffic, port)]
