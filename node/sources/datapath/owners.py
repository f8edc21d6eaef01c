"""Which VM a conntrack entry belongs to.

OVN gives each port a zone. The OVS agent's firewall uses a network's local VLAN as the zone, so
VMs that share a network are told apart by address. Its iptables firewall numbers the zones from
4097 up in an order that cannot be known, so there an address must be unique on the node.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from neutop.node.clients.netlink.conntrack import Tracked
from neutop.node.model.cloud import NeutronPort
from neutop.node.model.datapath import vm_key
from neutop.node.model.ovn import Binding
from neutop.node.model.switch import DEAD_VLAN, Port
from neutop.node.model.timeline import Guest

_FIRST_IPTABLES_ZONE = 4097


class Known(NamedTuple):
    """Copies of the engine's facts, which the source's thread may read."""

    ports: Collection[Port] = ()
    guests: Collection[Guest] = ()
    neutron_ports: Collection[NeutronPort] = ()
    bindings: Collection[Binding] = ()


class Owners:
    def __init__(self, known: Known, zones_of_ports: Mapping[str, int] | None) -> None:
        """Without ``zones_of_ports``, zones are local VLANs."""
        vm_of = dict(_vms_of_ports(known))
        self._addresses: defaultdict[str, set[str]] = defaultdict(set)
        for guest in known.guests:
            self._addresses[guest.id].update(guest.ips)
        for each in known.neutron_ports:
            if each.id in vm_of:
                self._addresses[vm_of[each.id]].update(each.addresses)
        self._in_zone: defaultdict[int, set[str]] = defaultdict(set)
        hybrid = set()
        for port in known.ports if zones_of_ports is None else ():
            if (vm := vm_of.get(port.iface_id or "")) and port.name.startswith("qvo"):
                hybrid.add(vm)
            elif vm and port.tag and port.tag != DEAD_VLAN and not port.bridge.startswith("tbr-"):
                self._in_zone[port.tag].add(vm)
        for port_id, zone in (zones_of_ports or {}).items():
            if port_id in vm_of:
                self._in_zone[zone].add(vm_of[port_id])
        self._only = {zone: next(iter(vms)) for zone, vms in self._in_zone.items() if len(vms) == 1}
        self._by_address: dict[tuple[int, str], str | None] = {}
        self._unknown: set[str] = set()
        for zone, vms in [*self._in_zone.items(), (_FIRST_IPTABLES_ZONE, hybrid)]:
            if zone not in self._only:
                self._share(zone, vms)
        self._is_by_vlan = zones_of_ports is None
        self.countable = set(hybrid).union(*self._in_zone.values()) - self._unknown
        """The VMs all of whose entries can be told from those of others."""

    def _share(self, zone: int, vms: set[str]) -> None:
        for vm in vms:
            if not self._addresses[vm]:
                self._unknown.add(vm)
            for address in self._addresses[vm]:
                other = self._by_address.setdefault((zone, address), vm)
                if other != vm:
                    self._by_address[zone, address] = None
                    self._unknown.update(filter(None, (vm, other)))

    def of(self, entry: Tracked) -> Iterator[tuple[str, bool | None]]:
        """Each VM at an end of it, and whether that VM opened it, if that is known."""
        if vm := self._only.get(entry.zone):
            own = self._addresses[vm]
            yield vm, entry.source in own if own else None
            return
        zone = min(entry.zone, _FIRST_IPTABLES_ZONE) if self._is_by_vlan else entry.zone
        opener = self._by_address.get((zone, entry.source))
        if opener:
            yield opener, True
        if (vm := self._by_address.get((zone, entry.replier))) and vm != opener:
            yield vm, False


def _vms_of_ports(known: Known) -> Iterator[tuple[str, str]]:
    """Subports are included."""
    own = {port.iface_id: port for port in known.ports if vm_key(port)}
    for port_id, port in own.items():
        for each in port_id, *port.subport_ids:
            yield each or "", vm_key(port) or ""
    for binding in known.bindings:
        if binding.parent and binding.parent in own:
            yield binding.name, vm_key(own[binding.parent]) or ""
