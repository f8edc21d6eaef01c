"""The difference between a neighbour table and what it should contain. Pure functions."""

from collections.abc import Mapping
from typing import NamedTuple

from neutop.node.clients.netlink.neighbours import EntryKey, EntryValue
from neutop.node.common import units
from neutop.node.model.kernel import PERMANENT

NO_ENTRY: EntryValue = None, ""


class Edit(NamedTuple):
    """An entry with no MAC is no entry. Journals store these as lists, in this order."""

    device: str
    ip: str
    mac: str | None
    state: str
    old_mac: str | None
    old_state: str

    def reverse(self) -> "Edit":
        # A learned entry was not confirmed since then, so it is restored as STALE.
        state = self.old_state if self.old_state in (PERMANENT, "NOARP") else "STALE"
        return Edit(self.device, self.ip, self.old_mac, state, self.mac, self.state)

    def is_done(self, current: EntryValue) -> bool:
        return _permanent_mac(*current) == _permanent_mac(self.mac, self.state)

    def is_unchanged(self, current: EntryValue) -> bool:
        """False if somebody else changed the permanent entry after the plan was made."""
        return _permanent_mac(*current) == _permanent_mac(self.old_mac, self.old_state)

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


def _permanent_mac(mac: str | None, state: str) -> str | None:
    """Learned entries change with the traffic, so only permanent ones are compared."""
    return mac if state == PERMANENT else None


class Difference(NamedTuple):
    edits: list[Edit]
    right: int
    notes: list[str]


def with_extras(
    edits: list[Edit], extras: list[Edit], right: int, notes: list[str], prune: bool
) -> Difference:
    if extras and not prune:
        count = units.plural(len(extras), "extra entry", "extra entries")
        notes.append(f"{count} kept; --prune removes them")
    return Difference(edits + extras if prune else edits, right, notes)


def against_list(
    current: Mapping[EntryKey, EntryValue], wanted: Mapping[EntryKey, str], prune: bool
) -> Difference:
    """Only the devices that ``wanted`` names can have extra entries."""
    edits = [
        Edit(*key, mac, PERMANENT, *old)
        for key, mac in wanted.items()
        if (old := current.get(key, NO_ENTRY)) != (mac, PERMANENT)
    ]
    devices = {device for device, _ in wanted}
    extras = [
        Edit(*key, *NO_ENTRY, *old)
        for key, old in current.items()
        if old[1] == PERMANENT and key[0] in devices and key not in wanted
    ]
    return with_extras(edits, sorted(extras), len(wanted) - len(edits), [], prune)
