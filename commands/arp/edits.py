"""The difference between a neighbour table and what it should hold. All of this is pure."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from neutop.commands.arp.table import Held, Slot
from neutop.node.backends.ml2_ovs import dvr
from neutop.node.common import units
from neutop.node.model.cloud import NeutronPort, Router
from neutop.node.model.kernel import PERMANENT, Neighbour

NOTHING: Held = None, ""


class Edit(NamedTuple):
    """An entry with no MAC is no entry. Journals store these as lists, in this order."""

    device: str
    ip: str
    mac: str | None
    state: str
    old_mac: str | None
    old_state: str

    def reverse(self) -> "Edit":
        # Nothing has confirmed a learned entry meanwhile, so it goes back as STALE.
        state = self.old_state if self.old_state in (PERMANENT, "NOARP") else "STALE"
        return Edit(self.device, self.ip, self.old_mac, state, self.mac, self.state)

    def is_done(self, held: Held) -> bool:
        return _pinned(*held) == _pinned(self.mac, self.state)

    def is_still_due(self, held: Held) -> bool:
        """False if somebody else has pinned or unpinned the entry since it was planned."""
        return _pinned(*held) == _pinned(self.old_mac, self.old_state)

    @property
    def verb(self) -> str:
        if self.mac is None:
            return "remove"
        return "add" if self.old_mac is None else "replace"

    def __str__(self) -> str:
        place = f"{self.device} {self.ip}"
        if self.mac is None:
            return f"- {place} {self.old_mac}"
        if self.old_mac is None:
            return f"+ {place} {self.mac}"
        was = self.old_mac if self.old_mac != self.mac else self.old_state
        return f"~ {place} {self.mac} (was {was})"


def _pinned(mac: str | None, state: str) -> str | None:
    """Learned entries come and go with the traffic, so only permanent ones are compared."""
    return mac if state == PERMANENT else None


class Difference(NamedTuple):
    edits: list[Edit]
    right: int
    notes: list[str]


def _with_extras(
    edits: list[Edit], extras: list[Edit], right: int, notes: list[str], prune: bool
) -> Difference:
    if extras and not prune:
        count = units.plural(len(extras), "extra entry", "extra entries")
        notes.append(f"{count} kept; --prune removes them")
    return Difference(edits + extras if prune else edits, right, notes)


def against_list(held: Mapping[Slot, Held], wanted: Mapping[Slot, str], prune: bool) -> Difference:
    """Only the devices that ``wanted`` names can have extra entries."""
    edits = [
        Edit(*slot, mac, PERMANENT, *old)
        for slot, mac in wanted.items()
        if (old := held.get(slot, NOTHING)) != (mac, PERMANENT)
    ]
    devices = {device for device, _ in wanted}
    extras = [
        Edit(*slot, *NOTHING, *old)
        for slot, old in held.items()
        if old[1] == PERMANENT and slot[0] in devices and slot not in wanted
    ]
    return _with_extras(edits, sorted(extras), len(wanted) - len(edits), [], prune)


def against_neutron(
    held: Mapping[Slot, Held], router: Router, ports: Iterable[NeutronPort], prune: bool
) -> Difference:
    mentions: dict[str, dict[str, list[NeutronPort]]] = {
        i.network_id: {} for i in router.interfaces
    }
    for port in ports:
        for ip in port.addresses if port.network_id in mentions else ():
            mentions[port.network_id].setdefault(ip, []).append(port)
    edits, extras, notes, right = [], [], [], 0
    for interface in router.interfaces:
        device, by_ip = interface.device, mentions[interface.network_id]
        for ip in sorted(
            {*by_ip, *(ip for on, ip in held if on == device)}, key=lambda ip: (len(ip), ip)
        ):
            old = held.get((device, ip), NOTHING)
            claim = dvr.claim(router.id, interface, ip, by_ip.get(ip, ()))
            verdict, _ = dvr.judge(claim, Neighbour("", device, ip, *old) if old[1] else None)
            if verdict == "ok":
                right += 1
            elif verdict == "extra":
                extras.append(Edit(device, ip, *NOTHING, *old))
            elif verdict and claim.mac:
                edits.append(Edit(device, ip, claim.mac, PERMANENT, *old))
            elif verdict:
                macs = ", ".join(sorted(claim.macs))
                notes.append(f"{ip} left alone: it is a virtual IP that may be at any of {macs}")
    return _with_extras(edits, extras, right, notes, prune)
