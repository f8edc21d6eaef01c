"""Routers, DHCP and metadata: what their namespaces hold, and what their logs say."""

from typing import NamedTuple

from neutop.node.model import fact, history, keyed_by, stored_as

ROUTING_PREFIXES = "qrouter-", "snat-", "fip-"
IPV4_FORWARDING, IPV6_FORWARDING = "net.ipv4.ip_forward", "net.ipv6.conf.all.forwarding"


@fact("routing.Device")
class Device:
    name: str
    up: bool
    addresses: tuple[str, ...]
    """With their prefix lengths. IPv6's link-local ones are left out."""

    @property
    def ipv4(self) -> list[str]:
        return [each for each in self.addresses if ":" not in each]


@fact("routing.NatRule")
class NatRule:
    target: str
    """DNAT or SNAT."""
    outside: str
    inside: str
    """Empty for the SNAT of a whole router."""
    forwards_port: bool
    text: str


@fact("routing.Routing")
class Routing:
    """A namespace of the L3 agent, all read at one moment."""

    namespace: str
    devices: tuple[Device, ...]
    off: tuple[str, ...]
    """The forwarding sysctls that its addresses need, and that are 0."""
    nat: tuple[NatRule, ...] | None = None
    """None if they were not read."""
    host_routes: tuple[tuple[str, str], ...] = ()
    """In a ``fip-`` namespace: each floating IP, and the device towards its router."""
    routed_sources: tuple[str, ...] = ()
    """In a DVR router: the fixed IPs that a policy rule sends to the ``fip-`` namespace."""
    vrrp: bool = False
    """Some process, normally keepalived, has a VRRP socket here."""
    ha_state: str = ""
    """As the L3 agent's state file says."""
    made: float = 0
    key = keyed_by("namespace")

    def named(self, *prefixes: str) -> list[Device]:
        return [each for each in self.devices if each.name.startswith(prefixes)]


@fact("routing.DhcpServer")
class DhcpServer:
    """A ``qdhcp-`` namespace."""

    namespace: str
    devices: tuple[Device, ...]
    udp: frozenset[int]
    """The ports that have a socket."""
    unread: bool
    """Requests wait in the DHCP socket."""
    proxy: bool
    """It also has a metadata proxy."""
    changed: float
    """When the agent made the namespace, or last wrote the server's files."""
    hosts: tuple[tuple[str, str], ...] | None
    """Each MAC and address in dnsmasq's host file, if that was found."""
    key = keyed_by("namespace")


@fact("routing.FloatingIp")
class FloatingIp:
    address: str
    fixed: str
    port_id: str


@fact("routing.RouterStatus")
class RouterStatus:
    """What the API says about a router that this node uses."""

    id: str
    gone: bool = False
    """An admin was told that it does not exist."""
    active: tuple[str, ...] = ()
    standby: tuple[str, ...] = ()
    """Of an enabled HA router, the hosts in each state. Those of dead agents are left out."""
    unknown: int = 0
    """How many of its hosts have a dead agent, or have reported no state."""
    floating: tuple[FloatingIp, ...] = ()
    """Those that are ACTIVE and have a port."""
    snat: bool = False
    """It is enabled, and has a gateway with SNAT."""
    key = keyed_by("id")


@stored_as("routing.DhcpAnswer")
@history(5_000)
class DhcpAnswer(NamedTuple):
    """The last answer that a DHCP server logged for a MAC."""

    mac: str
    kind: str
    """OFFER, ACK, NAK, or NONE if it had no address to give."""
    ip: str
    time: float
    tries: int
    """How many answers in a row gave no lease."""
    first: float
    evidence: str

    @property
    def key(self) -> str:
        return self.mac


@stored_as("routing.MetadataAnswer")
@history(5_000)
class MetadataAnswer(NamedTuple):
    """The last answer that a metadata agent logged for a client."""

    client: str
    """Its address. Newer agents log only failures, and without it."""
    status: int
    time: float
    failures: int
    """How many requests of all clients have failed in a row."""
    first: float
    reason: str
    evidence: str

    @property
    def key(self) -> str:
        return self.client
