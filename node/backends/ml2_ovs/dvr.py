"""Which neighbours a DVR router should hold.

The rules are those of Neutron's ``DvrLocalRouter._set_subnet_arp_info`` and
``get_ports_under_dvr_connected_subnet``. docs/arp.md lists them.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import ip_address, ip_network
from typing import Literal

from neutop.node.common.units import short
from neutop.node.model.cloud import (
    ROUTER_INTERFACE_OWNERS,
    SNAT_OWNER,
    NeutronPort,
    RouterInterface,
)
from neutop.node.model.kernel import PERMANENT, Neighbour

Verdict = Literal["ok", "missing", "wrong-mac", "extra", "unknown"]

_network = lru_cache(maxsize=1024)(ip_network)


@dataclass(frozen=True, slots=True)
class Claim:
    """What Neutron says about one address on one router interface."""

    macs: frozenset[str]
    required: bool
    port: NeutronPort | None
    """The port that has the address, even if the rules exclude it."""

    @property
    def mac(self) -> str | None:
        """The MAC to write. It is unknown for a virtual IP that several ports can have."""
        return next(iter(self.macs)) if len(self.macs) == 1 else None


def claim(
    router_id: str, interface: RouterInterface, ip: str, ports: Iterable[NeutronPort]
) -> Claim:
    """``ports`` are those of the interface's network that mention ``ip``."""
    subnets = {subnet.id: subnet.cidr for subnet in interface.subnets}
    macs: set[str] = set()
    required = False
    counted = excluded = None
    for port in sorted(ports, key=lambda port: port.id):
        own_snat = port.owner == SNAT_OWNER and port.device_id == router_id
        if port.owner in ROUTER_INTERFACE_OWNERS or not (port.bound or own_snat):
            excluded = excluded or port
            continue
        attached = [fixed for fixed in port.fixed_ips if fixed.subnet_id in subnets]
        if any(fixed.ip == ip for fixed in attached):
            macs.add(port.mac)
            required, counted = True, port
        for pair in port.pairs:
            if pair.ip == ip:
                # The agent's full load and its live updates disagree about a pair outside the
                # port's subnet or on a disabled port. Such an entry is allowed but not required.
                macs.add(pair.mac)
                address = ip_address(ip)
                on_subnet = any(address in _network(subnets[f.subnet_id]) for f in attached)
                required |= on_subnet and port.admin_up
                counted = counted or port
    return Claim(frozenset(macs), required, counted or excluded)


def judge(claim: Claim, entry: Neighbour | None) -> tuple[Verdict | None, str]:
    """The verdict and a note. No verdict means that Neutron does not manage the entry."""
    ambiguous = f"virtual IP with {len(claim.macs)} possible MACs" if len(claim.macs) > 1 else ""
    if entry is not None and entry.state == PERMANENT:
        if entry.mac in claim.macs:
            return "ok", ambiguous
        if claim.macs:
            return "wrong-mac", ambiguous or f"should be {claim.mac}"
        if claim.port is None:
            return "extra", "no port has this address"
        why = "is not on this subnet" if claim.port.bound else "is not bound"
        if claim.port.owner in ROUTER_INTERFACE_OWNERS:
            why = "is a router interface"
        return "extra", f"port {short(claim.port.id)} {why}"
    if not claim.required:
        return None, "learned" if entry else ""
    if entry is None or entry.mac is None:
        return "missing", ambiguous
    if entry.mac in claim.macs:
        return "missing", ambiguous or "learned, but not permanent"
    return "wrong-mac", ambiguous or f"should be {claim.mac}"
