"""What the probe needs from the system that makes logical ports: OVN or Neutron."""

from collections.abc import Callable, Sequence
from ipaddress import IPv4Network
from typing import NamedTuple, Protocol

MARK = "neutop-probe"
SUBNET = IPv4Network("198.18.0.0/22")
"""From the block that RFC 2544 keeps for benchmarks, so that it is nobody's real address."""

Pause = Callable[[float], None]
"""Sleeps, and raises if the user has asked to stop."""


class ProbePort(NamedTuple):
    id: str
    mac: str
    ip: str
    bridge: str


class ControlPlane(Protocol):
    """All that it makes is marked with this node's name. Its methods raise Unavailable."""

    scratch: str
    """What it will make, in words."""

    def identity(self) -> str:
        """Identifies the cloud or the database."""

    def has_limited_view(self) -> bool:
        """Whether another account's probe could have left things that this one cannot see."""

    def prepare(self) -> None: ...

    def add(self, count: int) -> list[ProbePort]: ...

    def wait_until_up(self, ports: Sequence[ProbePort], pause: Pause) -> bool:
        """Whether they are reported up in time, which is what Nova waits for."""

    def leftovers(self) -> list[str]:
        """What this probe, or an earlier one on this node, has made and not removed."""

    def remove(self) -> None: ...

    def close(self) -> None: ...
