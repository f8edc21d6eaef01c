"""Gives each name a replacement, and finds names and addresses in free text."""

import json
import re
import shlex
from collections import Counter

from neutop.node.model import UUID
from neutop.node.redact.addresses import ADDRESS, Addresses

_PREFIX = (
    r"tap|qv[ob]|qbr|vhu|(?:tbr|[ts]p[ti]|q[rg]|[sf]g|ha|rfp|fpr|int|phy|br|patch"
    r"|qrouter|qdhcp|snat|fip|ovnmeta|ovn|neutron|provnet|lrp|cr|req)-|dhcp"
)
_PART_OF_ID = r"[0-9a-f]{8,}(?:-[0-9a-f]{4}){0,3}(?:-(?!\d{1,3}\.\d|[0-9a-f]{2}:)[0-9a-f]+)?"
_STANDARD = (
    rf"(?:{_PREFIX}){{0,3}}(?:{UUID}|{_PART_OF_ID})"
    r"|(?:int-|phy-)?br-(?:int|tun|ex|vlan|provider|(?:eth|bond)\d+)|patch-(?:int|tun)"
    r"|ovs-(?:system|netdev|vswitchd)|ovsdb-server|ovn-(?:controller|northd|installed)"
    r"|(?:vxlan|genev|gre)_sys(?:_\d+)?|(?:eth|bond|tap|en[ops]|vlan|dpdk|br)\d[\dfnpsv]*"
    r"(?:\.\d+(?!\.?\d))?"
    r"|(?:neutron-)?(?:openvswitch|ovs|l3|dhcp|(?:ovn-)?metadata|sriov-nic|ovn)-agent"
    r"|neutron-(?:rpc-)?server|nova-compute|network-vif-\w+|trunk:subport"
    r"|network:(?:dhcp|distributed|floatingip\w*|(?:ha_)?router_\w+|routed|local_ip)"
    r"|neutop (?:subports \w+|arp \w+|[a-z]+)|\(host\)"
)
"""Names that software chose. These and ids are kept, so that facts can still be joined."""
_IS_STANDARD = re.compile(_STANDARD)
_COMMON = re.compile(
    "agent|api|arp|bridge|compute|controller|default|device|dhcp|down|host|lo|localhost|log"
    "|metadata|network|neutron|none|nova|ovn|ovs|parent|port|router|rpc|sctp|server|subport|switch"
    "|tcp|trunk|udp|up|vm",
    re.I,
)
"""Such a name reveals nothing, and replacing it would make sentences unreadable."""
_IS_ADDRESS = re.compile(ADDRESS, re.I)
_PREFIXED = re.compile(rf"({_PREFIX})(.+)", re.S)
_WORD = re.compile(r"[^\W_]+")
_TOKEN = re.compile(
    rf"(?P<address>(?i:{ADDRESS}))|(?P<standard>{_STANDARD})(?![^\W_])"
    rf"|[a-z]+(?=\d+\.\d+\.\d+\.\d)|{_WORD.pattern}"
)

_HOST = r"[a-zA-Z][\w-]{0,62}(?:\.[\w-]{1,63}){0,8}"
_DOMAIN = r"\.(?:com|net|org|edu|gov|io|cloud|local|localdomain|internal|lan|corp|example|test)"
_KEYS = {
    "host": "host|host_?name|host_id|fqdn|dns_name|dns_domain|migrating_to|chassis|CN",
    "user": "user|user_?name",
    "project": "project|project_name|tenant|tenant_name|domain_name",
    "name": "name|display_name|network_name|label|description|physical_network",
}
_QUOTED = r"""\\?["']? ?[:=] ?u?\\?(["'])(?P<name>.{1,255}?)\\?\1"""
_UNQUOTED = r"(?P<name>\w[\w.@-]{0,254})"
_PORTS = ":567[12]|:664[0-9]|:9696|:5000|:3306"
_INTRODUCED = [
    (kind, re.compile(keyword), re.compile(pattern))
    for kind, keyword, pattern in (
        *((kind, keys, rf"\b(?:{keys}){_QUOTED}") for kind, keys in _KEYS.items()),
        *((kind, "=", rf"\b(?:{keys})={_UNQUOTED}") for kind, keys in _KEYS.items()),
        ("user", "/home/", r"/home/(?P<name>[\w.-]{1,64})"),
        ("user", "@", r"(?<![\w.+-])(?P<name>[\w.+-]{1,64})(?::\*\*\*)?@(?=[\w-]+[.:/])"),
        ("host", "://|@| host ", rf"(?:://|\*@|\b(?:on|to) host )(?P<name>{_HOST})(?![\w@]|:\*)"),
        ("host", _PORTS, rf"(?<![\w.-])(?P<name>{_HOST})(?:{_PORTS})\b"),
        ("host", _DOMAIN, rf"(?<![\w.-])(?P<name>{_HOST}{_DOMAIN})(?![\w-]|\.\w)"),
        ("zone", "compute:", r"\bcompute:(?P<name>[\w.-]{1,64})"),
        ("cloud", " as cloud ", r" as cloud (?P<name>\S{1,64})"),
    )
]
"""Where text itself shows that a word is a name. The keyword is much faster to search for."""


class Names:
    def __init__(self) -> None:
        self._addresses = Addresses()
        self._replacements: dict[str, str] = {}
        self._numbers: Counter[str] = Counter()
        self._spellings: dict[str, str] = {}
        self._shapes: dict[str, set[tuple[int, int]]] = {}
        """By a name's first word: how far into the name that begins, and the name's length."""

    def replace(self, kind: str, name: str) -> str:
        """The replacement for a complete name, which is looked for in text from now on."""
        if known := self._replacements.get(name):
            return known
        if _IS_ADDRESS.fullmatch(name):
            return self._addresses.replace(name)
        if not name or _COMMON.fullmatch(name) or _IS_STANDARD.fullmatch(name):
            return name
        replacement = self._replacements[name] = self._new_name(kind, name)
        # As a remedy quotes it, and as Python and JSON do in a log.
        for spelling in {name, shlex.quote(name), repr(name)[1:-1], json.dumps(name)[1:-1]}:
            first = _WORD.search(spelling)
            if first and len(name) > 1 and any(map(str.isalpha, name)):
                self._spellings.setdefault(spelling.lower(), replacement)
                self._shapes.setdefault(first[0].lower(), set()).add((first.start(), len(spelling)))
        return replacement

    def _new_name(self, kind: str, name: str) -> str:
        if kind == "host" and "," in name:
            return ",".join(self.replace(kind, each) for each in name.split(","))
        if kind == "host":  # Hosts are compared by their first label, in any case.
            first, dot, domain = name.lower().partition(".")
            if dot or first != name:
                return self.replace(kind, first) + dot + self.replace("domain", domain)
        prefixed = _PREFIXED.fullmatch(name) if kind in ("device", "netns") else None
        if prefixed:  # The views recognise a device or a namespace by its prefix.
            return prefixed[1] + self.replace(kind, prefixed[2])
        self._numbers[kind] += 1
        return f"{kind}-{self._numbers[kind]}"

    def learn(self, text: str) -> None:
        for kind, keyword, pattern in _INTRODUCED:
            for found in pattern.finditer(text) if keyword.search(text) else ():
                self.replace(kind, found["name"].rstrip("."))

    def within(self, text: str) -> str:
        pieces: list[str] = []
        done = position = 0
        while token := _TOKEN.search(text, position):
            start, position = token.span()
            name = self._name_at(text, start, done)
            if name and name[1] >= position + bool(token.lastgroup):
                start, position, new = name
            elif token["address"]:
                new = self._addresses.replace(token[0])
            else:
                continue
            pieces += text[done:start], new
            done = position
        return "".join(pieces) + text[done:]

    def _name_at(self, text: str, at: int, earliest: int) -> tuple[int, int, str] | None:
        """The longest name whose first word begins there: its start, end and replacement."""
        word = _WORD.match(text, at)
        shapes = self._shapes.get(word[0].lower(), ()) if word else ()
        for lead, length in sorted(shapes, key=lambda shape: -shape[1]):
            start, end = at - lead, at - lead + length
            if start < earliest or end > len(text):
                continue
            name = text[start:end]
            cuts_a_word = name[-1].isalnum() and text[end : end + 1].isalnum()
            if name.lower() in self._spellings and not cuts_a_word:
                return start, end, self._replacements.get(name) or self._spellings[name.lower()]
        return None
