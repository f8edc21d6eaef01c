"""Packets that the host drops before or after Open vSwitch sees them."""

import os
from glob import glob
from pathlib import Path

from neutop.node.common.debug_log import ignored

_NIC_COUNTERS = "rx_dropped", "rx_missed_errors", "tx_dropped"


def softnet() -> tuple[int, int] | None:
    """Of all CPUs: packets dropped from a full backlog, and polls that ran out of budget."""
    with ignored(OSError, ValueError, IndexError):
        rows = [line.split() for line in Path("/proc/net/softnet_stat").read_text().splitlines()]
        if rows:
            return sum(int(row[1], 16) for row in rows), sum(int(row[2], 16) for row in rows)
    return None


def nics() -> list[str]:
    """The devices that have hardware."""
    return [os.path.basename(os.path.dirname(each)) for each in glob("/sys/class/net/*/device")]


def nic_drops(name: str) -> int | None:
    with ignored(OSError, ValueError):
        directory = Path("/sys/class/net", name, "statistics")
        return sum(int((directory / counter).read_bytes()) for counter in _NIC_COUNTERS)
    return None
