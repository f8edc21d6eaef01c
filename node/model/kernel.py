"""Network namespaces and what is in them."""

import socket
from typing import NamedTuple

from neutop.node.model import fact, keyed_by, stored_as

HOST = "(host)"
"""The name given to the namespace that neutop itself runs in."""

PERMANENT = "PERMANENT"

_KINDS = {"qrouter": "router", "qdhcp": "dhcp", "snat": "snat", "fip": "fip", "ovnmeta": "metadata"}


@fact("kernel.Namespace")
class Namespace:
    name: str
    error: str | None = None
    """Why its contents cannot be read."""
    key = keyed_by("name")

    @property
    def kind(self) -> str:
        prefix, dash, _ = self.name.partition("-")
        return "host" if self.name == HOST else _KINDS.get(prefix if dash else "", "other")


def router_namespace(router: str) -> str:
    return f"qrouter-{router}"


def router_id(namespace: str) -> str | None:
    return namespace.removeprefix("qrouter-") if namespace.startswith("qrouter-") else None


@fact("kernel.Link")
class Link:
    namespace: str
    name: str
    mac: str | None = None
    state: str = "UP"
    mtu: int = 1500
    addresses: tuple[str, ...] = ()
    key = keyed_by("namespace", "name")


@stored_as("kernel.Neighbour")
class Neighbour(NamedTuple):
    """A tuple for speed, as Port is."""

    namespace: str
    device: str
    ip: str
    mac: str | None
    state: str

    @property
    def key(self) -> tuple[str, str, str]:
        return self.namespace, self.device, self.ip


@fact("kernel.NeighbourTable")
class NeighbourTable:
    """The kernel's one table for an address family, which all namespaces share."""

    family: str
    entries: int
    limit: int
    """``gc_thresh3``. PERMANENT entries do not count against it."""
    overflows: int
    last_overflow: float | None = None
    """When ``overflows`` was last seen to increase."""
    key = keyed_by("family")


@fact("kernel.Listeners")
class Listeners:
    """The TCP ports that have a listener, in a namespace that may need a metadata proxy."""

    namespace: str
    ports: frozenset[int]
    key = keyed_by("namespace")


@fact("kernel.Conntrack")
class Conntrack:
    entries: int
    limit: int
    key = None


def canonical_ip(text: str) -> str:
    """An address in the form that neighbour entries use. Raises OSError if it is not one."""
    family = socket.AF_INET6 if ":" in text else socket.AF_INET
    return socket.inet_ntop(family, socket.inet_pton(family, text))
