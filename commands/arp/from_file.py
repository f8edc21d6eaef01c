"""Plans a repopulation from a CSV of namespace, device, ip and mac. It needs no API."""

import os
import re
from functools import cache

from neutop.commands.arp.edits import against_list
from neutop.commands.arp.operation import Target, make_plan
from neutop.commands.input.sheet import Sheet, read_sheet
from neutop.commands.jobs.plan import Plan
from neutop.node.clients.netlink import namespaces
from neutop.node.clients.netlink.neighbours import EntryKey, NeighbourSocket
from neutop.node.common.errors import BadInput, nearest
from neutop.node.model.kernel import PERMANENT, canonical_ip

_UNUSED = "port", "note", "expected_mac", "port_id"  # From `show arp --csv`.
_COLUMNS = {
    "namespace": ("netns", "ns"),
    "device": ("dev", "interface"),
    "ip": ("ip address", "address"),
    "mac": ("mac address", "lladdr"),
    "state": (),
    "verdict": (),
    **dict.fromkeys(_UNUSED, ()),
}
_REQUIRED = "namespace", "device", "ip", "mac"
_CLEAN_MAC = re.compile(r"[0-9a-f][02468ace](?::[0-9a-f]{2}){5}")
_ANY_MAC = re.compile(
    r"[0-9a-f]{2}([:-]?)(?:[0-9a-f]{2}\1){4}[0-9a-f]{2}|(?:[0-9a-f]{4}\.){2}[0-9a-f]{4}"
)
_NOT_A_HOST = re.compile(r"(?:0|127|22[4-9]|23\d)\.|255\.255\.255\.255|ff\w\w:|::1?$")
_MAX_HINTS = 20

Listed = dict[str, dict[EntryKey, tuple[str, int]]]
"""By namespace and key: the MAC and the line that gave it."""


def _mac(text: str) -> str:
    if _CLEAN_MAC.fullmatch(text) and text != "00:00:00:00:00:00":
        return text
    if not _ANY_MAC.fullmatch(text.lower()):
        raise ValueError(f"{text!r} is not a MAC; write it like fa:16:3e:01:02:03")
    octets = bytes.fromhex(re.sub("[:.-]", "", text))
    if octets[0] & 1 or not any(octets):
        kind = "multicast" if octets[0] & 1 else "all zeros"
        raise ValueError(f"the MAC {text} is {kind}; a neighbour needs its own unicast MAC")
    return octets.hex(":")


def _ip(text: str) -> str:
    try:
        ip = canonical_ip(text.removesuffix("/128" if ":" in text else "/32"))
    except (OSError, ValueError):
        raise ValueError(f"{text!r} is not a single IPv4 or IPv6 address") from None
    if _NOT_A_HOST.match(ip):
        raise ValueError(f"{ip} is not an address that a neighbour can have")
    return ip


class _DeviceFinder:
    """Checks namespaces and devices against the node, listing each namespace's devices once."""

    def __init__(self) -> None:
        self._known, self._hints_left = namespaces.mounted(), _MAX_HINTS
        self._devices, self.find = cache(_is_ethernet_by_device), cache(self._find)

    def _find(self, namespace: str, device: str) -> tuple[str, str]:
        name = _match_name(namespace, self._known)
        if name is None:
            self._hints_left -= 1
            hint = nearest(namespace[:100], self._known) if self._hints_left > 0 else ""
            raise ValueError(f"there is no namespace {namespace} on this node{hint}")
        devices = self._devices(name)
        usable = [each for each, ethernet in devices.items() if ethernet]
        if found := _match_name(device, usable):
            return name, found
        what = "Ethernet device" if device in devices else "device"
        examples = ", ".join(usable[:5]) or "none"
        raise ValueError(f"there is no {what} {device} in {name}; it has {examples}")


def _is_ethernet_by_device(namespace: str) -> dict[str, bool]:
    with _opened(namespace) as table:
        return {name: device.ethernet for name, device in table.devices.items()}


def _opened(namespace: str) -> NeighbourSocket:
    try:
        return NeighbourSocket(namespace)
    except FileNotFoundError:
        raise BadInput(f"the namespace {namespace} was just deleted; remove its rows") from None


def _match_name(name: str, known: list[str]) -> str | None:
    """Letter case matters only if two names differ in nothing else."""
    matches = [name] if name in known else [each for each in known if each.lower() == name.lower()]
    return matches[0] if len(matches) == 1 else None


def _entries(sheet: Sheet, finder: _DeviceFinder) -> tuple[Listed, int]:
    listed: Listed = {}
    learned = 0
    for line, (namespace, device, ip, mac, state, verdict, *_) in sheet.rows:
        # As in a saved `show arp --csv`, where a missing entry has no state and no MAC.
        if state.upper() != PERMANENT and (state or (verdict == "missing" and not mac)):
            learned += 1
            continue
        try:
            if not (namespace and device and ip and mac):
                missing = _REQUIRED[(namespace, device, ip, mac).index("")]
                raise ValueError(f"no {missing}; a row is {','.join(_REQUIRED)}")
            ip, mac = _ip(ip), _mac(mac)
            namespace, device = finder.find(namespace, device)
            first = listed.setdefault(namespace, {}).setdefault((device, ip), (mac, line))
            if first[0] != mac:
                raise ValueError(f"{ip} has the MAC {mac} here and {first[0]} on line {first[1]}")
        except ValueError as fault:
            sheet.fault(line, str(fault))
    sheet.check()
    return listed, learned


def plan(path: str, *, prune: bool = False) -> Plan:
    sheet, targets = read_sheet(path, _COLUMNS, _REQUIRED, _UNUSED), []
    listed, learned = _entries(sheet, _DeviceFinder())
    notes = [f"{learned:,} rows skipped: their state is not PERMANENT"] if learned else []
    notes += sheet.notes
    for namespace, entries in listed.items():
        wanted = {key: mac for key, (mac, _) in entries.items()}
        with _opened(namespace) as table:
            edits, right, more = against_list(table.read(), wanted, prune)
        targets.append(Target(namespace, namespace, dict(enumerate(edits)), right))
        notes += [f"{namespace}: {note}" for note in more]
    if not targets:
        raise BadInput(f"{sheet.name} has no entries; a row is {','.join(_REQUIRED)}")
    return make_plan(f"Repopulate ARP from {os.path.basename(sheet.name)}", targets, notes)
