"""What a file asks for, checked as far as it can be without the database."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from neutop.commands.input.sheet import Sheet
from neutop.commands.lb import addresses
from neutop.node.common.errors import BadInput

Kind = Literal["load balancer", "group", "switch", "router"]
BALANCER: Kind = "load balancer"
COLUMNS = {
    "name": ("lb", "lb_name", "load_balancer"),
    "vip": ("vips", "virtual_ip"),
    "backends": ("backend", "members", "ips"),
    "protocol": ("proto",),
    "group": ("groups", "lb_group"),
    "switch": ("switches",),
    "router": ("routers",),
    "comment": ("comments", "description", "note", "notes", "remarks"),
}
HOLDERS: tuple[Kind, ...] = "group", "switch", "router"
PROTOCOLS = "tcp", "udp", "sctp"
MAX_BALANCERS, MAX_WORDS, MAX_NAME = 50_000, 1_000_000, 255

Word = tuple[int, str]
"""With its line."""


class Name(NamedTuple):
    kind: Kind
    text: str


@dataclass(slots=True)
class WantedBalancer:
    protocol: Word | None = None
    vips: dict[str, Word] | None = None
    """Each one's backends, as OVN stores them. None if the file does not list its VIPs."""


@dataclass
class Request:
    faults: Sheet
    lines: dict[Name, int] = field(default_factory=dict)
    """Where each thing is first named."""
    balancers: dict[str, WantedBalancer] = field(default_factory=dict)
    links: dict[tuple[Name, Name], int] = field(default_factory=dict)
    """A member and what holds it, with the line that says so."""
    listed: dict[Name, set[Kind]] = field(default_factory=dict)
    """The kinds of link that the file lists for each thing. Only those can be pruned."""
    _words: int = 0

    def name(self, kind: Kind, word: Word) -> Name | None:
        line, text = word
        if not text:
            self.faults.fault(line, f"a {kind} has no name; give it one")
        elif len(text) > MAX_NAME or not text.isprintable():
            limit = f"at most {MAX_NAME} printable characters"
            self.faults.fault(line, f"{text[:40]!r} cannot name a {kind}; use {limit}")
        else:
            self.lines.setdefault(name := Name(kind, text), line)
            if kind == BALANCER and text not in self.balancers:
                self.balancers[text] = WantedBalancer()
                self._limit(line, len(self.balancers), MAX_BALANCERS, "load balancers")
            return name
        return None

    def protocol(self, balancer: Name, word: Word) -> None:
        line, text, wanted = word[0], word[1].lower(), self.balancers[balancer.text]
        if text not in PROTOCOLS:
            hint = "; separate backends with spaces" if ":" in text or text[:1].isdigit() else ""
            self.faults.fault(line, f"the protocol {word[1][:40]!r} is not tcp, udp or sctp{hint}")
        elif wanted.protocol and wanted.protocol[1] != text:
            was = f"{balancer.text} is {wanted.protocol[1]} on line {wanted.protocol[0]}"
            self.faults.fault(line, f"{was}, and can have only one protocol; use a second name")
        else:
            wanted.protocol = wanted.protocol or (line, text)

    def vips(self, balancer: Name) -> dict[str, Word]:
        wanted = self.balancers[balancer.text]
        wanted.vips = wanted.vips or {}
        return wanted.vips

    def vip(self, balancer: Name, word: Word, backends: Sequence[Word] | None) -> None:
        """``backends`` is None if they were left out, which is not the same as having none."""
        (line, text), vips, vip, spelled = word, self.vips(balancer), None, []
        self._count_words(line, 1 + len(backends or ()))
        try:
            vip = addresses.endpoint(text, "VIP")
        except ValueError as fault:
            self.faults.fault(line, str(fault) if text else "backends need a VIP; give one")
        if backends is None:
            self.faults.fault(line, f"{text[:60]} has no backends; list them, or write none")
        elif [each.lower() for _, each in backends] != ["none"]:
            for at, each in backends:
                try:
                    spelled.append(addresses.backend(each, vip))
                except ValueError as fault:
                    self.faults.fault(at, str(fault))
        if vip:
            first, said = vips.setdefault(str(vip), (line, ",".join(spelled)))
            if not addresses.same_backends(said, ",".join(spelled)):
                twice = f"{balancer.text} has {vip} on line {first} too, with other backends"
                self.faults.fault(line, f"{twice}; list them all in one place")

    def link(self, subject: Name, kind: Kind, words: Iterable[Word]) -> None:
        """A group holds load balancers. Switches and routers hold both."""
        self.listed.setdefault(subject, set()).add(kind)
        for word in words:
            self._count_words(word[0], 1)
            if other := self.name(kind, word):
                pair = (other, subject) if kind == BALANCER else (subject, other)
                self.links.setdefault(pair, word[0])

    def _count_words(self, line: int, words: int) -> None:
        self._words += words  # YAML's aliases can expand a small file into many values.
        self._limit(line, self._words, MAX_WORDS, "addresses and attachments")

    def _limit(self, line: int, found: int, limit: int, what: str) -> None:
        if found > limit:
            where = f"{self.faults.name}, line {line}"
            raise BadInput(f"{where}: over the limit of {limit:,} {what}; split the file")


def words(line: int, text: str) -> list[Word]:
    return [(line, word) for word in re.split(r"[\s,;]+", text) if word]
