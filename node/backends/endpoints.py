"""The ports that a traced packet passes between, and why it stops."""

import shlex
from dataclasses import dataclass
from typing import NamedTuple

from neutop.node.clients.tracing.ofproto import Step
from neutop.node.model.packet import bare, contains, same_family
from neutop.node.model.remedy import NO_REMEDY, Remedy
from neutop.node.model.trace import DROPPED, UNKNOWN

VM, ROUTER, DHCP, METADATA, ELSEWHERE = "vm", "router", "dhcp", "metadata", "elsewhere"
NO_DEFAULT_ROUTE = "no-default-route"


@dataclass(frozen=True)
class Endpoint:
    """A Neutron port, or the place where a packet from elsewhere comes in."""

    name: str
    kind: str = VM
    port_id: str = ""
    mac: str = ""
    network: str = ""
    addresses: tuple[str, ...] = ()
    pairs: tuple[str, ...] = ()
    """The prefixes of its allowed address pairs."""
    interface: str = ""
    """On this node's switch. Empty if the port is not here."""
    vlan: int | None = None
    """The tag that its frames have on that interface."""
    namespace: str = ""
    device: str = ""
    host: str = ""
    groups: tuple[str, ...] = ()
    fields: str = ""
    """Those of the tunnel that it comes in by."""
    uplinks: tuple[str, ...] = ()
    """For a machine on a physical network, each NIC by which it can be reached."""
    pair_macs: tuple[tuple[str, str], ...] = ()
    """Each prefix that port security allows, with the MAC that it allows it for."""

    def has(self, ip: str) -> bool:
        return ip in self.addresses or any(contains(prefix, ip) for prefix in self.pairs)

    def mac_for(self, ip: str) -> str:
        """A pair can have a MAC of its own, as for VRRP."""
        macs = [mac for prefix, mac in self.pair_macs if contains(prefix, ip)]
        is_own = ip in (*self.addresses, "0.0.0.0") or self.mac in macs  # DHCP sends from 0.0.0.0.
        return macs[0] if macs and not is_own else self.mac


class Subnet(NamedTuple):
    cidr: str
    gateway: str = ""


class HostRoute(NamedTuple):
    """A route that Neutron gives to guests."""

    cidr: str
    next_hop: str
    """``ON_LINK`` if the destination is on the same network."""


ON_LINK = "0.0.0.0"


class Floating(NamedTuple):
    """A floating IP, as far as this node knows it."""

    network: str
    """The external one."""
    port: Endpoint | None
    served_by: str = ""
    """Empty if this node should answer for it."""
    silence: "Stop | None" = None
    """Why it does not answer ARP for it, if that is known."""
    fault: "Stop | None" = None
    """One that a single packet does not show."""


@dataclass
class Stop(Exception):
    """The packet goes no further, or cannot be followed further."""

    place: str
    cause: str
    text: str
    remedy: Remedy = NO_REMEDY
    raw: tuple[str, ...] = ()
    result: str = DROPPED


def not_followed(place: str, text: str, advice: str = "") -> Stop:
    return Stop(place, "not-followed", text, Remedy(advice), result=UNKNOWN)


def dropped_by_flow(step: Step) -> Stop:
    text = f"the flow in {step.where} drops it (it matches {step.match or 'every packet'})"
    command = f"ovs-ofctl dump-flows {shlex.quote(step.bridge)} table={step.table}"
    return Stop(
        step.bridge, "flow-drops", text, Remedy(f"Find out what added that flow: {command}")
    )


def own_address(port: Endpoint, like: str) -> str | None:
    return next((bare(ip) for ip in port.addresses if same_family(ip, like)), None)
